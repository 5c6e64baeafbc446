//! When an outside host was asked for, and what its proxy last answered.

use std::net::SocketAddr;

use proxytrace_core::event::{Connection, Micros, Outcome, Reply, UnixMillis};

use crate::model::Model;

/// When attempts were made, and how the latest that failed did.
#[derive(Clone, Default)]
pub struct History {
    pub first: Option<UnixMillis>,
    pub last: Option<UnixMillis>,
    pub last_allowed: Option<UnixMillis>,
    pub last_failure: Option<Failure>,
}

#[derive(Clone)]
pub struct Failure {
    pub time: UnixMillis,
    /// The address of the proxy that was asked.
    pub proxy: Option<SocketAddr>,
    pub outcome: Outcome,
    pub reply: Option<Reply>,
    pub had_credentials: bool,
    /// A sidecar took the request, so the answer may be its own.
    pub is_of_sidecar: bool,
}

impl History {
    pub(super) fn at(model: &Model, first: Micros, last: Micros) -> Self {
        Self { first: Some(model.header.clock_at(first)), last: Some(model.header.clock_at(last)), ..Self::default() }
    }

    pub(super) fn of_connection(model: &Model, connection: &Connection, is_proxied: bool) -> Self {
        let mut history = Self::at(model, connection.start(), connection.time);
        let Connection { outcome, peer, .. } = *connection;
        if outcome == Outcome::Served {
            history.last_allowed = history.last;
        } else if outcome.is_failure() {
            let proxy = if is_proxied { Some(peer) } else { None };
            history.last_failure = history.last.map(|time| Failure {
                time,
                proxy,
                outcome,
                reply: connection.reply.clone(),
                had_credentials: connection.credentials,
                is_of_sidecar: connection.taken_by.is_some(),
            });
        }
        history
    }

    pub(super) fn add(&mut self, other: Self) {
        self.first = self.first.into_iter().chain(other.first).min();
        self.last = self.last.max(other.last);
        self.last_allowed = self.last_allowed.max(other.last_allowed);
        // What a proxy has answered says more to its operator than a direct dial does.
        let failures = self.last_failure.take().into_iter().chain(other.last_failure);
        self.last_failure = failures.max_by_key(|failure| (failure.proxy.is_some(), failure.time));
    }
}
