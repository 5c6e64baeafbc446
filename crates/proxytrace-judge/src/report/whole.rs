//! A whole report, of one node or of several.

use indexmap::IndexMap;

use super::{merge, node::NodeReport};
use crate::{
    diagnose::{Diagnosis, Finding, MistakeText, Severity, diagnose},
    model::{Counts, Model},
    trace::Recording,
};

/// The findings of one or more recordings.
pub struct Report {
    /// The gravest first.
    pub findings: Vec<Finding>,
    /// One for each recording.
    pub nodes: Vec<NodeReport>,
    /// Where one node's routing differs from the others'.
    pub differences: Vec<String>,
    /// Nodes from which no trace came, each with the reason.
    pub failures: Vec<String>,
}

/// One mistake, and every node that has it.
pub(super) struct Mistake<'a> {
    /// As the first of those nodes has it.
    pub text: &'a MistakeText,
    pub nodes: Vec<&'a str>,
}

impl Report {
    /// Judges each recording, and merges the findings that several share.
    pub fn new(recordings: Vec<Recording>) -> Self {
        Self::judged_by(recordings, diagnose)
    }

    /// Merges the recordings, each as `judge` sees it.
    pub(super) fn judged_by(mut recordings: Vec<Recording>, mut judge: impl FnMut(&Model) -> Diagnosis) -> Self {
        merge::share_facts(&mut recordings);
        merge::name_apart(&mut recordings);
        let mut nodes = Vec::new();
        for Recording { model, notices } in recordings {
            nodes.push(NodeReport::new(&model, judge(&model), notices));
        }
        let findings = merge::findings(&mut nodes);
        Self { findings, differences: merge::differences(&nodes), nodes, failures: Vec::new() }
    }

    /// How many findings have this severity.
    pub fn count(&self, severity: Severity) -> u64 {
        self.findings.iter().filter(|finding| finding.severity == severity).count() as u64
    }

    /// The name of each node.
    pub(super) fn node_names(&self) -> Vec<&str> {
        self.nodes.iter().map(|node| node.header.node.as_str()).collect()
    }

    /// The sum of one counter over all nodes.
    pub(super) fn total(&self, counter: impl Fn(&Counts) -> u64) -> u64 {
        self.nodes.iter().fold(0, |sum, node| sum.saturating_add(counter(&node.counts)))
    }

    /// The mistakes behind the findings, each once, the gravest first.
    pub(super) fn mistakes(&self) -> Vec<Mistake<'_>> {
        let mut mistakes = IndexMap::<_, Mistake>::new();
        for finding in &self.findings {
            let Some(text) = finding.mistakes.first() else { continue };
            let mistake = mistakes.entry((&text.origin, text.severity)).or_insert(Mistake { text, nodes: Vec::new() });
            mistake.nodes.extend(finding.mistakes.iter().map(|text| text.node.as_str()));
        }
        let with_distinct_nodes = |mistake| {
            let Mistake { text, nodes } = mistake;
            Mistake { text, nodes: proxytrace_core::text::distinct(nodes) }
        };
        mistakes.into_values().map(with_distinct_nodes).collect()
    }
}
