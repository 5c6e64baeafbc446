//! Where a fault could be hiding. With any of these, a report without faults is no all-clear.

use proxytrace_core::{
    event::{ConsumerKind, LONG_STALL, Micros, Outcome, Problem, Protocol},
    proxy::{Purpose, Tool},
    target::Target,
    text::distinct,
};

use super::{
    actors::Actor,
    attempts::{Attempt, RouteTable, Status, has_unjudged_failure},
    context::Context,
    faults::{Doubt, Fault, Refusal, Symptom},
    proxies::scheme_of,
    verdict::Severity,
};

/// A standing watch that is restarted misses less than this.
const RESTART: Micros = 60_000_000;

/// Something that was not seen, or not judged. Its name, which `--allow` takes, is an interface.
#[derive(Clone, Debug, PartialEq, Eq, Hash, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Gap {
    /// A watch saw no connection.
    NoTraffic,
    /// An audit found no proxy to judge anything by.
    NoProxy,
    LostEvents,
    /// The kernel took sockets out of the watched cgroup.
    UnseenDials,
    /// The watched cgroup was removed, or another program detached the hooks.
    HooksDetached,
    /// Events or processes found no room in a table.
    UnjudgedEvents,
    CutRecording,
    /// Nothing was recorded for a part of the period.
    Unwatched,
    /// Nor for any of it.
    OutsidePeriod,
    UnreadLines,
    /// This proxy is spoken to in TLS, which hides the targets.
    #[strum(default_with = "blank_target")]
    HiddenTargets(Target),
    /// This program's tunnels were open before the watch, and its settings would let cluster traffic into them.
    OpenTunnels(String),
    /// This proxy left requests unanswered, as a slow one does too.
    #[strum(default_with = "blank_target")]
    SilentProxy(Target),
    /// A dial to this address failed, and it may be a proxy's.
    #[strum(default_with = "blank_target")]
    UnlocatedProxy(Target),
    /// Something failed, and no rule says why. The finding of the same name has the facts.
    UnexplainedFailure,
    /// Every plain request of this program got a status such as this, and it is not clear from whom.
    UnclearAnswers(String, u16),
    /// This program's variables matter, and could not be read.
    UnreadVariables(String),
    /// This program would send the cluster's nodes to the proxy, and it is not known whether it dials them.
    UnknownDestinations(String),
    /// A file, a folder or a part of a file was not read, or not understood.
    #[strum(default_with = "blank_problem")]
    UnreadFile(Problem),
    UnknownValue,
    /// A bundle's addresses were replaced.
    Renumbered,
    /// A probe did not get through to this target, and no finding says why.
    #[strum(default_with = "blank_target")]
    Unreached(Target),
    UntriedRoutes,
    /// Containers without a proxy take variables from these, which were not read.
    UnknownObjects(String),
    /// A container's list or proxy has a piece that was not read.
    UnknownEntry,
    /// This component needs the API endpoint, which the input does not name.
    UnknownEndpoint(String),
    /// The filters match nothing that was recorded.
    NothingMatched,
}

/// A gap that is parsed from its name has a blank subject.
fn blank_target() -> Target {
    proxytrace_core::target::Host::new("").into()
}

fn blank_problem() -> Problem {
    Problem::new("", "")
}

/// What a gap is about, which `--allow NAME:SUBJECT` can single out.
pub enum Subject<'a> {
    Target(&'a Target),
    File(&'a Problem),
    Program(&'a str),
}

impl Gap {
    /// The name that reports give it, and that `--allow` takes.
    pub fn name(&self) -> &'static str {
        self.into()
    }

    /// Whether gaps of this name have a [`Subject`].
    pub fn has_subject(name: &str) -> bool {
        let Ok(gap) = name.parse::<Self>() else { return false };
        // A finding has this name too, and is allowed by its target.
        gap == Self::UnexplainedFailure || gap.subject().is_some()
    }

    pub fn subject(&self) -> Option<Subject<'_>> {
        match self {
            Self::HiddenTargets(target)
            | Self::SilentProxy(target)
            | Self::UnlocatedProxy(target)
            | Self::Unreached(target) => Some(Subject::Target(target)),
            Self::UnreadFile(problem) => Some(Subject::File(problem)),
            Self::OpenTunnels(name)
            | Self::UnclearAnswers(name, _)
            | Self::UnreadVariables(name)
            | Self::UnknownDestinations(name)
            | Self::UnknownEndpoint(name) => Some(Subject::Program(name)),
            _ => None,
        }
    }

    /// Whether nothing else in a report tells of it, so that it is shown beside faults too.
    pub fn is_shown_beside_faults(&self) -> bool {
        self.hides_traffic() || matches!(self, Self::UnreadFile(_) | Self::Renumbered)
    }

    /// Whether it is about traffic that was recorded.
    pub fn hides_traffic(&self) -> bool {
        matches!(self, Self::HiddenTargets(_) | Self::UnlocatedProxy(_) | Self::UnclearAnswers(..))
    }
}

/// Every gap, each once.
pub fn all(context: &Context, attempts: &[Attempt], routes: &RouteTable, faults: &[Fault]) -> Vec<Gap> {
    if context.model.is_outside_period {
        return vec![Gap::OutsidePeriod];
    }
    let mut gaps = in_recording(context);
    gaps.extend(in_files(context));
    gaps.extend(if context.is_audit() { in_audit(context, routes) } else { in_open_tunnels(context, routes) });
    gaps.extend(attempts.iter().filter_map(|attempt| in_attempt(context, attempt)));
    if has_unjudged_failure(context.model, attempts) {
        gaps.push(Gap::UnjudgedEvents);
    }
    gaps.extend(faults.iter().filter_map(|fault| in_fault(context, fault)));
    if context.is_probe() {
        gaps.extend(in_probe(context, attempts, routes, faults));
    }
    distinct(gaps)
}

fn in_files(context: &Context) -> Vec<Gap> {
    let of_consumers = context.model.settings.values().flat_map(|settings| &settings.problems);
    let node = &context.model.node;
    let mut gaps: Vec<Gap> = node.problems.iter().chain(of_consumers).cloned().map(Gap::UnreadFile).collect();
    if node.is_renumbered {
        gaps.push(Gap::Renumbered);
    }
    gaps
}

fn in_recording(context: &Context) -> Vec<Gap> {
    let model = context.model;
    let counts = &model.counts;
    let checks = [
        (Gap::NoTraffic, !context.is_audit() && counts.connections == 0),
        (Gap::LostEvents, counts.lost_events > 0),
        (Gap::UnseenDials, model.dials_without_cgroup > 0),
        (Gap::HooksDetached, model.was_detached),
        (Gap::UnjudgedEvents, counts.overflowed > 0 || counts.merged_processes > 0),
        (Gap::CutRecording, model.end.is_none_or(|end| end.size_limit)),
        (Gap::Unwatched, model.unwatched > RESTART || model.has_missing_part),
        (Gap::UnreadLines, model.unread_lines > 0),
    ];
    checks.into_iter().filter(|(_, is_present)| *is_present).map(|(gap, _)| gap).collect()
}

fn in_audit(context: &Context, routes: &RouteTable) -> Vec<Gap> {
    let unread = context.actors.iter().filter(|actor| actor.is_daemon() && !actor.knows_its_variables());
    let mut gaps: Vec<Gap> = unread.map(|actor| Gap::UnreadVariables(actor.name().to_owned())).collect();
    for actor in context.actors.iter().filter(|actor| may_dial_nodes(actor) && routes.would_proxy_nodes(context, actor))
    {
        gaps.push(Gap::UnknownDestinations(actor.name().to_owned()));
    }
    let mut proxy_lines = context.actors.iter().flat_map(|actor| actor.effective_lines(Purpose::Proxy));
    if context.proxies.known.is_empty() {
        let is_unknown = proxy_lines.any(|line| line.assignment.uncertain);
        gaps.push(if is_unknown { Gap::UnknownValue } else { Gap::NoProxy });
    }
    gaps
}

/// Whether it has a proxy and is likely a client of the cluster, and yet no daemon whose routes are predicted.
fn may_dial_nodes(actor: &Actor) -> bool {
    if actor.is_daemon() || !actor.has_proxy() {
        return false;
    }
    match actor.kind() {
        Some(ConsumerKind::StaticPod) => true,
        Some(ConsumerKind::Unit | ConsumerKind::CronJob) => {
            actor.program.describes_cluster() || actor.program.tool == Some(Tool::Kubeconfig)
        }
        _ => false,
    }
}

fn in_probe(context: &Context, attempts: &[Attempt], routes: &RouteTable, faults: &[Fault]) -> Vec<Gap> {
    let is_told = |attempt: &Attempt| {
        faults.iter().any(|fault| std::ptr::eq(fault.attempt, attempt) && fault.severity > Severity::Note)
    };
    let unreached = attempts.iter().filter(|attempt| !attempt.is_predicted() && !attempt.worked() && !is_told(attempt));
    let mut gaps: Vec<Gap> = unreached.filter_map(|attempt| attempt.target.clone()).map(Gap::Unreached).collect();
    gaps.extend(in_audit(context, routes).into_iter().filter(|gap| *gap != Gap::NoProxy));
    gaps.extend((context.model.untried_routes > 0).then_some(Gap::UntriedRoutes));
    gaps
}

fn in_open_tunnels(context: &Context, routes: &RouteTable) -> Vec<Gap> {
    let holders: foldhash::HashSet<_> = context.model.existing.iter().map(|open| open.process).collect();
    let holders = context.actors.iter().filter(|actor| actor.is_running() && holders.contains(&actor.process.id));
    // A daemon's routes are predicted, so its tunnels hide nothing.
    let unjudged = holders.filter(|actor| !actor.is_daemon() && routes.would_proxy_services(context, actor));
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
        Symptom::Unexplained(Doubt::Peer) if let Some(target) = &fault.attempt.target => {
            Some(Gap::UnlocatedProxy(target.clone()))
        }
        Symptom::Unexplained(_) => Some(Gap::UnexplainedFailure),
        _ if fault.severity != Severity::Note => None,
        Symptom::UnknownSetting => Some(Gap::UnknownValue),
        Symptom::ProxyRefused(Refusal::Silence) => fault.attempt.proxy.clone().map(Gap::SilentProxy),
        Symptom::ExternalDirect if !actor.knows_its_variables() && !context.proxies.known.is_empty() => {
            Some(Gap::UnreadVariables(actor.name().to_owned()))
        }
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
