//! What was seen, what is inferred from it, and what is only predicted.

use std::cmp::Reverse;

use indexmap::IndexMap;
use proxytrace_core::{
    catalog,
    event::{Answer, ConsumerKind, Outcome, Protocol},
    proxy::Purpose,
    target::Target,
    text::{count, distinct, list, shorten},
};

use super::{finding::Detail, headline, words};
use crate::analysis::{
    actors::{Actor, Source},
    attempts::{Attempt, Evidence},
    cluster::Confidence,
    context::Context,
    faults::{Doubt, Obstacle, Refusal, Symptom},
    mentions::Mention,
    mistakes::Accusation,
    verdict::Cause,
};

const MAX_SEEN_LINES: usize = 3;
const MAX_SHOWN_VALUE: usize = 200;

/// What an attempt was, without how often: a noun that can be counted, and what follows it.
fn action(attempt: &Attempt) -> (&'static str, String) {
    let at = |named: &Target| match attempt.peer() {
        Some(peer) if named.host.address() != Some(peer.ip()) => format!("{named} at {}", peer.ip()),
        _ => named.to_string(),
    };
    if let Evidence::Lookup { resolver, answer } = attempt.evidence {
        return match attempt.target.as_ref().or(attempt.proxy.as_ref()) {
            Some(named) if answer != Answer::NoRoute => ("DNS question", format!("for {} to {resolver}", named.host)),
            _ => ("DNS question", format!("to {resolver}")),
        };
    }
    match (&attempt.target, &attempt.proxy, attempt.protocol) {
        (Some(target), Some(proxy), Some(Protocol::Socks)) => ("SOCKS request", format!("for {target} via {proxy}")),
        (Some(target), Some(proxy), _) => ("request", format!("for {target} via {proxy}")),
        (None, Some(proxy), _) if attempt.has_unreadable_target() => ("request", format!("to {proxy}")),
        (None, Some(proxy), Some(Protocol::Tls)) => ("TLS hello", format!("to {proxy}")),
        (None, Some(proxy), Some(Protocol::Socks)) => ("SOCKS greeting", format!("to {proxy}")),
        (None, Some(proxy), _) => ("dial", format!("to {}", at(proxy))),
        (Some(target), None, Some(Protocol::Tls)) if attempt.dialled_by.is_none() => {
            ("direct TLS hello", format!("to {}", at(target)))
        }
        (target, None, _) => ("direct dial", format!("to {}", target.as_ref().map(at).unwrap_or_default())),
    }
}

/// The most frequent of the accusations' attempts, each with its count, its result and who made it.
pub fn seen(accusations: &[&Accusation]) -> Vec<Detail> {
    let is_open = accusations.iter().all(|accusation| accusation.resolution().is_none());
    let answered = first_refusal(accusations).and_then(|attempt| attempt.reply()).filter(|_| is_open);
    let mut groups = IndexMap::<_, Vec<&Attempt>>::new();
    for attempt in accusations.iter().flat_map(|accusation| accusation.attempts()) {
        // The line about who answered has this result.
        let is_told_below = answered.is_some() && attempt.reply() == answered;
        let result = if is_told_below { String::new() } else { format!(", {}", words::result(attempt)) };
        if !attempt.is_predicted() {
            groups.entry((action(attempt), result)).or_default().push(attempt);
        }
    }
    let total = |attempts: &[&Attempt]| attempts.iter().map(|attempt| attempt.count).sum::<u64>();
    groups.sort_by_cached_key(|_, attempts| Reverse(total(attempts)));
    let has_several_owners = distinct(groups.values().flatten().map(|attempt| &attempt.actor.owner)).len() > 1;
    let mut lines = Vec::new();
    for (((noun, rest), result), attempts) in groups.iter().take(MAX_SEEN_LINES) {
        let from = if has_several_owners { format!(", from {}", senders(attempts)) } else { String::new() };
        lines.push(Detail::new("seen", format!("{} {rest}{result}{from}", count(total(attempts), noun))));
    }
    let rest: u64 = groups.values().skip(MAX_SEEN_LINES).map(|attempts| total(attempts)).sum();
    if rest > 0 {
        lines.push(Detail::new("seen", format!("{rest} more like these")));
    }
    lines
}

/// Who made these attempts, the busiest first.
pub fn senders(attempts: &[&Attempt]) -> String {
    let mut counts = IndexMap::<String, u64>::new();
    for attempt in attempts {
        let actor = attempt.actor;
        let name = match (attempt.pod, actor.workload()) {
            _ if actor.is_daemon() => actor.name().to_owned(),
            (_, Some(workload)) if actor.life.is_some_and(|life| life.pods > 1) => {
                format!("{} in {workload}", actor.name())
            }
            (Some(pod), _) => format!("{} in {pod}", actor.name()),
            (None, _) => actor.name().to_owned(),
        };
        *counts.entry(name).or_default() += attempt.count;
    }
    if counts.len() == 1 {
        return counts.into_keys().collect();
    }
    counts.sort_by_cached_key(|_, count| Reverse(*count));
    list(counts.iter().map(|(name, count)| format!("{name} ({count})")), 4)
}

/// Which process it was.
pub fn process(context: &Context, accusation: &Accusation) -> Option<Detail> {
    let actor = accusation.actor();
    if let Some((namespace, owner, container)) = actor.settings.and_then(|settings| settings.consumer.workload()) {
        let namespace = if namespace.is_empty() { String::new() } else { format!(" in the namespace {namespace}") };
        let file = actor.settings?.place_to_add.as_ref().map(|(path, _)| format!(", in {path}")).unwrap_or_default();
        return (!owner.is_empty())
            .then(|| Detail::new("object", format!("{owner}{namespace}, container {container}{file}")));
    }
    if !words::runs(context, actor) || accusation.attempts().any(|attempt| attempt.actor.owner != actor.owner) {
        return None;
    }
    let attempt = accusation.lead().attempt;
    let mut text = format!("pid {}", attempt.pid);
    if let Some(place) = words::place(attempt) {
        text += &format!(" in {place}");
    }
    let container = actor.process.container.as_ref().filter(|name| !catalog::is_container_id(name));
    if let Some(container) = container.filter(|_| attempt.pod.is_some() && !actor.is_daemon()) {
        text += &format!(", container {container}");
    }
    let is_inferred = context.model.spec_of(&actor.process).is_none();
    match (context.owner_of(actor), pods(accusation)) {
        (Some(owner), pods @ 2..) if is_inferred => {
            text += &format!(", one of {pods} pods with these settings, by their names of {owner}")
        }
        (Some(owner), pods @ 2..) => text += &format!(", one of {pods} pods of {owner} with these settings"),
        (Some(owner), _) if is_inferred && !actor.is_daemon() => text += &format!(", by its name of {owner}"),
        (Some(owner), _) if !is_inferred => text += &format!(", of {owner}"),
        _ => {}
    }
    let parent = actor.process.parents.first().filter(|parent| catalog::is_runtime(parent) && *parent != actor.name());
    if let Some(parent) = parent.filter(|_| !actor.process.is_contained()) {
        text += &format!(", started by {parent}");
    }
    Some(Detail::new("process", text))
}

/// How many pods of its owner have run with the accused variables.
pub fn pods(accusation: &Accusation) -> u64 {
    let own =
        accusation.attempts().map(|attempt| attempt.actor).filter(|actor| actor.owner == accusation.actor().owner);
    let pods: IndexMap<_, _> = own.filter_map(|actor| Some((actor.process.pod.as_ref()?, actor.life?.pods))).collect();
    pods.values().sum()
}

/// The actor's variables and keys, a line for each value.
pub fn environment(actor: &Actor) -> Vec<Detail> {
    let mut by_value = IndexMap::<(&str, &str), Vec<String>>::new();
    for variable in actor.variables.iter().filter(|variable| variable.purpose() != Purpose::ApiServer) {
        let kind = if variable.is_key() { "setting" } else { "env" };
        by_value.entry((kind, variable.value())).or_default().push(variable.full_name());
    }
    let line = |((kind, value), names): ((&'static str, &str), Vec<String>)| {
        Detail::new(kind, format!("{}={}", names.join(","), shorten(value, MAX_SHOWN_VALUE)))
    };
    by_value.into_iter().map(line).collect()
}

/// What only the symptom of these accusations has to say. The first speaks for them.
pub fn of_symptom(context: &Context, accusations: &[&Accusation]) -> Vec<Detail> {
    let fault = accusations[0].lead();
    let attempt = fault.attempt;
    let mut details = Vec::new();
    match fault.symptom {
        Symptom::InternalViaProxy => details.extend(of_internal(context, accusations)),
        Symptom::ExternalDirect => details.extend(of_direct(context, accusations[0])),
        Symptom::ProxyUnreachable(obstacle) => details.extend(of_obstacle(context, attempt, obstacle)),
        Symptom::ProxyScheme { understood: Some(scheme), was_answered: false, .. } => {
            let text =
                format!("the proxy does not answer this, and has answered others in {}", headline::protocol(scheme));
            details.push(Detail::new("inferred", text));
        }
        Symptom::TlsRejected if context.is_probe() => {
            let flaws = accusations
                .iter()
                .flat_map(|accusation| accusation.attempts())
                .filter_map(|attempt| attempt.reply()?.error.as_ref());
            details.extend(distinct(flaws).into_iter().take(MAX_SEEN_LINES).map(|flaw| Detail::new("seen", flaw)));
        }
        Symptom::TlsRejected => {
            let text = "the tunnel opened and the server answered, so the client probably distrusts the certificate";
            details.push(Detail::new("inferred", text));
        }
        Symptom::NotTheProxy => details.extend(of_innocence(context, attempt)),
        Symptom::Unexplained(doubt) => details.push(Detail::new("unknown", of_doubt(doubt))),
        _ => {}
    }
    if context.is_probe() && !attempt.is_predicted() {
        details.push(Detail::new("probe", "proxytrace made the attempt, with these settings"));
    }
    if let Some(taker) = attempt.taken_by {
        details.push(Detail::new("path", format!("a redirect in the pod handed the connection to {taker}")));
    }
    if attempt.actor.running_with.is_some() {
        let text = format!("{} still has other values than its files give now", words::title(attempt.actor));
        details.push(Detail::new("seen", text));
    }
    if let Some(mesh) = attempt.dialled_by {
        details.push(Detail::new("inferred", format!("{mesh} dialled for this pod, and the result is that dial's")));
    }
    let is_sidecars = fault.symptom == Symptom::ProxyRefused(Refusal::Sidecar);
    details.extend(first_refusal(accusations).and_then(|attempt| who_answered(context, attempt, is_sidecars)));
    if attempt.has_unnamed_proxy {
        let text = "no setting names this peer as a proxy: it may be the end of a tunnel, a gateway or a sidecar";
        details.push(Detail::new("unknown", text));
    }
    if attempt.actor.source == Source::Inferred {
        details.push(Detail::new(
            "inferred",
            "its environment could not be read whole, so it is taken to be what its files set",
        ));
    }
    if fault.may_be_excused {
        details.push(Detail::new("inferred", "events were lost afterwards, and a success may be among them"));
    }
    details
}

fn of_internal(context: &Context, accusations: &[&Accusation]) -> Vec<Detail> {
    let attempts = || accusations.iter().flat_map(|accusation| accusation.attempts());
    if accusations[0].identity.is_predicted {
        let targets = list(words::targets(context, attempts()), 8);
        let mut details =
            vec![Detail::new("predicted", format!("no traffic has shown it yet; it would affect {targets}"))];
        let is_assumed = |attempt: &Attempt| matches!(attempt.evidence, Evidence::Predicted { is_assumed: true, .. });
        if attempts().any(|attempt| attempt.actor.is_spec() && is_assumed(attempt)) {
            details.push(Detail::new(
                "assumed",
                "the API server's address, which clients in a pod dial by number: --service-cidr gives the real range",
            ));
        }
        return details;
    }
    let signs = attempts().filter_map(|attempt| attempt.internal.as_ref()).map(|internal| {
        let sign = words::sign(&internal.sign);
        if internal.confidence == Confidence::Likely { format!("probably: {sign}") } else { sign }
    });
    distinct(signs).into_iter().take(3).map(|sign| Detail::new("internal", sign)).collect()
}

fn of_direct(context: &Context, accusation: &Accusation) -> Vec<Detail> {
    let actor = accusation.actor();
    let mut details = Vec::new();
    if accusation.identity.is_predicted {
        let text = "no traffic has shown it yet; it matters unless its registries can be reached directly";
        details.push(Detail::new("predicted", text));
    }
    if actor.running_with.is_some() {
        return details;
    }
    let is_missing = accusation.cause.reason.cause() == Some(Cause::Missing) && !actor.has_proxy();
    let Some(known) = context.proxies.for_use_by(actor).filter(|_| is_missing) else { return details };
    let source = match known.mention {
        Mention::Line(line) => format!("is set in {}", line.location()),
        Mention::Invoker => "is set in your shell".to_owned(),
        Mention::Process(holder) if holder.process.uid != 0 && !holder.process.is_contained() => {
            format!("is set in the environment of {}, of uid {}", holder.name(), holder.process.uid)
        }
        Mention::Process(holder) => format!("is set in the environment of {}", holder.name()),
        Mention::Traffic(client) => format!("is set nowhere that was read, but took {} to the outside", client.name()),
    };
    let reach = match actor.kind() {
        _ if matches!(known.mention, Mention::Traffic(_)) => "",
        Some(ConsumerKind::CronJob) => ", which does not reach this job",
        Some(ConsumerKind::Unit) => ", which does not reach this unit",
        None if actor.process.is_contained() => "; a container inherits nothing from its node",
        _ => "",
    };
    details.push(Detail::new("proxy", format!("{} {source}{reach}", known.url)));
    details
}

fn of_obstacle(context: &Context, attempt: &Attempt, obstacle: Obstacle) -> Option<Detail> {
    match obstacle {
        Obstacle::ContainerLoopback => Some(Detail::new(
            "inferred",
            "inside a container, a loopback address is the container itself and not the node",
        )),
        Obstacle::Bridge => {
            let route = context.cluster.route_to(attempt.peer()?.ip())?;
            let text = format!(
                "the node routes {} into the bridge {}, so the dial never leaves it",
                route.network, route.device
            );
            Some(Detail::new("route", text))
        }
        Obstacle::BehindService => Some(Detail::new(
            "inferred",
            "the proxy is a Service, and the node seems to have rewritten its address to that of a pod",
        )),
        Obstacle::Url | Obstacle::Name | Obstacle::Network => None,
    }
}

fn of_doubt(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::Target => "what it asked for: that is no host and port, and may hold a password, so it is not recorded",
        Doubt::Peer => "whether this address is the proxy's, which was never seen",
        Doubt::Client => "for which pod it dialled, and whether that pod should use the proxy",
        Doubt::Cause => "whether the proxy, or a setting, has a part in it",
    }
}

fn of_innocence(context: &Context, attempt: &Attempt) -> Vec<Detail> {
    let mut details = Vec::new();
    if let Some(internal) = attempt.internal.as_ref().filter(|_| attempt.answer().is_none()) {
        details.push(Detail::new("internal", words::sign(&internal.sign)));
    }
    if let Some(service) = attempt.beyond_a_proxy() {
        let sign = match (attempt.answer(), attempt.actor.program.speaks) {
            (_, Some(_)) => format!("{} is a client for", attempt.actor.name()),
            (Some(_), None) => "it asks for no address, so it needs".to_owned(),
            (None, None) => "the port is that of".to_owned(),
        };
        details.push(Detail::new("inferred", format!("{sign} {service}, which the proxy variables do not carry")));
    }
    let place = if attempt.actor.process.own_network { "its network namespace" } else { "the node" };
    let path = match attempt.outcome() {
        Some(Outcome::Blocked) => format!("the SYN never left {place}"),
        Some(Outcome::NoRoute) => format!("the SYN never left {place}, which has no route for it"),
        Some(Outcome::Refused) => "the dial was refused, and never worked later".to_owned(),
        Some(Outcome::Unreachable) => "the network reported the host as unreachable".to_owned(),
        Some(outcome) if !outcome.is_failed_dial() => "the dial worked, and the TLS handshake did not".to_owned(),
        Some(_) if context.is_probe() => "nothing came back".to_owned(),
        Some(_) => format!("the SYN left {place}, and nothing came back"),
        None if attempt.answer() == Some(Answer::OtherUnanswered) => {
            "the question left, and nothing came back".to_owned()
        }
        None => "no name was resolved, so nothing was dialled".to_owned(),
    };
    details.push(Detail::new("path", path));
    details
}

/// The first attempt that the proxy answered with an error of its own.
fn first_refusal<'a>(accusations: &[&Accusation<'a>]) -> Option<&'a Attempt<'a>> {
    let mut attempts = accusations.iter().flat_map(|accusation| accusation.attempts());
    attempts.find(|attempt| !attempt.worked() && attempt.reply().is_some_and(|reply| reply.status >= 400))
}

/// A proxy's reason phrase reads like the server's own error.
fn who_answered(context: &Context, attempt: &Attempt, is_sidecars: bool) -> Option<Detail> {
    let reply = attempt.reply()?;
    let who = match (&reply.error, words::sidecar(context, attempt)) {
        (_, Some(sidecar)) if is_sidecars => format!("the sidecar {sidecar}, and not from the proxy"),
        (Some(error), _) => format!("the proxy ({error})"),
        (None, Some(sidecar)) => format!("the proxy, or from the sidecar {sidecar} that took the connection"),
        (None, None) => "the proxy".to_owned(),
    };
    Some(Detail::new(
        "answer",
        format!("\"{}\" came from {who}; the server never saw the request", words::status_line(reply)),
    ))
}
