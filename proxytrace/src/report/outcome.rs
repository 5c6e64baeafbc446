//! What a report amounts to.

use std::time::Duration;

use serde::Serialize;

use super::whole::Report;
use crate::{
    diagnose::{Code, Severity},
    text::{count, list},
};

/// `summary.outcome`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// An error or a warning blames a setting or the proxy.
    Faults,
    /// Things failed, and all of them for other reasons.
    Innocent,
    /// There was something to judge, all of it was judged, and nothing is wrong.
    Clean,
    /// No fault was found, and one could be hiding.
    Inconclusive,
}

impl Report {
    /// Faults outweigh gaps, and gaps outweigh an acquittal.
    pub(super) fn outcome(&self) -> Outcome {
        let mut blaming = self.findings.iter().filter(|finding| finding.code != Code::NotTheProxy);
        if blaming.any(|finding| finding.severity > Severity::Note) {
            return Outcome::Faults;
        }
        if !self.failures.is_empty() || self.nodes.iter().any(|node| !node.diagnosis.gaps.is_empty()) {
            return Outcome::Inconclusive;
        }
        if self.findings.iter().any(|finding| finding.code == Code::NotTheProxy && !finding.resolved) {
            Outcome::Innocent
        } else {
            Outcome::Clean
        }
    }

    /// The outcome in one sentence. It counts mistakes, each of which may have several findings.
    pub fn verdict(&self) -> String {
        let (resolved, mistakes): (Vec<_>, Vec<_>) =
            self.mistakes().into_iter().partition(|mistake| mistake.text.is_resolved);
        let mut tally = Vec::new();
        for severity in [Severity::Error, Severity::Warning, Severity::Note] {
            let number = mistakes.iter().filter(|mistake| mistake.text.severity == severity).count();
            if number > 0 {
                tally.push(count(number as u64, severity.name()));
            }
        }
        if !resolved.is_empty() {
            tally.push(format!("{} resolved", resolved.len()));
        }
        let is_audit = self.nodes.iter().all(|node| node.is_audit);
        let mut parts = Vec::new();
        match self.outcome() {
            Outcome::Faults => {}
            Outcome::Innocent => parts.push("the proxy is innocent".to_owned()),
            Outcome::Clean if is_audit => parts.push("no fault is predicted".to_owned()),
            Outcome::Clean if !resolved.is_empty() => parts.push("no proxy fault remains".to_owned()),
            Outcome::Clean => parts.push("no proxy fault was found".to_owned()),
            Outcome::Inconclusive => parts.push("inconclusive, as a fault could be hiding".to_owned()),
        }
        if !tally.is_empty() {
            parts.push(list(tally, 3));
        }
        parts.push(if is_audit { "no traffic was watched".to_owned() } else { self.extent() });
        parts.join("; ")
    }

    fn extent(&self) -> String {
        let connections = count(self.total(|counts| counts.connections), "connection");
        let on_nodes = if self.nodes.len() > 1 { format!(" on {} nodes", self.nodes.len()) } else { String::new() };
        let seconds = self.nodes.iter().map(|node| node.duration).max().unwrap_or(0) as f64 / 1e6;
        if seconds < 600.0 {
            return format!("{connections}{on_nodes} in {seconds:.1} s");
        }
        let minutes = Duration::from_mins((seconds / 60.0).round() as u64);
        format!("{connections}{on_nodes} in {}", humantime::format_duration(minutes))
    }

    /// What limits the report and, if that makes it inconclusive, what to do.
    pub(super) fn notices(&self) -> Vec<String> {
        let is_inconclusive = self.outcome() == Outcome::Inconclusive;
        let mut notices: Vec<String> = self.failures.iter().chain(&self.differences).cloned().collect();
        for node in &self.nodes {
            let prefix = if self.nodes.len() > 1 { format!("{}: ", node.header.node) } else { String::new() };
            let unread =
                node.unread.iter().take(20).map(|problem| format!("{} was not used: {}", problem.path, problem.reason));
            let gaps = node.diagnosis.gaps.iter().filter(|gap| is_inconclusive || gap.hides_traffic()).take(20);
            let own = unread.chain(node.notices.iter().cloned()).chain(gaps.map(ToString::to_string));
            notices.extend(own.map(|notice| format!("{prefix}{notice}")));
        }
        notices
    }
}
