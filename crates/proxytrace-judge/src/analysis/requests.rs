//! The route and the outcome of each connection as it comes, for counting.

use std::net::SocketAddr;

use hashlink::LruCache;
use proxytrace_core::{
    catalog,
    dialect::Route,
    event::{Connection, Outcome, ProcessId},
    proxy::ProxyUrl,
};

use super::proxy_use;
use crate::model::Model;

const REMEMBERED_PEERS: usize = 64;
const REMEMBERED_PROCESSES: usize = 1024;

pub struct Requests {
    /// The peers that were asked to be a proxy.
    asked: LruCache<SocketAddr, ()>,
    /// The proxies that each process names, or `None` for one that only relays its clients' requests.
    named: LruCache<ProcessId, Option<Vec<ProxyUrl>>>,
}

impl Default for Requests {
    fn default() -> Self {
        Self { asked: LruCache::new(REMEMBERED_PEERS), named: LruCache::new(REMEMBERED_PROCESSES) }
    }
}

impl Requests {
    /// `None` for an event that tells no new outcome.
    pub fn classify(&mut self, model: &Model, connection: &Connection) -> Option<(Route, Outcome)> {
        let is_proxied = self.is_proxied(model, connection)?;
        let outcome = connection.outcome;
        if connection.replaces == Some(outcome) {
            return None;
        }
        if is_proxied {
            return if outcome == Outcome::Waiting { None } else { Some((Route::Proxy, outcome)) };
        }
        // What a peer that is no proxy says after the dial is its own business.
        match connection.request {
            Some(_) if connection.counted => None,
            Some(_) => Some((Route::Direct, Outcome::Connected)),
            None => Some((Route::Direct, outcome)),
        }
    }

    fn is_proxied(&mut self, model: &Model, connection: &Connection) -> Option<bool> {
        let Connection { process, peer, .. } = connection;
        if !self.named.contains_key(process) {
            self.named.insert(*process, named_by(model, *process));
        }
        let named = self.named.get(process)?.as_ref()?;
        if connection.request.as_ref().is_some_and(proxy_use::is_for_proxy) {
            self.asked.insert(*peer, ());
        }
        Some(self.asked.contains_key(peer) || proxy_use::goes_to_any(connection, named))
    }
}

fn named_by(model: &Model, id: ProcessId) -> Option<Vec<ProxyUrl>> {
    let Some(process) = model.process(id) else { return Some(Vec::new()) };
    if catalog::program(&process.name).is_relay() {
        return None;
    }
    Some(proxy_use::proxies_of(process))
}
