//! What has changed since a watch last judged.

use std::collections::{HashMap, HashSet};

use super::{finding::MistakeText, mistake, time};
use crate::{
    analysis::{
        Verdicts,
        faults::Fault,
        mistakes,
        verdict::{Identity, Severity},
    },
    model::Model,
};

/// The errors and warnings at one moment of a watch.
pub struct News {
    /// Those that were not known.
    pub mistakes: Vec<MistakeText>,
    /// All that hold.
    pub open: HashSet<Identity>,
    /// Those that were known, and have been resolved.
    pub endings: HashMap<Identity, Ending>,
}

/// How a finding ended.
pub struct Ending {
    pub count: u64,
    pub last_seen: String,
    pub resolved_at: String,
    pub words: String,
}

/// Whether the faults of this identity are news.
fn is_new(identity: &Identity, faults: &[Fault], known: &HashSet<Identity>) -> bool {
    !known.contains(identity) && faults.iter().any(|fault| fault.severity > Severity::Note)
}

/// Only what is not `known` is put into words.
pub fn since(verdicts: &Verdicts, known: &HashSet<Identity>) -> News {
    let model = verdicts.context.model;
    verdicts.find_mistakes(&|identity, faults| is_new(identity, faults, known), |analysis| {
        let mut new = mistake::all(&analysis);
        for mistake in &mut new {
            mistake.findings.retain(|finding| finding.severity > Severity::Note);
        }
        new.retain(|mistake| !mistake.findings.is_empty());
        let grave = analysis.faults.iter().filter(|fault| fault.severity > Severity::Note);
        let mut resolved = HashMap::<Identity, Vec<&Fault>>::new();
        for fault in analysis.faults.iter().filter(|fault| fault.resolution.is_some()) {
            resolved.entry(Identity { is_note: false, ..mistakes::identity(fault) }).or_default().push(fault);
        }
        resolved.retain(|identity, _| known.contains(identity));
        let endings = resolved.into_iter().filter_map(|(identity, faults)| Some((identity, ending(model, &faults)?)));
        News { mistakes: new, open: grave.map(mistakes::identity).collect(), endings: endings.collect() }
    })
}

fn ending(model: &Model, faults: &[&Fault]) -> Option<Ending> {
    let resolution = faults.iter().filter_map(|fault| fault.resolution).max_by_key(|resolution| resolution.time)?;
    let last = faults.iter().map(|fault| fault.attempt).max_by_key(|attempt| attempt.last_start)?;
    let attempts: Vec<_> = faults.iter().map(|fault| fault.attempt).collect();
    Some(Ending {
        count: mistake::counted(attempts).iter().map(|attempt| attempt.count).sum(),
        last_seen: time::rfc3339(&model.header, if last.is_predicted() { resolution.time } else { last.last_start }),
        resolved_at: time::rfc3339(&model.header, resolution.time),
        words: time::ending(&model.header, resolution, last.answer().is_some()),
    })
}
