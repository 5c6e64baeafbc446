//! Folds DNS questions into attempts. The names of one search list are one attempt.

use foldhash::{HashMap, HashSet};

use super::{
    attempt::{Attempt, Evidence},
    excuses::Successes,
};
use crate::{
    analysis::{actors::Actor, context::Context},
    event::{Answer, ProcessId},
    model::{LookupKey, Row, Tally},
    target::Host,
};

/// A DNS question that got no address.
pub struct FailedQuestion<'a> {
    pub attempt: Attempt<'a>,
    pub tally: &'a Tally,
    /// It may be a search list's guess, which a later name with the same first label excuses.
    pub may_be_guess: bool,
}

/// The names that each actor asked for.
struct Asked<'a>(HashSet<(u64, &'a str)>);

impl<'a> Asked<'a> {
    /// The shortest name that the actor asked for, and that `name` only extends.
    fn stem(&self, asker: u64, name: &'a str) -> Option<&'a str> {
        name.match_indices('.').map(|(dot, _)| &name[..dot]).find(|stem| self.0.contains(&(asker, stem)))
    }
}

/// Returns the questions that failed, and notes the others in `successes`.
pub fn failed<'a>(
    context: &Context<'a>,
    actors: &HashMap<ProcessId, &'a Actor<'a>>,
    successes: &mut Successes,
) -> Vec<FailedQuestion<'a>> {
    let rows = context.model.lookups.iter().enumerate();
    let rows: Vec<_> =
        rows.filter_map(|(index, (key, tally))| Some((*actors.get(&key.process)?, key, tally, index))).collect();
    let asked = Asked(rows.iter().filter_map(|(actor, key, ..)| Some((actor.key, key.name.name()?))).collect());
    let stems: HashSet<(u64, &str)> =
        asked.0.iter().filter_map(|(asker, name)| Some((*asker, asked.stem(*asker, name)?))).collect();

    let mut questions = Vec::new();
    for (actor, key, tally, index) in rows {
        let asker = actor.key;
        let name = key.name.name().unwrap_or_default();
        let stem = asked.stem(asker, name);
        let is_stem = stems.contains(&(asker, name));
        let meant = if is_stem { stem } else { stem.or_else(|| searched_label(context, name)) };
        let host = meant.filter(|_| key.answer != Answer::OtherUnanswered).map_or(key.name.clone(), Host::new);
        successes.note_answer(asker, &host, key, tally.last_end);
        // A program that picks its own server and record asks for no search list.
        if (stem.is_some() && key.answer != Answer::OtherUnanswered) || !is_failure(context, key) {
            continue;
        }
        let mut attempt = Attempt::new(actor, Evidence::Lookup { resolver: key.resolver, answer: key.answer });
        attempt.row = Some(Row::Lookup(index));
        attempt.proxy = context.proxies.named(actor, &key.name).or_else(|| context.proxies.named(actor, &host));
        if attempt.proxy.is_none() {
            attempt.target = Some(host.into());
        }
        questions.push(FailedQuestion { attempt, tally, may_be_guess: !is_stem });
    }
    questions
}

/// The one label that a search domain was appended to.
fn searched_label<'a>(context: &Context, name: &'a str) -> Option<&'a str> {
    let mut domains = context.model.node.search_domains.iter().filter_map(Host::name);
    let label = domains.find_map(|domain| name.strip_suffix(domain)?.strip_suffix('.'))?;
    Some(label).filter(|label| !label.contains('.'))
}

fn is_failure(context: &Context, key: &LookupKey) -> bool {
    match key.answer {
        // Clients sort addresses by connecting a UDP socket to each, some on port 53.
        Answer::NoRoute => context.model.node.resolvers.contains(&key.resolver),
        answer => answer.is_failure(),
    }
}
