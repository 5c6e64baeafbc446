//! Groups one program's faults by their cause. Each group is one finding in JSON output.

use std::cmp::Reverse;

use crate::{
    analysis::{
        actors::Actor,
        attempts::{Attempt, Defect},
        causes::{self, Reason, Remedy, RootCause},
        context::Context,
        faults::{Fault, Refusal, Symptom},
        verdict::{FindingKey, Severity},
    },
    model::{Resolution, ResolvedBy},
};

/// How many faults of one program under one code get a cause of their own. Further ones join the first.
const MAX_EXPLAINED_FAULTS: usize = 64;

/// The faults of one program that have one code and one cause.
pub struct FaultGroup<'a> {
    pub identity: FindingKey,
    /// The most severe and most frequent fault comes first, and `cause` is its cause.
    pub faults: Vec<Fault<'a>>,
    pub cause: RootCause<'a>,
    /// An earlier group of the same mistake has made this prediction already.
    pub is_repetition: bool,
}

impl<'a> FaultGroup<'a> {
    fn new(identity: &FindingKey, faults: Vec<Fault<'a>>, cause: RootCause<'a>) -> Self {
        Self { identity: identity.clone(), faults, cause, is_repetition: false }
    }

    /// The most severe and most frequent fault, which represents the others.
    pub fn lead(&self) -> &Fault<'a> {
        &self.faults[0]
    }

    /// The actor of the leading fault.
    pub fn actor(&self) -> &'a Actor<'a> {
        self.lead().attempt.actor
    }

    /// The file of the blamed line.
    pub fn path(&self) -> Option<&'a str> {
        self.cause.lines.first().map(|line| line.path.as_str())
    }

    /// How the last of its faults ended, if they have.
    pub fn resolution(&self) -> Option<Resolution> {
        self.faults.iter().filter_map(|fault| fault.resolution).max_by_key(|resolution| resolution.time)
    }

    /// Whether the faults were an outage of the proxy, which has ended.
    pub fn is_outage(&self) -> bool {
        self.resolution().is_some_and(|resolution| resolution.resolved_by == ResolvedBy::PeerReturned)
    }

    /// The attempts of its faults.
    pub fn attempts(&self) -> impl Iterator<Item = &'a Attempt<'a>> {
        self.faults.iter().map(|fault| fault.attempt)
    }
}

/// The program and the code that a fault is reported under.
pub fn identity(fault: &Fault) -> FindingKey {
    let attempt = fault.attempt;
    let mut owner = attempt.actor.owner.clone();
    // Each setting of a program is a finding of its own.
    match attempt.defect() {
        None => {}
        Some(Defect::DroppedLine(line) | Defect::Unknown(line) | Defect::SecondManifest(line)) => owner += &line.path,
        Some(defect) => owner += defect.variable().value(),
    }
    let is_predicted = attempt.is_predicted();
    FindingKey {
        code: fault.symptom.code(),
        is_note: fault.severity == Severity::Note && !is_predicted,
        is_predicted,
        owner,
    }
}

/// One group for each cause among the faults of one identity.
pub fn by_cause<'a>(context: &Context<'a>, identity: &FindingKey, mut faults: Vec<Fault<'a>>) -> Vec<FaultGroup<'a>> {
    faults.sort_by_key(|fault| Reverse((fault.severity, fault.attempt.count)));
    if faults[0].resolution.is_some() {
        let cause = past_cause(context, &faults[0]);
        return vec![FaultGroup::new(identity, faults, cause)];
    }
    let mut groups: Vec<FaultGroup> = Vec::new();
    for (index, fault) in faults.into_iter().enumerate() {
        if index >= fault.attempt.actor.max_targets(MAX_EXPLAINED_FAULTS) {
            groups[0].faults.push(fault);
            continue;
        }
        let cause = causes::of(context, &fault);
        let is_alike = |known: &&mut FaultGroup| {
            known.cause.reason.cause() == cause.reason.cause() && is_forbidden(known.lead()) == is_forbidden(&fault)
        };
        match groups.iter_mut().find(is_alike) {
            Some(known) => known.faults.push(fault),
            None => groups.push(FaultGroup::new(identity, vec![fault], cause)),
        }
    }
    groups
}

/// A target that the proxy forbids needs another request to its owners than one that it fails to reach.
fn is_forbidden(fault: &Fault) -> bool {
    fault.symptom == Symptom::ProxyRefused(Refusal::Policy)
}

/// The cause of a resolved fault, which needs no remedy. Corrected files no longer show what was wrong with them.
fn past_cause<'a>(context: &Context<'a>, fault: &Fault<'a>) -> RootCause<'a> {
    let cause = causes::of(context, fault);
    if fault.attempt.actor.changed_lines().is_empty() {
        RootCause { remedy: Remedy::None, ..cause }
    } else {
        RootCause::new(Reason::NoSettingInvolved)
    }
}

/// The attempts of all these groups.
pub fn attempts_of<'a>(groups: &[&FaultGroup<'a>]) -> impl Iterator<Item = &'a Attempt<'a>> {
    groups.iter().flat_map(|group| group.attempts())
}
