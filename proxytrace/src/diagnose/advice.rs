//! What a person can do that is no edit and no command.

use crate::{
    analysis::{
        attempts::Attempt,
        causes::Reason,
        context::Context,
        faults::{Obstacle, Refusal, Symptom},
        mistakes::Accusation,
    },
    dialect::Client,
    event::Outcome,
    proxy::Variables,
};

/// The advice for this accusation's symptom, then that for its cause.
pub fn of(context: &Context, accusation: &Accusation) -> Vec<String> {
    if accusation.resolution().is_some() {
        return Vec::new();
    }
    let mut advice: Vec<String> = for_symptom(accusation).iter().map(|text| text.to_string()).collect();
    advice.extend(for_reason(context, accusation));
    advice
}

fn for_symptom(accusation: &Accusation) -> &'static [&'static str] {
    let fault = accusation.lead();
    let has_cause = accusation.cause.reason.cause().is_some();
    match fault.symptom {
        Symptom::InternalViaProxy if accusation.identity.is_note => {
            &["nothing failed; if the proxy is meant to be used for it, say so with --external"]
        }
        Symptom::ProxyScheme { .. } => {
            &["the URL's scheme is how the proxy itself is spoken to, whatever the variable is called"]
        }
        _ if has_cause => &[],
        Symptom::ProxyUnreachable(Obstacle::ContainerLoopback) => {
            &["name the proxy by an address of the node, and let it listen there"]
        }
        Symptom::ProxyUnreachable(Obstacle::Bridge) => {
            &["move that container network to a range that the company does not use"]
        }
        Symptom::ProxyUnreachable(Obstacle::Name | Obstacle::Url) => {
            &["check the proxy's name and the node's resolver, or remove the variables if this network has no proxy"]
        }
        Symptom::ProxyUnreachable(Obstacle::Network) => {
            &["check the proxy's address and port, that it runs, and the firewalls on the way"]
        }
        Symptom::ProxyRefused(Refusal::Policy) => {
            &["ask the proxy's operator to allow it; if it lies inside your network, add it to NO_PROXY"]
        }
        Symptom::ProxyRefused(Refusal::Upstream) => {
            &["check the name, and the proxy's own log; if it lies inside your network, add it to NO_PROXY"]
        }
        Symptom::ProxyRefused(Refusal::HangUp | Refusal::Silence) => {
            &["this shows no cause: read the proxy's own log, and ask its operator for its port and scheme"]
        }
        Symptom::ProxyAuth => &[
            "check the user name and password, and percent-encode their special characters",
            "most clients speak only Basic: for NTLM or Kerberos, run a relay on the node",
        ],
        Symptom::TlsRejected => {
            &["if the proxy inspects TLS, add its CA to this program's trust store, and restart the program"]
        }
        Symptom::NotTheProxy => for_innocence(fault.attempt),
        _ => &[],
    }
}

fn for_innocence(attempt: &Attempt) -> &'static [&'static str] {
    match attempt.outcome() {
        Some(Outcome::Blocked) => &["look for a local firewall rule, with `nft list ruleset` or `iptables-save`"],
        Some(Outcome::NoRoute) => &["check `ip route`, and the network plugin"],
        Some(Outcome::Refused) => &["nothing listens there: read the log of the service that should"],
        Some(Outcome::Unreachable) => &["check that the host is up, and the firewalls on the way"],
        Some(_) => &["check the firewalls on the way and, for a service or a pod, the cluster's network"],
        None => &["check the resolver in /etc/resolv.conf"],
    }
}

fn for_reason(context: &Context, accusation: &Accusation) -> Option<String> {
    let actor = accusation.actor();
    let text = match &accusation.cause.reason {
        Reason::ProxyNotNamed => {
            "look for a proxy in the program's own flags or configuration, such as proxy-url in a kubeconfig"
        }
        Reason::ProxyIgnored(_) => "look for a proxy setting in the program's own configuration",
        Reason::ValueUnknown(_) => "to judge the real value, audit from a new login, or while the program runs",
        Reason::HoldsCredentials(_) if accusation.cause.lines.iter().any(|line| actor.is_older_than(line)) => {
            "this file was changed after the process started: if that was the password, a restart is enough"
        }
        Reason::FlawedUrl { flaw, .. } => flaw.remedy(),
        Reason::LineDropped(line) if line.cancelled => "remove what cancels this line, then reload and restart",
        Reason::LineDropped(_) => "correct or remove the line",
        Reason::ReadsNoList(_) => "call it with `-Y off` for such targets",
        Reason::IgnoresVariables(Client::Java) => {
            "give it -Dhttps.proxyHost, -Dhttps.proxyPort and -Dhttp.nonProxyHosts"
        }
        Reason::IgnoresVariables(_) => "give it NODE_USE_ENV_PROXY=1 (Node 24) or a proxy agent",
        Reason::EntryIgnored { is_literal: true, .. } if actor.variables.spellings("no_proxy").count() < 2 => {
            "the host is listed already: try the list in both spellings, upgrade the client, or run it without the proxy variables"
        }
        Reason::EntryIgnored { is_literal: true, .. } => {
            "the host is listed already, so no value can help: upgrade the client, or run it without the proxy variables"
        }
        Reason::DroppedByElevator => {
            let shell = context.actors.iter().find(|other| other.is_login_shell()).map(|shell| &shell.variables);
            let dropped = context.model.options.dropped.as_ref().or(shell)?;
            return Some(format!("run it with `{}`", preserving_sudo(dropped)));
        }
        _ => return None,
    };
    Some(text.to_owned())
}

/// The form of sudo that keeps these variables. sudo-rs ignores `-E`.
pub fn preserving_sudo(variables: &Variables) -> String {
    let names: Vec<&str> = variables.iter().map(|variable| variable.name()).collect();
    format!("sudo --preserve-env={}", names.join(","))
}
