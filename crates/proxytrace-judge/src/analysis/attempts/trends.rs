//! What time says of a row of failures: they come and go, or they are over.

use proxytrace_core::event::{Micros, Outcome};

use super::{
    attempt::{Attempt, Trend},
    status::{Excuse, Status},
};
use crate::{
    analysis::context::Context,
    model::{CALM, Cure, History, Resolution, Ruling, Tally},
};

/// What the successes of the same actor say of a row.
#[derive(Clone, Copy)]
pub struct RelatedSuccesses {
    /// A success that belongs to its failures came after the last of them.
    pub is_later: bool,
    /// Its target has worked at another address, so a failed dial is only a part of an attempt.
    pub has_other_address: bool,
    /// It has reached this peer at some time.
    pub has_ever_worked: bool,
}

impl RelatedSuccesses {
    pub const NONE: Self = Self { is_later: false, has_other_address: false, has_ever_worked: false };
}

/// Gives a row of failures its trend, and the status that goes with that.
pub fn apply(context: &Context, attempt: &mut Attempt, tally: &Tally, related: RelatedSuccesses) {
    if let Some(Ruling::Resolved(resolution)) = tally.ruling
        && attempt.actor.life.is_none_or(|life| resolution.holds(life.last_seen))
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
    } else if attempt.has_failed() && history.course.last_recovery.is_some() {
        // The failures before its last recovery are another story.
        attempt.first_start = attempt.first_start.max(history.course.run.first_start);
        attempt.count = attempt.count.min(history.course.run.failures).max(1);
    }
}

fn resolve(attempt: &mut Attempt, resolution: Resolution) {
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
    let at_peer = context.model.course_at_peer(history);
    if at_peer.is_some_and(|course| course.has_calmed(context.model.now)) {
        return None;
    }
    // An actor that tried once may still be one of many that the proxy fails by turns.
    let was_hit = end_of_outage(context, attempt, history, related).is_some();
    let mut courses = [&history.course].into_iter().chain(at_peer.filter(|_| was_hit));
    let episode = courses.find(|course| course.is_intermittent())?.episode;
    if attempt.last_start < episode.start {
        return None;
    }
    Some(Trend::Intermittent { since: episode.start, failed: episode.failures, worked: episode.successes })
}

fn recovery(context: &Context, attempt: &Attempt, history: &History, related: RelatedSuccesses) -> Option<Resolution> {
    let of_peer = end_of_outage(context, attempt, history, related);
    let of_peer = of_peer.map(|time| Resolution { time, cure: Cure::PeerReturned });
    if !related.is_later {
        return of_peer;
    }
    let time = history.course.last_recovery?;
    of_peer.or(Some(Resolution { time, cure: Cure::Worked }))
}

/// When the peer served someone again, if its failure was not this actor's alone.
fn end_of_outage(context: &Context, attempt: &Attempt, history: &History, related: RelatedSuccesses) -> Option<Micros> {
    let outage = history.outage?;
    let was_refused = attempt.outcome() == Some(Outcome::Refused);
    if history.relapse.is_some_and(|gap| gap < CALM || !(outage.is_common || was_refused)) {
        return None;
    }
    let speaks_for_actor = match attempt.outcome() {
        None => may_share_resolver(context, attempt),
        Some(Outcome::Refused) => true,
        _ if attempt.proxy.is_none() => false,
        // A firewall that stops one pod looks the same.
        Some(outcome) if outcome.is_failed_dial() => outage.is_common || related.has_ever_worked,
        Some(_) => true,
    };
    if speaks_for_actor { Some(outage.end) } else { None }
}

/// Without a proxy, an outside name that resolves for others still leads nowhere.
fn may_share_resolver(context: &Context, attempt: &Attempt) -> bool {
    let is_service = attempt.target.as_ref().is_some_and(|target| context.cluster.is_service(&target.host));
    attempt.proxy.is_some() || attempt.actor.has_proxy() || is_service
}
