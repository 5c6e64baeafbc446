//! Everything on the node that holds a proxy setting, with no limit on the number of consumers.

use anyhow::{Context, Result};
use proxytrace_core::event::Event;

use super::{password_fragments::PasswordFragments, running::Describer};
use crate::node::process::{self, Running};

/// The node, the settings of every unit, user and program, and each process that has a proxy or cannot be read.
pub fn inventory() -> Result<Vec<Event>> {
    let survey = crate::node::survey::open().context("cannot open the node's root directory")?;
    let reading = survey.read_everything();
    let mut events = vec![Event::Node(reading.node)];
    events.extend(reading.settings.into_iter().map(Event::Settings));
    let mut describer = Describer::default();
    for pid in process::all_pids().into_iter().filter(|pid| *pid != std::process::id()) {
        let Some(running) = Running::read(pid) else { continue };
        // A kernel thread has no arguments, and nor has a process that has ended.
        if process::arguments(pid).is_empty() {
            continue;
        }
        let described = describer.describe(&running, &survey.root);
        if described.variables_and_keys().proxies().next().is_some() || !described.environment.is_whole() {
            events.push(Event::Process(described));
        }
    }
    PasswordFragments::default().mask(&mut events);
    Ok(events)
}
