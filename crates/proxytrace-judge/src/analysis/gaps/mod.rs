//! Finds the gaps, where a fault could be hiding. A report with a gap gives no all-clear.

mod failed_command;
mod gap;
pub(crate) mod objects;

pub use failed_command::{is_explained, suspect_tunnels};
pub use gap::{Gap, Subject, UnprovenRoute};

use proxytrace_core::{
    catalog::ProgramRole,
    event::{ConsumerKind, LONG_STALL, Micros, Mode, Outcome, Problem, Protocol, Standing},
    proxy::{Purpose, Tool, spelling},
    text::distinct,
};

use super::{
    actors::Actor,
    attempts::{Attempt, RouteTable, Status, has_unjudged_failure},
    context::Context,
    faults::{Fault, MissingFact, Refusal, Symptom},
    proxies::scheme_of,
    verdict::Severity,
};

/// A standing watch that is restarted misses less than this.
const MAX_RESTART_PAUSE: Micros = 60_000_000;

/// Every gap, each once.
pub fn all(context: &Context, attempts: &[Attempt], routes: &RouteTable, faults: &[Fault]) -> Vec<Gap> {
    if context.model.is_outside_period {
        return vec![Gap::OutsidePeriod];
    }
    let mut gaps = in_recording(context);
    gaps.extend(in_files(context));
    gaps.extend(in_trust_stores(context));
    let mode = context.model.options.mode;
    match mode {
        Mode::Watch | Mode::Probe => gaps.extend(in_open_tunnels(context, routes)),
        Mode::Audit => {
            gaps.extend(in_predictions(context, routes));
            gaps.extend(in_proxy_settings(context));
        }
        // Unlike a node, a container needs no proxy.
        Mode::Objects => {
            gaps.extend(objects::in_input(context.model));
            gaps.extend(in_predictions(context, routes));
        }
    }
    gaps.extend(attempts.iter().filter_map(|attempt| in_attempt(context, attempt)));
    if has_unjudged_failure(context.model, attempts) {
        gaps.push(Gap::UnjudgedEvents);
    }
    gaps.extend(faults.iter().filter_map(|fault| in_fault(context, fault)));
    match mode {
        Mode::Probe => gaps.extend(in_probe(context, attempts, routes, faults)),
        Mode::Objects => objects::rename_unknown_value(&mut gaps),
        Mode::Watch => {
            gaps.extend(failed_command::gap(context, attempts, faults));
            let guests = context.actors.iter().filter(|actor| actor.program.role == ProgramRole::GuestKernel);
            gaps.extend(
                guests
                    .filter(|actor| actor.process.belongs_to_node())
                    .map(|actor| Gap::SandboxedPods(actor.name().to_owned())),
            );
        }
        Mode::Audit => {}
    }
    distinct(gaps)
}

fn in_files(context: &Context) -> Vec<Gap> {
    let of_consumers = context.model.settings.values().flat_map(|settings| &settings.problems);
    let node = &context.model.node;
    let mut gaps: Vec<Gap> = node.problems.iter().chain(of_consumers).cloned().map(Gap::UnreadFile).collect();
    gaps.extend(context.actors.iter().flat_map(misspelt_options).map(Gap::UnreadFile));
    if node.is_renumbered {
        gaps.push(Gap::Renumbered);
    }
    gaps
}

fn misspelt_options(actor: &Actor) -> Vec<Problem> {
    let problem = |name: &String| {
        let meant = spelling::meant_key(Tool::Java, name)?;
        Some(Problem::new(format!("an option of {}", actor.name()), spelling::misspelling(name, meant)))
    };
    actor.process.own_settings.misspelt.iter().filter_map(problem).collect()
}

/// What hides whether a consumer trusts the authority.
fn in_trust_stores(context: &Context) -> Vec<Gap> {
    let Some(audit) = &context.model.trust else { return Vec::new() };
    let mut gaps: Vec<Gap> = audit.problems.iter().cloned().map(Gap::UnreadStore).collect();
    for check in audit.checks.iter().filter(|check| check.standing == Standing::Unknown) {
        gaps.extend(check.store.problems.iter().cloned().map(Gap::UnreadStore));
        // Only a trace of a newer release has such a check.
        if check.store.problems.is_empty() {
            gaps.push(Gap::UnreadLines);
        }
    }
    gaps
}

fn in_recording(context: &Context) -> Vec<Gap> {
    let model = context.model;
    let counts = &model.counts;
    let checks = [
        (Gap::NoTraffic, !context.is_audit() && counts.connections == 0 && !has_untried_routes(context)),
        (Gap::LostEvents, counts.lost_events > 0),
        (Gap::UnfollowedTunnels, model.unfollowed_tunnels > 0),
        (Gap::UnseenDials, model.dials_without_cgroup > 0),
        (Gap::HooksDetached, model.was_detached),
        (Gap::UnjudgedEvents, counts.overflowed > 0 || counts.merged_processes > 0),
        (Gap::CutRecording, model.end.is_none_or(|end| end.size_limit)),
        (Gap::Unwatched, model.unwatched > MAX_RESTART_PAUSE || model.has_missing_part),
        (Gap::UnreadLines, model.unread_lines > 0),
    ];
    checks.into_iter().filter(|(_, is_present)| *is_present).map(|(gap, _)| gap).collect()
}

/// The programs whose routes cannot be predicted.
fn in_predictions(context: &Context, routes: &RouteTable) -> Vec<Gap> {
    let unread = context.actors.iter().filter(|actor| actor.is_daemon() && !actor.knows_its_variables());
    let mut gaps: Vec<Gap> = unread.map(|actor| Gap::UnreadVariables(actor.name().to_owned())).collect();
    for actor in context.actors {
        if may_dial_nodes(actor) && routes.would_proxy_nodes(context, actor) {
            gaps.push(Gap::UnknownDestinations(actor.name().to_owned()));
        }
    }
    gaps
}

/// The gap of a node on which no proxy is known.
fn in_proxy_settings(context: &Context) -> Option<Gap> {
    // Such a bundle has a gap for the files that it lacks.
    let node = &context.model.node;
    if !context.proxies.known.is_empty() || (node.collector.is_some() && !node.problems.is_empty()) {
        return None;
    }
    let mut proxy_lines = context.actors.iter().flat_map(|actor| actor.effective_lines(Purpose::Proxy));
    let is_unknown = proxy_lines.any(|line| line.assignment.uncertain);
    if is_unknown {
        return Some(Gap::UnknownValue);
    }
    // A gateway can inspect TLS without any proxy setting.
    if context.model.trust.is_some() { None } else { Some(Gap::NoProxy) }
}

/// Whether the actor has a proxy and is likely a client of the cluster. Daemons are left to the predictions.
fn may_dial_nodes(actor: &Actor) -> bool {
    if actor.is_daemon() || !actor.has_proxy() {
        return false;
    }
    match actor.consumer_kind() {
        Some(ConsumerKind::StaticPod) => true,
        Some(ConsumerKind::Unit | ConsumerKind::CronJob) => {
            actor.program.describes_cluster() || actor.program.tool == Some(Tool::Kubeconfig)
        }
        _ => false,
    }
}

fn in_probe(context: &Context, attempts: &[Attempt], routes: &RouteTable, faults: &[Fault]) -> Vec<Gap> {
    let is_reported = |attempt: &Attempt| {
        faults.iter().any(|fault| std::ptr::eq(fault.attempt, attempt) && fault.severity > Severity::Note)
    };
    let unreached =
        attempts.iter().filter(|attempt| !attempt.is_predicted() && !attempt.worked() && !is_reported(attempt));
    let mut gaps = Vec::new();
    for attempt in unreached {
        let Some(target) = attempt.target.clone() else { continue };
        // A login that the probe cannot make counts among the untried routes.
        if has_untried_routes(context) && attempt.reply().is_some_and(|reply| reply.status == 407) {
            continue;
        }
        let exchange = attempt.exchange.filter(|exchange| exchange.doubt.is_some()).cloned().map(Box::new);
        gaps.push(Gap::Unreached(UnprovenRoute { target, exchange }));
    }
    if context.model.options.probe.as_ref().is_none_or(|probe| probe.process.is_none()) {
        gaps.extend(in_predictions(context, routes));
        gaps.extend(in_proxy_settings(context).filter(|gap| *gap != Gap::NoProxy));
    }
    if has_untried_routes(context) {
        gaps.push(Gap::UntriedRoutes);
    }
    gaps
}

fn has_untried_routes(context: &Context) -> bool {
    context.model.options.probe.as_ref().is_some_and(|probe| probe.untried_routes > 0)
}

fn in_open_tunnels(context: &Context, routes: &RouteTable) -> Vec<Gap> {
    let with_tunnels: foldhash::HashSet<_> = context.model.existing.iter().map(|open| open.process).collect();
    let actors = context.actors.iter().filter(|actor| actor.is_running() && with_tunnels.contains(&actor.process.id));
    // A daemon's routes are predicted, so its tunnels hide nothing.
    let unjudged = actors.filter(|actor| !actor.is_daemon() && routes.would_proxy_services(context, actor));
    unjudged.map(|actor| Gap::OpenTunnels(actor.name().to_owned())).collect()
}

/// The gap that this attempt alone shows.
pub fn in_attempt(context: &Context, attempt: &Attempt) -> Option<Gap> {
    if attempt.status == Status::Unclear {
        let status = attempt.reply().map_or(0, |reply| reply.status);
        return Some(Gap::UnclearAnswers(attempt.actor.name().to_owned(), status));
    }
    let proxy = attempt.proxy.as_ref()?;
    let protocol = attempt.protocol?;
    if protocol == Protocol::Tls && attempt.worked() {
        return Some(Gap::HiddenTargets(proxy.clone()));
    }
    let was_unanswered = match attempt.outcome()? {
        Outcome::Stalled => !attempt.has_failed(),
        // A plain request never counts as stalled while its client waits.
        Outcome::Unknown => attempt.last_end.saturating_sub(attempt.last_start) >= LONG_STALL,
        _ => false,
    };
    if was_unanswered && !attempt.has_unnamed_proxy && !context.proxies.has_spoken(attempt.peer()?, scheme_of(protocol))
    {
        return Some(Gap::SilentProxy(proxy.clone()));
    }
    None
}

/// The gap of a finding which says that something could not be decided.
pub fn in_fault(context: &Context, fault: &Fault) -> Option<Gap> {
    let actor = fault.attempt.actor;
    if fault.resolution.is_some() {
        return None;
    }
    match fault.symptom {
        Symptom::Unexplained(MissingFact::Peer) if let Some(target) = &fault.attempt.target => {
            Some(Gap::UnlocatedProxy(target.clone()))
        }
        Symptom::Unexplained(_) => Some(Gap::UnexplainedFailure),
        _ if fault.severity != Severity::Note => None,
        Symptom::UnknownSetting => Some(Gap::UnknownValue),
        Symptom::ProxyRefused(Refusal::Silence | Refusal::SilentTunnel) => {
            fault.attempt.proxy.clone().map(Gap::SilentProxy)
        }
        Symptom::ExternalDirect if !actor.knows_its_variables() && !context.proxies.known.is_empty() => {
            Some(Gap::UnreadVariables(actor.name().to_owned()))
        }
        Symptom::ExternalDirect if failed_command::may_lack_proxy(context, actor) => Some(Gap::NoProxy),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::analysis::testing::Events;

    fn gaps(events: Events) -> Vec<Gap> {
        events.find_faults(|verdicts| verdicts.gaps())
    }

    #[test]
    fn only_traffic_that_was_all_judged_leaves_no_gap() {
        let client = Events::client();
        assert_eq!(gaps(client.clone()), [Gap::NoTraffic]);
        let served = client.request("a.example.com:443", "served");
        assert_eq!(gaps(served.clone()), []);
        assert_eq!(gaps(served.clone().event(json!({"type": "lost", "records": 1}))), [Gap::LostEvents]);
        let open = json!({"type": "existing", "process": 1, "pid": 1, "peer": "10.20.0.2:3128", "count": 1});
        assert_eq!(gaps(served.event(open)), [Gap::OpenTunnels("a".to_owned())]);
    }

    #[test]
    fn a_proxy_that_never_answered_is_no_all_clear() {
        let client = Events::client();
        let cancelled = client.request("a.example.com:443", "stalled");
        assert!(matches!(gaps(cancelled.clone())[..], [Gap::SilentProxy(_)]));
        assert_eq!(gaps(cancelled.request("b.example.com:443", "served")), []);
    }

    #[test]
    fn a_plain_request_that_outlasts_the_watch_is_no_all_clear() {
        let request = json!({"protocol": "http", "target": "a.example.com:80"});
        let after = |elapsed: u64| {
            gaps(Events::client().connection(json!({"request": request, "outcome": "unknown", "elapsed": elapsed})))
        };
        assert_eq!(after(1000), []);
        assert!(matches!(after(LONG_STALL)[..], [Gap::SilentProxy(_)]));
    }

    #[test]
    fn an_audit_needs_a_proxy_to_judge_by() {
        assert_eq!(gaps(Events::new().audit().profile(&[])), [Gap::NoProxy]);
        assert_eq!(gaps(Events::new().audit().profile(&[("HTTPS_PROXY", "$(…)")])), [Gap::UnknownValue]);
    }
}
