//! Finds, for a failure, another actor that got through, and what differs between the two.
//!
//! This needs no knowledge of the program. For example, a pod cannot reach the proxy while containerd can. So the proxy
//! runs and its address is right, and what differs is the network namespace.

use foldhash::HashMap;
use proxytrace_core::{
    event::{Outcome, Protocol},
    target::{Host, Target},
};

use super::fault::{Difference, Neighbour, Symptom};
use crate::analysis::attempts::Attempt;

/// How many of the latest successes at one host or proxy are compared.
const COMPARED: usize = 16;

/// The attempts that got through, the latest first.
pub struct Neighbours<'a> {
    by_host: HashMap<&'a Host, Vec<&'a Attempt<'a>>>,
    /// Those to which the proxy gave any answer.
    by_proxy: HashMap<&'a Target, Vec<&'a Attempt<'a>>>,
}

impl<'a> Neighbours<'a> {
    /// Keeps only what bears on the failures among these attempts.
    pub fn new(attempts: &'a [Attempt<'a>]) -> Self {
        let failed = || attempts.iter().filter(|attempt| attempt.has_failed());
        let mut by_host: HashMap<_, Vec<_>> = failed().flat_map(hosts_of).map(|host| (host, Vec::new())).collect();
        let mut by_proxy: HashMap<_, Vec<_>> =
            failed().filter_map(|attempt| Some((attempt.proxy.as_ref()?, Vec::new()))).collect();
        for attempt in attempts.iter().filter(|attempt| !attempt.actor.program.is_relay()) {
            if has_got_through(attempt) {
                for host in hosts_of(attempt) {
                    by_host.get_mut(host).into_iter().for_each(|list| list.push(attempt));
                }
            }
            if attempt.reply().is_some()
                && let Some(list) = attempt.proxy.as_ref().and_then(|proxy| by_proxy.get_mut(proxy))
            {
                list.push(attempt);
            }
        }
        for list in by_host.values_mut().chain(by_proxy.values_mut()) {
            list.sort_by_key(|attempt| std::cmp::Reverse(attempt.last_end));
            list.truncate(COMPARED);
        }
        Self { by_host, by_proxy }
    }

    /// The success of another actor that differs least from this failure.
    pub fn of(&self, failure: &Attempt, symptom: Symptom) -> Option<Neighbour<'a>> {
        if !failure.has_failed() {
            return None;
        }
        let candidates: Vec<&Attempt> = match symptom {
            Symptom::ProxyUnreachable(_) => self.by_proxy.get(failure.proxy.as_ref()?)?.clone(),
            Symptom::ProxyAuth | Symptom::LoginScheme => {
                self.by_proxy.get(failure.proxy.as_ref()?)?.iter().copied().filter(|other| other.worked()).collect()
            }
            Symptom::InternalViaProxy | Symptom::ProxyScheme { .. } | Symptom::TunnelCut => return None,
            _ => {
                let at_host = hosts_of(failure).filter_map(|host| self.by_host.get(host)).flatten().copied();
                at_host.filter(|other| has_come_further(other, failure)).collect()
            }
        };
        let others = candidates.into_iter().filter(|other| other.actor.key != failure.actor.key);
        let neighbours = others.map(|attempt| Neighbour { attempt, is_later: attempt.last_end >= failure.first_start });
        neighbours.min_by_key(|neighbour| {
            let differences = differences(failure, neighbour.attempt);
            (!neighbour.is_later, differences.contains(&Difference::Route), differences.len())
        })
    }
}

/// The target's host, and the name that it is known to be the address of.
fn hosts_of<'a>(attempt: &'a Attempt<'a>) -> impl Iterator<Item = &'a Host> {
    attempt.target.iter().map(|target| &target.host).chain(attempt.target_name)
}

fn has_got_through(attempt: &Attempt) -> bool {
    attempt.worked() && attempt.outcome().is_some_and(Outcome::is_success)
}

/// Whether the success was at the same port, and passed the point at which the failure stopped.
fn has_come_further(success: &Attempt, failure: &Attempt) -> bool {
    let port = |attempt: &Attempt| attempt.target.as_ref().and_then(|target| target.port);
    if port(failure).is_some() && port(failure) != port(success) {
        return false;
    }
    // A proxy has other rules for tunnels than for plain requests.
    let is_same_proxy = failure.proxy.is_some() && failure.proxy == success.proxy;
    if is_same_proxy && failure.protocol.is_some() && failure.protocol != success.protocol {
        return false;
    }
    let has_failed_in_tls = failure.failed_course().is_some() || failure.protocol == Some(Protocol::Tls);
    !has_failed_in_tls || success.courses.is_some_and(|courses| courses.used > 0)
}

/// What differs between a failure and a success, the likeliest cause first.
pub fn differences(failure: &Attempt, success: &Attempt) -> Vec<Difference> {
    let [own, other] = [failure, success].map(|attempt| &attempt.actor.process);
    let has_same_route = failure.proxy == success.proxy;
    let hosts = failure.target.as_ref().zip(success.target.as_ref()).map(|(own, other)| (&own.host, &other.host));
    let has_other_form = hosts.is_some_and(|(own, other)| own.address().is_some() != other.address().is_some());
    let peers = failure.peer().zip(success.peer());
    let has_other_network = own.own_network != other.own_network || (own.own_network && own.place() != other.place());
    let has_other_store = own.environment.trust != other.environment.trust
        || own.place().filter(|_| own.is_contained()) != other.place().filter(|_| other.is_contained())
        || failure.client.and_then(|client| client.trust()) != success.client.and_then(|client| client.trust());
    let clients = failure.client.zip(success.client);
    let was_answered = failure.protocol.is_some();
    let may_be_distrust = matches!(failure.outcome(), Some(Outcome::TlsAborted | Outcome::TlsUnused));

    let candidates = [
        (Difference::Route, !has_same_route),
        (Difference::TrustStore, may_be_distrust && has_other_store),
        (Difference::Login, has_same_route && was_answered && failure.sent_credentials != success.sent_credentials),
        (
            Difference::NameAgainstAddress,
            was_answered
                && has_other_form
                && hosts_of(failure).any(|host| hosts_of(success).any(|other| other == host)),
        ),
        (Difference::PeerAddress, has_same_route && peers.is_some_and(|(own, other)| own.ip() != other.ip())),
        (Difference::Network, has_other_network),
        (Difference::User, !has_other_network && !was_answered && own.uid != other.uid),
        (Difference::Variables, !has_same_route && failure.actor.variables != success.actor.variables),
        (
            Difference::Library,
            (was_answered || !has_same_route) && clients.is_some_and(|(own, other)| !own.is_same_library(other)),
        ),
    ];
    candidates.into_iter().filter(|(_, differs)| *differs).map(|(difference, _)| difference).collect()
}
