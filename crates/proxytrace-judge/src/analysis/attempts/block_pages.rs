//! Finds the programs whose plain requests all got answers that could be a web filter's block page.
//!
//! Many filters do not mark their pages, so a 403 may come from the filter or from the origin, and a report must not
//! give an all-clear on it. For example, if apt gets 403 for every file, the answers are unclear. If it gets 403 for
//! one file and 200 for the others, the 403 is the origin's.

use foldhash::{HashMap, HashSet};
use proxytrace_core::event::{Micros, Outcome, Protocol, Reply};

use super::{
    attempt::Attempt,
    rows::ActorRow,
    status::{Excuse, Status},
};
use crate::model::{ConnectionKey, StoredVerdict};

/// Marks each attempt whose answers may all be block pages, or had no final status.
/// `attempts` are those of `rows`, in order.
pub fn judge(attempts: &mut [Attempt], rows: &[&ActorRow<ConnectionKey>]) {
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
        if attempt.outcome() == Some(Outcome::Unknown) && attempt.reply().is_some_and(Reply::is_interim) {
            attempt.status = Status::Unclear;
        }
        if !is_plain_answer(attempt) || row.tally.has_clear_answer {
            continue;
        }
        let actor = attempt.actor.key;
        let has_later_tunnel = last_tunnels.get(&actor).is_some_and(|time| *time >= attempt.last_start);
        let was_followed = has_later_tunnel && attempt.reply().is_some_and(Reply::is_doubtful_redirect);
        let was_excused = row.tally.stored_verdict == Some(StoredVerdict::Excused);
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::analysis::{gaps::Gap, testing::Events};
    use proxytrace_core::{target::Target, wire::http};

    /// Whether a program whose only plain request gets this reply has unclear answers.
    fn is_unclear(reply: &str) -> bool {
        let asked = Target::from_authority("a.example.com:80");
        let verdict = http::reply_to_plain(reply.as_bytes(), asked.as_ref(), true).unwrap();
        let request = json!({"protocol": "http", "target": "a.example.com:80"});
        let connection = json!({"request": request, "outcome": verdict.outcome, "reply": verdict.reply});
        let is_gap = |gap: &Gap| matches!(gap, Gap::UnclearAnswers(..));
        Events::client().connection(connection).find_faults(|verdicts| verdicts.gaps().iter().any(is_gap))
    }

    #[test]
    fn a_permanent_redirect_is_unclear_only_off_the_site() {
        for status in [301, 308] {
            let redirect = |rest| is_unclear(&format!("HTTP/1.1 {status} Moved\r\nLocation: {rest}\r\n\r\n"));
            assert!(redirect("http://login.corp.example/"));
            assert!(!redirect("http://mirror.example.org/\r\nVia: 1.1 gw"));
            assert!(!redirect("https://www.example.com/") && !redirect("/new"));
        }
    }

    #[test]
    fn an_interim_status_is_no_all_clear() {
        let after_interim = |rest| is_unclear(&format!("HTTP/1.1 100 Continue\r\n\r\n{rest}"));
        assert!(after_interim("") && after_interim("HTTP/1.1 403 Forbidden\r\n\r\n"));
        assert!(!after_interim("HTTP/1.1 200 OK\r\n\r\n"));
    }
}
