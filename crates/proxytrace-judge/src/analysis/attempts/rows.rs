//! The model's rows, each beside its actor.

use foldhash::{HashMap, HashSet};
use proxytrace_core::event::ProcessId;

use super::attempt::{Attempt, Evidence};
use crate::{
    analysis::{actors::Actor, context::Context},
    model::{ConnectionKey, LookupKey, Model, Row, Tally},
};

/// One row of connections, or of DNS questions.
pub struct Seen<'a, K> {
    pub row: Row,
    pub actor: &'a Actor<'a>,
    pub key: &'a K,
    pub tally: &'a Tally,
}

pub struct Rows<'a> {
    pub connections: Vec<Seen<'a, ConnectionKey>>,
    pub lookups: Vec<Seen<'a, LookupKey>>,
}

/// Every row that still counts something. [`has_unjudged_failure`] tells of one whose process is gone.
pub fn all<'a>(context: &Context<'a>) -> Rows<'a> {
    let model = context.model;
    let running = context.actors.iter().filter(|actor| actor.is_running());
    let actors: HashMap<ProcessId, &Actor> = running.map(|actor| (actor.process.id, actor)).collect();
    // A process that is described anew may have joined another's kind.
    let actor_of = |process| actors.get(&model.first_of_kind(process)?).copied();

    let mut rows = Rows { connections: Vec::new(), lookups: Vec::new() };
    for (index, (key, tally)) in model.connections.iter().enumerate() {
        // A later outcome of the same connection takes the earlier one out of the count.
        if tally.count > 0
            && let Some(actor) = actor_of(key.process)
        {
            rows.connections.push(Seen { row: Row::Connection(index), actor, key, tally });
        }
    }
    for (index, (key, tally)) in model.lookups.iter().enumerate() {
        if let Some(actor) = actor_of(key.process) {
            rows.lookups.push(Seen { row: Row::Lookup(index), actor, key, tally });
        }
    }
    rows
}

/// An attempt with the row's counts and times, and no target yet.
pub fn attempt<'a, K>(context: &Context<'a>, seen: &Seen<'a, K>, evidence: Evidence<'a>) -> Attempt<'a> {
    let Seen { row, actor, tally, .. } = *seen;
    let replica = context.model.process(tally.replica);
    Attempt {
        row: Some(row),
        pid: tally.pid,
        pod: replica.and_then(|replica| replica.pod.as_deref()).or(actor.process.pod.as_deref()),
        count: tally.count,
        first_start: tally.first_start,
        last_start: tally.last_start,
        last_end: tally.last_end,
        ..Attempt::new(actor, evidence)
    }
}

/// Whether the model has a row of failures that none of these attempts stands for.
pub fn has_unjudged_failure(model: &Model, attempts: &[Attempt]) -> bool {
    let judged: HashSet<Row> = attempts.iter().filter_map(|attempt| attempt.row).collect();
    let mut connections = model.connections.iter().enumerate();
    let mut lookups = model.lookups.keys().enumerate();
    connections.any(|(index, (key, tally))| {
        key.outcome.is_failure() && tally.count > 0 && !judged.contains(&Row::Connection(index))
    }) || lookups.any(|(index, key)| key.answer.is_failure() && !judged.contains(&Row::Lookup(index)))
}
