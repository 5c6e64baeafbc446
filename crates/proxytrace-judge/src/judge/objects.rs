//! Hands containers to the usual analysis a batch at a time, and joins what that finds.
//!
//! Some of the analysis compares each actor with every other, so batches are small. But the containers that share a
//! list make one mistake, and are never parted.

use foldhash::HashSet;
use indexmap::IndexMap;
use proxytrace_core::{
    event::Event,
    objects::{Candidate, ObjectsRead},
    proxy::Purpose,
    text::distinct,
};

use crate::{
    analysis::gaps::Gap,
    diagnose::{Account, Beliefs, Code, MistakeText, Outcome, diagnose},
    model::Model,
    report::{NodeReport, Report},
};

const BATCH: usize = 128;

/// What all batches found.
#[derive(Default)]
struct Results {
    pub mistakes: Vec<MistakeText>,
    pub gaps: Vec<Gap>,
    pub outcome: Outcome,
    pub proxies: Vec<String>,
    pub allowed: u64,
}

/// What a model tells containers apart by.
fn key(candidate: &Candidate) -> (String, Option<String>) {
    let pod = if candidate.is_daemon { String::new() } else { candidate.spec.pod.clone() };
    (pod, candidate.spec.container.clone())
}

/// Where its list is written, or else its proxy.
fn place(candidate: &Candidate) -> Option<(String, u32, u32)> {
    let lines = &candidate.settings.assignments;
    let line = lines.iter().find(|line| line.variable.purpose() == Purpose::Exemptions).or(lines.first())?;
    Some((line.path.clone(), line.line, line.column))
}

/// Judges Kubernetes objects, which a report shows as one node.
pub fn objects(read: ObjectsRead) -> Report {
    let mut gaps: Vec<Gap> = read.node.problems.iter().cloned().map(Gap::UnreadFile).collect();
    gaps.extend(read.without_endpoint.into_iter().map(Gap::UnknownEndpoint));
    gaps.extend(read.unknown_objects.map(Gap::UnknownObjects));
    let mut start = read.start;
    let results = judge(&start, read.candidates);
    gaps.extend(results.gaps);

    start.push(Event::Node(read.node));
    let model: Model = start.into_iter().collect();
    let mut diagnosis = diagnose(&model);
    diagnosis.mistakes = results.mistakes;
    diagnosis.beliefs = Beliefs::default();
    diagnosis.account = Account::new(&model.options.overrides, &[]);
    diagnosis.account.of_findings = results.outcome;
    diagnosis.account.add_gaps(distinct(gaps));
    diagnosis.proxies = distinct(results.proxies);
    diagnosis.allowed = results.allowed;
    Report::new(vec![NodeReport::new(&model, diagnosis, read.notices)])
}

/// `start` describes the cluster.
fn judge(start: &[Event], candidates: Vec<Candidate>) -> Results {
    let mut by_place = IndexMap::<_, Vec<Candidate>>::new();
    for candidate in candidates {
        by_place.entry(place(&candidate)).or_default().push(candidate);
    }
    let mut results = Results::default();
    let mut batch = Vec::new();
    let mut keys = HashSet::default();
    for group in by_place.into_values() {
        if batch.len() >= BATCH || group.iter().any(|candidate| keys.contains(&key(candidate))) {
            results.add(start, std::mem::take(&mut batch));
            keys.clear();
        }
        for candidate in group {
            // Two files may define one workload.
            if keys.contains(&key(&candidate)) {
                results.add(start, std::mem::take(&mut batch));
                keys.clear();
            }
            keys.insert(key(&candidate));
            batch.push(candidate);
        }
    }
    results.add(start, batch);
    results
}

impl Results {
    fn add(&mut self, start: &[Event], batch: Vec<Candidate>) {
        let mut model: Model = start.iter().cloned().collect();
        for candidate in batch {
            model.add_container(candidate.settings, candidate.spec);
        }
        let diagnosis = diagnose(&model);
        // A container needs no proxy, and nothing of one that its list makes harmless.
        let gaps = diagnosis.account.gaps().iter().chain(diagnosis.account.allowed_gaps());
        self.gaps.extend(gaps.filter(|gap| !matches!(gap, Gap::NoProxy | Gap::UnknownValue)).cloned());
        self.outcome = self.outcome.max(diagnosis.account.of_findings);
        if diagnosis.findings().any(|finding| finding.code == Code::UnknownSetting) {
            self.gaps.push(Gap::UnknownEntry);
        }
        self.mistakes.extend(diagnosis.mistakes);
        self.proxies.extend(diagnosis.proxies);
        self.allowed += diagnosis.allowed;
    }
}
