//! Who reached what by which route, for a diagram.

use indexmap::IndexMap;

use super::{Basis, Finding, Severity, attempt::Attempt};

const KEPT: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub struct Edge {
    pub process: String,
    pub proxy: Option<String>,
    /// `None` where it got no further than the proxy.
    pub target: Option<String>,
    pub result: String,
    pub count: u64,
    /// An error or a warning is about it.
    pub is_wrong: bool,
}

/// The wrong ones first, then the busiest.
pub fn of(attempts: &[Attempt], findings: &[Finding]) -> Vec<Edge> {
    let grave: Vec<&Finding> = findings
        .iter()
        .filter(|finding| finding.severity > Severity::Note && finding.basis != Basis::Predicted)
        .collect();
    let mut edges = IndexMap::<_, Edge>::new();
    for attempt in attempts
        .iter()
        .filter(|attempt| attempt.worked() || attempt.has_failed || attempt.proxy.is_some() && !attempt.is_predicted())
    {
        let (proxy, target) = (attempt.proxy.as_ref().map(ToString::to_string), attempt.subject());
        let is_named = |finding: &&Finding| {
            finding.identity.owner == attempt.by.owner
                && target.as_ref().or(proxy.as_ref()).is_some_and(|name| finding.targets.contains(name))
        };
        let is_wrong = (attempt.has_failed || attempt.internal.is_some()) && grave.iter().any(is_named);
        if is_wrong || attempt.outcome().is_some() {
            let fresh = Edge {
                process: attempt.by.name().to_owned(),
                proxy: proxy.clone(),
                target: target.clone(),
                result: attempt.result(),
                count: 0,
                is_wrong,
            };
            let edge = edges.entry((attempt.by.name(), proxy, target)).or_insert(fresh);
            if attempt.worked() || is_wrong && !edge.is_wrong {
                edge.result = attempt.result();
            }
            (edge.count, edge.is_wrong) = (edge.count + attempt.count, edge.is_wrong || is_wrong);
        }
    }
    let mut edges: Vec<Edge> = edges.into_values().collect();
    edges.sort_by_key(|edge| std::cmp::Reverse((edge.is_wrong, edge.proxy.is_some(), edge.count)));
    edges.truncate(KEPT);
    edges
}
