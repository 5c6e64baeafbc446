//! Decides what to ask of a network team for each outside host.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use proxytrace_core::{
    event::Outcome,
    proxy::Purpose,
    target::{Host, Target},
};

use super::{
    Verdicts,
    causes::Remedy,
    host_usage::{PortUsage, listed_host},
    mistakes::{self, FaultGroup},
    verdict::{Code, Severity},
};

/// What is asked for a host, in the order of the ticket.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Request {
    Allow,
    AllowUntried,
    Exempt,
    Login,
    CheckLogin,
    LookInto,
    Keep,
}

impl Request {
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
            Some(if failure.had_credentials { Self::CheckLogin } else { Self::Login })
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

/// What the findings say of the hosts, over any number of recordings.
#[derive(Default)]
pub struct Blame {
    rejections: HashMap<Target, Rejections>,
    /// The hosts that failed for want of a proxy setting, and will be asked of the proxy once that is mended.
    lacking_proxy: HashSet<Host>,
    /// The hosts that should never have gone to the proxy.
    misrouted: HashSet<Host>,
}

impl Blame {
    pub(super) fn add(&mut self, verdicts: &Verdicts) {
        let mistakes = mistakes::all(verdicts.context, verdicts.faults, &|_, _| true);
        for group in mistakes.iter().flat_map(|mistake| &mistake.groups) {
            self.add_group(group);
        }
    }

    fn add_group(&mut self, group: &FaultGroup) {
        let is_fault = group.lead().severity > Severity::Note;
        for attempt in group.attempts() {
            let Some(target) = &attempt.target else { continue };
            let host = listed_host(target);
            match group.identity.code {
                Code::ExternalDirect if !is_exempted(group) => {
                    self.lacking_proxy.insert(host);
                }
                Code::InternalViaProxy | Code::ClientDefect if is_fault => {
                    self.misrouted.insert(host);
                }
                Code::TlsRejected if is_fault => {
                    let rejections = self.rejections.entry(Target { host, port: target.port }).or_default();
                    rejections.count = rejections.count.saturating_add(attempt.count);
                    rejections.issuers.extend(attempt.failed_course().and_then(|course| course.issuer.clone()));
                }
                _ => {}
            }
        }
    }

    /// `None` if no finding says that the target needs the proxy.
    pub fn requests(&self, target: &Target, usage: &PortUsage) -> Option<PortRequests<'_>> {
        let rejections = self.rejections.get(target);
        // A rejected certificate explains why a tunnel was not seen to work.
        let of_outcomes = Request::of(usage).filter(|request| rejections.is_none() || *request == Request::Allow);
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
