//! What a report holds, for one node or for several, whatever its format.

use std::{borrow::Cow, cmp::Reverse};

use indexmap::IndexMap;
use proxytrace_core::{event::Mode, text::distinct};

use super::{merge, node::NodeReport, origin::Origin};
use crate::{
    diagnose::{Finding, MistakeText, Occurrence, Outcome, Severity, occurrences},
    model::Counts,
};

/// The mistakes of one or more recordings.
pub struct Report {
    /// One for each recording, with its mistakes.
    pub nodes: Vec<NodeReport>,
    /// Where one node's routing differs from the others'.
    pub differences: Vec<String>,
    /// Nodes from which no trace came, each with the reason.
    pub failures: Vec<String>,
    pub origin: Origin,
    /// The flags with which `fix` sees the cluster as this report does.
    pub fix_flags: Vec<String>,
}

/// The mistakes in the order in which a person needs them.
pub(super) struct ByRelevance<'a> {
    pub shown: Vec<MergedMistake<'a>>,
    /// The predictions of a run whose COMMAND met a fault. They are not what its user has asked about.
    pub unrelated: Vec<MergedMistake<'a>>,
}

/// One mistake, and every node that has it.
pub(super) struct MergedMistake<'a> {
    /// The text from the first of those nodes.
    pub text: &'a MistakeText,
    pub nodes: Vec<&'a str>,
    /// Those of all its nodes.
    pub findings: Vec<&'a Finding>,
}

impl Report {
    pub(crate) fn new(nodes: Vec<NodeReport>) -> Self {
        Self {
            differences: merge::differences(&nodes),
            nodes,
            failures: Vec::new(),
            origin: Origin::Other,
            fix_flags: Vec::new(),
        }
    }

    pub fn outcome(&self) -> Outcome {
        Outcome::of_nodes(self.nodes.iter().map(|node| &node.diagnosis.outcome), self.failures.len())
    }

    /// The name of each node. A cluster's objects are none.
    pub(super) fn node_names(&self) -> Vec<&str> {
        self.nodes.iter().filter(|node| node.mode != Mode::Objects).map(|node| node.header.node.as_str()).collect()
    }

    /// The sum of one counter over all nodes.
    pub(super) fn total(&self, counter: impl Fn(&Counts) -> u64) -> u64 {
        self.nodes.iter().fold(0, |sum, node| sum.saturating_add(counter(&node.counts)))
    }

    /// Each mistake once, the most severe first. Nodes share a mistake if they have findings with one merge key.
    pub(super) fn mistakes<'a>(&'a self) -> Vec<MergedMistake<'a>> {
        let mut mistakes = IndexMap::<_, MergedMistake>::new();
        for alike in self.groups() {
            let text = alike[0].mistake;
            let mistake = mistakes.entry((&text.key, text.severity)).or_insert(MergedMistake {
                text,
                nodes: Vec::new(),
                findings: Vec::new(),
            });
            mistake.findings.extend(alike.iter().map(|occurrence| occurrence.finding));
            mistake.nodes.extend(alike.iter().map(|occurrence| occurrence.mistake.node.as_str()));
        }
        let without_repeats = |mistake: MergedMistake<'a>| MergedMistake { nodes: distinct(mistake.nodes), ..mistake };
        mistakes.into_values().map(without_repeats).collect()
    }

    /// With COMMAND, the faults of its own processes come first, and then the others that were seen.
    pub(super) fn mistakes_by_relevance(&self) -> ByRelevance<'_> {
        let mut mistakes = self.mistakes();
        mistakes.sort_by_key(|MergedMistake { text, .. }| {
            (Reverse(text.severity), text.is_resolved, text.is_predicted, text.is_secondary)
        });
        let is_seen_fault = |text: &MistakeText| !text.is_predicted && text.severity > Severity::Note;
        if !self.nodes.iter().any(|node| node.has_command) || !mistakes.iter().any(|own| is_seen_fault(own.text)) {
            return ByRelevance { shown: mistakes, unrelated: Vec::new() };
        }
        mistakes.sort_by_key(|mistake| (!is_seen_fault(mistake.text), !mistake.text.is_of_command));
        let (unrelated, shown) = mistakes.into_iter().partition(|mistake| mistake.text.is_predicted);
        ByRelevance { shown, unrelated }
    }

    /// The mistakes as JSON and SARIF show them, the most severe first. What several nodes share is one finding.
    pub fn findings(&self) -> Vec<Cow<'_, Finding>> {
        if let [node] = &self.nodes[..] {
            return node.diagnosis.findings().map(Cow::Borrowed).collect();
        }
        let nodes = self.node_names();
        self.groups().iter().map(|alike| Cow::Owned(merge::finding(alike, &nodes))).collect()
    }

    /// Every node's findings in the order of the report.
    pub(super) fn occurrences(&self) -> impl Iterator<Item = Occurrence<'_>> {
        self.groups().into_iter().flatten()
    }

    /// The findings that the report shows as one, the most severe first. No group is empty.
    fn groups(&self) -> Vec<Vec<Occurrence<'_>>> {
        let all = occurrences(self.nodes.iter().flat_map(|node| &node.diagnosis.mistakes));
        if self.nodes.len() == 1 {
            return all.into_iter().map(|occurrence| vec![occurrence]).collect();
        }
        merge::group_alike(all)
    }
}
