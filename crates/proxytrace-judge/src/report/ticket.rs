//! `report --hosts=ticket`: a request that a network team can act on, in plain text.
//!
//! ```text
//! 1. Please allow these. The proxy refused them.
//!
//!    registry.k8s.io, TCP port 443
//!      when:     2026-03-17 10:53:16 to 10:55:02 UTC
//!      from:     containerd in containerd.service, on node1 (192.168.50.10)
//!      evidence: 95 attempts refused; the latest failure, at 2026-03-17 10:55:02 UTC via 10.20.0.2:3128: answered 403
//! ```

use std::collections::{BTreeMap, BTreeSet};

use proxytrace_core::{
    event::UnixMillis,
    target::{Host, Target},
    text::{count, distinct, list, list_all, printable},
};

use super::{hosts::is_literal_for_squid, layout::Layout};
use crate::{
    analysis::{
        host_requests::{PortRequests, Rejections, Request},
        host_usage::PortUsage,
        hosts::OutsideHosts,
    },
    diagnose::{date_and_time, from_to, timestamp},
};

const MAX_NAMES: usize = 6;

/// A ticket, and what its sender should check first.
#[derive(Default)]
pub struct Draft {
    pub text: String,
    pub doubts: Vec<String>,
}

/// `warnings` say why the list may be incomplete.
pub fn draft(needs: &OutsideHosts, warnings: &[String]) -> Draft {
    let mut left_out = BTreeSet::new();
    let mut unusual = BTreeSet::new();
    let mut entries = BTreeMap::<Request, String>::new();
    let mut warnings = warnings.to_vec();
    for (host, need) in &needs.hosts {
        if !is_literal_for_squid(host) {
            warnings.push(format!("{} is left out, as it is no host name", host.to_string().escape_default()));
            continue;
        }
        for (port, usage) in &need.by_port {
            let target = Target { host: host.clone(), port: *port };
            let Some(PortRequests { of_outcomes, rejections }) = needs.blame.requests(&target, usage) else {
                left_out.insert(host);
                continue;
            };
            if let Some(request) = of_outcomes {
                *entries.entry(request).or_default() += &entry(needs, &target, usage, &evidence(usage));
            }
            if let Some(rejections) = rejections {
                *entries.entry(Request::Exempt).or_default() +=
                    &entry(needs, &target, usage, &evidence_of_inspection(rejections));
            }
            if of_outcomes.is_some_and(|request| request != Request::Keep) && is_unusual(needs, &target) {
                unusual.insert(target.to_string());
            }
        }
    }
    let mut doubts = Vec::new();
    for ((request, proxy), failures) in &needs.blame.at_proxies {
        if !is_literal_for_squid(&proxy.host) {
            continue;
        }
        let attempts = count(failures.count, "attempt");
        let evidence =
            format!("{attempts} at the proxy itself, before any host was named: {}", failures.outcome.describe(None));
        *entries.entry(*request).or_default() += &entry(needs, proxy, &failures.usage, &evidence);
        if *request == Request::OpenWayToProxy {
            doubts.push(format!("check first that {proxy} is the right address and port of the proxy"));
        }
    }
    if !left_out.is_empty() {
        let names = list(left_out, MAX_NAMES);
        doubts.push(format!("left out, as no finding says that they need the proxy: {names}"));
    }
    if entries.is_empty() {
        doubts.push("there is nothing to ask of the network team".to_owned());
        return Draft { text: String::new(), doubts };
    }
    doubts.push("read the ticket before you send it: any process on a node can put a host there".to_owned());
    if !unusual.is_empty() {
        let names = list(unusual, MAX_NAMES);
        doubts.push(format!("these may be misspelt, internal or no web servers, so check them first: {names}"));
    }
    if needs.is_anonymized {
        warnings.push("the trace was anonymized, so these names and addresses are not the real ones".to_owned());
    }
    Draft { text: text(needs, &entries, &warnings), doubts }
}

fn text(needs: &OutsideHosts, entries: &BTreeMap<Request, String>, warnings: &[String]) -> String {
    let layout = Layout::default();
    let mut text = opening(needs);
    for ((request, hosts), number) in entries.iter().zip(1..) {
        text += &format!("\n{}{hosts}", layout.paragraph(&format!("{number}. "), "   ", heading(*request)));
    }
    let method = "This was recorded on the nodes with proxytrace, which sees connections and not their contents. It has only what was asked for in that period: once a host is allowed, it may redirect to others.";
    text += &format!("\n{}", layout.paragraph("", "", method));
    text.extend(warnings.iter().map(|warning| layout.paragraph("Note: ", "  ", warning)));
    anstream::adapter::strip_str(&text).to_string()
}

fn heading(request: Request) -> &'static str {
    match request {
        Request::OpenWayToProxy => {
            "Please check that the proxy listens here, and that no firewall stands in our way. We could not connect."
        }
        Request::Allow => "Please allow these. The proxy refused them.",
        Request::AllowUntried => {
            "Please make sure that these are allowed. We tried them without the proxy, which failed, so its log does not have them yet."
        }
        Request::Exempt => {
            "Please exempt these from TLS inspection, or send us the certificate of your authority. Our clients gave up when they were shown a certificate, so we infer that they are inspected."
        }
        Request::Login => {
            "Please give us a login for these, or let our addresses through without one. The proxy asked for one."
        }
        Request::CheckLogin => "Please check our login. The proxy did not accept the one that we sent for these.",
        Request::LookInto => {
            "Please look into these. They were not refused by a rule that we could see, and yet they were not seen to work."
        }
        Request::Keep => "Please keep these allowed. The proxy let them through.",
    }
}

/// Whether the port is unknown or no web server's, or the host lies in the proxy's own domain.
fn is_unusual(needs: &OutsideHosts, target: &Target) -> bool {
    let domain = |host: &Host| Some(psl::domain_str(host.name()?)?.to_owned());
    let own_domain = domain(&target.host);
    let is_of_company =
        own_domain.is_some() && needs.proxies.values().flatten().any(|proxy| domain(proxy) == own_domain);
    is_of_company || !matches!(target.port, Some(80 | 443))
}

fn evidence_of_inspection(rejections: &Rejections) -> String {
    let given_up = format!("{} given up at the certificate", count(rejections.count, "TLS handshake"));
    if rejections.issuers.is_empty() {
        return format!("{given_up}; its issuer was encrypted");
    }
    format!("{given_up}, which was issued by {}", list(&rejections.issuers, MAX_NAMES))
}

/// The subject, the sources, the proxy and the period.
fn opening(needs: &OutsideHosts) -> String {
    let layout = Layout::default();
    let mut text = format!("Subject: proxy access for {}\n\n", count(needs.addresses.len() as u64, "Kubernetes node"));
    text += "Sources (pods usually leave with their node's address):\n";
    text.extend(needs.addresses.keys().map(|node| layout.paragraph("  ", "    ", &with_addresses(needs, node))));
    text += "Proxy:\n";
    for (address, name) in &needs.proxies {
        text += &match name {
            Some(name) => format!("  {}:{} ({})\n", printable(&name.to_string()), address.port(), address.ip()),
            None => format!("  {address}\n"),
        };
    }
    let at_proxies = &needs.blame.at_proxies;
    if needs.proxies.is_empty() && at_proxies.is_empty() {
        text += "  none was asked for these hosts\n";
    } else if needs.proxies.is_empty() {
        text += &layout.paragraph("  ", "  ", &list_all(distinct(at_proxies.keys().map(|(_, proxy)| proxy))));
    }
    let of_hosts = needs.hosts.values().flat_map(|need| need.by_port.values());
    let usages = of_hosts.chain(at_proxies.values().map(|failures| &failures.usage));
    let first = usages.clone().filter_map(|usage| usage.history.first).min();
    let last = usages.filter_map(|usage| usage.history.last).max();
    text + &format!("Period:\n  {}\n", period(first, last))
}

fn entry(needs: &OutsideHosts, target: &Target, usage: &PortUsage, evidence: &str) -> String {
    let Target { host, port } = target;
    let port =
        port.map_or("port unknown, since its name did not resolve here".to_owned(), |port| format!("TCP port {port}"));
    let nodes = list(usage.nodes.iter().map(|node| with_addresses(needs, node)), MAX_NAMES);
    let field = |label, text: &str| Layout::default().paragraph(&format!("     {label:10}"), &" ".repeat(15), text);
    format!("\n   {host}, {port}\n")
        + &field("when:", &period(usage.history.first, usage.history.last))
        + &field("from:", &format!("{}, on {nodes}", list(&usage.needed_by, MAX_NAMES)))
        + &field("evidence:", evidence)
}

fn with_addresses(needs: &OutsideHosts, node: &str) -> String {
    match needs.addresses.get(node).filter(|addresses| !addresses.is_empty()) {
        Some(addresses) => format!("{node} ({})", list(addresses, MAX_NAMES)),
        None => format!("{node} (its address was not recorded)"),
    }
}

fn evidence(usage: &PortUsage) -> String {
    let outcomes = usage.outcomes;
    let kinds = [
        (outcomes.allowed, "let through"),
        (outcomes.refused, "refused"),
        (outcomes.undecided, "sent to the proxy, and not seen to work"),
        (outcomes.direct, "made without the proxy"),
        (outcomes.direct_failed, "failed without the proxy"),
    ];
    let seen = kinds.iter().filter(|(number, _)| *number > 0);
    let counts =
        seen.map(|(number, words)| format!("{} {words}", count(*number, "attempt"))).collect::<Vec<_>>().join("; ");
    let Some(failure) = &usage.history.last_failure else {
        let doubt = "; the tunnel opened, but our command then failed, perhaps for a reason of its own";
        return if outcomes.undecided > 0 { counts + doubt } else { counts };
    };
    let peer = failure.proxy.map_or("direct".to_owned(), |proxy| format!("via {proxy}"));
    let outcome = failure.outcome.describe(failure.reply.as_ref());
    format!("{counts}; the latest failure, at {} {peer}: {outcome}", date_and_time(timestamp(failure.time)))
}

fn period(first: Option<UnixMillis>, last: Option<UnixMillis>) -> String {
    match first.zip(last) {
        Some((first, last)) => from_to(timestamp(first), timestamp(last)),
        None => "not recorded".to_owned(),
    }
}
