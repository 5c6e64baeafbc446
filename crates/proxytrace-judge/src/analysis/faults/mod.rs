//! The third stage: decides which attempts are faults, and how severe each is. Each rule has a file.

mod allow;
mod client_defect;
mod external_direct;
mod fault;
mod files;
mod inside_tunnel;
mod internal_via_proxy;
mod neighbours;
mod not_the_proxy;
mod proxy_argument;
mod proxy_auth;
mod proxy_refused;
mod proxy_scheme;
mod proxy_unreachable;
mod resolution;
mod setting;
mod tls_rejected;
mod tunnel_cut;
mod unexplained;

use std::collections::BTreeMap;

pub use allow::{AllowError, AllowedCode};
use fault::Verdict;
pub use fault::{Difference, Fault, MissingFact, Neighbour, Obstacle, Refusal, Symptom};
pub use files::files_would_repeat;
use neighbours::Neighbours;
pub use neighbours::differences;
pub use resolution::Resolutions;

use super::{
    attempts::{Attempt, Evidence, Excuse, Status, Trend},
    cluster::Confidence,
    context::Context,
    verdict::{Basis, Severity},
};
use crate::model::Resolution;

type Rule = fn(&Context, &Attempt) -> Option<(Symptom, Severity)>;

/// The rules in order of precedence: the first one that accuses an attempt decides its symptom.
const RULES: &[Rule] = &[
    setting::accuse,
    client_defect::accuse,
    proxy_scheme::accuse,
    proxy_unreachable::accuse,
    internal_via_proxy::accuse,
    proxy_auth::accuse,
    inside_tunnel::accuse,
    proxy_refused::accuse,
    tls_rejected::accuse,
    tunnel_cut::accuse,
    external_direct::accuse,
];

/// What the rules found.
pub struct Faults<'a> {
    pub found: Vec<Fault<'a>>,
    /// How many failures each rule excused.
    pub excused: BTreeMap<Excuse, u64>,
    /// Connections and predictions that `--allow` silenced.
    pub allowed: u64,
}

/// Gives every attempt its verdict.
pub fn all<'a>(context: &Context, attempts: &'a [Attempt<'a>]) -> Faults<'a> {
    let allowed = context.model.options.overrides.allow.iter();
    // The values that do not parse here name gaps, not codes.
    let allowances: Vec<AllowedCode> = allowed.filter_map(|text| AllowedCode::parse(text).ok()).collect();
    let mut faults = Faults { found: Vec::new(), excused: BTreeMap::new(), allowed: 0 };
    let resolutions = Resolutions::new(context, attempts);
    let neighbours = Neighbours::new(attempts);
    for attempt in attempts {
        let mut fault = match judge(context, attempt) {
            Verdict::Accused(symptom, severity) => new_fault(context, attempt, symptom, severity),
            Verdict::Excused(_) | Verdict::NoFailure if let Some(past) = past_fault(context, attempt) => past,
            Verdict::Excused(excuse) => {
                *faults.excused.entry(excuse).or_default() += attempt.count;
                continue;
            }
            Verdict::Unclear | Verdict::Pending | Verdict::NoFailure => continue,
        };
        if allowances.iter().any(|allowance| allowance.silences(fault.symptom.code(), attempt)) {
            faults.allowed += attempt.count.max(1);
            continue;
        }
        if fault.resolution.is_none() {
            fault.resolution = stored_succession(attempt).or_else(|| resolutions.resolution(attempt, fault.symptom));
        }
        if fault.resolution.is_some() {
            fault.severity = Severity::Note;
        } else if attempt.trend == Trend::Steady {
            fault.neighbour = neighbours.of(attempt, fault.symptom);
        }
        faults.found.push(fault);
    }
    faults
}

/// A failure that no rule accuses or excuses is still a fault, which is reported as unexplained.
fn judge(context: &Context, attempt: &Attempt) -> Verdict {
    if let Some((symptom, severity)) = first_rule(context, attempt) {
        return Verdict::Accused(symptom, severity);
    }
    match attempt.status {
        Status::Failed | Status::Silent => {
            not_the_proxy::judge(context, attempt).unwrap_or_else(|| unexplained::accuse(context, attempt))
        }
        Status::Excused(excuse) => Verdict::Excused(excuse),
        Status::Unused if attempt.is_direct_inside() => Verdict::Excused(Excuse::DirectInside),
        Status::Unused => Verdict::Excused(Excuse::SpareConnection),
        Status::Unclear => Verdict::Unclear,
        Status::Pending => Verdict::Pending,
        Status::Worked | Status::Unfinished | Status::Predicted => Verdict::NoFailure,
    }
}

fn first_rule(context: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    // A proxy that no setting names may be meant for any target, and a relay's clients choose its routes.
    // So only their failures can be faults.
    if (attempt.has_unnamed_proxy || attempt.actor.program.is_relay()) && !attempt.has_failed() {
        return None;
    }
    RULES.iter().find_map(|rule| rule(context, attempt))
}

/// For an attempt that has recovered, the fault that it was while it still failed.
fn past_fault<'a>(context: &Context, attempt: &'a Attempt<'a>) -> Option<Fault<'a>> {
    let Trend::Resolved(resolution) = attempt.trend else { return None };
    if attempt.actor.program.is_relay() {
        return None;
    }
    let while_failing = Attempt { status: Status::Failed, ..attempt.clone() };
    let Verdict::Accused(symptom, severity) = judge(context, &while_failing) else { return None };
    Some(Fault { resolution: Some(resolution), ..new_fault(context, attempt, symptom, severity) })
}

/// The resolution that the model has stored, if a later process brought it about.
/// A wrong route stays wrong when it starts to work, so only a later process resolves it.
/// That process may have been evicted since, which is why the stored resolution is used.
fn stored_succession(attempt: &Attempt) -> Option<Resolution> {
    let Trend::Resolved(resolution) = attempt.trend else { return None };
    if resolution.is_by_replacement() { Some(resolution) } else { None }
}

/// Makes the fault. Its severity is the rule's, lowered to what the evidence supports.
fn new_fault<'a>(context: &Context, attempt: &'a Attempt<'a>, symptom: Symptom, severity: Severity) -> Fault<'a> {
    let mut fault = Fault {
        attempt,
        symptom,
        severity,
        basis: Basis::Observed,
        may_be_excused: false,
        resolution: None,
        neighbour: None,
    };
    let was_certificate_seen = symptom == Symptom::TlsRejected && context.is_probe();
    if attempt.is_predicted() {
        // A watch may yet learn the real range, and an audit will not.
        let is_guess = matches!(attempt.evidence, Evidence::Predicted { is_assumed: true, .. }) && !context.is_audit();
        let limit = if is_guess { Severity::Note } else { Severity::Warning };
        fault.severity = severity.min(limit);
        fault.basis = Basis::Predicted;
    } else if matches!(attempt.trend, Trend::Intermittent { .. }) && !is_route_certainly_wrong(attempt) {
        fault.severity = severity.min(Severity::Warning);
    } else if rests_on_lost_events(context, attempt) {
        fault.severity = severity.min(Severity::Warning);
        fault.basis = Basis::Inferred;
        fault.may_be_excused = true;
    } else if symptom.is_inferred() && !was_certificate_seen {
        fault.basis = Basis::Inferred;
    }
    fault
}

/// A failure counts only if nothing succeeded afterwards, and that success may have been lost.
fn rests_on_lost_events(context: &Context, attempt: &Attempt) -> bool {
    let last_loss = context.model.last_loss.max(attempt.actor.group.and_then(|group| group.last_loss));
    attempt.has_failed()
        && last_loss.is_some_and(|loss| loss >= attempt.last_start)
        && !is_route_certainly_wrong(attempt)
}

/// Whether the attempt took the wrong route, whatever its outcome was.
fn is_route_certainly_wrong(attempt: &Attempt) -> bool {
    attempt.proxy.is_some() && attempt.confidence() == Some(Confidence::Certain)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::analysis::testing::Events;

    fn faults(events: Events) -> Vec<String> {
        let describe = |fault: &Fault| format!("{} {}", fault.severity.name(), fault.symptom.code().name());
        events.analyse(|analysis| all(analysis.context, analysis.attempts).found.iter().map(describe).collect())
    }

    #[test]
    fn a_request_is_judged_by_its_target_and_its_outcome() {
        for (target, outcome, expected) in [
            ("10.96.0.1:443", "served", "error internal-via-proxy"),
            ("10.96.0.1:443", "closed", "error internal-via-proxy"),
            ("10.244.0.9:443", "tls-aborted", "error internal-via-proxy"),
            ("registry:443", "served", "note internal-via-proxy"),
            ("registry:443", "tls-aborted", "warning tls-rejected"),
            ("a.example.com:443", "closed", "warning proxy-refused"),
            ("a.example.com:443", "auth-required", "error proxy-auth"),
            ("a.example.com:443", "wrong-protocol", "error proxy-scheme"),
        ] {
            assert_eq!(faults(Events::client().request(target, outcome)), [expected], "{target} {outcome}");
        }
    }

    #[test]
    fn a_proxy_that_has_spoken_the_protocol_is_not_accused_of_another() {
        let events =
            Events::client().request("a.example.com:443", "served").request("b.example.com:443", "wrong-protocol");
        assert_eq!(faults(events), ["warning proxy-refused"]);
    }

    #[test]
    fn a_proxy_is_no_cure_for_what_it_cannot_carry() {
        let dial = |peer, outcome| faults(Events::client().process("b", json!({}), &[]).dial(peer, outcome));
        assert_eq!(dial("203.0.113.9:443", "unanswered"), ["warning external-direct"]);
        assert_eq!(dial("203.0.113.9:22", "unanswered"), ["warning not-the-proxy"]);
        assert_eq!(dial("10.50.0.5:5432", "refused"), ["note not-the-proxy"]);
        assert_eq!(dial("10.50.0.5:7000", "refused"), ["note not-the-proxy"]);
    }

    #[test]
    fn a_proxy_that_only_an_argument_names_is_not_excused() {
        let bare = || Events::client().process("b", json!({}), &[]);
        assert_eq!(faults(bare().dial("127.0.0.1:3128", "refused")), ["warning unexplained-failure"]);
        assert_eq!(faults(bare().dial("127.0.0.1:7000", "refused")), [""; 0]);
        let lookup = json!({
            "type": "lookup", "time": 1, "elapsed": 1, "process": 2, "pid": 1, "name": "proxy",
            "resolver": "10.0.0.2", "answer": "no-such-name",
        });
        assert_eq!(faults(bare().event(lookup)), ["warning unexplained-failure"]);
    }

    #[test]
    fn a_peer_that_no_setting_names_is_accused_only_where_it_fails() {
        let tunnel = |outcome| {
            let request = json!({"protocol": "connect", "target": "10.96.0.9:443"});
            faults(
                Events::client().connection(json!({"peer": "127.0.0.1:8131", "request": request, "outcome": outcome})),
            )
        };
        assert_eq!(tunnel("served"), [""; 0]);
        assert_eq!(tunnel("denied"), ["error internal-via-proxy"]);
    }

    #[test]
    fn a_failure_before_lost_events_is_only_a_warning() {
        let lost = json!({"type": "lost", "time": 50_000_000, "records": 1});
        assert_eq!(
            faults(Events::client().request("a.example.com:443", "auth-required").event(lost)),
            ["warning proxy-auth"]
        );
    }
}
