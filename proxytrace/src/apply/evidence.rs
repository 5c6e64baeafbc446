//! Checks a trace against the node. A trace may be stale or forged, so the node must bear out every write.

use anyhow::{Result, bail, ensure};
use proxytrace_core::{
    event::{Assignment, Settings},
    proxy::Variable,
    target::Host,
    text::list,
};
use proxytrace_judge::{
    model::Model,
    repair::{Repair, RepairNote, Write},
    trace::Recording,
};
use proxytrace_sources::node::Survey;

use super::{read_back::is_written, view::is_settings_file};

const RECORD_AGAIN: &str = "help: record again, or run `proxytrace fix` without a trace";

/// The latest recording of this node, from a trace that has at least one recording of any node.
pub fn recording_of_this_node(mut recordings: Vec<Recording>, audit: &Model) -> Result<Model> {
    let own = recordings.iter().rposition(|recording| check_node(&recording.model, audit).is_ok());
    let mut model = recordings.swap_remove(own.unwrap_or(0)).model;
    check_node(&model, audit)?;
    // The routes to keep are those that the files name now.
    model.node.mirrors.clone_from(&audit.node.mirrors);
    Ok(model)
}

/// Refuses a trace that was recorded anywhere else.
fn check_node(trace: &Model, audit: &Model) -> Result<()> {
    ensure!(
        !trace.header.anonymized,
        "the trace is anonymized, so its names are not this node's\nhelp: use the original"
    );
    let theirs = &trace.header.node;
    let ours = &audit.header.node;
    ensure!(
        theirs == ours,
        "the trace is from another node, {theirs}, and this is {ours}\nhelp: run `proxytrace fix` there"
    );
    let Some(address) = trace.node.addresses.first().filter(|address| !audit.node.addresses.contains(address)) else {
        return Ok(());
    };
    bail!(
        "the trace is from another node called {theirs}: that has the address {address}, and this has {}\n{RECORD_AGAIN}",
        list(&audit.node.addresses, 2)
    )
}

/// Takes out the writes that have been made, and refuses the trace if the node's files do not bear out the rest.
pub fn check_repairs(trace: &Model, audit: &Model, survey: &mut Survey, repairs: &mut [Repair]) -> Result<()> {
    let mut repairs: Vec<&mut Repair> = repairs.iter_mut().filter(|repair| repair.is_automatic()).collect();
    for unit in repairs.iter().flat_map(|repair| repair.units()) {
        ensure!(is_service_name(unit), "the trace names a unit, {unit}, that no service can be called\n{RECORD_AGAIN}");
        survey.notice_unit(Some(unit), None);
    }
    for write in repairs.iter().flat_map(|repair| &repair.writes) {
        let unit = write.path.rsplit('/').nth(1).and_then(|folder| folder.strip_suffix(".d"));
        survey.notice_unit(unit.filter(|unit| is_service_name(unit)), None);
    }
    survey.notice_cron_job();
    let fresh = survey.read_everything().settings;
    let proxies = proxy_hosts(audit, &fresh);
    for repair in &mut repairs {
        repair.writes.retain(|write| !fresh.iter().flat_map(Settings::effective).any(|line| is_made(line, write)));
        for write in &repair.writes {
            check_file(trace, &fresh, write)?;
            if let Some(host) = proxy_host(write).filter(|host| !proxies.contains(host)) {
                repair.notes.push(RepairNote::UnconfirmedProxy(host));
            }
        }
    }
    Ok(())
}

fn is_service_name(name: &str) -> bool {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || ":-_.@\\".contains(c));
    is_plain && name.ends_with(".service") && !name.starts_with(['-', '.'])
}

/// A malformed line may read as its own remedy, so it must also have changed.
fn is_made(line: &Assignment, write: &Write) -> bool {
    is_written(line, write) && write.old.as_ref().is_none_or(|old| old.variable != line.variable)
}

fn check_file(trace: &Model, fresh: &[Settings], write: &Write) -> Result<()> {
    let path = &write.path;
    let of_programs = trace.processes().flat_map(|process| &process.own_settings.lines);
    let recorded = trace.settings.values().flat_map(|settings| &settings.assignments).chain(of_programs);
    let newest = recorded.filter(|line| line.path == *path).max_by_key(|line| line.modified);
    let mut present = fresh.iter().flat_map(|settings| &settings.assignments).filter(|line| line.path == *path);
    ensure!(
        is_settings_file(fresh, write),
        "the trace names {path}, from which nothing on this node takes a proxy: it has changed since, or the trace is forged\n{RECORD_AGAIN}"
    );
    let is_same = match write.old.as_ref().or(newest) {
        Some(recorded) => present.any(|line| line == recorded),
        None => present.all(|line| line.modified <= trace.header.clock),
    };
    ensure!(is_same, "{path} has changed since the trace was recorded\n{RECORD_AGAIN}");
    Ok(())
}

fn proxy_host(write: &Write) -> Option<Host> {
    let url = Variable::new("https_proxy", &write.new.value)?.url().filter(|url| url.scheme.is_some())?;
    Some(url.target?.host)
}

/// The hosts that the node's own files and processes name as proxies.
fn proxy_hosts(audit: &Model, fresh: &[Settings]) -> Vec<Host> {
    let in_files = fresh.iter().flat_map(|settings| &settings.assignments).map(|line| &line.variable);
    let running = audit.processes().map(|process| &process.environment.variables);
    let environments = running.chain([&audit.options.shell]).chain(&audit.options.dropped);
    let all = in_files.chain(environments.flat_map(|variables| variables.iter()));
    all.filter_map(|variable| Some(variable.url()?.target?.host)).collect()
}
