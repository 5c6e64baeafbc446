//! One look at the live node, without a watch.

use anyhow::Result;
use proxytrace_core::event::{End, Event, Mode, Options, Overrides};
use proxytrace_linux::{
    collect::{Collector, inventory},
    node::pod,
};

use super::shell;

pub fn collector(overrides: Overrides) -> Result<Collector> {
    let dropped = if shell::is_under_sudo() { shell::dropped() } else { None };
    let options = Options { mode: Mode::Audit, command: None, shell: shell::own(), dropped, overrides };
    let mut collector = Collector::new(options, None, false)?;
    collector.survey().notice_enabled_units();
    Ok(collector)
}

/// An audit's events, or with `is_list` every setting; and what limits them.
pub fn events(overrides: Overrides, is_list: bool) -> Result<(Vec<Event>, Vec<String>)> {
    pod::sees_the_node()?;
    let limit = if is_list { "the list is not whole" } else { "the daemons' own variables cannot be read" };
    let notices = (!rustix::process::geteuid().is_root()).then(|| format!("without root, {limit}: use sudo"));
    let notices = notices.into_iter().collect();
    if is_list {
        return Ok((inventory()?, notices));
    }
    let mut collector = collector(overrides)?;
    collector.snapshot(None);
    let mut events = collector.take_events();
    events.push(Event::End(End::default()));
    Ok((events, notices))
}
