//! Says what full tables should keep. A row is judged before it is forgotten, so forgetting hides no fault.
//!
//! The choice depends only on the events so far, so a replay forgets what the watch forgot.

use std::{cmp::Reverse, hash::Hash};

use foldhash::{HashMap, HashSet};
use proxytrace_core::{catalog::ProgramRole, event::Micros};

use super::{
    Verdicts,
    actors::Actor,
    attempts::{self, Attempt, Excuse, Status},
    context::{Context, Moment},
    faults::Fault,
    find_faults, gaps, mistakes,
    verdict::Severity,
};
use crate::model::{LossIfEvicted, Model, RetentionRequest, Row, StoredVerdict, Tally};

/// A tenant's findings past this many make way for those of others.
const FINDINGS_PER_TENANT: usize = 16;
/// How many rows of one finding, or of one owner, are kept before anyone's further ones.
const LEADING_ROWS: usize = 8;
const ROWS_PER_OWNER: usize = 256;

/// Why a row or a process is kept, the best reason first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    /// The latest run of a daemon, whose routes are predicted.
    Daemon,
    /// The latest row of an error or a warning, or of a note that is a gap.
    Finding,
    /// The same past the tenant's quota, or the first row that shows a gap.
    FindingOfNoisyTenant,
    /// The oldest row of a finding, and its next few latest.
    LeadingEvidence,
    /// A route that works, which a fix must keep.
    Route,
    Note,
    Evidence,
    Recent,
    Nothing,
}

struct RankedRequest {
    request: RetentionRequest,
    priority: Priority,
    tie_breaker: TieBreaker,
}

/// Among requests of one priority, the greater is kept.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct TieBreaker {
    severity: Option<Severity>,
    is_privileged: bool,
    time: Micros,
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

/// A request for every row, and for each process that matters without one. The best comes first.
pub fn retention_requests(model: &Model) -> Vec<RetentionRequest> {
    find_faults(model, Moment::Final, rank_all)
}

fn rank_all(verdicts: &Verdicts) -> Vec<RetentionRequest> {
    let Verdicts { context, attempts, routes, faults, .. } = *verdicts;
    let Context { model, actors, .. } = *context;
    let daemons = routes.rows.iter().map(|row| row.actor);
    let with_tunnels: HashSet<_> = model.existing.iter().map(|open| open.process).collect();
    let others = actors
        .iter()
        .filter(|actor| with_tunnels.contains(&actor.process.id) || actor.program.role == ProgramRole::Sidecar);
    let mut ranked: Vec<RankedRequest> = daemons.filter_map(|actor| of_process(actor, Priority::Daemon)).collect();
    ranked.extend(others.filter_map(|actor| of_process(actor, Priority::Note)));
    ranked.extend(of_faults(context, faults));
    ranked.extend(of_unaccused(context, attempts, faults));
    ranked.extend(of_other_rows(model, attempts));
    ranked.sort_by_key(|ranked| (ranked.priority, Reverse(ranked.tie_breaker)));
    ranked.into_iter().map(|ranked| ranked.request).collect()
}

fn of_process(actor: &Actor, priority: Priority) -> Option<RankedRequest> {
    let request =
        RetentionRequest { process: actor.process.id, row: None, loss: LossIfEvicted::Nothing, stored_verdict: None };
    let tie_breaker =
        TieBreaker { severity: None, is_privileged: actor.process.is_privileged(), time: actor.group?.appeared };
    Some(RankedRequest { request, priority, tie_breaker })
}

fn of_attempt(attempt: &Attempt, priority: Priority, severity: Option<Severity>) -> RankedRequest {
    let process = &attempt.actor.process;
    let request =
        RetentionRequest { process: process.id, row: attempt.row, loss: LossIfEvicted::Nothing, stored_verdict: None };
    let tie_breaker = TieBreaker { severity, is_privileged: process.is_privileged(), time: attempt.last_end };
    RankedRequest { request, priority, tie_breaker }
}

fn of_faults(context: &Context, faults: &[Fault]) -> Vec<RankedRequest> {
    let mut faults: Vec<&Fault> = faults.iter().filter(|fault| fault.attempt.actor.is_running()).collect();
    faults.sort_by_key(|fault| Reverse((fault.severity, fault.attempt.last_end)));
    // The oldest row tells when a finding was first seen.
    let oldest: HashMap<_, _> = faults.iter().map(|fault| (mistakes::identity(fault), fault.attempt.row)).collect();
    let mut in_finding = Ranks::new();
    let mut in_tenant = Ranks::new();
    let mut ranked = Vec::new();
    for fault in faults {
        let identity = mistakes::identity(fault);
        let is_oldest = oldest.get(&identity) == Some(&fault.attempt.row);
        let rank = in_finding.next((identity, fault.resolution.is_some()));
        // A note that rules out an all-clear must not be forgotten in silence either.
        let severity = match gaps::in_fault(context, fault) {
            Some(_) => Severity::Warning,
            None => fault.severity,
        };
        let (priority, loss) = match (severity, rank) {
            (Severity::Note, 0) => (Priority::Note, LossIfEvicted::Nothing),
            (Severity::Note, _) if is_oldest => (Priority::Note, LossIfEvicted::Nothing),
            (Severity::Note, ..ROWS_PER_OWNER) => (Priority::Recent, LossIfEvicted::Nothing),
            (Severity::Note, _) => (Priority::Nothing, LossIfEvicted::Nothing),
            (_, 0) if in_tenant.next(&fault.attempt.actor.tenant) < FINDINGS_PER_TENANT => {
                (Priority::Finding, LossIfEvicted::Finding)
            }
            (_, 0) => (Priority::FindingOfNoisyTenant, LossIfEvicted::Finding),
            _ if is_oldest || rank < LEADING_ROWS => (Priority::LeadingEvidence, LossIfEvicted::Count),
            (_, ..ROWS_PER_OWNER) => (Priority::Evidence, LossIfEvicted::Count),
            _ => (Priority::Nothing, LossIfEvicted::Count),
        };
        let mut row = of_attempt(fault.attempt, priority, Some(fault.severity));
        row.request.loss = loss;
        row.request.stored_verdict = fault.resolution.map(StoredVerdict::Resolved);
        ranked.push(row);
    }
    ranked
}

fn of_unaccused(context: &Context, attempts: &[Attempt], faults: &[Fault]) -> Vec<RankedRequest> {
    let accused_rows: HashSet<Row> = faults.iter().filter_map(|fault| fault.attempt.row).collect();
    let grave = faults.iter().filter(|fault| fault.severity > Severity::Note);
    let accused_tenants: HashSet<&str> = grave.map(|fault| fault.attempt.actor.tenant.as_str()).collect();
    let is_unaccused = |attempt: &&Attempt| attempt.row.is_some_and(|row| !accused_rows.contains(&row));
    let mut attempts: Vec<&Attempt> = attempts.iter().filter(is_unaccused).collect();
    attempts.sort_by_key(|attempt| Reverse(attempt.last_end));

    let mut gaps = HashSet::default();
    let mut routes = Ranks::new();
    let mut rows = Ranks::new();
    let mut ranked = Vec::new();
    for attempt in attempts {
        let actor = attempt.actor;
        let may_get_fix =
            !actor.process.is_contained() || actor.is_daemon() || accused_tenants.contains(&*actor.tenant);
        let is_route = may_get_fix && attempt.worked() && !attempts::is_pod_probe(context, attempt);
        let shows_new_gap = gaps::in_attempt(context, attempt).is_some_and(|gap| gaps.insert(gap));
        // Only this row shows that a pod's connection failed.
        let is_charged = attempt.status == Status::Excused(Excuse::ChargedToPod);
        let priority = if shows_new_gap {
            Priority::FindingOfNoisyTenant
        } else if is_charged {
            Priority::LeadingEvidence
        } else if is_route && routes.next((&actor.owner, attempt.proxy.is_some())) < ROWS_PER_OWNER / 2 {
            Priority::Route
        } else if rows.next(&actor.owner) < ROWS_PER_OWNER {
            Priority::Recent
        } else {
            Priority::Nothing
        };
        let mut row = of_attempt(attempt, priority, None);
        if shows_new_gap || is_charged {
            row.request.loss = LossIfEvicted::Finding;
        } else if matches!(attempt.status, Status::Excused(_)) {
            // The success that excuses it may be forgotten first.
            row.request.stored_verdict = Some(StoredVerdict::Excused);
        }
        ranked.push(row);
    }
    ranked
}

/// The rows that are not attempts: names that resolved, and what worked for relays.
fn of_other_rows(model: &Model, attempts: &[Attempt]) -> Vec<RankedRequest> {
    let known: HashSet<Row> = attempts.iter().filter_map(|attempt| attempt.row).collect();
    let mut ranked = Vec::new();
    let mut add = |row: Row, process, tally: &Tally| {
        if tally.count > 0 && !known.contains(&row) {
            ranked.push(RankedRequest {
                request: RetentionRequest {
                    process,
                    row: Some(row),
                    loss: LossIfEvicted::Nothing,
                    stored_verdict: None,
                },
                priority: Priority::Recent,
                tie_breaker: TieBreaker { severity: None, is_privileged: false, time: tally.last_end },
            });
        }
    };
    for (index, (key, tally)) in model.connections.iter().enumerate() {
        add(Row::Connection(index), key.process, tally);
    }
    for (index, (key, tally)) in model.lookups.iter().enumerate() {
        add(Row::Lookup(index), key.process, tally);
    }
    ranked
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
