//! What `fix` prints before it changes anything.

use anyhow::Result;
use proxytrace_core::text::{printable, shell_word};
use proxytrace_judge::{
    diagnose::Severity,
    repair::{diff, text},
};

use crate::{
    apply::Plan,
    cli::{
        args::Fix,
        output::{Stream, print_diagnostic, terminal_layout},
    },
};

/// The diff on stdout, and the steps on stderr.
pub fn show(args: &Fix, plan: &Plan) -> Result<()> {
    for draft in &plan.drafts.files {
        show_diff(&draft.paths[0], draft.old.as_deref(), Some(&draft.new))?;
    }
    Stream::Stderr.deliver(&text::render(&plan.repairs, terminal_layout(false)))?;
    for draft in plan.drafts.files.iter().filter(|draft| draft.gains_password) {
        print_diagnostic(Severity::Note, &password_note(&draft.paths[0], args.apply));
    }
    for title in plan.remaining.of_plan.iter().chain(&plan.remaining.unrelated) {
        print_diagnostic(
            Severity::Warning,
            &format!("after this fix, {title}\nhelp: `proxytrace audit` then says why"),
        );
    }
    Ok(())
}

/// A diff holds no mode, so `patch` and `git apply` leave a file that everyone can read.
fn password_note(path: &str, is_applied: bool) -> String {
    if is_applied {
        return format!("{path} will hold the password, and only root can read it");
    }
    format!(
        "{path} will hold the password, so only root may read it\nhelp: if you apply the diff by hand, run `chmod 600 {}` before you type the password in",
        shell_word(path)
    )
}

pub fn show_diff(path: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> Result<()> {
    let old = old.map(String::from_utf8_lossy);
    let new = new.map(String::from_utf8_lossy);
    Stream::Stdout.deliver(&diff::unified(path, old.as_deref(), new.as_deref()))
}

pub fn say(text: &str) -> Result<()> {
    Stream::Stderr.deliver(&terminal_layout(false).paragraph("", "  ", text))
}

/// The commands that remain for the user.
pub fn tell_commands(commands: &[String]) -> Result<()> {
    let lines: String = commands.iter().map(|command| format!("  {}\n", printable(command))).collect();
    if lines.is_empty() { Ok(()) } else { Stream::Stderr.deliver(&format!("then run, as root\n{lines}")) }
}

pub fn gaps(plan: &Plan) -> String {
    plan.gaps.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

/// The last line of a run that has changed nothing.
pub fn closing(plan: &Plan, how_to_apply: &str) -> String {
    if !plan.drafts.files.is_empty() {
        return format!("nothing was changed: {how_to_apply}");
    }
    if !plan.restarts().units.is_empty() {
        return "no file needs a change: to restart what has old values, add `--apply --restart`".to_owned();
    }
    if plan.repairs.iter().any(|repair| !repair.is_automatic() && !repair.is_remark()) {
        return "nothing was changed: the rest is left to you".to_owned();
    }
    if !plan.gaps.is_empty() {
        return format!("nothing to change, but a fault could be hiding: {}", gaps(plan));
    }
    "nothing to change".to_owned()
}
