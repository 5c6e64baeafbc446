//! What one connection shows of its use of a proxy, before the rest of the traffic is known.
//!
//! The verdicts, the metrics, the list of hosts and the listing all build on these rules.

use std::net::SocketAddr;

use proxytrace_core::{
    event::{Connection, Process, Protocol, Reply, Request},
    proxy::ProxyUrl,
    target::{Host, Target},
};

/// The statuses of a refusal by policy:
/// HTTP's "forbidden" and "unavailable for legal reasons", and SOCKS 5's "not allowed by ruleset".
const POLICY_STATUSES: [u16; 3] = [403, 451, 2];

/// The peer by the name that was dialled, or else by its address.
pub fn dialled(peer: SocketAddr, name: Option<&Host>) -> Target {
    Target::new(name.cloned().unwrap_or(Host::Address(peer.ip())), peer.port())
}

/// Whether the request has a form that only a proxy is sent. Any server may get a TLS hello.
pub fn is_for_proxy(request: &Request) -> bool {
    request.protocol != Protocol::Tls
}

/// Whether a request's target is the peer itself. A server may be sent its own name or address as an absolute URI.
pub fn is_peer_itself(target: &Target, peer: SocketAddr, dialled: &Target) -> bool {
    target == dialled || *target == peer.into()
}

/// The proxies that a process's own variables and keys name.
pub fn proxies_of(process: &Process) -> Vec<ProxyUrl> {
    process.variables_and_keys().proxies().map(|(_, url)| url).collect()
}

/// Whether the connection went to one of these proxies.
pub fn goes_to_any(connection: &Connection, proxies: &[ProxyUrl]) -> bool {
    proxies.iter().any(|url| url.leads_to(connection.peer, connection.name.as_ref()))
}

/// Whether a proxy that denied a request did so by its rules, and not because the target failed.
pub fn is_policy_refusal(reply: &Reply) -> bool {
    POLICY_STATUSES.contains(&reply.status)
}
