//! Which failures a success excuses: retries, the other address family, search lists and 407 rounds.

use std::net::{IpAddr, SocketAddr};

use foldhash::HashMap;

use super::{
    attempt::{Attempt, Evidence, Status},
    trends::Excuse,
};
use crate::{
    analysis::context::Moment,
    event::{Answer, LONG_STALL, Micros, Outcome, SETTLE},
    model::{LookupKey, Tally},
    target::{Host, Target},
};

/// How long a resolver may take over one search list.
const SEARCH: Micros = 10_000_000;
/// A client that gives up sooner has cancelled its request, and says nothing about the proxy.
const SHORT_WAIT: Micros = 3_000_000;
/// So many requests that were all given up on are a failure too.
const MANY_SILENCES: u64 = 3;
/// A client that logs in at other times gets so many challenges for the first half of a round.
const CHALLENGES_IN_ROUND: u64 = 2;
/// Stands for every actor: a port that refused one and later accepts another is up.
const ANYONE: u64 = 0;

/// What a success shows to be possible.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Goal {
    Reach(Target),
    DialProxy(Host),
    HearFromProxy(Target),
    /// A login was sent, whatever came of it.
    SendLogin(Host),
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
    HearFromResolver(IpAddr),
}

/// When each actor last reached each goal.
#[derive(Default)]
pub struct Successes {
    times: HashMap<(u64, Goal), Micros>,
    /// The addresses at which each actor has reached each host and port.
    peers: HashMap<(u64, Target), Vec<SocketAddr>>,
    /// The node's own, of which any one may answer for the others.
    resolvers: Vec<IpAddr>,
}

impl Successes {
    pub fn new(resolvers: &[IpAddr]) -> Self {
        Self { resolvers: resolvers.to_vec(), ..Self::default() }
    }

    fn note(&mut self, actor: u64, goal: Goal, time: Micros) {
        let latest = self.times.entry((actor, goal)).or_default();
        *latest = time.max(*latest);
    }

    fn latest(&self, actor: u64, goals: impl IntoIterator<Item = Goal>) -> Option<Micros> {
        goals.into_iter().filter_map(|goal| self.times.get(&(actor, goal)).copied()).max()
    }

    fn note_peer(&mut self, attempt: &Attempt, dialled: &Target) {
        let peers = self.peers.entry((attempt.actor.key, dialled.clone())).or_default();
        // Two are enough to tell whether there is another.
        if let Some(peer) = attempt.peer().filter(|peer| peers.len() < 2 && !peers.contains(peer)) {
            peers.push(peer);
        }
    }

    /// Notes what this connection has shown to work.
    pub fn note_connection(&mut self, attempt: &Attempt, time: Micros) {
        let actor = attempt.actor.key;
        let Evidence::Connection { peer, outcome, .. } = attempt.evidence else { return };
        if let Some(proxy) = &attempt.proxy {
            self.note_proxy(attempt, proxy, outcome, time);
        }
        if !outcome.is_success() {
            return;
        }
        let Some(target) = &attempt.target else { return };
        self.note(actor, Goal::Resolve(target.host.clone()), time);
        for goal in goals_of(attempt) {
            if attempt.proxy.is_none() && !attempt.actor.process.own_network {
                self.note(ANYONE, goal.clone(), time);
            }
            self.note(actor, goal, time);
        }
        if attempt.proxy.is_none() {
            self.note_peer(attempt, target);
            self.note(actor, Goal::Port { port: peer.port(), is_ipv4: peer.is_ipv4() }, time);
        }
    }

    fn note_proxy(&mut self, attempt: &Attempt, proxy: &Target, outcome: Outcome, time: Micros) {
        let actor = attempt.actor.key;
        let may_be_dialling = outcome == Outcome::Unknown && attempt.protocol.is_none();
        if outcome.is_failed_dial() || may_be_dialling {
            return;
        }
        self.note(actor, Goal::DialProxy(proxy.host.clone()), time);
        self.note_peer(attempt, proxy);
        if attempt.sent_credentials && outcome != Outcome::AuthRequired {
            self.note(actor, Goal::SendLogin(proxy.host.clone()), time);
        }
        let got_past_login = matches!(outcome, Outcome::Served | Outcome::Denied | Outcome::TlsAborted);
        if got_past_login && attempt.sent_credentials {
            self.note(actor, Goal::LogIn(proxy.host.clone()), time);
        }
        let was_greeted = attempt.protocol.is_some() && outcome == Outcome::Connected;
        if attempt.target.is_some() || was_greeted || outcome == Outcome::AuthRequired {
            self.note(actor, Goal::HearFromProxy(proxy.clone()), time);
        }
    }

    /// Notes what a resolver's answer has shown to work. `host` is the name without any search domain.
    pub fn note_answer(&mut self, actor: u64, host: &Host, key: &LookupKey, time: Micros) {
        if !key.answer.is_silence() {
            self.note(actor, Goal::HearAbout(host.clone()), time);
            self.note(actor, Goal::HearFromResolver(key.resolver), time);
        }
        if key.answer == Answer::Resolved {
            self.note(actor, Goal::ResolveLabel(host.first_label().to_owned()), time);
            self.note(actor, Goal::Resolve(host.clone()), time);
        }
    }

    /// What a row of connections amounts to, before its trend is known.
    pub fn judge_connection(&self, attempt: &Attempt, tally: &Tally, moment: Moment) -> (Status, Excuse) {
        let Evidence::Connection { peer, outcome, .. } = attempt.evidence else {
            return (Status::Undecided, Excuse::NONE);
        };
        if !outcome.is_failure() {
            return (if outcome.is_success() { Status::Worked } else { Status::Undecided }, Excuse::NONE);
        }
        let time = match &attempt.proxy {
            Some(proxy) => self.excuse_at_proxy(attempt, proxy, outcome),
            None => self.excuse_of_dial(attempt, outcome),
        };
        let mut status = status_of_failure(tally, time, moment);
        if status == Status::Failed && outcome == Outcome::Stalled {
            status = status_of_silence(tally, moment);
        }
        let dialled = attempt.proxy.clone().or(attempt.target.clone());
        let peers =
            dialled.and_then(|dialled| self.peers.get(&(attempt.actor.key, dialled))).map_or(&[][..], Vec::as_slice);
        let excuse = Excuse {
            is_later: time.is_some_and(|time| time >= tally.last_start),
            has_other_address: outcome.is_failed_dial() && peers.iter().any(|other| *other != peer),
            has_ever_worked: peers.contains(&peer),
        };
        (status, excuse)
    }

    fn excuse_at_proxy(&self, attempt: &Attempt, proxy: &Target, outcome: Outcome) -> Option<Micros> {
        let actor = attempt.actor.key;
        if outcome.is_failed_dial() {
            return self.latest(actor, [Goal::DialProxy(proxy.host.clone())]);
        }
        let reached = self.latest(actor, goals_of(attempt));
        if outcome == Outcome::AuthRequired {
            let login = self.latest(actor, [Goal::LogIn(proxy.host.clone())]);
            if attempt.sent_credentials {
                return login.max(reached);
            }
            if login.is_some() && attempt.count <= CHALLENGES_IN_ROUND {
                return Some(Micros::MAX);
            }
            return self.latest(actor, [Goal::SendLogin(proxy.host.clone())]).max(reached);
        }
        // A greeting has no target, and is over once a request follows it.
        if attempt.target.is_none() && outcome != Outcome::WrongProtocol {
            return self.latest(actor, [Goal::HearFromProxy(proxy.clone())]);
        }
        reached
    }

    fn excuse_of_dial(&self, attempt: &Attempt, outcome: Outcome) -> Option<Micros> {
        let actor = attempt.actor.key;
        let peer = attempt.peer()?;
        let host = &attempt.target.as_ref()?.host;
        let mut goals = goals_of(attempt);
        // Without a name, only the port ties the two families together.
        if host.address().is_some() || host.is_loopback() {
            goals.push(Goal::Port { port: peer.port(), is_ipv4: !peer.is_ipv4() });
        }
        let own = self.latest(actor, goals);
        // A family without a route fails at every dial, also after the last that worked.
        if own.is_some() && outcome == Outcome::NoRoute && peer.is_ipv6() {
            return Some(Micros::MAX);
        }
        if outcome == Outcome::Refused { own.max(self.latest(ANYONE, goals_of(attempt))) } else { own }
    }

    /// What a row of failed DNS questions amounts to, before its trend is known.
    pub fn judge_lookup(
        &self,
        attempt: &Attempt,
        tally: &Tally,
        may_be_guess: bool,
        moment: Moment,
    ) -> (Status, Excuse) {
        let time = self.excuse_of_lookup(attempt, tally, may_be_guess);
        let is_later = time.is_some_and(|time| time >= tally.last_start);
        (status_of_failure(tally, time, moment), Excuse { is_later, ..Excuse::NONE })
    }

    fn excuse_of_lookup(&self, attempt: &Attempt, tally: &Tally, may_be_guess: bool) -> Option<Micros> {
        let actor = attempt.actor.key;
        let Evidence::Lookup { resolver, answer } = attempt.evidence else { return None };
        let host = &attempt.target.as_ref().or(attempt.proxy.as_ref())?.host;
        if answer == Answer::OtherUnanswered && !self.resolvers.contains(&resolver) {
            return self.latest(actor, [Goal::HearFromResolver(resolver)]);
        }
        // A and AAAA are asked together, so either may be answered first.
        let resolved = self.latest(actor, [Goal::Resolve(host.clone())]).map(|time| time.saturating_add(SETTLE));
        let mut excuse = resolved.max(self.latest(actor, [Goal::DialProxy(host.clone())]));
        if may_be_guess {
            let searched = self.latest(actor, [Goal::ResolveLabel(host.first_label().to_owned())]);
            excuse = excuse.max(searched.filter(|time| time.saturating_sub(SEARCH) <= tally.last_start));
        }
        if answer.is_silence() {
            excuse = excuse.max(self.latest(actor, [Goal::HearAbout(host.clone()), Goal::HearFromResolver(resolver)]));
        }
        excuse
    }
}

/// The target by its name and, for a direct dial, by its address.
fn goals_of(attempt: &Attempt) -> Vec<Goal> {
    let mut goals: Vec<Goal> = attempt.target.iter().cloned().map(Goal::Reach).collect();
    if attempt.proxy.is_none() {
        goals.extend(attempt.peer().map(|peer| Goal::Reach(peer.into())));
    }
    goals
}

/// `excuse` is the time of the latest success that belongs to the failures.
fn status_of_failure(tally: &Tally, excuse: Option<Micros>, moment: Moment) -> Status {
    if excuse.is_some_and(|excuse| excuse >= tally.last_start) {
        return Status::Undecided;
    }
    let Moment::Live(now) = moment else { return Status::Failed };
    let ends = tally.marks.into_iter().chain([tally.last_end]);
    let mut unexcused = ends.filter(|end| excuse.is_none_or(|excuse| excuse < *end));
    if unexcused.any(|end| end.saturating_add(SETTLE) <= now) { Status::Failed } else { Status::Undecided }
}

fn status_of_silence(tally: &Tally, moment: Moment) -> Status {
    if tally.longest >= LONG_STALL {
        return Status::Failed;
    }
    // While the watch goes on, the answer may still come.
    if tally.longest < SHORT_WAIT || moment != Moment::Final {
        return Status::Undecided;
    }
    if tally.count >= MANY_SILENCES { Status::Failed } else { Status::Silent }
}
