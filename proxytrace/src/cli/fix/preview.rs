//! What `fix` prints before it changes anything.

use anyhow::Result;

use super::plan::Plan;
use crate::{
    cli::{
        args::Fix,
        output::{Stream, complain},
    },
    diagnose::Severity,
    event::Syntax,
    report::{Layout, diff, repairs},
    settings::edit::has_login,
    text::{distinct, list, printable},
};

/// The status when the user said no, or with `--strict` when something is left to them.
pub const NOT_ALL: u8 = 1;

/// The diff on stdout, and the steps on stderr.
pub fn show(plan: &Plan) -> Result<()> {
    for draft in &plan.drafts {
        show_diff(&draft.paths[0], draft.old.as_deref(), Some(&draft.new))?;
    }
    Stream::Stderr.deliver(&repairs::render(&plan.repairs, Layout::for_terminal(false)))?;
    warn_of_passwords(plan);
    Ok(())
}

pub fn show_diff(path: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> Result<()> {
    let [old, new] = [old, new].map(|bytes| bytes.map(String::from_utf8_lossy));
    Stream::Stdout.deliver(&diff::unified(path, old.as_deref(), new.as_deref()))
}

pub fn say(text: &str) -> Result<()> {
    Stream::Stderr.deliver(&Layout::for_terminal(false).paragraph("", "  ", text))
}

/// The commands that remain for the user.
pub fn tell_commands(of_units: &[String], of_cluster: &[String]) -> Result<()> {
    let lines: String =
        of_units.iter().chain(of_cluster).map(|command| format!("  {}\n", printable(command))).collect();
    if lines.is_empty() { Ok(()) } else { Stream::Stderr.deliver(&format!("then run, as root\n{lines}")) }
}

fn is_all_automatic(plan: &Plan) -> bool {
    plan.repairs.iter().all(|repair| repair.is_automatic())
}

pub fn status(args: &Fix, plan: &Plan) -> u8 {
    if args.strict && !is_all_automatic(plan) { NOT_ALL } else { 0 }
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

fn warn_of_passwords(plan: &Plan) {
    let gaining = || plan.drafts.iter().filter(|draft| draft.gains_password);
    for draft in gaining() {
        let path = &draft.paths[0];
        if draft.old.is_none() {
            complain(Severity::Note, &format!("{path} will hold the password, so only root may read it"));
        } else if plan.survey.root.is_public(path) {
            complain(Severity::Warning, &format!("{path} will hold the password, and every user can read it"));
        }
    }
    if gaining().any(|draft| matches!(draft.syntax, Syntax::Unit | Syntax::Manager)) {
        complain(Severity::Warning, "`systemctl show` tells every user a unit's variables, and so the password");
    }
    let writes = plan.repairs.iter().filter(|repair| repair.is_automatic()).flat_map(|repair| &repair.writes);
    let kept = writes
        .filter(|write| !write.new.value.contains('@'))
        .filter_map(|write| write.old.as_ref())
        .filter(|line| has_login(line));
    let kept = distinct(kept.map(|line| line.location()));
    if !kept.is_empty() {
        let message = format!(
            "the login at {} stays, and goes to the new proxy\nhelp: to replace it, give --proxy http://USER@HOST:PORT",
            list(kept, 4)
        );
        complain(Severity::Note, &message);
    }
}
