//! Folds DNS questions into attempts. The names of one search list are one attempt.

use foldhash::{HashMap, HashSet};
use proxytrace_core::{
    event::{Answer, Micros},
    target::{Host, is_within},
};

use super::{
    attempt::{Attempt, Evidence},
    rows::{self, Seen},
    status::{Excuse, Status},
    successes::{SEARCH, Successes},
    trends,
};
use crate::{
    analysis::{actors::Actor, context::Context},
    model::{LookupKey, Ruling, goals::Question},
};

/// When each actor last asked for each name.
struct Asked<'a>(HashMap<(u64, &'a str), Micros>);

impl<'a> Asked<'a> {
    fn new(rows: &[Seen<'a, LookupKey>]) -> Self {
        let mut times = HashMap::<_, Micros>::default();
        for row in rows {
            let Some(name) = row.key.name.name() else { continue };
            let latest = times.entry((row.actor.key, name)).or_default();
            *latest = row.tally.last_end.max(*latest);
        }
        Self(times)
    }

    /// The shortest name that the row's only extends, and that the actor asked for in the same search or since.
    fn stem(&self, row: &Seen<'a, LookupKey>) -> Option<&'a str> {
        let name = row.key.name.name()?;
        let is_asked = |stem: &&str| {
            let latest = self.0.get(&(row.actor.key, *stem));
            latest.is_some_and(|time| time.saturating_add(SEARCH) >= row.tally.last_start)
        };
        name.match_indices('.').map(|(dot, _)| &name[..dot]).find(is_asked)
    }
}

/// A row with the name that its actor meant.
struct Meant<'a, 'b> {
    row: &'b Seen<'a, LookupKey>,
    /// Without any search domain.
    host: Host,
    /// The actor asked for that shorter name too, and is judged by it.
    has_stem: bool,
    /// Other names that the actor asked for extend this one.
    is_stem: bool,
}

impl Meant<'_, '_> {
    fn question(&self) -> Question<'_> {
        Question { name: &self.host, resolver: self.row.key.resolver, answer: self.row.key.answer }
    }
}

/// Notes the answers in `successes`, and returns an attempt for each row that failed.
pub fn attempts<'a>(
    context: &Context<'a>,
    rows: &[Seen<'a, LookupKey>],
    successes: &mut Successes,
) -> Vec<Attempt<'a>> {
    let names = meant_names(context, rows);
    for meant in &names {
        successes.note_question(meant.row.actor.key, meant.question(), meant.row.tally);
    }
    let failed = names.iter().filter(|meant| meant.row.key.answer.is_failure());
    failed.map(|meant| judged(context, meant, successes)).collect()
}

fn meant_names<'a, 'b>(context: &Context, rows: &'b [Seen<'a, LookupKey>]) -> Vec<Meant<'a, 'b>> {
    let asked = Asked::new(rows);
    let stems: HashSet<(u64, &str)> = rows.iter().filter_map(|row| Some((row.actor.key, asked.stem(row)?))).collect();
    let mut names = Vec::new();
    for row in rows {
        let name = row.key.name.name().unwrap_or_default();
        let is_stem = stems.contains(&(row.actor.key, name));
        let mut meant = Meant { row, host: row.key.name.clone(), has_stem: false, is_stem };
        // A program that picks its own server and record asks for no search list.
        if row.key.answer != Answer::OtherUnanswered {
            if let Some(stem) = asked.stem(row) {
                meant.host = Host::new(stem);
                meant.has_stem = true;
            } else if !is_stem && let Some(label) = searched_label(context, name) {
                meant.host = Host::new(label);
            }
        }
        names.push(meant);
    }
    names
}

fn judged<'a>(context: &Context<'a>, meant: &Meant<'a, '_>, successes: &Successes) -> Attempt<'a> {
    let Seen { actor, key, tally, .. } = *meant.row;
    let mut attempt =
        rows::attempt(context, meant.row, Evidence::Lookup { resolver: key.resolver, answer: key.answer });
    if let Some(excuse) = excuse_without_success(context, meant) {
        attempt.status = Status::Excused(excuse);
        return attempt;
    }
    attempt.proxy = context.proxies.named(actor, &key.name).or_else(|| context.proxies.named(actor, &meant.host));
    if attempt.proxy.is_none() {
        attempt.target = Some(meant.host.clone().into());
    }
    let name = attempt.proxy.as_ref().map_or(&meant.host, |proxy| &proxy.host);
    let question = Question { name, ..meant.question() };
    let may_be_guess = !meant.is_stem && may_have_search_domain(context, actor, &key.name);
    let (status, related) = successes.judge_question(actor.key, question, tally, may_be_guess, context.moment);
    attempt.status = status;
    trends::apply(context, &mut attempt, tally, related);
    attempt
}

fn excuse_without_success(context: &Context, meant: &Meant) -> Option<Excuse> {
    let Seen { actor, key, tally, .. } = *meant.row;
    if actor.program.is_relay() {
        return Some(Excuse::Relayed);
    }
    if meant.has_stem {
        return Some(Excuse::SearchList);
    }
    if key.answer == Answer::NoRoute && !context.model.node.resolvers.contains(&key.resolver) {
        return Some(Excuse::AddressSorting);
    }
    if tally.ruling == Some(Ruling::Excused) {
        return Some(Excuse::ExcusedEarlier);
    }
    None
}

/// Whether a search list may have made this name. That of a container is not known.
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
