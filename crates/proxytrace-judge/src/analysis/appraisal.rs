//! Says what full tables should keep. A row is judged before it is forgotten, so forgetting hides no fault.
//!
//! It depends only on the events so far, so a replay forgets what the watch forgot.

use std::{cmp::Reverse, hash::Hash};

use foldhash::{HashMap, HashSet};
use proxytrace_core::{catalog::Role, event::Micros};

use super::{
    Verdicts,
    actors::Actor,
    attempts::{self, Attempt, Excuse, Status},
    context::{Context, Moment},
    faults::Fault,
    find_faults, gaps, mistakes,
    verdict::Severity,
};
use crate::model::{Claim, Model, Row, Ruling, Stake, Tally};

/// A tenant's findings past this many make way for those of others.
const FINDINGS_PER_TENANT: usize = 16;
/// How many rows of one finding, or of one owner, are kept before anyone's further ones.
const LEADING_ROWS: usize = 8;
const ROWS_PER_OWNER: usize = 256;

/// Why a row or a process is kept, the best reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worth {
    /// The latest run of a daemon, whose routes are predicted.
    Daemon,
    /// It speaks for an error or a warning, or shows where one could be hiding.
    Finding,
    FindingOfNoisyTenant,
    LeadingEvidence,
    /// A route that works, which a fix must keep.
    Route,
    Note,
    Evidence,
    Recent,
    Nothing,
}

struct Appraised {
    claim: Claim,
    worth: Worth,
    /// Among equals, the greater is kept.
    precedence: (Option<Severity>, bool, Micros),
}

/// Counts how often each key has been met.
struct Ranks<K>(HashMap<K, usize>);

impl<K: Eq + Hash> Ranks<K> {
    fn new() -> Self {
        Self(HashMap::default())
    }

    fn next(&mut self, key: K) -> usize {
        *self.0.entry(key).and_modify(|rank| *rank += 1).or_default()
    }
}

/// A claim for every row, and for each process that matters without one. The best comes first.
pub fn claims(model: &Model) -> Vec<Claim> {
    find_faults(model, Moment::Final, appraise)
}

fn appraise(verdicts: &Verdicts) -> Vec<Claim> {
    let Verdicts { context, attempts, routes, faults, .. } = *verdicts;
    let Context { model, actors, .. } = *context;
    let daemons = routes.rows.iter().map(|(actor, _)| *actor);
    let holders: HashSet<_> = model.existing.iter().map(|open| open.process).collect();
    let others =
        actors.iter().filter(|actor| holders.contains(&actor.process.id) || actor.program.role == Role::Sidecar);
    let mut appraised: Vec<Appraised> = daemons.filter_map(|actor| of_process(actor, Worth::Daemon)).collect();
    appraised.extend(others.filter_map(|actor| of_process(actor, Worth::Note)));
    appraised.extend(of_faults(context, faults));
    appraised.extend(of_unaccused(context, attempts, faults));
    appraised.extend(of_other_rows(model, attempts));
    appraised.sort_by_key(|appraised| (appraised.worth, Reverse(appraised.precedence)));
    appraised.into_iter().map(|appraised| appraised.claim).collect()
}

fn of_process(actor: &Actor, worth: Worth) -> Option<Appraised> {
    let claim = Claim { process: actor.process.id, row: None, stake: Stake::Nothing, ruling: None };
    Some(Appraised { claim, worth, precedence: (None, actor.process.is_privileged(), actor.life?.appeared) })
}

fn of_attempt(attempt: &Attempt, worth: Worth, severity: Option<Severity>) -> Appraised {
    let process = &attempt.actor.process;
    let claim = Claim { process: process.id, row: attempt.row, stake: Stake::Nothing, ruling: None };
    Appraised { claim, worth, precedence: (severity, process.is_privileged(), attempt.last_end) }
}

fn of_faults(context: &Context, faults: &[Fault]) -> Vec<Appraised> {
    let mut faults: Vec<&Fault> = faults.iter().filter(|fault| fault.attempt.actor.is_running()).collect();
    faults.sort_by_key(|fault| Reverse((fault.severity, fault.attempt.last_end)));
    // The oldest row tells when a finding was first seen.
    let oldest: HashMap<_, _> = faults.iter().map(|fault| (mistakes::identity(fault), fault.attempt.row)).collect();
    let mut in_finding = Ranks::new();
    let mut in_tenant = Ranks::new();
    let mut appraised = Vec::new();
    for fault in faults {
        let identity = mistakes::identity(fault);
        let is_oldest = oldest.get(&identity) == Some(&fault.attempt.row);
        let rank = in_finding.next((identity, fault.resolution.is_some()));
        // A note that rules out an all-clear must not go in silence either.
        let weight = match gaps::in_fault(context, fault) {
            Some(_) => Severity::Warning,
            None => fault.severity,
        };
        let (worth, stake) = match (weight, rank) {
            (Severity::Note, 0) => (Worth::Note, Stake::Nothing),
            (Severity::Note, _) if is_oldest => (Worth::Note, Stake::Nothing),
            (Severity::Note, ..ROWS_PER_OWNER) => (Worth::Recent, Stake::Nothing),
            (Severity::Note, _) => (Worth::Nothing, Stake::Nothing),
            (_, 0) if in_tenant.next(&fault.attempt.actor.tenant) < FINDINGS_PER_TENANT => {
                (Worth::Finding, Stake::Finding)
            }
            (_, 0) => (Worth::FindingOfNoisyTenant, Stake::Finding),
            _ if is_oldest || rank < LEADING_ROWS => (Worth::LeadingEvidence, Stake::Count),
            (_, ..ROWS_PER_OWNER) => (Worth::Evidence, Stake::Count),
            _ => (Worth::Nothing, Stake::Count),
        };
        let mut row = of_attempt(fault.attempt, worth, Some(fault.severity));
        row.claim.stake = stake;
        row.claim.ruling = fault.resolution.map(Ruling::Resolved);
        appraised.push(row);
    }
    appraised
}

fn of_unaccused(context: &Context, attempts: &[Attempt], faults: &[Fault]) -> Vec<Appraised> {
    let accused_rows: HashSet<Row> = faults.iter().filter_map(|fault| fault.attempt.row).collect();
    let grave = faults.iter().filter(|fault| fault.severity > Severity::Note);
    let accused_tenants: HashSet<&str> = grave.map(|fault| fault.attempt.actor.tenant.as_str()).collect();
    let is_unaccused = |attempt: &&Attempt| attempt.row.is_some_and(|row| !accused_rows.contains(&row));
    let mut attempts: Vec<&Attempt> = attempts.iter().filter(is_unaccused).collect();
    attempts.sort_by_key(|attempt| Reverse(attempt.last_end));

    let mut gaps = HashSet::default();
    let mut routes = Ranks::new();
    let mut rows = Ranks::new();
    let mut appraised = Vec::new();
    for attempt in attempts {
        let actor = attempt.actor;
        let may_get_fix =
            !actor.process.is_contained() || actor.is_daemon() || accused_tenants.contains(&*actor.tenant);
        let is_route = may_get_fix && attempt.worked() && !attempts::is_pod_probe(context, attempt);
        let shows_new_gap = gaps::in_attempt(context, attempt).is_some_and(|gap| gaps.insert(gap));
        // Only this row shows that a pod's connection failed.
        let is_charged = attempt.status == Status::Excused(Excuse::ChargedToPod);
        let worth = if shows_new_gap {
            Worth::FindingOfNoisyTenant
        } else if is_charged {
            Worth::LeadingEvidence
        } else if is_route && routes.next((&actor.owner, attempt.proxy.is_some())) < ROWS_PER_OWNER / 2 {
            Worth::Route
        } else if rows.next(&actor.owner) < ROWS_PER_OWNER {
            Worth::Recent
        } else {
            Worth::Nothing
        };
        let mut row = of_attempt(attempt, worth, None);
        if shows_new_gap || is_charged {
            row.claim.stake = Stake::Finding;
        } else if matches!(attempt.status, Status::Excused(_)) {
            // The success that excuses it may be forgotten first.
            row.claim.ruling = Some(Ruling::Excused);
        }
        appraised.push(row);
    }
    appraised
}

/// The rows that are no attempt: names that resolved, and what worked for relays.
fn of_other_rows(model: &Model, attempts: &[Attempt]) -> Vec<Appraised> {
    let known: HashSet<Row> = attempts.iter().filter_map(|attempt| attempt.row).collect();
    let connections =
        model.connections.iter().enumerate().map(|(index, (key, tally))| (Row::Connection(index), key.process, tally));
    let lookups =
        model.lookups.iter().enumerate().map(|(index, (key, tally))| (Row::Lookup(index), key.process, tally));
    let is_other = |(row, _, tally): &(Row, _, &Tally)| tally.count > 0 && !known.contains(row);
    let appraise = |(row, process, tally): (Row, _, &Tally)| Appraised {
        claim: Claim { process, row: Some(row), stake: Stake::Nothing, ruling: None },
        worth: Worth::Recent,
        precedence: (None, false, tally.last_end),
    };
    connections.chain(lookups).filter(is_other).map(appraise).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::analysis::{
        gaps::Gap,
        testing::{Events, PROXY},
    };

    fn with_fault(events: Events, name: &str, owner: serde_json::Value) -> Events {
        events.process(name, owner, &[("HTTPS_PROXY", PROXY)]).request("a.b.svc:443", "denied")
    }

    fn accused_and_gaps(events: &Events) -> (Vec<String>, Vec<Gap>) {
        events.find_faults(|verdicts| {
            (verdicts.faults.iter().map(|fault| fault.attempt.actor.process.name.clone()).collect(), verdicts.gaps())
        })
    }

    #[test]
    fn more_faults_than_fit_keep_the_nodes_own_and_the_newest_and_say_so() {
        let mut events = with_fault(Events::new(), "agent", json!({"unit": "agent.service"}));
        for number in 0..2100 {
            events = with_fault(events, &format!("app{number}"), json!({"pod": format!("shop/app{number}")}));
        }
        let (accused, gaps) = accused_and_gaps(&events);
        assert!(["agent", "app2099"].iter().all(|name| accused.iter().any(|own| own == name)));
        assert!(accused.len() < 2000 && gaps.contains(&Gap::UnjudgedEvents));
    }

    #[test]
    fn one_pods_many_faults_do_not_push_out_anothers_older_one() {
        let mut events = with_fault(Events::new(), "quiet", json!({"pod": "shop/quiet"}));
        for number in 0..2100 {
            events = with_fault(events, &format!("noisy{number}"), json!({"pod": "shop/noisy"}));
        }
        assert!(accused_and_gaps(&events).0.contains(&"quiet".to_owned()));
    }

    #[test]
    fn a_failure_stays_excused_once_its_success_is_forgotten() {
        let mut events = Events::client().request("quay.io:443", "denied").request("quay.io:443", "served");
        for number in 0..9000 {
            events = events.request(&format!("host{number}.example.com:443"), "served");
        }
        events.find_faults(|verdicts| {
            assert!(verdicts.faults.iter().all(|fault| fault.resolution.is_some()));
            assert!(verdicts.attempts.len() < 9000 && verdicts.gaps().is_empty());
        });
    }
}
