//! Turns the model's rows into attempts.

use proxytrace_core::{
    event::{Outcome, Protocol},
    target::{Host, Target, is_private},
};

use super::{
    attempt::{Attempt, Evidence, Trend},
    block_pages, courses, libraries, lookups, mesh, pod_probes,
    rows::{self, ActorRow},
    scans::Scans,
    status::{Excuse, Status},
    successes::Successes,
    trends::{self, RelatedSuccesses},
};
use crate::{
    analysis::{
        cluster::{Confidence, Internal, InternalEvidence},
        context::Context,
    },
    model::{ConnectionKey, StoredVerdict},
};

type ConnectionRow<'a> = ActorRow<'a, ConnectionKey>;

/// The connections, then the DNS questions that failed, then the relays' connections that failed.
pub fn attempts<'a>(context: &Context<'a>) -> Vec<Attempt<'a>> {
    let rows = rows::all(context);
    let (relay_rows, client_rows): (Vec<_>, Vec<_>) =
        rows.connections.iter().partition(|row| row.actor.program.is_relay());
    let mut successes = Successes::new(&context.model.node.resolvers);

    let mut of_relays: Vec<Attempt> = relay_rows.iter().map(|row| connection(context, row)).collect();
    judge_connections(context, &mut of_relays, &relay_rows, &mut successes);
    of_relays.retain(|attempt| !matches!(attempt.status, Status::Worked | Status::Unfinished));

    let mut attempts: Vec<Attempt> = client_rows.iter().map(|row| connection(context, row)).collect();
    mesh::charge_to_pods(&mut of_relays, &mut attempts);
    judge_connections(context, &mut attempts, &client_rows, &mut successes);

    attempts.extend(lookups::attempts(context, &rows.lookups, &mut successes));
    attempts.extend(of_relays);
    classify_all(context, &mut attempts);
    attempts
}

/// Gives each attempt its status and its trend. `attempts` are those of `rows`, in order.
fn judge_connections<'a>(
    context: &Context,
    attempts: &mut [Attempt<'a>],
    rows: &[&ConnectionRow],
    successes: &mut Successes,
) {
    for (attempt, row) in attempts.iter().zip(rows) {
        successes.note_connection(attempt, row.key, row.tally);
    }
    let scans = Scans::among(attempts.iter());
    for (attempt, row) in attempts.iter_mut().zip(rows) {
        if attempt.failed_course().is_some() {
            continue;
        }
        let (status, related) = successes.judge_connection(attempt, row.key, row.tally, context.moment);
        attempt.status = status;
        if let Some(excuse) = excuse_without_success(context, attempt, row, &scans, related) {
            attempt.status = Status::Excused(excuse);
        } else if attempt.worked() || !pod_probes::is_pod_probe(context, attempt) {
            trends::apply(context, attempt, row.tally, related);
        }
    }
    courses::judge(context, attempts, rows);
    block_pages::judge(attempts, rows);
}

/// An excuse that does not depend on a success of the same actor.
fn excuse_without_success(
    context: &Context,
    attempt: &Attempt,
    row: &ConnectionRow,
    scans: &Scans,
    related: RelatedSuccesses,
) -> Option<Excuse> {
    if !attempt.outcome()?.is_failure() {
        return if row.key.outcome.is_failure() { Some(Excuse::NotAProxy) } else { None };
    }
    if scans.include(attempt) {
        return Some(Excuse::Scan);
    }
    if row.tally.stored_verdict == Some(StoredVerdict::Excused) {
        return Some(Excuse::ExcusedEarlier);
    }
    if pod_probes::is_pod_probe(context, attempt)
        && pod_probes::is_usual_failure(context, attempt, row.tally, related.has_ever_worked)
    {
        return Some(Excuse::PodProbe);
    }
    None
}

/// The attempt that a row of connections stands for, before it has a status.
fn connection<'a>(context: &Context<'a>, row: &ConnectionRow<'a>) -> Attempt<'a> {
    let ActorRow { actor, key, tally, .. } = *row;
    let request = key.request.as_ref();
    let protocol = request.map(|request| request.protocol);
    let program_as_client = actor.process.client.filter(|client| client.is_program());
    let evidence = |outcome| Evidence::Connection { peer: key.peer, outcome, reply: tally.reply.as_ref() };
    let mut attempt = Attempt {
        client: program_as_client.or(request.and_then(|request| request.client)).or(actor.process.client),
        user_agent: request.and_then(|request| request.client),
        sent_credentials: tally.credentials,
        had_login_step: tally.had_login_step,
        protocol,
        courses: tally.courses.as_deref(),
        exchange: tally.exchange.as_deref(),
        ..rows::attempt(context, row, evidence(key.outcome))
    };
    if actor.process.own_network {
        attempt.taken_by = tally.taken_by.as_deref();
    }
    if let Some(via) = context.proxies.via(&context.cluster, actor, key) {
        attempt.target = request.and_then(|request| request.target.clone());
        attempt.target_name = tally.target_name.as_deref();
        attempt.request_flaw = request.and_then(|request| request.flaw);
        attempt.proxy = Some(via.proxy);
        attempt.has_unnamed_proxy = !via.is_named;
        attempt.has_inferred_proxy = via.is_inferred;
        return attempt;
    }
    let host = match &key.name {
        Some(name) if !name.is_loopback() || key.peer.ip().is_loopback() => name.clone(),
        _ => Host::Address(key.peer.ip()),
    };
    attempt.target = Some(Target::new(host, key.peer.port()));
    // The peer is not a proxy, so its answer to the request is not judged.
    if protocol.is_some_and(|protocol| protocol != Protocol::Tls) {
        attempt.protocol = None;
        attempt.evidence = evidence(Outcome::Connected);
    }
    attempt
}

fn classify_all(context: &Context, attempts: &mut [Attempt]) {
    // A direct connection that worked is accused of nothing, and there may be thousands.
    let may_be_accused = |attempt: &&mut Attempt| {
        let may_hide_failure = attempt.courses.is_some() && (attempt.actor.process.command || !attempt.worked());
        attempt.proxy.is_some() || attempt.has_failed() || attempt.trend != Trend::Steady || may_hide_failure
    };
    let mut attempts: Vec<&mut Attempt> = attempts.iter_mut().filter(may_be_accused).collect();
    // In this order, each actor's list is parsed only once.
    attempts.sort_by_key(|attempt| attempt.actor.process.id);
    for attempt in attempts {
        attempt.internal = classify(context, attempt);
        // A probe's requests are proxytrace's own.
        if !context.is_probe() {
            libraries::choose(attempt);
        }
    }
}

/// Asks the cluster, and then the actor's own lists, whether the target lies inside.
pub fn classify(context: &Context, attempt: &Attempt) -> Option<Internal> {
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
    let listed = context.intended_list(attempt.actor);
    let by_name = || listed.entry_for_host(attempt.target_name?);
    let Some(entry) = listed.entry_for_host(&target.host).or_else(by_name) else { return known };
    let evidence = match known {
        Some(known) => known.evidence,
        None => InternalEvidence::Listed(entry.written().to_owned()),
    };
    Some(Internal { confidence: Confidence::Listed, evidence })
}
