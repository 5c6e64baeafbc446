//! What several cuts have in common, and what the other connections show of who made them.

use proxytrace_core::{
    event::{Course, Outcome, Progress},
    target::Host,
};

use super::attempts::Attempt;
use crate::model::{ConnectionKey, Courses, Limit, Model};

/// So many cuts are compared with each other.
const MAX_COMPARED: usize = 64;

/// A limit at which several connections were cut.
pub struct RepeatedLimit {
    pub limit: Limit,
    pub cuts: usize,
}

/// What shows that the proxy, and not the server, made a cut.
#[derive(Debug, PartialEq)]
pub enum ProxyEvidence<'a> {
    /// The same proxy's tunnels to this unrelated host are cut at the same point.
    OtherHost(&'a Host),
    /// A connection to the same target came further by another route.
    OtherRoute,
}

/// The limit that most of these cuts point to, if more than one does.
pub fn repeated_limit<'a>(cuts: impl Iterator<Item = &'a Attempt<'a>>) -> Option<RepeatedLimit> {
    let limits = cuts.filter_map(|attempt| attempt.courses).flat_map(|courses| &courses.limits);
    let limits: Vec<Limit> = limits.copied().take(MAX_COMPARED).collect();
    let with_count = |limit: &Limit| RepeatedLimit {
        limit: *limit,
        cuts: limits.iter().filter(|other| other.is_about(*limit)).count(),
    };
    limits.iter().map(with_count).max_by_key(|repeated| repeated.cuts).filter(|repeated| repeated.cuts > 1)
}

/// `None` if the server may as well have made the cut.
pub fn proxy_evidence<'a>(model: &'a Model, cut: &Attempt) -> Option<ProxyEvidence<'a>> {
    cut.proxy.as_ref()?;
    let target = cut.target.as_ref()?;
    let cuts = cut.courses?;
    let peer = cut.peer()?;
    for (key, tally) in &model.connections {
        let Some(((host, port), courses)) = destination(key).zip(tally.courses.as_deref()) else { continue };
        let is_same_proxy = key.peer == peer;
        let is_cut_alike = key.outcome == Outcome::Cut && is_at_same_point(&cuts.latest, &courses.latest);
        if is_same_proxy && is_cut_alike && are_unrelated(host, &target.host) {
            return Some(ProxyEvidence::OtherHost(host));
        }
        let is_same_target = *host == target.host && port == target.port;
        // Another address of the same proxy is no other route.
        let is_other_route = !is_same_proxy && (key.peer.port() != peer.port() || key.outcome == Outcome::Connected);
        if is_same_target && is_other_route && key.outcome.is_success() && came_further(courses, cuts) {
            return Some(ProxyEvidence::OtherRoute);
        }
    }
    None
}

/// The host and port at the far end of a row's connections.
fn destination(key: &ConnectionKey) -> Option<(&Host, Option<u16>)> {
    match &key.request.as_ref()?.target {
        Some(target) => Some((&target.host, target.port)),
        None => Some((key.name.as_ref()?, Some(key.peer.port()))),
    }
}

/// Two hosts of one domain may well be one server.
fn are_unrelated(one: &Host, other: &Host) -> bool {
    let domain = |host: &Host| host.name().and_then(psl::domain_str).map(str::to_owned);
    domain(one).zip(domain(other)).is_some_and(|(one, other)| one != other)
}

fn is_at_same_point(one: &Course, other: &Course) -> bool {
    match Limit::of(one).zip(Limit::of(other)) {
        Some((one, other)) => one.is_about(other),
        None => one.progress < Progress::Finished && one.progress == other.progress && one.ending == other.ending,
    }
}

fn came_further(whole: &Courses, cuts: &Courses) -> bool {
    match cuts.limit() {
        Some(limit @ Limit::Size(_)) => limit.is_exceeded_by(whole.furthest),
        // A connection that lasted longer need not have been quiet for as long.
        Some(Limit::Idle(_)) => false,
        None => cuts.latest.progress < Progress::Finished && whole.used > 0,
    }
}
