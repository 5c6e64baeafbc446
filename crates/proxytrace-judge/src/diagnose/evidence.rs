//! The lines that say which attempts were seen, how often, and from whom.
//!
//! ```text
//! = seen: 15 requests for 10.96.7.7:443 via proxy.corp.example:3128
//! ```

use std::cmp::Reverse;

use indexmap::IndexMap;
use proxytrace_core::{
    event::{Answer, Protocol},
    target::Target,
    text::{count, distinct, list},
};

use super::{finding::Detail, phrases};
use crate::analysis::{
    attempts::{Attempt, Evidence},
    mistakes::{FaultGroup, attempts_of},
};

/// How many lines with the label `seen` are spelled out.
pub const MAX_SEEN_LINES: usize = 3;

/// The wording of a `seen` line, apart from its count. Attempts with the same wording share a line.
#[derive(PartialEq, Eq, Hash)]
struct Wording {
    /// What is counted, such as "request".
    noun: &'static str,
    /// Such as "for TARGET via PROXY".
    destination: String,
    /// A comma and how the attempts ended, or nothing.
    result: String,
}

/// The `noun` and the `destination` of a [`Wording`].
fn noun_and_destination(attempt: &Attempt) -> (&'static str, String) {
    let with_address = |named: &Target| match attempt.peer() {
        Some(peer) if named.host.address() != Some(peer.ip()) => format!("{named} at {}", peer.ip()),
        _ => named.to_string(),
    };
    if let Evidence::Lookup { resolver, answer } = attempt.evidence {
        return match attempt.target.as_ref().or(attempt.proxy.as_ref()) {
            Some(named) if answer != Answer::NoRoute => ("DNS question", format!("for {} to {resolver}", named.host)),
            _ => ("DNS question", format!("to {resolver}")),
        };
    }
    match (&attempt.target, &attempt.proxy, attempt.protocol) {
        (Some(target), Some(proxy), Some(Protocol::Socks)) => ("SOCKS request", format!("for {target} via {proxy}")),
        (Some(target), Some(proxy), _) => ("request", format!("for {target} via {proxy}")),
        (None, Some(proxy), _) if attempt.has_unreadable_target() => ("request", format!("to {proxy}")),
        (None, Some(proxy), Some(Protocol::Tls)) => ("TLS hello", format!("to {proxy}")),
        (None, Some(proxy), Some(Protocol::Socks)) => ("SOCKS greeting", format!("to {proxy}")),
        (None, Some(proxy), _) => ("dial", format!("to {}", with_address(proxy))),
        (Some(target), None, Some(Protocol::Tls)) if attempt.dialled_by.is_none() => {
            ("direct TLS hello", format!("to {}", with_address(target)))
        }
        (target, None, _) => ("direct dial", format!("to {}", target.as_ref().map(with_address).unwrap_or_default())),
    }
}

/// The most frequent of the groups' attempts, each with its count, its result and who made it.
pub fn seen(groups: &[&FaultGroup]) -> Vec<Detail> {
    // An open finding has an `answer` line that quotes this reply, so the `seen` lines leave it out.
    let is_open = groups.iter().all(|group| group.resolution().is_none());
    let quoted_reply = if is_open { first_refusal(groups).and_then(|attempt| attempt.reply()) } else { None };
    let mut by_wording = IndexMap::<Wording, Vec<&Attempt>>::new();
    for attempt in attempts_of(groups).filter(|attempt| !attempt.is_predicted()) {
        let is_quoted = quoted_reply.is_some() && attempt.reply() == quoted_reply;
        let result = if is_quoted { String::new() } else { format!(", {}", phrases::result(attempt)) };
        let (noun, destination) = noun_and_destination(attempt);
        by_wording.entry(Wording { noun, destination, result }).or_default().push(attempt);
    }
    by_wording.sort_by_cached_key(|_, attempts| Reverse(total_count(attempts)));
    let has_several_owners = distinct(by_wording.values().flatten().map(|attempt| &attempt.actor.owner)).len() > 1;
    let mut lines = Vec::new();
    for (Wording { noun, destination, result }, attempts) in by_wording.iter().take(MAX_SEEN_LINES) {
        let counted = count(total_count(attempts), noun);
        let from = if has_several_owners { format!(", from {}", senders(attempts)) } else { String::new() };
        lines.push(Detail::new("seen", format!("{counted} {destination}{result}{from}")));
    }
    let rest: u64 = by_wording.values().skip(MAX_SEEN_LINES).map(|attempts| total_count(attempts)).sum();
    if rest > 0 {
        lines.push(Detail::new("seen", format!("{rest} more like these")));
    }
    lines
}

/// The attempts that a finding's count is made of: the connections or, if there is none, the look-ups.
pub fn countable<'a>(attempts: impl IntoIterator<Item = &'a Attempt<'a>>) -> Vec<&'a Attempt<'a>> {
    let (connections, lookups): (Vec<_>, Vec<_>) =
        attempts.into_iter().partition(|attempt| attempt.outcome().is_some());
    if connections.is_empty() { lookups } else { connections }
}

/// How often these attempts were made in all.
pub fn total_count(attempts: &[&Attempt]) -> u64 {
    attempts.iter().map(|attempt| attempt.count).sum()
}

/// Who made these attempts, the busiest first.
pub fn senders(attempts: &[&Attempt]) -> String {
    let mut counts = IndexMap::<String, u64>::new();
    for attempt in attempts {
        *counts.entry(sender(attempt)).or_default() += attempt.count;
    }
    if counts.len() == 1 {
        return counts.into_keys().collect();
    }
    counts.sort_by_cached_key(|_, count| Reverse(*count));
    list(counts.iter().map(|(name, count)| format!("{name} ({count})")), 4)
}

fn sender(attempt: &Attempt) -> String {
    let actor = attempt.actor;
    if actor.is_daemon() {
        return actor.name().to_owned();
    }
    let has_replicas = actor.group.is_some_and(|group| group.pods > 1);
    if has_replicas && let Some(workload) = actor.workload() {
        return format!("{} in {workload}", actor.name());
    }
    match attempt.pod {
        Some(pod) => format!("{} in {pod}", actor.name()),
        None => actor.name().to_owned(),
    }
}

/// The first attempt that the proxy answered with an error of its own.
pub fn first_refusal<'a>(groups: &[&FaultGroup<'a>]) -> Option<&'a Attempt<'a>> {
    let mut attempts = attempts_of(groups);
    attempts.find(|attempt| !attempt.worked() && attempt.reply().is_some_and(|reply| reply.status >= 400))
}
