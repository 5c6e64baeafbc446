//! What one program is accused of, which is one finding in JSON.

use std::cmp::Reverse;

use crate::{
    analysis::{
        actors::Actor,
        attempts::{Attempt, Defect},
        causes::{self, Reason, Remedy, RootCause},
        context::Context,
        faults::Fault,
        verdict::{Identity, Severity},
    },
    model::{Cure, Resolution},
};

/// How many faults of one program under one code get a cause of their own. Further ones join the first.
const EXPLAINED_FAULTS: usize = 64;

/// The faults of one program that have one code and one cause.
pub struct Accusation<'a> {
    pub identity: Identity,
    /// The gravest and most frequent comes first, and the cause is that one's.
    pub faults: Vec<Fault<'a>>,
    pub cause: RootCause<'a>,
    /// It is a prediction that an earlier accusation of the same mistake has made already.
    pub is_repetition: bool,
}

impl<'a> Accusation<'a> {
    /// The fault that speaks for it.
    pub fn lead(&self) -> &Fault<'a> {
        &self.faults[0]
    }

    /// Who is accused.
    pub fn actor(&self) -> &'a Actor<'a> {
        self.lead().attempt.actor
    }

    /// The file that its cause names first.
    pub fn path(&self) -> Option<&'a str> {
        self.cause.lines.first().map(|line| line.path.as_str())
    }

    /// How the last of its faults ended, if they have.
    pub fn resolution(&self) -> Option<Resolution> {
        self.faults.iter().filter_map(|fault| fault.resolution).max_by_key(|resolution| resolution.time)
    }

    /// Whether it is an outage of the proxy that is over.
    pub fn is_outage(&self) -> bool {
        self.resolution().is_some_and(|resolution| resolution.cure == Cure::PeerReturned)
    }

    /// The attempts of its faults.
    pub fn attempts(&self) -> impl Iterator<Item = &'a Attempt<'a>> {
        self.faults.iter().map(|fault| fault.attempt)
    }
}

/// The program and the code that a fault is told under.
pub fn identity(fault: &Fault) -> Identity {
    let attempt = fault.attempt;
    let mut owner = attempt.actor.owner.clone();
    // Each setting of a program is a finding of its own.
    match attempt.defect() {
        None => {}
        Some(Defect::DroppedLine(line) | Defect::Unknown(line) | Defect::SecondManifest(line)) => owner += &line.path,
        Some(defect) => owner += defect.variable().value(),
    }
    let is_predicted = attempt.is_predicted();
    Identity {
        code: fault.symptom.code(),
        is_note: fault.severity == Severity::Note && !is_predicted,
        is_predicted,
        owner,
    }
}

/// One accusation for each cause among the faults of one identity.
pub fn by_cause<'a>(context: &Context<'a>, identity: &Identity, mut faults: Vec<Fault<'a>>) -> Vec<Accusation<'a>> {
    faults.sort_by_key(|fault| Reverse((fault.severity, fault.attempt.count)));
    if faults[0].resolution.is_some() {
        let cause = past_cause(context, &faults[0]);
        return vec![Accusation { identity: identity.clone(), faults, cause, is_repetition: false }];
    }
    let mut accusations: Vec<Accusation> = Vec::new();
    for (index, fault) in faults.into_iter().enumerate() {
        if index >= fault.attempt.actor.max_targets(EXPLAINED_FAULTS) {
            accusations[0].faults.push(fault);
            continue;
        }
        let cause = causes::of(context, &fault);
        match accusations.iter_mut().find(|known| known.cause.reason.cause() == cause.reason.cause()) {
            Some(known) => known.faults.push(fault),
            None => accusations.push(Accusation {
                identity: identity.clone(),
                faults: vec![fault],
                cause,
                is_repetition: false,
            }),
        }
    }
    accusations
}

/// What is over needs no remedy. Files that were mended no longer tell what was wrong with them.
fn past_cause<'a>(context: &Context<'a>, fault: &Fault<'a>) -> RootCause<'a> {
    let cause = causes::of(context, fault);
    if fault.attempt.actor.changed_lines().is_empty() {
        RootCause { remedy: Remedy::None, ..cause }
    } else {
        RootCause::new(Reason::None)
    }
}
