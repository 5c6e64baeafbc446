//! Folds the model's rows into attempts: retries, address families, search lists and 407 rounds.

use foldhash::{HashMap, HashSet};

use super::{
    Case, Moment,
    attempt::{Attempt, Evidence},
    territory::{Confidence, Internal},
    view::View,
};
use crate::{
    event::{Answer, Micros, Outcome, ProcessId, Protocol},
    model::{ConnectionKey, Tally, is_proxy_server},
    target::{Host, Target, is_private},
};

/// How long a failure waits for the success that would excuse it before it is shown live.
pub const SETTLE: Micros = 600_000;
/// How long a resolver may take over one search list.
const SEARCH: Micros = 10_000_000;

/// What a success excuses, for one owner.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Goal {
    Reach(Target),
    ReachProxy(Host),
    LogIn(Host),
    /// Any address of one family on a port: the other half of Happy Eyeballs.
    Port {
        port: u16,
        is_ipv4: bool,
    },
    Resolve(Host),
    /// Some name with this first label, which is how a search list ends.
    ResolveLabel(String),
    HearAbout(Host),
    HearFrom(std::net::IpAddr),
}

/// Stands for every owner: a port that refused one and later accepts another is up.
const ANYONE: &str = "";

#[derive(Default)]
struct Successes<'a>(HashMap<(&'a str, Goal), Micros>);

impl<'a> Successes<'a> {
    fn note(&mut self, owner: &'a str, goal: Goal, time: Micros) {
        let latest = self.0.entry((owner, goal)).or_default();
        *latest = time.max(*latest);
    }

    fn latest(&self, owner: &'a str, goals: impl IntoIterator<Item = Goal>) -> Option<Micros> {
        goals.into_iter().filter_map(|goal| self.0.get(&(owner, goal)).copied()).max()
    }
}

pub fn attempts<'a>(case: &Case<'a>) -> Vec<Attempt<'a>> {
    let views: HashMap<ProcessId, &View> =
        case.views.iter().filter(|view| !view.is_imagined).map(|view| (view.process.id, view)).collect();
    let mut rows = Vec::new();
    for (key, tally) in case.model.connections.iter().filter(|(_, tally)| tally.count > 0) {
        if let Some(by) = views.get(&key.process).filter(|by| !is_proxy_server(by.name())) {
            rows.push((connection(case, by, key, tally), tally));
        }
    }
    let mut successes = Successes::default();
    rows.iter().for_each(|(attempt, tally)| note_successes(attempt, tally, &mut successes));
    let guesses = lookups(case, &views, &mut rows, &mut successes);

    let finish = |(index, (mut attempt, tally)): (usize, (Attempt<'a>, &Tally))| {
        (attempt.pid, attempt.count, attempt.last_start) = (tally.pid, tally.count, tally.last_start);
        if attempt.outcome().is_none_or(Outcome::is_failure) {
            let success = latest_success(&attempt, guesses.contains(&index), &successes);
            attempt.has_failed =
                success.is_none_or(|success| success < tally.last_start) && has_settled(case.moment, tally, success);
        }
        if attempt.proxy.is_some() || attempt.has_failed {
            attempt.internal = classify(case, &attempt);
        }
        attempt
    };
    rows.into_iter().enumerate().map(finish).collect()
}

fn has_settled(moment: Moment, tally: &Tally, success: Option<Micros>) -> bool {
    let Moment::Live(now) = moment else { return true };
    let ends = tally.marks.into_iter().chain([tally.last_end]);
    ends.filter(|end| success.is_none_or(|success| success < *end)).any(|end| end.saturating_add(SETTLE) <= now)
}

fn connection<'a>(case: &Case, by: &'a View<'a>, key: &ConnectionKey, tally: &'a Tally) -> Attempt<'a> {
    let protocol = key.request.as_ref().map(|request| request.protocol);
    let was_asked = protocol.is_some_and(|protocol| protocol != Protocol::Tls);
    let proxy = case.proxies.at(by, key.peer, key.name.as_ref(), was_asked);
    let (target, outcome) = match proxy {
        Some(_) => (key.request.as_ref().and_then(|request| request.target.clone()), key.outcome),
        // What a peer that is no proxy says after the dial is its own business.
        None => {
            let host = key.name.clone().filter(|name| !name.is_loopback() || key.peer.ip().is_loopback());
            let target = Target::new(host.unwrap_or(Host::Address(key.peer.ip())), key.peer.port());
            (Some(target), if protocol.is_some() { Outcome::Connected } else { key.outcome })
        }
    };
    Attempt {
        target,
        address: Some(key.peer.ip()),
        protocol: protocol.filter(|_| proxy.is_some() || !was_asked),
        proxy,
        client: key.request.as_ref().and_then(|request| request.client).or(by.process.client),
        credentials: tally.credentials,
        ..Attempt::new(by, Evidence::Connection(outcome, tally.reply.as_ref()))
    }
}

/// The target by its name and, for a direct dial, by its address.
fn aliases(attempt: &Attempt) -> impl Iterator<Item = Goal> + use<> {
    let address = attempt.address.filter(|_| attempt.proxy.is_none());
    let by_address = attempt
        .target
        .as_ref()
        .zip(address)
        .map(|(target, address)| Target { host: Host::Address(address), port: target.port });
    attempt.target.clone().into_iter().chain(by_address).map(Goal::Reach)
}

fn note_successes<'a>(attempt: &Attempt<'a>, tally: &Tally, successes: &mut Successes<'a>) {
    let (owner, time) = (attempt.by.owner.as_str(), tally.last_end);
    if let Some(proxy) = &attempt.proxy
        && attempt.outcome().is_some_and(|outcome| {
            !outcome.is_failed_dial() && (outcome != Outcome::Unknown || attempt.protocol.is_some())
        })
    {
        successes.note(owner, Goal::ReachProxy(proxy.host.clone()), time);
        if attempt.credentials
            && matches!(attempt.outcome(), Some(Outcome::Served | Outcome::Denied | Outcome::TlsAborted))
        {
            successes.note(owner, Goal::LogIn(proxy.host.clone()), time);
        }
    }
    let Some(target) = attempt.target.as_ref().filter(|_| attempt.worked()) else { return };
    successes.note(owner, Goal::Resolve(target.host.clone()), time);
    for goal in aliases(attempt) {
        if attempt.proxy.is_none() && !attempt.by.process.own_network {
            successes.note(ANYONE, goal.clone(), time);
        }
        successes.note(owner, goal, time);
    }
    if let (None, Some(port), Some(address)) = (&attempt.proxy, target.port, attempt.address) {
        successes.note(owner, Goal::Port { port, is_ipv4: address.is_ipv4() }, time);
    }
}

fn latest_success<'a>(attempt: &Attempt<'a>, may_be_expansion: bool, successes: &Successes<'a>) -> Option<Micros> {
    let owner = attempt.by.owner.as_str();
    let own = |goal| successes.latest(owner, [goal]);
    match (&attempt.evidence, &attempt.proxy) {
        (Evidence::Lookup(answer, resolver), _) => {
            let host = &attempt.target.as_ref().or(attempt.proxy.as_ref())?.host;
            let searched = own(Goal::ResolveLabel(first_label(host)))
                .filter(|time| may_be_expansion && time.saturating_sub(SEARCH) <= attempt.last_start);
            let heard = successes
                .latest(owner, [Goal::HearAbout(host.clone()), Goal::HearFrom(*resolver)])
                .filter(|_| answer.is_silence());
            // A and AAAA are asked together, so either may be answered first.
            let resolved = own(Goal::Resolve(host.clone())).map(|time| time.saturating_add(SETTLE));
            resolved.max(own(Goal::ReachProxy(host.clone()))).max(searched).max(heard)
        }
        (Evidence::Connection(outcome, _), Some(proxy)) if outcome.is_failed_dial() => {
            own(Goal::ReachProxy(proxy.host.clone()))
        }
        (Evidence::Connection(Outcome::AuthRequired, _), Some(proxy)) => {
            // A challenge to a client that logged in before is the first half of a round.
            let login =
                own(Goal::LogIn(proxy.host.clone())).map(|time| if attempt.credentials { time } else { Micros::MAX });
            login.max(successes.latest(owner, aliases(attempt)))
        }
        (Evidence::Connection(outcome, _), None) => {
            let (target, address) = attempt.target.as_ref().zip(attempt.address)?;
            let other_family = Goal::Port { port: target.port?, is_ipv4: !address.is_ipv4() };
            let raced = own(other_family).filter(|_| target.host.address().is_some() || target.host.is_loopback());
            let up = successes.latest(ANYONE, aliases(attempt)).filter(|_| *outcome == Outcome::Refused);
            // A family without a route fails at every dial, also after the last that worked.
            let slack = if *outcome == Outcome::NoRoute && address.is_ipv6() { Micros::MAX } else { 0 };
            successes.latest(owner, aliases(attempt)).max(raced).map(|time| time.saturating_add(slack)).max(up)
        }
        _ => successes.latest(owner, aliases(attempt)),
    }
}

/// Adds the failed look-ups to `rows`. Returns those that may be a search list's guesses.
fn lookups<'a>(
    case: &Case<'a>,
    views: &HashMap<ProcessId, &'a View<'a>>,
    rows: &mut Vec<(Attempt<'a>, &'a Tally)>,
    successes: &mut Successes<'a>,
) -> HashSet<usize> {
    let asks_for_itself = |by: &&&View| !is_proxy_server(by.name());
    let lookups: Vec<_> = case
        .model
        .lookups
        .iter()
        .filter_map(|(key, tally)| Some((*views.get(&key.process).filter(asks_for_itself)?, key, tally)))
        .collect();
    let asked: HashSet<(&str, &str)> =
        lookups.iter().filter_map(|(by, key, _)| Some((by.owner.as_str(), key.name.name()?))).collect();
    // The shortest name that was asked for and that this one only extends.
    let stem = |owner: &str, name: &'a str| {
        name.match_indices('.').map(|(dot, _)| &name[..dot]).find(|stem| asked.contains(&(owner, stem)))
    };
    let stems: HashSet<(&str, &str)> =
        asked.iter().filter_map(|(owner, name)| Some((*owner, stem(owner, name)?))).collect();

    let mut guesses = HashSet::default();
    for (by, key, tally) in lookups {
        let owner = by.owner.as_str();
        let name = key.name.name().unwrap_or_default();
        let is_stem = stems.contains(&(owner, name));
        let searched = || {
            case.model
                .node
                .search_domains
                .iter()
                .find_map(|domain| name.strip_suffix(domain.name()?)?.strip_suffix('.'))
        };
        let meant = stem(owner, name).or_else(|| searched().filter(|rest| !is_stem && !rest.contains('.')));
        let host = meant.map_or(key.name.clone(), Host::new);
        if !key.answer.is_silence() {
            successes.note(owner, Goal::HearAbout(host.clone()), tally.last_end);
            successes.note(owner, Goal::HearFrom(key.resolver), tally.last_end);
        }
        match key.answer {
            Answer::Resolved => {
                successes.note(owner, Goal::ResolveLabel(first_label(&host)), tally.last_end);
                successes.note(owner, Goal::Resolve(host), tally.last_end);
            }
            Answer::Empty => {}
            // Clients sort addresses by connecting a UDP socket to each, some on port 53.
            Answer::NoRoute if !case.model.node.resolvers.contains(&key.resolver) => {}
            _ if stem(owner, name).is_some() => {}
            answer => {
                let proxy = case.proxies.named(by, &key.name).or_else(|| case.proxies.named(by, &host));
                let target = proxy.is_none().then(|| host.into());
                guesses.extend((!is_stem).then_some(rows.len()));
                rows.push((
                    Attempt {
                        target,
                        proxy,
                        last_start: tally.last_start,
                        ..Attempt::new(by, Evidence::Lookup(answer, key.resolver))
                    },
                    tally,
                ));
            }
        }
    }
    guesses
}

fn first_label(host: &Host) -> String {
    host.name().and_then(|name| name.split('.').next()).unwrap_or_default().to_owned()
}

fn classify(case: &Case, attempt: &Attempt) -> Option<Internal> {
    let target = attempt.target.as_ref()?;
    let address = attempt.address.filter(|_| attempt.proxy.is_none());
    let known = case.territory.classify(target, address, attempt.by);
    if known.as_ref().is_some_and(|known| known.confidence == Confidence::Certain) {
        return known;
    }
    if case.proxies.is_proxy_host(attempt.by, &target.host) || case.territory.is_excluded(&target.host) {
        return None;
    }
    // A public host that a list sends direct is still outside.
    let may_be_inside = attempt.proxy.is_some() || address.is_some_and(is_private);
    let listed = may_be_inside.then(|| attempt.by.lists(&target.host)).flatten();
    let listed = listed.map(|entry| Internal {
        confidence: Confidence::Listed,
        reason: format!("its settings exempt {}", entry.text),
    });
    match (known, listed) {
        (Some(known), Some(_)) => Some(Internal { confidence: Confidence::Listed, ..known }),
        (known, listed) => known.or(listed),
    }
}
