//! The lines that explain a symptom: what is inferred from the traffic, what is predicted, and what is unknown.
//!
//! ```text
//! = internal: a service name, ending in .svc
//! = answer: "403 Forbidden" came from the proxy; the server never saw the request
//! ```

use proxytrace_core::{
    event::{Answer, ConsumerKind, Outcome, Reply},
    text::{distinct, list},
};

use super::{
    ancestors,
    evidence::{MAX_SEEN_LINES, first_refusal},
    exchange,
    finding::Detail,
    logins, neighbours, phrases, tunnels,
};
use crate::analysis::{
    actors::{Actor, VariableSource},
    attempts::{Attempt, Evidence},
    cluster::Confidence,
    context::Context,
    faults::{MissingFact, Obstacle, Refusal, Symptom},
    mentions::Mention,
    mistakes::{FaultGroup, attempts_of},
    verdict::Cause,
};

/// The lines for the symptom of these groups. The first group decides which lines there are.
pub fn details(context: &Context, groups: &[&FaultGroup]) -> Vec<Detail> {
    let fault = groups[0].lead();
    let attempt = fault.attempt;
    let mut details = Vec::new();
    match fault.symptom {
        Symptom::InternalViaProxy => details.extend(internal_via_proxy(context, groups)),
        Symptom::ExternalDirect => details.extend(external_direct(context, groups[0])),
        Symptom::ProxyUnreachable(obstacle) => details.extend(proxy_unreachable(context, attempt, obstacle)),
        Symptom::ProxyScheme { understood: Some(scheme), was_answered: false, .. } => {
            let text =
                format!("the proxy does not answer this, and has answered others in {}", phrases::protocol(scheme));
            details.push(Detail::new("inferred", text));
        }
        Symptom::TlsRejected if context.is_probe() => {
            let flaws = attempts_of(groups).filter_map(|attempt| attempt.reply()?.error.as_ref());
            details.extend(distinct(flaws).into_iter().take(MAX_SEEN_LINES).map(|flaw| Detail::new("seen", flaw)));
            details.extend(distinct(groups.iter().flat_map(|group| tunnels::store_details(group))));
        }
        Symptom::TlsRejected
        | Symptom::TlsUnused
        | Symptom::TunnelCut
        | Symptom::ProxyRefused(Refusal::SilentTunnel) => details.extend(tunnels::details(context, groups)),
        Symptom::ClientDefect(_)
            if attempt.reply().is_some_and(Reply::is_policy_refusal) && attempt.target.is_some() =>
        {
            details
                .push(Detail::new("unknown", "whether the proxy would also refuse a proper request for this target"));
        }
        Symptom::ProxyAuth => details.extend(logins::detail(attempt)),
        Symptom::NotTheProxy => details.extend(not_the_proxy(context, attempt)),
        Symptom::Unexplained(missing_fact) => details.push(Detail::new("unknown", what_is_unknown(missing_fact))),
        _ => {}
    }
    details.extend(named_urls(groups));
    if let Some(text) = attempt.actor.definition().and_then(|definition| definition.inference) {
        details.push(Detail::new("inferred", text));
    }
    if context.is_probe() && !attempt.is_predicted() {
        details.extend(exchange::details(groups));
        details.push(Detail::new("probe", "proxytrace made the attempt, with these settings"));
    }
    if let Some(receiver) = attempt.taken_by {
        details.push(Detail::new("path", format!("a redirect in the pod handed the connection to {receiver}")));
    }
    if attempt.actor.running_with.is_some() {
        let text = format!("{} still has other values than its files give now", phrases::title(attempt.actor));
        details.push(Detail::new("seen", text));
    }
    if let Some(mesh) = attempt.dialled_by {
        details.push(Detail::new("inferred", format!("{mesh} dialled for this pod, and the result is that dial's")));
    }
    if let Some(refused) = first_refusal(groups)
        && refused.exchange.is_none()
    {
        details.extend(who_answered(context, refused, fault.symptom));
    }
    details.extend(neighbours::details(context, groups[0]));
    details.extend(ancestors::details(groups[0]));
    if attempt.has_unnamed_proxy {
        let text = "no setting names this peer as a proxy: it may be the end of a tunnel, a gateway or a sidecar";
        details.push(Detail::new("unknown", text));
    }
    if attempt.actor.source == VariableSource::Inferred {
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

/// Where the workload is given the URLs that it would route wrongly.
fn named_urls(groups: &[&FaultGroup]) -> Option<Detail> {
    let describe = |attempt: &Attempt| match attempt.evidence {
        Evidence::Named(dial) => Some(format!("{} in {}", dial.url, dial.source)),
        _ => None,
    };
    let urls = distinct(attempts_of(groups).filter_map(describe));
    if urls.is_empty() { None } else { Some(Detail::new("given", list(urls, 4))) }
}

fn internal_via_proxy(context: &Context, groups: &[&FaultGroup]) -> Vec<Detail> {
    let attempts = || attempts_of(groups);
    if groups[0].identity.is_predicted {
        let targets = list(phrases::targets(context, attempts()), 8);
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
    let reasons = attempts().filter_map(|attempt| attempt.internal.as_ref()).map(|internal| {
        let reason = phrases::why_internal(&internal.evidence);
        if internal.confidence == Confidence::Likely { format!("probably: {reason}") } else { reason }
    });
    distinct(reasons).into_iter().take(3).map(|reason| Detail::new("internal", reason)).collect()
}

fn external_direct(context: &Context, group: &FaultGroup) -> Vec<Detail> {
    let actor = group.actor();
    let mut details = Vec::new();
    if group.identity.is_predicted {
        let hosts =
            if matches!(group.lead().attempt.evidence, Evidence::Named(_)) { "that host" } else { "its registries" };
        let text = format!("no traffic has shown it yet; it matters unless {hosts} can be reached directly");
        details.push(Detail::new("predicted", text));
    }
    let lacks_proxy = group.cause.reason.cause() == Some(Cause::Missing) && !actor.has_proxy();
    if lacks_proxy && actor.running_with.is_none() {
        details.extend(proxy_set_elsewhere(context, actor));
    }
    details
}

/// Where the node names a proxy that the actor lacks, and why that setting does not reach the actor.
fn proxy_set_elsewhere(context: &Context, actor: &Actor) -> Option<Detail> {
    let known = context.proxies.for_use_by(actor)?;
    let source = match known.mention {
        Mention::Line(line) => format!("is set in {}", line.location()),
        Mention::Invoker => "is set in your shell".to_owned(),
        Mention::Process(holder) if holder.process.uid != 0 && !holder.process.is_contained() => {
            format!("is set in the environment of {}, of uid {}", holder.name(), holder.process.uid)
        }
        Mention::Process(holder) => format!("is set in the environment of {}", holder.name()),
        Mention::Traffic(client) => format!("is set nowhere that was read, but took {} to the outside", client.name()),
    };
    let reach = match actor.consumer_kind() {
        _ if matches!(known.mention, Mention::Traffic(_)) => "",
        Some(ConsumerKind::CronJob) => ", which does not reach this job",
        Some(ConsumerKind::Unit) => ", which does not reach this unit",
        None if actor.process.is_contained() => "; a container inherits nothing from its node",
        _ => "",
    };
    Some(Detail::new("proxy", format!("{} {source}{reach}", known.url)))
}

fn proxy_unreachable(context: &Context, attempt: &Attempt, obstacle: Obstacle) -> Option<Detail> {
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

fn what_is_unknown(missing_fact: MissingFact) -> &'static str {
    match missing_fact {
        MissingFact::Target => {
            "what it asked for: that is no host and port, and may hold a password, so it is not recorded"
        }
        MissingFact::Peer => "whether this address is the proxy's, which was never seen",
        MissingFact::Purpose => "whether its arguments name this as its proxy, since they are not recorded",
        MissingFact::Client => "for which pod it dialled, and whether that pod should use the proxy",
        MissingFact::Responder => "whether the server took the connection, or a transparent proxy or a firewall",
        MissingFact::Cause => "whether the proxy, or a setting, has a part in it",
    }
}

fn not_the_proxy(context: &Context, attempt: &Attempt) -> Vec<Detail> {
    let mut details = Vec::new();
    if attempt.answer().is_none()
        && let Some(internal) = &attempt.internal
    {
        details.push(Detail::new("internal", phrases::why_internal(&internal.evidence)));
    }
    if let Some(service) = attempt.non_http_service() {
        let reason = match (attempt.answer(), attempt.actor.program.speaks) {
            (_, Some(_)) => format!("{} is a client for", attempt.actor.name()),
            (Some(_), None) => "it asks for no address, so it needs".to_owned(),
            (None, None) => "the port is that of".to_owned(),
        };
        details.push(Detail::new("inferred", format!("{reason} {service}, which the proxy variables do not carry")));
    }
    if let Some(text) = tunnels::describe_inside(attempt) {
        details.push(Detail::new("course", text));
        return details;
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

/// Says that a reply came from the proxy, because a proxy's reason phrase reads like the server's own error.
fn who_answered(context: &Context, attempt: &Attempt, symptom: Symptom) -> Option<Detail> {
    let reply = attempt.reply()?;
    let who = match (&reply.error, phrases::sidecar(context, attempt)) {
        (_, Some(sidecar)) if symptom == Symptom::ProxyRefused(Refusal::Sidecar) => {
            format!("the sidecar {sidecar}, and not from the proxy")
        }
        (Some(error), _) => format!("the proxy ({error})"),
        (None, Some(sidecar)) => format!("the proxy, or from the sidecar {sidecar} that took the connection"),
        (None, None) => "the proxy".to_owned(),
    };
    Some(Detail::new(
        "answer",
        format!("\"{}\" came from {who}; the server never saw the request", phrases::status_line(reply)),
    ))
}
