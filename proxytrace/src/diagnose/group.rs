//! Gathers the attempts that rules accuse into one finding for each owner and cause.

use indexmap::IndexMap;

use super::{
    Allowance, Basis, Case, Finding, Identity, Place, Severity,
    attempt::{Attempt, summarise},
    cause::Why,
    fix,
    rules::{RULES, Rule},
    territory::Confidence,
};
use crate::text::{self, distinct};

/// Of one owner under one code. Further attempts join the first cause.
const JUDGED_ATTEMPTS: usize = 64;
const LISTED_TARGETS: usize = 100;

pub struct Group<'a> {
    /// The most frequent comes first, and `why` is about it.
    pub attempts: Vec<&'a Attempt<'a>>,
    pub why: Why<'a>,
    pub all: &'a [Attempt<'a>],
    severity: Severity,
}

impl<'a> Group<'a> {
    pub fn lead(&self) -> &'a Attempt<'a> {
        self.attempts[0]
    }

    /// The targets in a sentence.
    pub fn targets(&self) -> String {
        text::list(distinct(self.attempts.iter().filter_map(|attempt| attempt.subject())), 3)
    }
}

/// Also returns how much `--allow` silenced.
pub fn findings<'a>(
    case: &Case<'a>,
    all: &'a [Attempt<'a>],
    is_wanted: &dyn Fn(&Identity) -> bool,
) -> (Vec<Finding>, u64) {
    let (allowances, mut allowed) = (Allowance::all(case.model), 0_u64);
    let mut accused = IndexMap::<Identity, (&Rule, Vec<(&Attempt, Severity)>)>::new();
    for attempt in all {
        let Some((rule, severity)) = RULES.iter().find_map(|rule| Some((rule, (rule.accuses)(case, attempt)?))) else {
            continue;
        };
        if allowances.iter().any(|allowance| allowance.silences(rule.code, attempt)) {
            allowed += attempt.count.max(1);
            continue;
        }
        let (severity, is_predicted) = (temper(case, attempt, severity), attempt.is_predicted());
        let is_note = severity == Severity::Note && !is_predicted;
        let identity = Identity { code: rule.code, is_note, is_predicted, owner: attempt.by.owner.clone() };
        accused.entry(identity).or_insert((rule, Vec::new())).1.push((attempt, severity));
    }

    let mut findings: Vec<Finding> = Vec::new();
    for (identity, (rule, attempts)) in accused.into_iter().filter(|(identity, _)| is_wanted(identity)) {
        for group in by_cause(case, rule, attempts, all) {
            let finding = describe(case, rule, &group, identity.clone());
            if !identity.is_predicted || !findings.iter().any(|earlier| covers(earlier, &finding)) {
                findings.push(finding);
            }
        }
    }
    (findings, allowed)
}

fn temper(case: &Case, attempt: &Attempt, severity: Severity) -> Severity {
    if attempt.is_assumed() && !case.model.options.audit_only {
        Severity::Note
    } else if attempt.is_predicted() || rests_on_lost_events(case, attempt) {
        severity.min(Severity::Warning)
    } else {
        severity
    }
}

/// A failure counts only if nothing succeeded afterwards, and that success may have been lost.
fn rests_on_lost_events(case: &Case, attempt: &Attempt) -> bool {
    let stands_alone = attempt.proxy.is_some() && attempt.confidence() == Some(Confidence::Certain);
    attempt.has_failed && !stands_alone && case.model.last_loss.is_some_and(|loss| loss >= attempt.last_start)
}

fn by_cause<'a>(
    case: &Case<'a>,
    rule: &Rule,
    mut attempts: Vec<(&'a Attempt<'a>, Severity)>,
    all: &'a [Attempt<'a>],
) -> Vec<Group<'a>> {
    attempts.sort_by_key(|(attempt, severity)| std::cmp::Reverse((*severity, attempt.count)));
    let mut groups: Vec<Group> = Vec::new();
    for (index, (attempt, severity)) in attempts.into_iter().enumerate() {
        let why = (index < attempt.by.affords(JUDGED_ATTEMPTS)).then(|| (rule.why)(case, attempt));
        match (groups.iter_mut().find(|group| why.as_ref().is_none_or(|why| why.cause == group.why.cause)), why) {
            (Some(group), _) => group.attempts.push(attempt),
            (None, why) => groups.extend(why.map(|why| Group { attempts: vec![attempt], why, all, severity })),
        }
    }
    groups
}

/// Whether `earlier` already says what `prediction` would, or its fix already changes that file.
fn covers(earlier: &Finding, prediction: &Finding) -> bool {
    let is_same_owner = earlier.identity.owner == prediction.identity.owner;
    let shares_file =
        prediction.settings.first().is_some_and(|place| earlier.settings.iter().any(|other| other.path == place.path));
    let is_candidate = earlier.code == prediction.code && earlier.severity >= prediction.severity;
    is_candidate && if is_same_owner { earlier.basis != Basis::Predicted } else { shares_file }
}

fn describe<'a>(case: &Case<'a>, rule: &Rule, group: &Group<'a>, identity: Identity) -> Finding {
    let lead = group.lead();
    let mut finding = Finding::new(identity, group.severity, lead.by.subject(lead.pid));
    finding.cause = group.why.cause;
    finding.reason.clone_from(&group.why.reason);
    finding.settings = group.why.lines.iter().map(|line| Place::from(*line)).collect();
    finding.targets = distinct(group.attempts.iter().filter_map(|attempt| attempt.subject()));
    finding.targets.truncate(LISTED_TARGETS);
    finding.proxy = lead.proxy.as_ref().map(ToString::to_string);
    let sum = |is_dial: bool| {
        group
            .attempts
            .iter()
            .filter(|attempt| attempt.outcome().is_some() == is_dial)
            .map(|attempt| attempt.count)
            .sum()
    };
    finding.count = Some(sum(true)).filter(|connections| *connections > 0).unwrap_or_else(|| sum(false));

    if !lead.is_predicted() {
        summarise(&group.attempts, 3).into_iter().for_each(|line| finding.detail("seen", line));
    }
    lead.by.introduce(&mut finding);
    (rule.describe)(case, group, &mut finding);
    if rests_on_lost_events(case, lead) {
        finding.basis = Basis::Inferred;
        finding.detail("inferred", "events were lost afterwards, and a success may be among them");
    }
    fix::attach(case, group, &mut finding);
    finding.advice.extend(group.why.advice.clone());
    finding
}
