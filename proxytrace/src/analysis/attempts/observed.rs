//! Turns the model's rows into attempts.

use foldhash::HashMap;

use super::{
    attempt::{Attempt, Evidence, Status, Trend},
    excuses::Successes,
    lookups,
    noise::{self, Scans},
    trends::{self, Excuse},
};
use crate::{
    analysis::{
        actors::Actor,
        cluster::{Confidence, Internal, Sign},
        context::Context,
    },
    event::{Outcome, ProcessId, Protocol},
    model::{ConnectionKey, Row, Ruling, Tally},
    target::{Host, Target, is_private},
};

/// The connections, then the DNS questions that failed.
pub fn attempts<'a>(context: &Context<'a>) -> Vec<Attempt<'a>> {
    let running = context.actors.iter().filter(|actor| actor.is_running() && !actor.program.is_relay());
    let actors: HashMap<ProcessId, &Actor> = running.map(|actor| (actor.process.id, actor)).collect();

    let mut successes = Successes::new(&context.model.node.resolvers);
    let mut connections = Vec::new();
    for (index, (key, tally)) in context.model.connections.iter().enumerate() {
        let Some(actor) = actors.get(&key.process).filter(|_| tally.count > 0) else { continue };
        let attempt = Attempt { row: Some(Row::Connection(index)), ..connection(context, actor, key, tally) };
        successes.note_connection(&attempt, tally.last_end);
        connections.push(tallied(context, attempt, tally));
    }
    let questions = lookups::failed(context, &actors, &mut successes);
    let scans = Scans::among(connections.iter());

    let mut attempts = connections;
    for attempt in &mut attempts {
        let Some(Row::Connection(index)) = attempt.row else { continue };
        let tally = &context.model.connections[index];
        let (status, excuse) = successes.judge_connection(attempt, tally, context.moment);
        if scans.include(attempt) {
            attempt.status = Status::Undecided;
            continue;
        }
        attempt.status = status;
        weigh_time(context, attempt, tally, excuse);
    }
    for question in questions {
        let mut attempt = tallied(context, question.attempt, question.tally);
        let (status, excuse) = successes.judge_lookup(&attempt, question.tally, question.may_be_guess, context.moment);
        attempt.status = status;
        weigh_time(context, &mut attempt, question.tally, excuse);
        attempts.push(attempt);
    }
    classify_all(context, &mut attempts);
    attempts
}

fn weigh_time(context: &Context, attempt: &mut Attempt, tally: &Tally, excuse: Excuse) {
    if tally.past.ruling == Some(Ruling::Excused) {
        attempt.status = Status::Undecided;
    } else if attempt.worked() || !noise::is_probe(context, attempt) {
        trends::apply(context, attempt, tally, excuse);
    } else if noise::is_usual_for_probe(context, attempt, tally, excuse.has_ever_worked) {
        attempt.status = Status::Undecided;
    }
}

fn connection<'a>(context: &Context, actor: &'a Actor<'a>, key: &ConnectionKey, tally: &'a Tally) -> Attempt<'a> {
    let request = key.request.as_ref();
    let protocol = request.map(|request| request.protocol);
    let program = actor.process.client.filter(|client| client.is_program());
    let evidence = |outcome| Evidence::Connection { peer: key.peer, outcome, reply: tally.reply.as_ref() };
    let attempt = Attempt {
        client: program.or(request.and_then(|request| request.client)).or(actor.process.client),
        taken_by: tally.past.taken_by.as_deref().filter(|_| actor.process.own_network),
        sent_credentials: tally.credentials,
        ..Attempt::new(actor, evidence(key.outcome))
    };
    if let Some(via) = context.proxies.via(&context.cluster, actor, key) {
        let target = request.and_then(|request| request.target.clone());
        return Attempt { target, protocol, proxy: Some(via.proxy), has_unnamed_proxy: !via.is_named, ..attempt };
    }
    let name = key.name.clone().filter(|name| !name.is_loopback() || key.peer.ip().is_loopback());
    let target = Target::new(name.unwrap_or(Host::Address(key.peer.ip())), key.peer.port());
    // What a peer that is no proxy says after the dial is its own business.
    let outcome = if request.is_some() { Outcome::Connected } else { key.outcome };
    Attempt {
        target: Some(target),
        protocol: protocol.filter(|protocol| *protocol == Protocol::Tls),
        evidence: evidence(outcome),
        ..attempt
    }
}

fn tallied<'a>(context: &Context<'a>, attempt: Attempt<'a>, tally: &Tally) -> Attempt<'a> {
    let replica = context.model.process(tally.past.replica);
    Attempt {
        pid: tally.pid,
        pod: replica.and_then(|replica| replica.pod.as_deref()).or(attempt.pod),
        count: tally.count,
        first_start: tally.past.first_start,
        last_start: tally.last_start,
        last_end: tally.last_end,
        ..attempt
    }
}

fn classify_all(context: &Context, attempts: &mut [Attempt]) {
    // A direct connection that worked is accused of nothing, and there may be thousands.
    let may_be_accused =
        |attempt: &&mut Attempt| attempt.proxy.is_some() || attempt.has_failed() || attempt.trend != Trend::Steady;
    let mut attempts: Vec<&mut Attempt> = attempts.iter_mut().filter(may_be_accused).collect();
    // Each actor's list is then parsed once.
    attempts.sort_by_key(|attempt| attempt.actor.process.id);
    for attempt in attempts {
        attempt.internal = classify(context, attempt);
    }
}

/// Asks the cluster, and then the actor's own lists, whether the target lies inside.
fn classify(context: &Context, attempt: &Attempt) -> Option<Internal> {
    let target = attempt.target.as_ref()?;
    let address = if attempt.proxy.is_none() { attempt.peer().map(|peer| peer.ip()) } else { None };
    let known = context.cluster.classify(target, address, &attempt.actor.process);
    if known.as_ref().is_some_and(|known| known.confidence == Confidence::Certain) {
        return known;
    }
    if context.proxies.is_proxy_host(attempt.actor, &target.host) || context.cluster.is_excluded(&target.host) {
        return None;
    }
    // A public host that a list sends direct is still outside.
    if attempt.proxy.is_none() && !address.is_some_and(is_private) {
        return known;
    }
    let listed = context.listed(attempt.actor);
    let Some(entry) = listed.entry_for_host(&target.host) else { return known };
    let sign = known.map_or_else(|| Sign::Listed(entry.written().to_owned()), |known| known.sign);
    Some(Internal { confidence: Confidence::Listed, sign })
}
