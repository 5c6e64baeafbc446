//! `proxytrace audit`.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{
    args::Audit,
    files::{Destination, ReportFile, create_trace, is_standard},
    output::{Stream, complain},
    shell,
};
use crate::{
    collect::{Collector, inventory},
    diagnose::Severity,
    event::{End, Event, Options, Overrides},
    node::pod,
    report::{Layout, Report, inventory::Inventory},
    trace::Recording,
};

pub fn run(args: &Audit) -> Result<u8> {
    pod::sees_the_node()?;
    let trace = args.write.as_deref();
    ensure!(!trace.is_some_and(is_standard), "-w - and the report would share stdout\nhelp: give -w a file");
    let file = ReportFile::open(args.judging.output.as_deref(), trace.as_slice())?;
    if args.list {
        return list(args, file);
    }
    let mut collector = collector(args.judging.overrides())?;
    collector.snapshot(None);
    let mut events = collector.take_events();
    events.push(Event::End(End::default()));
    if let Some(path) = trace {
        save(&events, path, args.force)?;
    }

    let mut notices = Vec::new();
    if !rustix::process::geteuid().is_root() {
        notices.push("without root, the daemons' own variables cannot be read: use sudo".to_owned());
    }
    let recording = Recording { model: events.into_iter().collect(), notices };
    super::report::deliver(&Report::new(vec![recording]), &args.judging, Layout::for_terminal(true), file)
}

/// A collector for one look at the node.
pub fn collector(overrides: Overrides) -> Result<Collector> {
    let dropped = if shell::is_under_sudo() { shell::dropped() } else { None };
    Collector::new(Options { audit_only: true, command: None, shell: shell::own(), dropped, overrides }, None, false)
}

/// With `--strict`, a list that may not be whole is a failure.
fn list(args: &Audit, file: Option<ReportFile>) -> Result<u8> {
    let inventory = Inventory::new(&inventory()?);
    let text = inventory.render(args.judging.format);
    let destination = file.map_or(Destination::Stream(Stream::Stdout), Destination::File);
    destination.deliver(|output| output.write_all(text.as_bytes()))?;
    let mut warnings = inventory.warnings();
    if !rustix::process::geteuid().is_root() {
        warnings.push("without root, the list is not whole: use sudo".to_owned());
    }
    for warning in &warnings {
        complain(Severity::Warning, warning);
    }
    if inventory.is_empty() {
        complain(Severity::Note, "no setting that was read names a proxy");
    }
    Ok((args.judging.strict && !warnings.is_empty()).into())
}

fn save(events: &[Event], path: &Path, force: bool) -> Result<()> {
    let mut writer = create_trace(path, force)?;
    let cannot_write = || format!("cannot write {}", path.display());
    for event in events {
        writer.write(event, 0).with_context(cannot_write)?;
    }
    writer.finish().with_context(cannot_write)
}
