//! `proxytrace audit`.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{
    args::Audit,
    files::{ReportFile, create_trace, is_standard},
    shell,
};
use crate::{
    collect::Collector,
    event::{End, Event, Options},
    node::pod,
    report::{Layout, Report},
    trace::Recording,
};

pub fn run(args: &Audit) -> Result<u8> {
    pod::sees_the_node()?;
    let trace = args.write.as_deref();
    ensure!(!trace.is_some_and(is_standard), "-w - and the report would share stdout\nhelp: give -w a file");
    let file = ReportFile::open(args.judging.output.as_deref(), trace.as_slice())?;
    let dropped = if shell::is_under_sudo() { shell::dropped() } else { None };
    let options =
        Options { audit_only: true, command: None, shell: shell::own(), dropped, overrides: args.judging.overrides() };
    let mut collector = Collector::new(options, None, false)?;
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

fn save(events: &[Event], path: &Path, force: bool) -> Result<()> {
    let mut writer = create_trace(path, force)?;
    let cannot_write = || format!("cannot write {}", path.display());
    for event in events {
        writer.write(event, 0).with_context(cannot_write)?;
    }
    writer.finish().with_context(cannot_write)
}
