//! Plain requests that were all answered as a filter would. Many filters mark their pages in no way.

use foldhash::{HashMap, HashSet};

use super::{
    attempt::Attempt,
    rows::Seen,
    status::{Excuse, Status},
};
use crate::{
    event::{Micros, Outcome, Protocol, Reply},
    model::{ConnectionKey, Ruling},
};

/// Gives its status to each attempt whose answers may all be block pages. `attempts` are those of `rows`, in order.
pub fn judge(attempts: &mut [Attempt], rows: &[&Seen<ConnectionKey>]) {
    let mut with_clear_answer = HashSet::default();
    let mut last_tunnels = HashMap::<u64, Micros>::default();
    for (attempt, row) in attempts.iter().zip(rows) {
        if is_plain_answer(attempt) && row.tally.has_clear_answer {
            with_clear_answer.insert(attempt.actor.key);
        }
        if attempt.protocol == Some(Protocol::Connect) && attempt.worked() {
            let latest = last_tunnels.entry(attempt.actor.key).or_default();
            *latest = attempt.last_start.max(*latest);
        }
    }
    for (attempt, row) in attempts.iter_mut().zip(rows) {
        if !is_plain_answer(attempt) || row.tally.has_clear_answer {
            continue;
        }
        let actor = attempt.actor.key;
        let has_later_tunnel = last_tunnels.get(&actor).is_some_and(|time| *time >= attempt.last_start);
        let was_followed = has_later_tunnel && attempt.reply().is_some_and(Reply::is_temporary_redirect);
        let was_excused = row.tally.past.ruling == Some(Ruling::Excused);
        attempt.status = if with_clear_answer.contains(&actor) || was_followed || was_excused {
            Status::Excused(Excuse::OriginsAnswer)
        } else {
            Status::Unclear
        };
    }
}

fn is_plain_answer(attempt: &Attempt) -> bool {
    attempt.protocol == Some(Protocol::Http) && attempt.outcome() == Some(Outcome::Served)
}
