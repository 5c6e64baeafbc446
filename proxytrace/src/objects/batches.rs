//! Hands containers to the usual analysis a batch at a time, and joins what that finds.
//!
//! Some of the analysis compares each actor with every other, so batches are small. But the containers that share a
//! list make one mistake, and are never parted.

use foldhash::HashSet;
use indexmap::IndexMap;

use crate::{
    analysis::gaps::Gap,
    diagnose::{Code, Finding, Outcome, diagnose},
    event::{Event, Settings, Spec},
    model::Model,
    proxy::Purpose,
};

const BATCH: usize = 128;

/// One container that has a proxy, or may have one.
pub struct Candidate {
    pub settings: Settings,
    pub spec: Spec,
    /// A node runs each daemon once, so two with one name are judged apart.
    pub is_daemon: bool,
}

/// What all batches found.
#[derive(Default)]
pub struct Results {
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
    pub outcome: Outcome,
    pub proxies: Vec<String>,
    pub allowed: u64,
}

impl Candidate {
    /// What a model tells containers apart by.
    fn key(&self) -> (String, Option<String>) {
        let pod = if self.is_daemon { String::new() } else { self.spec.pod.clone() };
        (pod, self.spec.container.clone())
    }

    /// Where its list is written, or else its proxy.
    fn place(&self) -> Option<(String, u32, u32)> {
        let lines = &self.settings.assignments;
        let line = lines.iter().find(|line| line.variable.purpose() == Purpose::Exemptions).or(lines.first())?;
        Some((line.path.clone(), line.line, line.column))
    }
}

/// `start` describes the cluster.
pub fn judge(start: &[Event], candidates: Vec<Candidate>) -> Results {
    let mut by_place = IndexMap::<_, Vec<Candidate>>::new();
    for candidate in candidates {
        by_place.entry(candidate.place()).or_default().push(candidate);
    }
    let mut results = Results::default();
    let mut batch = Vec::new();
    let mut keys = HashSet::default();
    for group in by_place.into_values() {
        if batch.len() >= BATCH || group.iter().any(|candidate| keys.contains(&candidate.key())) {
            results.add(start, std::mem::take(&mut batch));
            keys.clear();
        }
        for candidate in group {
            // Two files may define one workload.
            if keys.contains(&candidate.key()) {
                results.add(start, std::mem::take(&mut batch));
                keys.clear();
            }
            keys.insert(candidate.key());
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
        if diagnosis.findings.iter().any(|finding| finding.code == Code::UnknownSetting) {
            self.gaps.push(Gap::UnknownEntry);
        }
        self.findings.extend(diagnosis.findings);
        self.proxies.extend(diagnosis.proxies);
        self.allowed += diagnosis.allowed;
    }
}
