//! Reads the live node once, without a watch.

use anyhow::Result;
use proxytrace_core::event::{End, Event, Mode, Options, Overrides};
use proxytrace_linux::{
    collect::{Collector, inventory},
    node::{pod, survey, trust},
};
use proxytrace_sources::trust::{Certificate, Login};

use super::shell;

/// A collector for a run that observes no traffic.
pub fn collector(overrides: Overrides) -> Result<Collector> {
    let dropped = shell::dropped_by_sudo();
    let options = Options { mode: Mode::Audit, shell: shell::own(), dropped, overrides, ..Options::default() };
    let mut collector = Collector::new(options, None, false)?;
    collector.survey().notice_enabled_units();
    Ok(collector)
}

/// The events of an audit, and notices about what they lack.
pub fn audit_events(overrides: Overrides, authorities: Option<&[Certificate]>) -> Result<(Vec<Event>, Vec<String>)> {
    pod::sees_the_node()?;
    let mut collector = collector(overrides)?;
    collector.snapshot(None);
    let mut events = collector.take_events();
    if let Some(authorities) = authorities {
        let root = &collector.survey().root;
        let home = survey::invoker(root, &mut Vec::new()).home;
        let login = Login { home, environment: shell::own_block(), has_proxy: shell::own().has_proxy() };
        events.push(Event::Trust(trust::audit(root, &login, authorities)));
    }
    events.push(Event::End(End::default()));
    Ok((events, notices_without_root("the daemons' own variables cannot be read")))
}

/// The events that describe every setting on the node, and notices about what they lack.
pub fn inventory_events() -> Result<(Vec<Event>, Vec<String>)> {
    pod::sees_the_node()?;
    Ok((inventory()?, notices_without_root("the list is not whole")))
}

fn notices_without_root(consequence: &str) -> Vec<String> {
    if rustix::process::geteuid().is_root() {
        return Vec::new();
    }
    vec![format!("without root, {consequence}: use sudo")]
}
