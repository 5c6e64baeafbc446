//! One consumer on one route.

use std::sync::Arc;

use proxytrace_core::{dialect::Client, event::ProcessId};

use super::{certificate::Trust, tls::Handshake};
use crate::probe::route::Route;

/// All that the sending side knows of a consumer.
pub struct Job {
    pub process: ProcessId,
    pub pid: u32,
    pub client: Option<Client>,
    pub route: Route,
    pub goal: Goal,
    pub server: Server,
    /// It judges the certificate of an `https://` proxy too.
    pub trust: Arc<Trust>,
    /// This is false for a server with an authority of its own, and for one that the consumer does not verify.
    pub verifies_server: bool,
}

/// What must answer for a request to count as working.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Target,
    /// The target only serves to make the proxy answer.
    Proxy,
}

/// What a route's target is known to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Server {
    Registry,
    KubernetesApi,
    Other,
}

impl Job {
    /// Why the consumer would not trust the target's certificate.
    pub(super) fn distrust(&self, handshake: &Handshake) -> Option<String> {
        if !self.verifies_server || handshake.chain.is_empty() {
            return None;
        }
        self.trust.flaw(&handshake.chain, &self.route.url.target.host)
    }
}
