//! What one connection shows of its use of a proxy, before the rest of the traffic is known.
//!
//! The verdicts, the metrics, the list of hosts and the listing all build on these rules.

use std::net::SocketAddr;

use proxytrace_core::{
    event::{Connection, Process},
    proxy::ProxyUrl,
    target::{Host, Target},
};

/// The peer by the name that was dialled, or else by its address.
pub fn dialled(peer: SocketAddr, name: Option<&Host>) -> Target {
    Target::new(name.cloned().unwrap_or(Host::Address(peer.ip())), peer.port())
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
