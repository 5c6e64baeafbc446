use super::Rule;
use crate::{
    diagnose::{
        Case, Code, Finding, Moment, Severity,
        attempt::Attempt,
        cause::Why,
        group::Group,
        territory::{CLUSTER_PORTS, is_link_local},
    },
    event::{Answer, Outcome},
};

pub const RULE: Rule = Rule { code: Code::NotTheProxy, accuses, why: |_, _| Why::default(), describe };

/// Those of the kubelet, kube-proxy, the controller manager and the scheduler.
const HEALTH_PORTS: [u16; 5] = [10248, 10255, 10256, 10257, 10259];

fn accuses(case: &Case, attempt: &Attempt) -> Option<Severity> {
    let (by, target) = (attempt.by, attempt.target.as_ref().filter(|_| attempt.has_failed && attempt.proxy.is_none())?);
    if let Some(answer) = attempt.answer() {
        // On an air-gapped node, every update check ends so.
        let is_routine = case.proxies.known.is_empty()
            && !crate::model::is_runtime(by.name())
            && (attempt.internal.is_none() || answer == Answer::NoRoute);
        let is_resolvers_fault = answer.is_silence() || answer == Answer::Refused && attempt.internal.is_none();
        return is_resolvers_fault.then_some(if is_routine { Severity::Note } else { Severity::Warning });
    }
    match attempt.outcome()? {
        // Installers poll a port until it listens, so only the end can tell.
        Outcome::Refused => {
            let is_cluster =
                target.port.is_some_and(|port| CLUSTER_PORTS.contains(&port) || HEALTH_PORTS.contains(&port));
            let is_cluster = is_cluster
                || attempt
                    .address
                    .is_some_and(|address| case.territory.range_of(&crate::target::Host::Address(address)).is_some());
            let went_well = case.model.options.command.as_deref() == Some("kubeadm")
                && case.model.end.is_some_and(|end| end.status == Some(0));
            (case.moment == Moment::Final && !went_well && (is_cluster || by.process.command))
                .then_some(Severity::Warning)
        }
        // Programs try the metadata address to learn whether they are in a cloud.
        _ if attempt.address.is_some_and(is_link_local) => Some(Severity::Note),
        outcome => outcome.is_failed_dial().then_some(Severity::Warning),
    }
}

fn describe(_: &Case, group: &Group, finding: &mut Finding) {
    let (lead, name) = (group.lead(), group.lead().by.title());
    let place = if lead.by.process.own_network { "its network namespace" } else { "the node" };
    finding.message = match lead.answer() {
        Some(_) => format!("the resolver fails {name}, and the proxy has no part in it"),
        None => format!("{name} cannot reach {}, and the proxy has no part in it", group.targets()),
    };
    if let Some(internal) = lead.internal.as_ref().filter(|_| lead.answer().is_none()) {
        finding.detail("internal", &internal.reason);
    }
    let (path, advice) = match lead.outcome() {
        Some(Outcome::Blocked) => (
            format!("the SYN never left {place}"),
            "look for a local firewall rule: `nft list ruleset`, `iptables-save`",
        ),
        Some(Outcome::NoRoute) => (
            format!("the SYN never left {place}, which has no route for it"),
            "check `ip route`, and the network plugin",
        ),
        Some(Outcome::Refused) => (
            "the dial was refused, and never worked later".to_owned(),
            "nothing listens there: read the log of the service that should",
        ),
        Some(Outcome::Unreachable) => (
            "the network reported the host as unreachable".to_owned(),
            "check that the host is up, and the firewalls on the way",
        ),
        Some(_) => (
            format!("the SYN left {place}, and nothing came back"),
            "check the firewalls on the way, the network plugin and kube-proxy",
        ),
        None => ("no name was resolved, so nothing was dialled".to_owned(), "check the resolver in /etc/resolv.conf"),
    };
    finding.detail("path", path);
    finding.advise(format!("{advice}; no proxy setting will change this"));
}
