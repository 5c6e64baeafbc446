use super::Rule;
use crate::{
    diagnose::{
        Case, Code, Finding, Severity,
        attempt::Attempt,
        cause::{Why, why_this_proxy},
        group::Group,
    },
    event::Outcome,
};

pub const RULE: Rule = Rule { code: Code::ProxyUnreachable, accuses, why, describe };

fn accuses(_: &Case, attempt: &Attempt) -> Option<Severity> {
    let never_arrived = attempt.has_failed && attempt.outcome().is_none_or(Outcome::is_failed_dial);
    (attempt.proxy.is_some() && (never_arrived || attempt.is_predicted() && attempt.target.is_none()))
        .then_some(Severity::Error)
}

fn why<'a>(_: &Case<'a>, attempt: &Attempt<'a>) -> Why<'a> {
    why_this_proxy(attempt.by, attempt.proxy.as_ref(), "names this proxy")
}

fn describe(case: &Case, group: &Group, finding: &mut Finding) {
    let (lead, name) = (group.lead(), group.lead().by.title());
    let proxy = finding.proxy.clone().unwrap_or_default();
    finding.targets = vec![proxy.clone()];
    finding.message = match lead.answer() {
        _ if lead.is_predicted() => format!("{name} would not find its proxy"),
        Some(_) if finding.cause.is_some() => format!("{name} cannot find its proxy"),
        Some(_) => format!("{name} cannot resolve the proxy {proxy}"),
        None => format!("{name} cannot reach the proxy {proxy}"),
    };
    let route =
        lead.address.and_then(|address| case.territory.route_to(address)).filter(|route| route.is_container_network());
    let is_own = lead.address.is_some_and(|address| case.model.node.addresses.contains(&address));
    if finding.cause.is_some() {
    } else if lead.address.is_some_and(|address| address.is_loopback()) && lead.by.process.own_network {
        finding.detail("inferred", "inside a container, a loopback address is the container itself and not the node");
        finding.advise("name the proxy by an address of the node, and let it listen there");
    } else if let Some(route) = route.filter(|_| !is_own) {
        finding.detail(
            "route",
            format!("the node routes {} into the bridge {}, so the dial never leaves it", route.network, route.device),
        );
        finding.advise("move that container network to another range; for Docker, set `bip` in daemon.json");
    } else if lead.answer().is_some() {
        finding.advise(
            "check the proxy's name and the node's resolver, or remove the variables if this network has no proxy",
        );
    } else {
        finding.advise("check the proxy's address and port, that it runs, and the firewalls on the way");
    }
}
