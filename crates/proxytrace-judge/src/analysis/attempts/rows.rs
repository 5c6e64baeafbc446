//! Pairs each row of the model with its actor.

use foldhash::{HashMap, HashSet};
use proxytrace_core::event::ProcessId;

use super::attempt::{Attempt, Evidence};
use crate::{
    analysis::{actors::Actor, context::Context},
    model::{ConnectionKey, LookupKey, Model, Row, Tally},
};

/// One row of connections or of look-ups, with the actor that made them.
pub struct ActorRow<'a, K> {
    pub row: Row,
    pub actor: &'a Actor<'a>,
    pub key: &'a K,
    pub tally: &'a Tally,
}

pub struct Rows<'a> {
    pub connections: Vec<ActorRow<'a, ConnectionKey>>,
    pub lookups: Vec<ActorRow<'a, LookupKey>>,
}

/// Every row that still counts something. A row whose process is gone is left out: see [`has_unjudged_failure`].
pub fn all<'a>(context: &Context<'a>) -> Rows<'a> {
    let model = context.model;
    let running = context.actors.iter().filter(|actor| actor.is_running());
    let actors: HashMap<ProcessId, &Actor> = running.map(|actor| (actor.process.id, actor)).collect();
    // A process that was described again may now be of the same kind as another.
    let actor_of = |process| actors.get(&model.first_of_kind(process)?).copied();

    let mut rows = Rows { connections: Vec::new(), lookups: Vec::new() };
    for (index, (key, tally)) in model.connections.iter().enumerate() {
        // A later outcome of the same connection takes the earlier one out of the count.
        if tally.count > 0
            && let Some(actor) = actor_of(key.process)
        {
            rows.connections.push(ActorRow { row: Row::Connection(index), actor, key, tally });
        }
    }
    for (index, (key, tally)) in model.lookups.iter().enumerate() {
        if let Some(actor) = actor_of(key.process) {
            rows.lookups.push(ActorRow { row: Row::Lookup(index), actor, key, tally });
        }
    }
    rows
}

/// An attempt with the row's counts and times, and no target yet.
pub fn attempt<'a, K>(context: &Context<'a>, actor_row: &ActorRow<'a, K>, evidence: Evidence<'a>) -> Attempt<'a> {
    let ActorRow { row, actor, tally, .. } = *actor_row;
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
    for (index, (key, tally)) in model.connections.iter().enumerate() {
        if key.outcome.is_failure() && tally.count > 0 && !judged.contains(&Row::Connection(index)) {
            return true;
        }
    }
    let mut lookups = model.lookups.keys().enumerate();
    lookups.any(|(index, key)| key.answer.is_failure() && !judged.contains(&Row::Lookup(index)))
}
