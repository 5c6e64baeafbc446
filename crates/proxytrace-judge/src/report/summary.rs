//! The outcome of a report in words, and what limits it.

use std::time::Duration;

use proxytrace_core::text::{count, distinct, list};

use super::{node::NodeReport, whole::Report};
use crate::{
    analysis::gaps::{Gap, Subject},
    diagnose::{Outcome, Severity},
};

/// So many gaps of one node are spelled out in text.
const MAX_GAPS: usize = 20;
const MAX_FLAGS: usize = 4;

impl Report {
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
        let is_audit = self.nodes.iter().all(|node| !node.mode.has_traffic());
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
            let own = node.notices.iter().cloned().chain(gap_lines(node, is_inconclusive));
            notices.extend(own.map(|notice| format!("{prefix}{notice}")));
        }
        notices
    }
}

/// Each gap under its name, and how to accept one.
fn gap_lines(node: &NodeReport, is_inconclusive: bool) -> Vec<String> {
    let gaps = node.diagnosis.account.gaps().iter();
    let shown: Vec<&Gap> = gaps.filter(|gap| is_inconclusive || gap.is_shown_beside_faults()).collect();
    let mut lines: Vec<String> = shown.iter().take(MAX_GAPS).map(|gap| format!("gap[{}]: {gap}", gap.name())).collect();
    if shown.len() > MAX_GAPS {
        lines.push(format!("and {}, which --format json lists", count((shown.len() - MAX_GAPS) as u64, "more gap")));
    }
    if is_inconclusive && !shown.is_empty() {
        let flags = distinct(shown.iter().map(|gap| flag_to_accept(gap)));
        lines.push(format!("once you have checked this yourself, accept it with {}", list(flags, MAX_FLAGS)));
    }
    lines
}

/// It names the subject, so that a later gap of the same name is not accepted unseen.
fn flag_to_accept(gap: &Gap) -> String {
    let value = match gap.subject() {
        Some(Subject::Target(target)) => format!("{}:{target}", gap.name()),
        Some(Subject::File(problem)) => format!("{}:{}", gap.name(), problem.path),
        Some(Subject::Program(name)) => format!("{}:{name}", gap.name()),
        None => gap.name().to_owned(),
    };
    format!("--allow={}", shlex::try_quote(&value).unwrap_or(gap.name().into()))
}
