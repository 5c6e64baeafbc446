//! Which findings are new, still open or resolved since a watch last judged.

use std::collections::{HashMap, HashSet};

use super::{evidence, finding::MistakeText, mistake, time};
use crate::{
    analysis::{
        Analysis, Verdicts,
        faults::Fault,
        mistakes,
        verdict::{FindingKey, Severity},
    },
    model::Model,
};

/// The errors and warnings at one moment of a watch.
pub struct Update {
    /// The mistakes with findings that were not known before.
    pub new_mistakes: Vec<MistakeText>,
    /// Every finding that is open, new or not.
    pub open: HashSet<FindingKey>,
    /// The known findings that have been resolved.
    pub resolved: HashMap<FindingKey, Resolved>,
}

/// The final state of a resolved finding.
pub struct Resolved {
    pub count: u64,
    pub last_seen: String,
    pub resolved_at: String,
    /// What resolved the finding, in words.
    pub reason: String,
}

fn is_error_or_warning(fault: &Fault) -> bool {
    fault.severity > Severity::Note
}

/// Compares the verdicts with the `known` findings. Only the new findings are put into words.
pub fn since(verdicts: &Verdicts, known: &HashSet<FindingKey>) -> Update {
    let is_new =
        |identity: &FindingKey, faults: &[Fault]| !known.contains(identity) && faults.iter().any(is_error_or_warning);
    verdicts.find_mistakes(&is_new, |analysis| {
        let mut new_mistakes = mistake::all(&analysis);
        for mistake in &mut new_mistakes {
            mistake.findings.retain(|finding| finding.severity > Severity::Note);
        }
        new_mistakes.retain(|mistake| !mistake.findings.is_empty());
        let open = analysis.faults.iter().filter(|fault| is_error_or_warning(fault)).map(mistakes::identity).collect();
        Update { new_mistakes, open, resolved: resolved_among(&analysis, known) }
    })
}

fn resolved_among(analysis: &Analysis, known: &HashSet<FindingKey>) -> HashMap<FindingKey, Resolved> {
    let mut by_identity = HashMap::<FindingKey, Vec<&Fault>>::new();
    for fault in analysis.faults.iter().filter(|fault| fault.resolution.is_some()) {
        // A resolved fault is a note, but it was announced as an error or a warning.
        let identity = FindingKey { is_note: false, ..mistakes::identity(fault) };
        if known.contains(&identity) {
            by_identity.entry(identity).or_default().push(fault);
        }
    }
    let model = analysis.context.model;
    by_identity.into_iter().filter_map(|(identity, faults)| Some((identity, final_state(model, &faults)?))).collect()
}

fn final_state(model: &Model, faults: &[&Fault]) -> Option<Resolved> {
    let resolution = faults.iter().filter_map(|fault| fault.resolution).max_by_key(|resolution| resolution.time)?;
    let last = faults.iter().map(|fault| fault.attempt).max_by_key(|attempt| attempt.last_start)?;
    let attempts: Vec<_> = faults.iter().map(|fault| fault.attempt).collect();
    let last_seen = if last.is_predicted() { resolution.time } else { last.last_start };
    Some(Resolved {
        count: evidence::total_count(&evidence::countable(attempts)),
        last_seen: time::rfc3339(&model.header, last_seen),
        resolved_at: time::rfc3339(&model.header, resolution.time),
        reason: time::resolution_text(&model.header, resolution, last),
    })
}
