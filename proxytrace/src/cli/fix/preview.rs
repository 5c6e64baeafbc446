//! What `fix` prints before it changes anything.

use std::io::IsTerminal;

use anyhow::{Result, bail};
use proxytrace_core::text::{printable, shell_word};
use proxytrace_judge::{
    diagnose::{Command, Severity},
    repair::{diff, text},
};

use proxytrace_sources::trust::{is_keystore, pem_certificates};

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
    if let Some(trust) = &plan.trust {
        Stream::Stderr.deliver(&text::authorities(trust.authorities(), terminal_layout(false)))?;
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
    if new.or(old).is_some_and(is_keystore) {
        return say(&format!("{path} changes, which a diff cannot show: by hand, use `keytool`"));
    }
    let old = old.map(String::from_utf8_lossy);
    let new = new.map(String::from_utf8_lossy);
    let text = new.as_deref().or(old.as_deref()).unwrap_or_default();
    // A bundle's thousands of lines would push the rest off the screen.
    let certificates = if diff::has_only_certificates(text) { pem_certificates(text.as_bytes()).len() } else { 0 };
    if certificates > 1 && std::io::stdout().is_terminal() {
        let what = if new.is_some() { "will have" } else { "will be removed, with its" };
        return say(&format!("{path} {what} {certificates} certificates"));
    }
    Stream::Stdout.deliver(&diff::unified(path, old.as_deref(), new.as_deref()))
}

pub fn say(text: &str) -> Result<()> {
    Stream::Stderr.deliver(&terminal_layout(false).paragraph("", "  ", text))
}

/// The commands that remain for the user. Those for the node need root, and come first.
pub fn tell_commands(on_node: &[String], others: &[&Command]) -> Result<()> {
    let mut as_root: Vec<&String> = on_node.iter().collect();
    let mut as_anyone = Vec::new();
    for command in others {
        if command.needs_root {
            as_root.push(&command.text);
        } else {
            as_anyone.push(&command.text);
        }
    }
    for (heading, commands) in [("then run, as root", as_root), ("then run", as_anyone)] {
        let lines: String = commands.iter().map(|command| format!("  {}\n", printable(command))).collect();
        if !lines.is_empty() {
            Stream::Stderr.deliver(&format!("{heading}\n{lines}"))?;
        }
    }
    Ok(())
}

pub fn gaps(plan: &Plan) -> String {
    plan.gaps.iter().map(ToString::to_string).collect::<Vec<_>>().join("; ")
}

/// The last line of a run that has changed nothing.
pub fn closing(plan: &Plan, how_to_apply: &str) -> String {
    if !plan.drafts.files.is_empty() {
        return format!("nothing was changed: {how_to_apply}");
    }
    if plan.store_update().is_some() {
        return "no file needs a change: to make the system's store from them, add `--apply`".to_owned();
    }
    if !plan.restarts().units.is_empty() {
        return "no file needs a change: to restart what has old values, add `--apply --restart`".to_owned();
    }
    if plan.repairs.iter().any(|repair| !repair.is_automatic() && !repair.is_remark()) {
        return "nothing was changed: the rest is left to you".to_owned();
    }
    if plan.trust_repairs().next().is_some() {
        return "no file needs a change: only the restarts above are left to you".to_owned();
    }
    if !plan.gaps.is_empty() {
        return format!("nothing to change, but a fault could be hiding: {}", gaps(plan));
    }
    if plan.has_unchecked_store() {
        return "nothing to change, but not every consumer's store could be checked".to_owned();
    }
    "nothing to change".to_owned()
}

pub fn confirm() -> Result<bool> {
    Stream::Stderr.deliver("go on? [y/N] ")?;
    let mut answer = String::new();
    if std::io::stdin().read_line(&mut answer)? == 0 {
        Stream::Stderr.deliver("\n")?;
        bail!("no answer came, so nothing was changed\nhelp: add --yes where nobody can be asked");
    }
    let is_yes = matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes");
    if !is_yes {
        say("nothing was changed")?;
    }
    Ok(is_yes)
}
