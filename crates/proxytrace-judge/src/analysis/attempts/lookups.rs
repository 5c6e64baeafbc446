//! Turns failed look-ups into attempts, and treats all the names of one search list as one attempt.
//!
//! A resolver library tries each search domain in turn, so a healthy pod fails many look-ups. For example,
//! `quay.io.cluster.local` does not exist, but is excused because the pod asks for `quay.io` next.

use foldhash::{HashMap, HashSet};
use proxytrace_core::{
    event::{Answer, Micros},
    target::{Host, is_within},
};

use super::{
    attempt::{Attempt, Evidence},
    rows::{self, ActorRow},
    status::{Excuse, Status},
    successes::{SEARCH_DURATION, Successes},
    trends,
};
use crate::{
    analysis::{actors::Actor, context::Context},
    model::{LookupKey, StoredVerdict, operations::Question},
};

/// When each actor last asked for each name.
struct LastAsked<'a> {
    /// By the actor's key and the name.
    times: HashMap<(u64, &'a str), Micros>,
}

impl<'a> LastAsked<'a> {
    fn new(rows: &[ActorRow<'a, LookupKey>]) -> Self {
        let mut times = HashMap::<_, Micros>::default();
        for row in rows {
            let Some(name) = row.key.name.name() else { continue };
            let latest = times.entry((row.actor.key, name)).or_default();
            *latest = row.tally.last_end.max(*latest);
        }
        Self { times }
    }

    /// The shortest prefix of the row's name that the actor also asked for, in the same search or later.
    fn stem(&self, row: &ActorRow<'a, LookupKey>) -> Option<&'a str> {
        let name = row.key.name.name()?;
        let is_asked = |stem: &&str| {
            let latest = self.times.get(&(row.actor.key, *stem));
            latest.is_some_and(|time| time.saturating_add(SEARCH_DURATION) >= row.tally.last_start)
        };
        name.match_indices('.').map(|(dot, _)| &name[..dot]).find(is_asked)
    }
}

/// A row of look-ups, with the name that the actor wanted to resolve.
struct Lookup<'a, 'b> {
    row: &'b ActorRow<'a, LookupKey>,
    /// The name without any search domain.
    host: Host,
    /// The actor also asked for `host` itself, and that look-up is judged in place of this one.
    has_stem: bool,
    /// Other names that the actor asked for extend this one.
    is_stem: bool,
}

impl Lookup<'_, '_> {
    fn question(&self) -> Question<'_> {
        Question { name: &self.host, resolver: self.row.key.resolver, answer: self.row.key.answer }
    }
}

/// Notes the answers in `successes`, and returns an attempt for each row that failed.
pub fn attempts<'a>(
    context: &Context<'a>,
    rows: &[ActorRow<'a, LookupKey>],
    successes: &mut Successes,
) -> Vec<Attempt<'a>> {
    let lookups = without_search_domains(context, rows);
    for lookup in &lookups {
        successes.note_question(lookup.row.actor.key, lookup.question(), lookup.row.tally);
    }
    let failed = lookups.iter().filter(|lookup| lookup.row.key.answer.is_failure());
    failed.map(|lookup| judge(context, lookup, successes)).collect()
}

fn without_search_domains<'a, 'b>(context: &Context, rows: &'b [ActorRow<'a, LookupKey>]) -> Vec<Lookup<'a, 'b>> {
    let asked = LastAsked::new(rows);
    let stems: HashSet<(u64, &str)> = rows.iter().filter_map(|row| Some((row.actor.key, asked.stem(row)?))).collect();
    let mut lookups = Vec::new();
    for row in rows {
        let name = row.key.name.name().unwrap_or_default();
        let is_stem = stems.contains(&(row.actor.key, name));
        let mut lookup = Lookup { row, host: row.key.name.clone(), has_stem: false, is_stem };
        // A program that picks its own server and record asks for no search list.
        if row.key.answer != Answer::OtherUnanswered {
            if let Some(stem) = asked.stem(row) {
                lookup.host = Host::new(stem);
                lookup.has_stem = true;
            } else if !is_stem && let Some(label) = searched_label(context, name) {
                lookup.host = Host::new(label);
            }
        }
        lookups.push(lookup);
    }
    lookups
}

fn judge<'a>(context: &Context<'a>, lookup: &Lookup<'a, '_>, successes: &Successes) -> Attempt<'a> {
    let ActorRow { actor, key, tally, .. } = *lookup.row;
    let mut attempt =
        rows::attempt(context, lookup.row, Evidence::Lookup { resolver: key.resolver, answer: key.answer });
    if let Some(excuse) = excuse_without_success(context, lookup) {
        attempt.status = Status::Excused(excuse);
        return attempt;
    }
    attempt.proxy = context.proxies.named(actor, &key.name).or_else(|| context.proxies.named(actor, &lookup.host));
    if attempt.proxy.is_none() {
        attempt.target = Some(lookup.host.clone().into());
    }
    let name = attempt.proxy.as_ref().map_or(&lookup.host, |proxy| &proxy.host);
    let question = Question { name, ..lookup.question() };
    let may_be_guess = !lookup.is_stem && may_have_search_domain(context, actor, &key.name);
    let (status, related) = successes.judge_question(actor.key, question, tally, may_be_guess, context.moment);
    attempt.status = status;
    trends::apply(context, &mut attempt, tally, related);
    attempt
}

fn excuse_without_success(context: &Context, lookup: &Lookup) -> Option<Excuse> {
    let ActorRow { actor, key, tally, .. } = *lookup.row;
    if actor.program.is_relay() {
        return Some(Excuse::Relayed);
    }
    if lookup.has_stem {
        return Some(Excuse::SearchList);
    }
    if key.answer == Answer::NoRoute && !context.model.node.resolvers.contains(&key.resolver) {
        return Some(Excuse::AddressSorting);
    }
    if tally.stored_verdict == Some(StoredVerdict::Excused) {
        return Some(Excuse::ExcusedEarlier);
    }
    None
}

/// Whether a search list may have made this name. A container's search list is not known.
fn may_have_search_domain(context: &Context, actor: &Actor, name: &Host) -> bool {
    if actor.process.is_contained() || actor.process.root.is_some() || context.cluster.is_service(name) {
        return true;
    }
    let Some(name) = name.name() else { return false };
    let mut domains = context.model.node.search_domains.iter().filter_map(Host::name);
    !name.contains('.') || domains.any(|domain| is_within(name, domain))
}

/// The one label that a search domain was appended to.
fn searched_label<'a>(context: &Context, name: &'a str) -> Option<&'a str> {
    let mut domains = context.model.node.search_domains.iter().filter_map(Host::name);
    let label = domains.find_map(|domain| name.strip_suffix(domain)?.strip_suffix('.'))?;
    if label.contains('.') { None } else { Some(label) }
}
