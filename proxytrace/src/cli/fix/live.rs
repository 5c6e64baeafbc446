//! `fix` on the node itself, where it may write.

use std::{io::IsTerminal, path::Path};

use anyhow::{Result, bail, ensure};
use proxytrace_core::{catalog, event::Event, text::count};
use proxytrace_judge::{
    diagnose::Severity,
    exit_status::{COULD_NOT, FAULTS},
};
use proxytrace_linux::node::pod;
use proxytrace_sources::{
    node::Survey,
    settings::{Files, yaml},
};

use super::{
    plan::{Plan, unit_commands},
    preview::{self, say},
    run::{self, Job},
    status, trial,
};
use crate::{
    apply::{Change, Journal},
    cli::{
        args::Fix,
        live::look,
        output::{Stream, complain},
    },
};

pub fn run(args: &Fix) -> Result<u8> {
    pod::sees_the_node()?;
    let is_root = rustix::process::geteuid().is_root();
    ensure!(is_root || !(args.apply || args.undo), "changing the node's files needs root\nhelp: run it with sudo");
    if args.undo {
        return undo(args);
    }
    // A plan that is made while another run writes would rest on half of its changes.
    let root = proxytrace_linux::node::live::node_root()?;
    let locks_early = args.apply && (args.yes || Journal::exists(&root));
    // Even a run that only shows its plan must tell of a unit that is down.
    let has_stopped = is_root && root.exists(&Journal::place_of_stopped());
    let journal = if locks_early || has_stopped { Some(run::open_journal(&root)?) } else { None };
    let mut plan = plan(args)?;
    preview::show(&plan)?;
    if !is_root {
        complain(Severity::Warning, "without root, the daemons' variables and some files cannot be read: use sudo");
    }
    let (units, of_units, of_cluster) = (plan.units(), plan.unit_commands(), plan.cluster_commands());
    let status = status::of(args, &plan);
    if !args.apply || (plan.drafts.is_empty() && units.is_empty()) {
        preview::tell_commands(&of_units, &of_cluster)?;
        let next = format!("to write {}, add `--apply`", count(plan.drafts.len() as u64, "file"));
        if let Some(journal) = &journal {
            run::check_stopped(&mut plan.survey, journal, args)?;
        }
        return say(&preview::closing(&plan, &next)).map(|()| status);
    }
    if args.restart {
        trial::try_new_proxies(&mut plan)?;
    }
    let mut changes = Vec::new();
    for draft in plan.drafts {
        let path = draft.paths[0].clone();
        changes.push(Change {
            path,
            old: draft.old,
            new: Some(draft.new),
            is_private: draft.gains_password,
            modified: None,
            access: None,
        });
    }
    let mut job = Job::new(&mut plan.survey, changes, units, !of_units.is_empty(), args);
    job.announce()?;
    if !args.yes && !confirm()? {
        return Ok(FAULTS);
    }
    let journal = journal.map_or_else(|| run::open_journal(&root), Ok)?;
    job.apply(&journal)?;
    run::check_stopped(&mut plan.survey, &journal, args)?;
    preview::tell_commands(if args.restart { &[] } else { &of_units }, &of_cluster)?;
    if args.proxy.is_some() && !args.restart {
        say("to try the proxy, run `sudo proxytrace probe`")?;
    }
    if !plan.doubts.is_empty() {
        say(&format!("another fault could be hiding: {}", plan.doubts.join("; ")))?;
    }
    if status != 0 {
        say("not everything is mended: the rest is left to you")?;
    }
    Ok(status)
}

fn plan(args: &Fix) -> Result<Plan> {
    let mut collector = look::collector(args.cluster.overrides())?;
    if let Some(path) = &args.config {
        notice_config(collector.survey(), path)?;
    }
    collector.snapshot(None);
    let here = collector.take_events().into_iter().chain([Event::End(Default::default())]).collect();
    Plan::new(args, collector.into_survey(), here)
}

fn undo(args: &Fix) -> Result<u8> {
    let mut survey = proxytrace_linux::node::survey::open()?;
    let nothing = || say("nothing to undo: the journal has no `fix --apply`").map(|()| 0);
    if !Journal::exists(&survey.root) {
        return nothing();
    }
    let journal = run::open_journal(&survey.root)?;
    let Some(last) = journal.last()? else {
        run::check_stopped(&mut survey, &journal, args)?;
        return nothing();
    };
    let undoing = journal.undoing(&survey.root, &last)?;
    // A run's files rest on each other, so half of them could leave a daemon with a mix that never worked.
    if !undoing.edited.is_empty() {
        tell_edited(&undoing.edited, &last.place());
        return Ok(COULD_NOT);
    }
    for change in &undoing.changes {
        preview::show_diff(&change.path, change.old.as_deref(), change.new.as_deref())?;
    }
    say(&format!("this undoes the `fix --apply` of {}", humantime::format_rfc3339_seconds(last.time)))?;
    let units: Vec<_> = last.units.iter().map(|unit| (unit.clone(), true)).collect();
    let commands = unit_commands(&units, undoing.changes.iter().map(|change| &change.path));
    let mut job = Job::new(&mut survey, undoing.changes, units, !commands.is_empty(), args);
    job.announce()?;
    // A script has asked for it already.
    if !args.yes && std::io::stdin().is_terminal() && !confirm()? {
        return Ok(FAULTS);
    }
    job.carry_out(&journal)?;
    preview::tell_commands(if args.restart { &[] } else { &commands }, &[])?;
    journal.discard(&survey.root, &last)?;
    run::check_stopped(&mut survey, &journal, args)?;
    Ok(0)
}

fn tell_edited(edited: &[(String, Option<String>)], place: &str) {
    for (path, copy) in edited {
        let way_out = match copy {
            Some(copy) => format!("put back its old contents, which are in {copy}"),
            None => "`fix` created it, so remove it".to_owned(),
        };
        let help = format!("help: {way_out}, and run this again; to keep all as it is, remove {place}");
        complain(Severity::Error, &format!("{path} has been edited since, so nothing was undone\n{help}"));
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

fn notice_config(survey: &mut Survey, path: &Path) -> Result<()> {
    let path = std::path::absolute(path)?.to_string_lossy().into_owned();
    let cannot_use = |reason: &str| {
        anyhow::anyhow!("cannot use {path}: {reason}\nhelp: give --config the file that `kubeadm init` will get")
    };
    let file = survey.root.read(&path).map_err(|problem| cannot_use(&problem.reason))?;
    let documents = yaml::parse(&file.ok_or_else(|| cannot_use("there is no such file"))?.text)
        .map_err(|reason| cannot_use(&reason))?;
    if !documents
        .iter()
        .any(|document| document.text_at(&[catalog::objects::KIND]).is_some_and(|kind| kind.ends_with("Configuration")))
    {
        return Err(cannot_use("it has no ClusterConfiguration, InitConfiguration or JoinConfiguration"));
    }
    survey.notice_config(&path);
    Ok(())
}
