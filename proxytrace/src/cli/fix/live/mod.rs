//! `fix` on the node itself, where it may write.

mod progress;
mod try_command;

use std::{io::IsTerminal, path::Path};

use anyhow::{Result, bail, ensure};
use proxytrace_core::{
    catalog,
    event::Event,
    text::{count, distinct, printable},
};
use proxytrace_judge::{
    diagnose::Severity,
    exit_status::{FAILED_TO_RUN, FAULTS},
    model::Model,
    repair::{text::describe_trust_obstacle, trust::still_trusting},
};
use proxytrace_linux::node::{pod, process, survey, trust, workload::Workloads};
use proxytrace_sources::{
    node::Survey,
    progress::Progress,
    settings::{Files, yaml},
    trust::{Certificate, Login},
};

use super::{
    plan,
    preview::{self, confirm, say},
    status,
};
use crate::{
    apply::{
        Plan, Rights, TrustRequest, check_anchors,
        node::{self, ChangeSet, Journal, NodeFiles, RestartMode, Restarter, Transaction, Trial},
        restarts::Restarts,
    },
    cli::{
        args::Fix,
        authority,
        live::{probe, snapshot},
        output::print_diagnostic,
    },
};

pub fn run(args: &Fix) -> Result<u8> {
    pod::sees_the_node()?;
    let is_root = rustix::process::geteuid().is_root();
    ensure!(is_root || !(args.apply || args.undo), "changing the node's files needs root\nhelp: run it with sudo");
    let files = NodeFiles::open()?;
    if args.undo {
        return undo(args, &files);
    }
    if args.try_command {
        let (mut survey, audit) = audit_node(args)?;
        return try_command::run(args, &mut survey, audit);
    }
    let authorities = args.ca.as_deref().map(authority::read).transpose()?;
    // A plan that is made while another run writes would rest on half of its changes.
    let locks_early = args.apply && (args.yes || Journal::exists(&files));
    // Even a run that only shows its plan must tell of a unit that is down.
    let has_stopped = is_root && Journal::lists_stopped(&files);
    let journal = if locks_early || has_stopped { Some(open_journal(&files)?) } else { None };
    let (mut survey, audit) = audit_node(args)?;
    let rights = if is_root { Rights::Full } else { Rights::Limited };
    let mut plan = plan::from_args(args, &mut survey, rights, audit)?;
    if let Some(authorities) = authorities {
        let request = trust_request(&survey, authorities);
        plan.add_trust(&mut survey, request);
    }
    preview::show(args, &plan)?;
    if !is_root {
        print_diagnostic(
            Severity::Warning,
            "without root, the daemons' variables and some files cannot be read: use sudo",
        );
    }
    let has_work = !plan.drafts.files.is_empty() || !plan.restarts().units.is_empty() || plan.store_update().is_some();
    if args.apply && (has_work || Journal::has_unfinished_update(&files)) {
        return apply(args, plan, &mut survey, &files, journal);
    }
    preview::tell_commands(&plan.node_commands(), &plan.commands_for_user())?;
    if let Some(journal) = &journal {
        check_stopped(args, &mut survey, &files, journal)?;
    }
    let how_to_apply = format!("to write {}, add `--apply`", count(plan.drafts.files.len() as u64, "file"));
    say(&preview::closing(&plan, &how_to_apply))?;
    Ok(status::of(args, &plan))
}

fn audit_node(args: &Fix) -> Result<(Survey, Model)> {
    let mut collector = snapshot::collector(args.cluster.overrides())?;
    if let Some(path) = &args.config {
        notice_config(collector.survey(), path)?;
    }
    collector.snapshot(None);
    let audit = collector.take_events().into_iter().chain([Event::End(Default::default())]).collect();
    Ok((collector.into_survey(), audit))
}

fn trust_request(survey: &Survey, authorities: Vec<Certificate>) -> TrustRequest {
    let shell = process::environment(std::process::id());
    let home = survey::invoker(&survey.root, &mut Vec::new()).home;
    TrustRequest {
        authorities,
        login: Login { has_proxy: shell.variables.has_proxy(), ..Login::of_files(&home) },
        shell: shell.trust,
        audit: trust::audit,
        own_unit: Workloads::new(None).of_process(&survey.root, None, std::process::id()).unit,
    }
}

/// `journal` is `None` if it has not been locked yet.
fn apply(args: &Fix, mut plan: Plan, survey: &mut Survey, files: &NodeFiles, journal: Option<Journal>) -> Result<u8> {
    if args.restart {
        try_new_proxies(&mut plan, survey)?;
    }
    let set = ChangeSet::of_plan(&plan, survey);
    announce(args, &set)?;
    if !args.yes && !confirm()? {
        return Ok(FAULTS);
    }
    let journal = match journal {
        Some(journal) => journal,
        None => open_journal(files)?,
    };
    with_transaction(args, survey, files, &journal, |transaction| transaction.finish_update())?;
    match with_transaction(args, survey, files, &journal, |transaction| transaction.apply(set)) {
        Ok(Some(run)) => progress::tell_how_to_undo(&run.folder(), restart_mode(args)),
        Ok(None) => {}
        Err(failure) => return Err(progress::failure_error(failure, restart_mode(args))),
    }
    check_stopped(args, survey, files, &journal)?;
    preview::tell_commands(&restart_commands_for_user(args, &plan.restarts()), &plan.commands_for_user())?;
    if args.proxy.is_some() && !args.restart {
        say("to try the proxy, run `sudo proxytrace probe`")?;
    }
    if !plan.gaps.is_empty() {
        say(&format!("another fault could be hiding: {}", preview::gaps(&plan)))?;
    }
    let restarted = if args.restart { plan.restarts().units } else { Vec::new() };
    let lacking = plan.trust.as_ref().map(|trust| trust.still_lacking(&survey.root, &restarted)).unwrap_or_default();
    for name in &lacking {
        let help = "help: `proxytrace audit --ca FILE` says which store it reads";
        print_diagnostic(
            Severity::Warning,
            &format!("after this fix, {} still lacks the authority\n{help}", printable(name)),
        );
    }
    let status = if lacking.is_empty() { status::of(args, &plan) } else { FAULTS };
    if status != 0 {
        say("not everything is mended: the rest is left to you")?;
    }
    Ok(status)
}

/// Fails if a new route cannot work, or works less well than today's.
fn try_new_proxies(plan: &mut Plan, survey: &mut Survey) -> Result<()> {
    let mut trial = Trial::new(plan, survey);
    for omission in distinct(&trial.new_routes.omissions) {
        print_diagnostic(Severity::Warning, omission);
    }
    if trial.new_routes.requests.is_empty() {
        return Ok(());
    }
    say("trying the new proxy first")?;
    let _progress = Progress::start("waiting for the new proxy");
    let results = trial.try_new_routes(&survey.root);
    for line in probe::results(&trial.new_routes, &results) {
        say(&line)?;
    }
    for failed in trial.compare(&results, &survey.root) {
        let name = &failed.request.name;
        let url = &failed.request.route.url;
        ensure!(
            !failed.forbids_change,
            "{name} could not reach {url} through the new proxy\nhelp: nothing was changed; check the proxy's address and login, or leave out --restart to write the files anyway"
        );
        print_diagnostic(Severity::Warning, &format!("{url} does not work for {name} today either"));
    }
    Ok(())
}

fn undo(args: &Fix, files: &NodeFiles) -> Result<u8> {
    const NOTHING_TO_UNDO: &str = "nothing to undo: the journal has no `fix --apply`";
    let mut survey = survey::open()?;
    if !Journal::exists(files) {
        say(NOTHING_TO_UNDO)?;
        return Ok(0);
    }
    let journal = open_journal(files)?;
    let Some(last) = journal.last()? else {
        check_stopped(args, &mut survey, files, &journal)?;
        say(NOTHING_TO_UNDO)?;
        return Ok(0);
    };
    let undo = journal.plan_undo(files, &last)?;
    // A run's files rest on each other, so half of them could leave a daemon with a mix that never worked.
    if !undo.edited.is_empty() {
        progress::tell_edited(&undo.edited, &last.folder());
        return Ok(FAILED_TO_RUN);
    }
    let set = last.change_set_of_undo(undo.changes, &survey);
    if let Some(update) = &set.store_update
        && let Err(obstacle) = check_anchors(&survey.root, update.family, &update.gained)
    {
        bail!("nothing was undone, because {}", printable(&describe_trust_obstacle(&obstacle)));
    }
    for change in &set.changes {
        preview::show_diff(&change.path, change.old.as_deref(), change.new.as_deref())?;
    }
    say(&format!("this undoes the `fix --apply` of {}", humantime::format_rfc3339_seconds(last.time)))?;
    announce(args, &set)?;
    // A script that runs `--undo` is not asked again.
    if !args.yes && std::io::stdin().is_terminal() && !confirm()? {
        return Ok(FAULTS);
    }
    with_transaction(args, &mut survey, files, &journal, |transaction| transaction.undo(&set))?;
    preview::tell_commands(&restart_commands_for_user(args, &set.restarts), &[])?;
    if let Some(update) = &set.store_update {
        // Debian's command succeeds even if a hook has failed.
        let now = trust_request(&survey, set.trust.authorities()).audit(&survey.root);
        let trusting = still_trusting(&set.trust.lacking, &now);
        if !trusting.is_empty() {
            progress::tell_still_trusting(&trusting, &update.command(), &last.folder());
            return Ok(FAULTS);
        }
        say("any other program that has loaded the authority keeps it until it restarts")?;
    }
    journal.discard(files, &last)?;
    check_stopped(args, &mut survey, files, &journal)?;
    Ok(0)
}

fn open_journal(files: &NodeFiles) -> Result<Journal> {
    Journal::open(files, || print_diagnostic(Severity::Note, "waiting for another `proxytrace fix` to end"))
}

fn restart_mode(args: &Fix) -> RestartMode {
    if args.restart { RestartMode::OneAtATime } else { RestartMode::LeaveToUser }
}

fn restart_commands_for_user(args: &Fix, restarts: &Restarts) -> Vec<String> {
    if args.restart { Vec::new() } else { restarts.commands() }
}

/// Fails, before the user is asked, if the commands could not be run.
fn announce(args: &Fix, set: &ChangeSet) -> Result<()> {
    if args.restart && set.restarts.needs_reload {
        node::check_systemctl()?;
    }
    if let Some(update) = &set.store_update {
        node::check_own_root(&update.command())?;
    }
    progress::announce(set, restart_mode(args));
    Ok(())
}

fn with_transaction<T>(
    args: &Fix,
    survey: &mut Survey,
    files: &NodeFiles,
    journal: &Journal,
    act: impl FnOnce(&mut Transaction) -> T,
) -> T {
    let mut restarter = Restarter { survey, timeout: args.timeout };
    act(&mut Transaction::new(files, journal, &mut restarter, restart_mode(args), &mut progress::tell_progress))
}

/// Fails while something is down that an earlier run has stopped.
fn check_stopped(args: &Fix, survey: &mut Survey, files: &NodeFiles, journal: &Journal) -> Result<()> {
    match with_transaction(args, survey, files, journal, |transaction| transaction.check_stopped())? {
        Some(down) => Err(progress::still_down_error(down)),
        None => Ok(()),
    }
}

fn notice_config(survey: &mut Survey, path: &Path) -> Result<()> {
    let path = std::path::absolute(path)?.to_string_lossy().into_owned();
    let cannot_use = |reason: &str| {
        anyhow::anyhow!("cannot use {path}: {reason}\nhelp: give --config the file that `kubeadm init` will get")
    };
    let file = survey.root.read(&path).map_err(|problem| cannot_use(&problem.reason))?;
    let file = file.ok_or_else(|| cannot_use("there is no such file"))?;
    let documents = yaml::parse(&file.text).map_err(|reason| cannot_use(&reason))?;
    let mut kinds = documents.iter().filter_map(|document| document.text_at(&[catalog::objects::KIND]));
    if !kinds.any(|kind| kind.ends_with("Configuration")) {
        return Err(cannot_use("it has no ClusterConfiguration, InitConfiguration or JoinConfiguration"));
    }
    survey.notice_config(&path);
    Ok(())
}
