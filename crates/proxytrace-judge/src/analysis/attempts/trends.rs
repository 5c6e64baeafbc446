//! Finds the failures that are intermittent, and those that have ended.
//!
//! The latest try alone would hide a proxy that fails every third request, and would keep blaming one that has
//! recovered. For example, a proxy refuses all its clients for a minute and then serves one of them, which resolves the
//! failures of all.

use proxytrace_core::event::{Micros, Outcome};

use super::{
    attempt::{Attempt, Trend},
    status::{Excuse, Status},
};
use crate::{
    analysis::context::Context,
    model::{History, QUIET_PERIOD, Resolution, ResolvedBy, StoredVerdict, Tally},
};

/// What the successes of the same actor say of a row.
#[derive(Clone, Copy)]
pub struct RelatedSuccesses {
    /// A success that makes up for the row's failures came after the last of them.
    pub is_later: bool,
    /// The target has worked at another address, so a failed dial is only a part of an attempt.
    pub has_other_address: bool,
    /// The actor has reached this peer at some time.
    pub has_ever_worked: bool,
}

impl RelatedSuccesses {
    pub const NONE: Self = Self { is_later: false, has_other_address: false, has_ever_worked: false };
}

/// Gives a row of failures its trend, and the status that goes with that.
pub fn apply(context: &Context, attempt: &mut Attempt, tally: &Tally, related: RelatedSuccesses) {
    if let Some(StoredVerdict::Resolved(resolution)) = tally.stored_verdict
        && attempt.actor.group.is_none_or(|group| resolution.holds(group.last_seen))
    {
        return resolve(attempt, resolution);
    }
    let Some(history) = context.model.history(tally) else { return };
    if attempt.proxy.is_none() && attempt.outcome() == Some(Outcome::Refused) {
        // A port that is polled until it listens, or whose server restarts, was never a finding.
        if end_of_outage(context, attempt, history, related).is_some() {
            attempt.status = Status::Excused(Excuse::PortOpened);
        }
        return;
    }
    if related.is_later && (related.has_other_address || attempt.answer().is_some()) {
        return;
    }
    if let Some(trend) = intermittence(context, attempt, history, related) {
        attempt.status = Status::Failed;
        attempt.trend = trend;
    } else if let Some(resolution) = recovery(context, attempt, history, related) {
        resolve(attempt, resolution);
    } else if attempt.has_failed() && history.pattern.last_recovery.is_some() {
        // The failures before the last recovery are not a part of this fault.
        attempt.first_start = attempt.first_start.max(history.pattern.run.first_start);
        attempt.count = attempt.count.min(history.pattern.run.failures).max(1);
    }
}

pub fn resolve(attempt: &mut Attempt, resolution: Resolution) {
    if !attempt.worked() {
        attempt.status = Status::Excused(Excuse::Recovered);
    }
    attempt.trend = Trend::Resolved(resolution);
}

fn intermittence(context: &Context, attempt: &Attempt, history: &History, related: RelatedSuccesses) -> Option<Trend> {
    // A resolver is asked several times at once, and a client's library asks again.
    if attempt.answer().is_some() || related.has_other_address {
        return None;
    }
    let at_peer = context.model.pattern_at_peer(history);
    if at_peer.is_some_and(|pattern| pattern.is_episode_over(context.model.now)) {
        return None;
    }
    // An actor that tried only once may still be one of many that an intermittent proxy fails.
    let was_in_outage = end_of_outage(context, attempt, history, related).is_some();
    let episode = match at_peer {
        _ if history.pattern.is_intermittent() => history.pattern.episode,
        Some(pattern) if was_in_outage && pattern.is_intermittent() => pattern.episode,
        _ => return None,
    };
    if attempt.last_start < episode.start {
        return None;
    }
    Some(Trend::Intermittent { since: episode.start, failed: episode.failures, worked: episode.successes })
}

fn recovery(context: &Context, attempt: &Attempt, history: &History, related: RelatedSuccesses) -> Option<Resolution> {
    let outage_end = end_of_outage(context, attempt, history, related);
    let peer_returned = outage_end.map(|time| Resolution { time, resolved_by: ResolvedBy::PeerReturned });
    if !related.is_later {
        return peer_returned;
    }
    let time = history.pattern.last_recovery?;
    Some(peer_returned.unwrap_or(Resolution { time, resolved_by: ResolvedBy::Worked }))
}

/// When the peer served someone again, if its failure was not this actor's alone.
fn end_of_outage(context: &Context, attempt: &Attempt, history: &History, related: RelatedSuccesses) -> Option<Micros> {
    let outage = history.outage?;
    let was_refused = attempt.outcome() == Some(Outcome::Refused);
    // A relapse means that the actor failed again after the peer had served others.
    if let Some(time_between_failures) = history.relapse_interval {
        let relapsed_soon = time_between_failures < QUIET_PERIOD;
        let hit_one_client_only = !outage.is_common && !was_refused;
        if relapsed_soon || hit_one_client_only {
            return None;
        }
    }
    let ends_for_this_actor = match attempt.outcome() {
        None => benefits_from_resolver(context, attempt),
        Some(Outcome::Refused) => true,
        _ if attempt.proxy.is_none() => false,
        // A firewall that blocks only this pod would look like an outage too.
        Some(outcome) if outcome.is_failed_dial() => outage.is_common || related.has_ever_worked,
        Some(_) => true,
    };
    if ends_for_this_actor { Some(outage.end) } else { None }
}

/// Whether the resolver's answers to others help this actor. Without a proxy, an outside name leads nowhere even if it
/// resolves.
fn benefits_from_resolver(context: &Context, attempt: &Attempt) -> bool {
    let is_service = attempt.target.as_ref().is_some_and(|target| context.cluster.is_service(&target.host));
    attempt.proxy.is_some() || attempt.actor.has_proxy() || is_service
}
