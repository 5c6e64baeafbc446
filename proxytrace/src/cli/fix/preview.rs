//! What `fix` prints before it changes anything.

use anyhow::Result;
use proxytrace_core::text::printable;
use proxytrace_judge::{
    diagnose::Severity,
    repair::{diff, text},
};

use super::plan::Plan;
use crate::cli::output::{Stream, complain, terminal_layout};

/// The diff on stdout, and the steps on stderr.
pub fn show(plan: &Plan) -> Result<()> {
    for draft in &plan.drafts {
        show_diff(&draft.paths[0], draft.old.as_deref(), Some(&draft.new))?;
    }
    Stream::Stderr.deliver(&text::render(&plan.repairs, terminal_layout(false)))?;
    for draft in plan.drafts.iter().filter(|draft| draft.gains_password) {
        complain(Severity::Note, &format!("{} will hold the password, and only root can read it", draft.paths[0]));
    }
    for title in plan.remaining.iter().chain(&plan.unrelated) {
        complain(Severity::Warning, &format!("after this fix, {title}\nhelp: `proxytrace audit` then says why"));
    }
    Ok(())
}

pub fn show_diff(path: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> Result<()> {
    let [old, new] = [old, new].map(|bytes| bytes.map(String::from_utf8_lossy));
    Stream::Stdout.deliver(&diff::unified(path, old.as_deref(), new.as_deref()))
}

pub fn say(text: &str) -> Result<()> {
    Stream::Stderr.deliver(&terminal_layout(false).paragraph("", "  ", text))
}

/// The commands that remain for the user.
pub fn tell_commands(of_units: &[String], of_cluster: &[String]) -> Result<()> {
    let lines: String =
        of_units.iter().chain(of_cluster).map(|command| format!("  {}\n", printable(command))).collect();
    if lines.is_empty() { Ok(()) } else { Stream::Stderr.deliver(&format!("then run, as root\n{lines}")) }
}

fn is_all_automatic(plan: &Plan) -> bool {
    plan.repairs.iter().all(|repair| repair.is_automatic() || repair.is_remark)
}

/// The last line of a run that has changed nothing. `next` says how its diff is applied.
pub fn closing(plan: &Plan, next: &str) -> String {
    if !plan.drafts.is_empty() {
        return format!("nothing was changed: {next}");
    }
    if !plan.units().is_empty() {
        return "no file needs a change: to restart what has old values, add `--apply --restart`".to_owned();
    }
    if !is_all_automatic(plan) {
        return "nothing was changed: the rest is left to you".to_owned();
    }
    if !plan.doubts.is_empty() {
        return format!("nothing to change, but a fault could be hiding: {}", plan.doubts.join("; "));
    }
    "nothing to change".to_owned()
}
