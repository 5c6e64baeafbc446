//! The one plan of a report: every mistake's edits and commands, each once.

use indexmap::IndexMap;

use super::whole::Report;
use crate::diagnose::{MistakeText, Severity, Steps};

/// What to do on some nodes.
pub struct Plan<'a> {
    pub nodes: Vec<&'a str>,
    pub steps: Steps,
}

/// One plan for each group of nodes that need the same. A note asks for nothing, so its fix is left out.
pub fn of(report: &Report) -> Vec<Plan<'_>> {
    let mut by_node = IndexMap::<&str, IndexMap<_, &MistakeText>>::new();
    for text in report.occurrences().map(|occurrence| occurrence.mistake) {
        if text.severity > Severity::Note && text.steps.is_some() {
            by_node.entry(&text.node).or_default().entry(&text.origin).or_insert(text);
        }
    }
    let mut plans = IndexMap::<_, Plan>::new();
    for (node, mistakes) in by_node {
        let steps = joined(mistakes.values().filter_map(|text| text.steps.as_ref()));
        let plan = plans.entry((steps.edits.clone(), steps.commands.clone()));
        plan.or_insert(Plan { nodes: Vec::new(), steps }).nodes.push(node);
    }
    plans.into_values().collect()
}

fn joined<'a>(fixes: impl Iterator<Item = &'a Steps>) -> Steps {
    let mut all = Steps { safety: crate::analysis::verdict::Safety::Safe, ..Steps::default() };
    let mut places = foldhash::HashSet::default();
    for steps in fixes {
        for planned in &steps.edits {
            let edit = &planned.edit;
            if places.insert((&edit.path, edit.line, &edit.variable, &planned.elsewhere)) {
                all.edits.push(planned.clone());
            }
        }
        all.commands.extend(steps.commands.iter().cloned());
        all.notes.extend(steps.notes.iter().cloned());
        all.safety = all.safety.max(steps.safety);
        if let Some(replay) = steps.replay {
            let sum = all.replay.get_or_insert_default();
            sum.repaired += replay.repaired;
            sum.unknown += replay.unknown;
        }
    }
    all.commands = proxytrace_core::text::distinct(all.commands);
    all.notes = proxytrace_core::text::distinct(all.notes);
    all
}
