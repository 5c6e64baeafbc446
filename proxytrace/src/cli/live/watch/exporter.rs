//! Keeps the metrics and the health of a watch up to date, for `--metrics`.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use hyper::StatusCode;
use jiff::Timestamp;
use proxytrace_core::event::Event;
use proxytrace_judge::{
    analysis::{
        Verdicts,
        open::{self, OpenFindings},
        requests::RouteClassifier,
    },
    model::Model,
    report::metrics::Metrics,
};
use proxytrace_sources::node::Root;

use super::{endpoint, presence::PresenceCheck};

/// How often the node is checked for ended processes and deleted pods, of which no event tells.
const PRESENCE_INTERVAL: Duration = Duration::from_secs(15);
/// A watch that has read no record for so long is stuck.
const STUCK_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
enum Health {
    Starting,
    /// The watch was working at this time.
    Live(Instant),
    Detached,
    /// The hooks do not see the watched sockets.
    Blind,
}

impl Health {
    fn problem(self) -> Option<&'static str> {
        match self {
            Self::Starting => Some("the hooks are not attached yet"),
            Self::Live(checked) if checked.elapsed() < STUCK_AFTER => None,
            Self::Live(_) => Some("the watch has stopped reading the hooks' records"),
            Self::Detached => Some("the hooks are no longer attached"),
            Self::Blind => Some("the hooks do not see the watched sockets"),
        }
    }
}

struct ServedState {
    metrics: Metrics,
    health: Mutex<Health>,
}

impl ServedState {
    fn health(&self) -> std::sync::MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn page(&self, path: &str) -> (StatusCode, String) {
        let problem = self.health().problem();
        match (path, problem) {
            ("/healthz", None) => (StatusCode::OK, "ok: the hooks are live\n".to_owned()),
            ("/healthz", Some(problem)) => (StatusCode::SERVICE_UNAVAILABLE, format!("{problem}\n")),
            ("/metrics", _) => match self.metrics.render(problem.is_none(), Timestamp::now().as_second()) {
                Ok(text) => (StatusCode::OK, text),
                Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")),
            },
            _ => (StatusCode::NOT_FOUND, "there are /metrics and /healthz\n".to_owned()),
        }
    }
}

pub struct Exporter {
    pub address: SocketAddr,
    shared: Arc<ServedState>,
    requests: RouteClassifier,
    open: OpenFindings,
    next_presence_check: Instant,
}

impl Exporter {
    pub fn start(address: SocketAddr) -> Result<Self> {
        let shared = Arc::new(ServedState { metrics: Metrics::new()?, health: Mutex::new(Health::Starting) });
        let served = shared.clone();
        let address = endpoint::serve(address, Arc::new(move |path| served.page(path))).map_err(|error| {
            anyhow!(
                "cannot listen on {address}: {error}\nhelp: give --metrics a free port, on an address of this machine"
            )
        })?;
        Ok(Self {
            address,
            shared,
            requests: RouteClassifier::default(),
            open: OpenFindings::default(),
            next_presence_check: Instant::now(),
        })
    }

    pub fn count(&mut self, model: &Model, event: &Event) {
        if let Event::Connection(connection) = event
            && let Some((route, outcome)) = self.requests.classify(model, connection)
        {
            self.shared.metrics.count(connection, route, outcome);
        }
    }

    /// Returns whether any finding is open.
    pub fn judge(&mut self, verdicts: &Verdicts, root: &Root) -> bool {
        self.open = open::all(verdicts);
        self.shared.metrics.set_gaps(&self.open.gaps);
        self.publish_findings(verdicts.context.model, root);
        !self.open.findings.is_empty()
    }

    fn publish_findings(&mut self, model: &Model, root: &Root) {
        let presence = PresenceCheck::new(root, &model.header);
        self.shared.metrics.set_findings(&model.header, &self.open.findings, |holder| presence.exists(holder));
        self.next_presence_check = Instant::now() + PRESENCE_INTERVAL;
    }

    pub fn refresh(&mut self, model: &Model, root: &Root, is_recording_failing: bool) {
        if Instant::now() >= self.next_presence_check {
            self.publish_findings(model, root);
        }
        self.shared.metrics.set_losses(model, is_recording_failing);
        *self.shared.health() = if model.was_detached {
            Health::Detached
        } else if model.dials_without_cgroup > 0 {
            Health::Blind
        } else {
            Health::Live(Instant::now())
        };
    }
}

/// The server outlives the watch while COMMAND runs on, and must not report the hooks as live.
impl Drop for Exporter {
    fn drop(&mut self) {
        *self.shared.health() = Health::Detached;
    }
}
