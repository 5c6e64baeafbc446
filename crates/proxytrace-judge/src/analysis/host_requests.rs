//! Decides what to ask of a network team for each outside host.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use proxytrace_core::{
    event::Outcome,
    proxy::Purpose,
    target::{Host, Target},
};

use super::{
    Verdicts,
    attempts::Attempt,
    causes::Remedy,
    faults::{Obstacle, Symptom},
    host_history::History,
    host_usage::{OutcomeCounts, PortUsage, Wanted, describe_program, listed_host},
    mistakes::{self, FaultGroup},
    verdict::{Code, Severity},
};
use crate::model::Model;

/// What is asked for a host, in the order of the ticket.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Request {
    OpenWayToProxy,
    Allow,
    AllowUntried,
    Exempt,
    Login,
    CheckLogin,
    LookInto,
    Keep,
}

impl Request {
    fn for_login(had_credentials: bool) -> Self {
        if had_credentials { Self::CheckLogin } else { Self::Login }
    }

    /// `None` for a port that is reached directly, and needs nothing of the proxy.
    fn of(usage: &PortUsage) -> Option<Self> {
        let PortUsage { outcomes, history, .. } = usage;
        let failure = history.last_failure.as_ref().filter(|failure| failure.proxy.is_some());
        // One node's success does not show that the proxy allows another.
        let has_recovered = usage.nodes.len() == 1 && history.last_allowed > failure.map(|failure| failure.time);
        let asks_for_login = failure.is_some_and(|failure| failure.outcome == Outcome::AuthRequired);
        if outcomes.refused > 0 && !has_recovered {
            Some(Self::Allow)
        } else if let Some(failure) = failure.filter(|_| asks_for_login && outcomes.allowed == 0) {
            Some(Self::for_login(failure.had_credentials))
        } else if outcomes.allowed == 0 && failure.is_some_and(|failure| failure.is_of_sidecar) {
            None
        } else if outcomes.undecided > 0 && !asks_for_login && (outcomes.allowed == 0 || !has_recovered) {
            Some(Self::LookInto)
        } else if outcomes.allowed > 0 {
            Some(Self::Keep)
        } else if outcomes.direct_failed > 0 && outcomes.direct == 0 {
            Some(Self::AllowUntried)
        } else {
            None
        }
    }
}

/// The certificates that clients rejected for one target.
#[derive(Default)]
pub struct Rejections {
    pub count: u64,
    pub issuers: BTreeSet<String>,
}

/// What is asked for one port of a host.
pub struct PortRequests<'a> {
    pub of_outcomes: Option<Request>,
    /// The evidence for [`Request::Exempt`].
    pub rejections: Option<&'a Rejections>,
}

/// The attempts that failed at one proxy before they had named a host.
pub struct ProxyFailures {
    pub count: u64,
    /// How one of them ended.
    pub outcome: Outcome,
    pub usage: PortUsage,
}

/// What the findings say of the hosts, over any number of recordings.
#[derive(Default)]
pub struct Blame {
    rejections: HashMap<Target, Rejections>,
    /// The targets for which some client's login is still missing or rejected, whoever else got through.
    logins: HashMap<Target, Request>,
    pub at_proxies: BTreeMap<(Request, Target), ProxyFailures>,
    /// The hosts that failed for want of a proxy setting, and will be asked of the proxy once that is mended.
    lacking_proxy: HashSet<Host>,
    /// The hosts that should never have gone to the proxy.
    misrouted: HashSet<Host>,
}

impl Blame {
    pub(super) fn add(&mut self, verdicts: &Verdicts, is_wanted: Wanted) {
        let mistakes = mistakes::all(verdicts.context, verdicts.faults, &|_, _| true);
        for group in mistakes.iter().flat_map(|mistake| &mistake.groups) {
            for attempt in group.attempts() {
                match (&attempt.target, &attempt.proxy) {
                    (Some(target), _) if is_wanted(&attempt.actor.process, target) => {
                        self.add_at_target(group, attempt, target);
                    }
                    (None, Some(proxy)) if is_wanted(&attempt.actor.process, proxy) => {
                        self.add_at_proxy(verdicts.context.model, group, attempt, proxy);
                    }
                    _ => {}
                }
            }
        }
    }

    fn add_at_target(&mut self, group: &FaultGroup, attempt: &Attempt, target: &Target) {
        let is_fault = group.lead().severity > Severity::Note;
        let target = Target { host: listed_host(target), port: target.port };
        match group.identity.code {
            Code::ExternalDirect if !is_exempted(group) => {
                self.lacking_proxy.insert(target.host);
            }
            Code::InternalViaProxy | Code::ClientDefect if is_fault => {
                self.misrouted.insert(target.host);
            }
            Code::ProxyAuth if is_fault => {
                let request = Request::for_login(attempt.sent_credentials);
                let known = self.logins.entry(target).or_insert(request);
                *known = request.max(*known);
            }
            Code::TlsRejected if is_fault => {
                let of_probe = attempt.exchange.and_then(|exchange| exchange.issuer.clone());
                let of_course = attempt.failed_course().and_then(|course| course.issuer.clone());
                let rejections = self.rejections.entry(target).or_default();
                rejections.count = rejections.count.saturating_add(attempt.count);
                rejections.issuers.extend(of_probe.or(of_course));
            }
            _ => {}
        }
    }

    fn add_at_proxy(&mut self, model: &Model, group: &FaultGroup, attempt: &Attempt, proxy: &Target) {
        let Some(outcome) = attempt.outcome().filter(|_| group.lead().severity > Severity::Note) else { return };
        let is_of_network = group.cause.reason.cause().is_none() && !proxy.host.is_loopback();
        let request = match group.lead().symptom {
            Symptom::ProxyUnreachable(Obstacle::Network) if is_of_network => Request::OpenWayToProxy,
            Symptom::ProxyAuth | Symptom::LoginScheme => Request::for_login(attempt.sent_credentials),
            _ => return,
        };
        let failures = self.at_proxies.entry((request, proxy.clone())).or_insert_with(|| ProxyFailures {
            count: 0,
            outcome,
            usage: PortUsage::default(),
        });
        failures.count = failures.count.saturating_add(attempt.count);
        let program = describe_program(model, &attempt.actor.process);
        let history = History::at(model, attempt.first_start, attempt.last_start);
        failures.usage.add(&model.header.node, program, OutcomeCounts::default(), history);
    }

    /// `None` if no finding says that the target needs the proxy.
    pub fn requests(&self, target: &Target, usage: &PortUsage) -> Option<PortRequests<'_>> {
        let rejections = self.rejections.get(target);
        let of_outcomes = match Request::of(usage) {
            Some(Request::Allow) => Some(Request::Allow),
            _ if let Some(login) = self.logins.get(target) => Some(*login),
            // A rejected certificate explains why a tunnel was not seen to work.
            _ if rejections.is_some() => None,
            other => other,
        };
        let stays_direct = of_outcomes == Some(Request::AllowUntried) && !self.lacking_proxy.contains(&target.host);
        if stays_direct || self.misrouted.contains(&target.host) {
            return None;
        }
        Some(PortRequests { of_outcomes, rejections })
    }
}

/// Whether the list sent these attempts direct. Their host may then be an internal one, or misspelt.
fn is_exempted(group: &FaultGroup) -> bool {
    let blames_list = group.cause.lines.first().is_some_and(|line| line.variable.purpose() == Purpose::Exemptions);
    blames_list || matches!(group.cause.remedy, Remedy::Unexempt(_))
}
