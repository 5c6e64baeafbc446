//! What a part of a recording must begin with, to be judged without what came before.

use foldhash::HashMap;
use proxytrace_core::{
    catalog,
    event::{Carried, Event, Header, Micros, Process, Segment},
};

use crate::{analysis::carried, model::Model};

/// The header and the first events of a segment that begins at `start`, after this model's events.
pub fn next_segment(model: &Model, start: Micros) -> (Header, Vec<Event>) {
    let carried = carried::all(model);
    let carried_since = Some(carried.iter().map(Carried::earliest).fold(start, Micros::min));
    let segment = Some(Segment { start, carried_since, ..model.header.segment.unwrap_or_default() });
    (Header { segment, ..model.header.clone() }, first_events(model, carried))
}

/// What is carried, and then the [`current_state`].
pub fn first_events(model: &Model, carried: Vec<Carried>) -> Vec<Event> {
    carried.into_iter().map(Event::Carried).chain(current_state(model)).collect()
}

/// The options, the daemons, the files and the node, in the order in which a watch first records them.
fn current_state(model: &Model) -> Vec<Event> {
    let mut events = vec![Event::Options(model.options.clone())];
    events.extend(latest_daemons(model).into_iter().cloned().map(Event::Process));
    events.extend(model.settings.values().cloned().map(Event::Settings));
    events.push(Event::Node(model.node.clone()));
    events
}

/// A daemon's routes are predicted, so its latest process matters without any traffic.
fn latest_daemons(model: &Model) -> Vec<&Process> {
    let order = |process: &&Process| model.kind(process.id).map(|kind| kind.order);
    let is_daemon = |process: &&Process| process.belongs_to_node() && catalog::program(&process.name).is_daemon();
    let mut daemons: Vec<&Process> = model.active_processes().filter(is_daemon).collect();
    daemons.sort_by_key(order);
    let latest: HashMap<_, &Process> =
        daemons.into_iter().map(|process| ((process.tenant(), &process.root, &process.name), process)).collect();
    let mut latest: Vec<&Process> = latest.into_values().collect();
    latest.sort_by_key(order);
    latest
}
