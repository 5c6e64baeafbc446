//! `--metrics`: keeps the metrics and the health of a watch up to date.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use hyper::StatusCode;
use jiff::Timestamp;

use super::endpoint;
use crate::{
    analysis::{open, requests::Requests},
    capture::Capture,
    event::{Event, Micros},
    model::Model,
    report::metrics::Metrics,
};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// A watch that has read no record for so long is stuck.
const STUCK: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
enum Health {
    Starting,
    /// As of this time.
    Live(Instant),
    Detached,
    Blind,
}

impl Health {
    fn complaint(self) -> Option<&'static str> {
        match self {
            Self::Starting => Some("the hooks are not attached yet"),
            Self::Live(checked) if checked.elapsed() < STUCK => None,
            Self::Live(_) => Some("the watch has stopped reading the hooks' records"),
            Self::Detached => Some("the hooks are no longer attached"),
            Self::Blind => Some("the hooks do not see the watched sockets"),
        }
    }
}

struct Shared {
    metrics: Metrics,
    health: Mutex<Health>,
}

impl Shared {
    fn health(&self) -> std::sync::MutexGuard<'_, Health> {
        self.health.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn page(&self, path: &str) -> (StatusCode, String) {
        let complaint = self.health().complaint();
        match (path, complaint) {
            ("/healthz", None) => (StatusCode::OK, "ok: the hooks are live\n".to_owned()),
            ("/healthz", Some(complaint)) => (StatusCode::SERVICE_UNAVAILABLE, format!("{complaint}\n")),
            ("/metrics", _) => match self.metrics.render(complaint.is_none(), Timestamp::now().as_second()) {
                Ok(text) => (StatusCode::OK, text),
                Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error}\n")),
            },
            _ => (StatusCode::NOT_FOUND, "there are /metrics and /healthz\n".to_owned()),
        }
    }
}

pub struct Exporter {
    pub address: SocketAddr,
    shared: Arc<Shared>,
    requests: Requests,
    next_check: Instant,
}

impl Exporter {
    pub fn start(address: SocketAddr) -> Result<Self> {
        let shared = Arc::new(Shared { metrics: Metrics::new()?, health: Mutex::new(Health::Starting) });
        let served = shared.clone();
        let address = endpoint::serve(address, Arc::new(move |path| served.page(path))).map_err(|error| {
            anyhow!(
                "cannot listen on {address}: {error}\nhelp: give --metrics a free port, on an address of this machine"
            )
        })?;
        Ok(Self { address, shared, requests: Requests::default(), next_check: Instant::now() })
    }

    pub fn count(&mut self, model: &Model, event: &Event) {
        if let Event::Connection(connection) = event
            && let Some((route, outcome)) = self.requests.classify(model, connection)
        {
            self.shared.metrics.count(connection, route, outcome);
        }
    }

    /// Returns whether any finding is open.
    pub fn judge(&self, model: &Model, now: Micros) -> bool {
        let findings = open::all(model, now);
        self.shared.metrics.set_findings(&model.header, &findings);
        !findings.is_empty()
    }

    pub fn refresh(&mut self, model: &Model, capture: &Capture, is_recording_failing: bool) {
        self.shared.metrics.set_losses(model, is_recording_failing);
        let now = Instant::now();
        if now < self.next_check {
            return;
        }
        self.next_check = now + CHECK_INTERVAL;
        let health = match capture.is_attached() {
            false => Health::Detached,
            true if model.dials_without_cgroup > 0 => Health::Blind,
            true => Health::Live(now),
        };
        *self.shared.health() = health;
    }
}

/// The server outlives the watch while COMMAND runs on.
impl Drop for Exporter {
    fn drop(&mut self) {
        *self.shared.health() = Health::Detached;
    }
}
