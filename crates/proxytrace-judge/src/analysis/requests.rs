//! Gives each connection a route and an outcome as it arrives, so that the metrics can count it.

use std::net::SocketAddr;

use hashlink::LruCache;
use proxytrace_core::{
    catalog,
    dialect::ClientRoute,
    event::{Connection, Outcome, ProcessId},
    proxy::ProxyUrl,
};

use super::proxy_use;
use crate::model::Model;

const REMEMBERED_PEERS: usize = 64;
const REMEMBERED_PROCESSES: usize = 1024;

/// What the recent connections have shown about which peers are proxies.
pub struct RouteClassifier {
    /// The peers that were asked to be a proxy.
    asked: LruCache<SocketAddr, ()>,
    processes: LruCache<ProcessId, Dialler>,
}

/// What matters about the process that made a connection.
enum Dialler {
    /// The process only relays its clients' requests, so its connections are not counted.
    Relay,
    /// The process makes its own requests, and its settings name these proxies.
    Client(Vec<ProxyUrl>),
}

impl Default for RouteClassifier {
    fn default() -> Self {
        Self { asked: LruCache::new(REMEMBERED_PEERS), processes: LruCache::new(REMEMBERED_PROCESSES) }
    }
}

impl RouteClassifier {
    /// The connection's route and outcome. `None` if the event has no new outcome to count.
    pub fn classify(&mut self, model: &Model, connection: &Connection) -> Option<(ClientRoute, Outcome)> {
        let route = self.route(model, connection)?;
        let outcome = connection.outcome;
        // An end is no further request. `requests_total` has a series for aborted handshakes all the same.
        if connection.replaces == Some(outcome) || (connection.is_end() && outcome != Outcome::TlsAborted) {
            return None;
        }
        if route == ClientRoute::Proxy {
            return if outcome == Outcome::Waiting { None } else { Some((ClientRoute::Proxy, outcome)) };
        }
        // The peer is not a proxy, so what it says after the dial is not judged.
        match connection.request {
            Some(_) if connection.counted => None,
            Some(_) => Some((ClientRoute::Direct, Outcome::Connected)),
            None => Some((ClientRoute::Direct, outcome)),
        }
    }

    /// `None` for a relay's connection.
    fn route(&mut self, model: &Model, connection: &Connection) -> Option<ClientRoute> {
        let Connection { process, peer, .. } = connection;
        if !self.processes.contains_key(process) {
            self.processes.insert(*process, dialler(model, *process));
        }
        let Dialler::Client(proxies) = self.processes.get(process)? else { return None };
        if connection.request.as_ref().is_some_and(|request| request.is_for_proxy()) {
            self.asked.insert(*peer, ());
        }
        let is_proxied = self.asked.contains_key(peer) || proxy_use::goes_to_any(connection, proxies);
        Some(if is_proxied { ClientRoute::Proxy } else { ClientRoute::Direct })
    }
}

fn dialler(model: &Model, id: ProcessId) -> Dialler {
    let Some(process) = model.process(id) else { return Dialler::Client(Vec::new()) };
    if catalog::program(&process.name).is_relay() {
        return Dialler::Relay;
    }
    Dialler::Client(proxy_use::proxies_of(process))
}
