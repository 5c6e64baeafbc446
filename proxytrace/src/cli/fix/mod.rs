//! `proxytrace fix`.

mod plan;
mod proxy;
mod run;

use std::io::IsTerminal;

use anyhow::{Result, bail, ensure};
use plan::Plan;
use run::Job;

use super::{
    args::Fix,
    output::{COULD_NOT, Stream, complain},
};
use crate::{
    apply::{Change, Journal, is_public},
    diagnose::Severity,
    event::Syntax,
    node::{Root, Survey, pod},
    report::{Layout, diff, repairs},
    settings::edit::has_login,
    text::{count, distinct, list},
};

/// The status when the user said no, or with `--strict` when something is left to them.
const NOT_ALL: u8 = 1;

pub fn run(args: &Fix) -> Result<u8> {
    pod::sees_the_node()?;
    let is_root = rustix::process::geteuid().is_root();
    ensure!(is_root || !(args.apply || args.undo), "changing the node's files needs root\nhelp: run it with sudo");
    if args.undo {
        return undo(args);
    }
    // A plan that is made while another run writes would rest on half of its changes.
    let root = Root::of_node()?;
    let locks_early = args.apply && (args.yes || Journal::exists(&root));
    let journal = locks_early.then(|| run::open_journal(&root)).transpose()?;
    let mut plan = Plan::new(args)?;
    let mut changes = Vec::new();
    for draft in &plan.drafts {
        let (path, old, new) = (draft.paths[0].clone(), draft.old.clone(), Some(draft.new.clone()));
        changes.push(Change { path, old, new, is_private: draft.gains_password, modified: None });
    }
    show(&changes)?;
    Stream::Stderr.deliver(&repairs::render(&plan.repairs, Layout::for_terminal(false)))?;
    warn_of_passwords(&plan);
    if !is_root {
        complain(Severity::Warning, "without root, the daemons' variables and some files cannot be read: use sudo");
    }
    let is_all = plan.repairs.iter().all(|repair| repair.is_automatic());
    let status = if args.strict && !is_all { NOT_ALL } else { 0 };
    let (units, commands) = (plan.units(), plan.cluster_commands());
    let mut job = Job::new(&mut plan.survey, changes, units, args);
    if job.is_empty() || !args.apply {
        job.tell_commands(&commands, false)?;
        say(&closing(&job, &plan.repairs, &plan.doubts))?;
        return Ok(status);
    }
    job.announce()?;
    if !args.yes && !confirm()? {
        return Ok(NOT_ALL);
    }
    job.apply(journal.map_or_else(|| run::open_journal(&root), Ok)?)?;
    job.tell_commands(&commands, args.restart)?;
    if args.proxy.is_some() {
        say("to try the proxy, run `sudo proxytrace probe`")?;
    }
    Ok(status)
}

fn undo(args: &Fix) -> Result<u8> {
    let mut survey = Survey::new()?;
    let nothing = || say("nothing to undo: the journal has no `fix --apply`").map(|()| 0);
    if !Journal::exists(&survey.root) {
        return nothing();
    }
    let journal = run::open_journal(&survey.root)?;
    let Some(last) = journal.last()? else { return nothing() };
    let undoing = journal.undoing(&survey.root, &last)?;
    show(&undoing.changes)?;
    say(&format!("this undoes the `fix --apply` of {}", humantime::format_rfc3339_seconds(last.time)))?;
    let units = last.units.iter().map(|unit| (unit.clone(), true)).collect();
    let mut job = Job::new(&mut survey, undoing.changes, units, args);
    job.announce()?;
    // A script has asked for it already.
    if !args.yes && std::io::stdin().is_terminal() && !confirm()? {
        return Ok(NOT_ALL);
    }
    job.carry_out()?;
    job.tell_commands(&[], args.restart)?;
    if undoing.edited.is_empty() {
        return journal.discard(&survey.root, &last).map(|()| 0);
    }
    for (path, copy) in &undoing.edited {
        let way_out = copy
            .as_ref()
            .map_or("`fix` created it, so remove it".to_owned(), |copy| format!("its old contents are in {copy}"));
        let forget = format!("to keep the edit, remove {}", last.place());
        complain(
            Severity::Error,
            &format!("{path} has been edited since, so it stays as it is\nhelp: {way_out}; {forget}"),
        );
    }
    Ok(COULD_NOT)
}

fn say(text: &str) -> Result<()> {
    Stream::Stderr.deliver(&Layout::for_terminal(false).paragraph("", "  ", text))
}

fn show(changes: &[Change]) -> Result<()> {
    for change in changes {
        let [old, new] = [&change.old, &change.new].map(|bytes| bytes.as_deref().map(String::from_utf8_lossy));
        Stream::Stdout.deliver(&diff::unified(&change.path, old.as_deref(), new.as_deref()))?;
    }
    Ok(())
}

fn closing(job: &Job, repairs: &[crate::diagnose::repairs::Repair], doubts: &[String]) -> String {
    match job.files() {
        0 if !job.is_empty() => {
            "no file needs a change: to restart what has old values, add `--apply --restart`".to_owned()
        }
        0 if repairs.iter().any(|repair| !repair.is_automatic()) => {
            "nothing was changed: the rest is left to you".to_owned()
        }
        0 if !doubts.is_empty() => format!("nothing to change, but a fault could be hiding: {}", doubts.join("; ")),
        0 => "nothing to change".to_owned(),
        files => format!("nothing was changed: to write {}, add `--apply`", count(files as u64, "file")),
    }
}

fn confirm() -> Result<bool> {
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

fn warn_of_passwords(plan: &Plan) {
    let gaining = || plan.drafts.iter().filter(|draft| draft.gains_password);
    for draft in gaining() {
        let path = &draft.paths[0];
        if draft.old.is_none() {
            complain(Severity::Note, &format!("{path} will hold the password, so only root may read it"));
        } else if is_public(&plan.survey.root, path) {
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
