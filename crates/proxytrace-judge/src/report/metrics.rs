//! The Prometheus metrics of a watch. `docs/standing.md` lists them, with the bound on their number.
//!
//! ```text
//! proxytrace_proxy_answers_total{status="503"} 15
//! proxytrace_requests_total{outcome="served",route="proxy"} 42
//! ```

use std::sync::{Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use prometheus::{
    Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, Result, TextEncoder,
    core::Collector,
};
use proxytrace_core::{
    dialect::ClientRoute,
    event::{Connection, Header, Outcome, Protocol},
    text::{printable, shorten},
};

use crate::{
    analysis::{
        gaps::Gap,
        open::{OpenFinding, SettingHolder},
    },
    diagnose::wall_clock,
    model::Model,
};

/// How many series of findings name their workload. Further findings are summed under [`OTHER`].
const MAX_NAMED_SERIES: usize = 200;
const MAX_LABEL: usize = 128;
const OTHER: &str = "(other)";
const FINDING_LABELS: [&str; 5] = ["code", "cause", "severity", "namespace", "workload"];
/// The values of [`FINDING_LABELS`].
type LabelValues = [String; 5];
const DIAL_OUTCOMES: [Outcome; 7] = [
    Outcome::Connected,
    Outcome::Refused,
    Outcome::Unreachable,
    Outcome::NoRoute,
    Outcome::Blocked,
    Outcome::Unanswered,
    Outcome::Unknown,
];
const REQUEST_OUTCOMES: [Outcome; 7] = [
    Outcome::Served,
    Outcome::Denied,
    Outcome::AuthRequired,
    Outcome::Stalled,
    Outcome::Closed,
    Outcome::WrongProtocol,
    Outcome::TlsAborted,
];
/// A peer chooses its status, so only these have a series. The first that matches is used.
const STATUSES: [&str; 15] = [
    "200",
    "403",
    "407",
    "429",
    "500",
    "502",
    "503",
    "504",
    "2xx",
    "3xx",
    "4xx",
    "5xx",
    SOCKS_GRANTED,
    SOCKS_FAILED,
    OTHER,
];
const SOCKS_GRANTED: &str = "socks-granted";
const SOCKS_FAILED: &str = "socks-failed";
const ANSWER_SECONDS: [f64; 11] = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 3.0, 10.0, 30.0];

/// The findings with one set of labels.
struct FindingSeries {
    count: i64,
    /// In seconds since 1970. `None` for a prediction that holds now.
    last_seen: Option<i64>,
    persists: bool,
}

/// The registry, and the open findings and gaps from which each scrape fills its gauges.
pub struct Metrics {
    registry: Registry,
    open_findings: Mutex<IndexMap<LabelValues, FindingSeries>>,
    findings: IntGaugeVec,
    last_seen: IntGaugeVec,
    persists: IntGaugeVec,
    open_gaps: Mutex<Vec<&'static str>>,
    gaps: IntGaugeVec,
    requests: IntCounterVec,
    answers: IntCounterVec,
    answer_time: Histogram,
    lost: IntCounter,
    unjudged: IntCounter,
    hooks_live: IntGauge,
    recording_failing: IntGauge,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn registered<T: Collector + Clone + 'static>(registry: &Registry, metric: Result<T>) -> Result<T> {
    let metric = metric?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = Registry::new_custom(Some("proxytrace".to_owned()), None)?;
        let finding_gauges =
            |name, help| registered(&registry, IntGaugeVec::new(Opts::new(name, help), &FINDING_LABELS));
        let counters = |name, help, labels| registered(&registry, IntCounterVec::new(Opts::new(name, help), labels));
        let counter = |name, help| registered(&registry, IntCounter::new(name, help));
        let gauge = |name, help| registered(&registry, IntGauge::new(name, help));
        let answer_time = HistogramOpts::new("proxy_answer_seconds", "From a request until the proxy's answer.");
        let metrics = Self {
            open_findings: Mutex::default(),
            findings: finding_gauges("findings", "Errors and warnings that have not been resolved.")?,
            last_seen: finding_gauges("finding_last_seen_timestamp_seconds", "When such a finding was last seen.")?,
            persists: finding_gauges(
                "finding_persists",
                "1 while the faulty setting of such a finding is on the node.",
            )?,
            open_gaps: Mutex::default(),
            gaps: registered(
                &registry,
                IntGaugeVec::new(Opts::new("gaps", "Where a fault could be hiding."), &["gap"]),
            )?,
            requests: counters("requests_total", "Dials, and requests to a proxy.", &["route", "outcome"])?,
            answers: counters("proxy_answers_total", "The proxies' answers to requests.", &["status"])?,
            answer_time: registered(&registry, Histogram::with_opts(answer_time.buckets(ANSWER_SECONDS.into())))?,
            lost: counter("lost_events_total", "Events that the watch did not get.")?,
            unjudged: counter("unjudged_events_total", "Events that were counted, and found no room to be judged.")?,
            hooks_live: gauge("hooks_live", "1 while the hooks are attached and their records are read.")?,
            recording_failing: gauge("recording_failing", "1 while the recording cannot be written.")?,
            registry,
        };
        // Prometheus sees no increase in a series that appears with its first event.
        for outcome in DIAL_OUTCOMES {
            metrics.request_counter(ClientRoute::Direct, outcome);
        }
        for outcome in DIAL_OUTCOMES.into_iter().chain(REQUEST_OUTCOMES) {
            metrics.request_counter(ClientRoute::Proxy, outcome);
        }
        for status in STATUSES {
            metrics.answers.with_label_values(&[status]);
        }
        Ok(metrics)
    }

    fn request_counter(&self, route: ClientRoute, outcome: Outcome) -> IntCounter {
        let route = if route == ClientRoute::Direct { "direct" } else { "proxy" };
        let outcome = serde_json::to_value(outcome).unwrap_or_default();
        self.requests.with_label_values(&[route, outcome.as_str().unwrap_or_default()])
    }

    /// Counts a finished connection, and the answer of its proxy.
    pub fn count(&self, connection: &Connection, route: ClientRoute, outcome: Outcome) {
        self.request_counter(route, outcome).inc();
        let Some(status) = status(connection) else { return };
        self.answers.with_label_values(&[status]).inc();
        self.answer_time.observe(connection.elapsed as f64 / 1e6);
    }

    pub fn set_gaps(&self, gaps: &[Gap]) {
        *lock(&self.open_gaps) = gaps.iter().map(Gap::name).collect();
    }

    /// Replaces the open findings. `is_on_node` says whether the holder of a faulty setting is still there.
    pub fn set_findings(&self, header: &Header, findings: &[OpenFinding], is_on_node: impl Fn(&SettingHolder) -> bool) {
        let mut open = IndexMap::<LabelValues, FindingSeries>::new();
        for finding in findings {
            let mut labels = labels(finding);
            if open.len() >= MAX_NAMED_SERIES && !open.contains_key(&labels) {
                let [.., namespace, workload] = &mut labels;
                *namespace = OTHER.to_owned();
                *workload = OTHER.to_owned();
            }
            let series = open.entry(labels).or_insert(FindingSeries { count: 0, last_seen: Some(0), persists: false });
            series.count += 1;
            series.persists = series.persists || finding.holders.iter().any(&is_on_node);
            let is_current = finding.is_predicted && series.persists;
            if is_current {
                series.last_seen = None;
            } else if let Some(latest) = &mut series.last_seen {
                *latest = wall_clock(header, finding.last_seen).as_second().max(*latest);
            }
        }
        *lock(&self.open_findings) = open;
    }

    pub fn set_losses(&self, model: &Model, is_recording_failing: bool) {
        let raise = |counter: &IntCounter, total: u64| counter.inc_by(total.saturating_sub(counter.get()));
        raise(&self.lost, model.counts.lost_events + model.dials_without_cgroup);
        raise(&self.unjudged, model.counts.overflowed);
        self.recording_failing.set(is_recording_failing.into());
    }

    /// The text of one scrape. `now` is in seconds since 1970.
    pub fn render(&self, are_hooks_live: bool, now: i64) -> Result<String> {
        self.hooks_live.set(are_hooks_live.into());
        self.findings.reset();
        self.last_seen.reset();
        self.persists.reset();
        self.gaps.reset();
        for name in lock(&self.open_gaps).iter() {
            self.gaps.with_label_values(&[name]).inc();
        }
        for (labels, series) in lock(&self.open_findings).iter() {
            self.findings.with_label_values(labels).set(series.count);
            self.last_seen.with_label_values(labels).set(series.last_seen.unwrap_or(now));
            self.persists.with_label_values(labels).set(series.persists.into());
        }
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}

/// The value of the label `status`, or `None` where no proxy answered.
fn status(connection: &Connection) -> Option<&'static str> {
    match (connection.request.as_ref()?.protocol, connection.outcome) {
        (Protocol::Socks, Outcome::Served) => Some(SOCKS_GRANTED),
        (Protocol::Socks, Outcome::Denied | Outcome::AuthRequired) => Some(SOCKS_FAILED),
        (Protocol::Socks | Protocol::Tls, _) => None,
        (Protocol::Connect | Protocol::Http, _) => {
            let status = connection.reply.as_ref()?.status;
            let names = [status.to_string(), format!("{}xx", status / 100)];
            Some(STATUSES.into_iter().find(|known| names.iter().any(|name| name == known)).unwrap_or(OTHER))
        }
    }
}

fn labels(finding: &OpenFinding) -> LabelValues {
    let cause = finding.cause.map_or("", |cause| cause.name());
    let namespace = finding.namespace.as_deref().unwrap_or_default();
    [finding.code.name(), cause, finding.severity.name(), namespace, &finding.workload]
        .map(|label| shorten(&printable(label), MAX_LABEL))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::{Cause, Code, Severity};

    #[test]
    fn the_series_stay_within_the_number_that_the_manual_states() {
        let causes = [Cause::Missing, Cause::Malformed, Cause::Shadowed, Cause::Stale, Cause::Quirk];
        let mut findings = Vec::new();
        for number in 0..2 * MAX_NAMED_SERIES {
            for (code, severity) in
                Code::ALL.iter().flat_map(|code| [(*code, Severity::Error), (*code, Severity::Warning)])
            {
                for cause in causes.map(Some).into_iter().chain([None]) {
                    let workload = format!("pod/\"{number}\"\n\\");
                    findings.push(OpenFinding {
                        code,
                        cause,
                        severity,
                        namespace: None,
                        workload,
                        last_seen: 0,
                        is_predicted: false,
                        holders: Vec::new(),
                    });
                }
            }
        }
        let metrics = Metrics::new().unwrap();
        metrics.set_findings(&Header::default(), &findings, |_| false);
        let text = metrics.render(true, 0).unwrap();
        let series: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
        assert!(series.iter().all(|line| line.starts_with("proxytrace_")));
        assert!(series.len() + <Gap as strum::VariantNames>::VARIANTS.len() <= 1300, "{}", series.len());
        let counts = series.iter().filter(|line| line.starts_with("proxytrace_findings{"));
        let total: usize = counts.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum();
        assert_eq!(total, findings.len());
    }
}
