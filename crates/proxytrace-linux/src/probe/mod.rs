//! The only code that sends anything off the node. It tries routes, and reports each as a watch's events would.

mod dial;
mod dns;
mod request;
mod socks;
mod tls;
mod trip;
mod trust;

use std::{collections::HashMap, thread};

use dial::Attempt;
pub use dial::{Login, Proxy, Route};
use dns::Resolver;
use proxytrace_core::{
    event::{Connection, Event, Lookup, Node, Outcome},
    text::distinct,
};
use proxytrace_sources::node::{Root, network};
pub use request::status_of;
pub use trip::Trip;
use trust::Trust;

const AT_ONCE: usize = 32;

/// One event for each trip. A route is tried once, however many consumers share it.
pub fn run(trips: &[Trip], root: &Root, node: &Node) -> Vec<Event> {
    let resolver = Resolver::new(node, network::hosts(root));
    let trust = Trust::of_node(root);
    let attempt = |route| dial::attempt(route, &resolver, &|chain, host| trust.flaw(chain, host));
    let mut attempts = HashMap::new();
    for routes in distinct(trips.iter().map(|trip| &trip.route)).chunks(AT_ONCE) {
        thread::scope(|scope| {
            let threads: Vec<_> = routes.iter().map(|route| (*route, scope.spawn(|| attempt(route)))).collect();
            for (route, thread) in threads {
                attempts.insert(route, thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
        });
    }
    trips.iter().map(|trip| event(root, &trust, trip, &attempts[&trip.route])).collect()
}

/// What came of one consumer's trip, with the certificate judged by what that consumer trusts.
fn event(root: &Root, trust: &Trust, trip: &Trip, attempt: &Attempt) -> Event {
    let (process, pid, elapsed) = (trip.process, trip.pid, attempt.elapsed);
    let ending = match &attempt.ending {
        Ok(ending) => ending,
        Err(dns::Failure { name, resolver, answer }) => {
            let (name, resolver, answer) = (name.clone(), *resolver, *answer);
            return Event::Lookup(Lookup { time: 0, elapsed, process, pid, name, resolver, answer });
        }
    };
    let mut connection = Connection { elapsed, process, pid, ..ending.connection.clone() };
    if let Some(own) = trip.authorities.as_ref().filter(|_| !ending.chain.is_empty())
        && let Some(flaw) = trust.with(root, own).flaw(&ending.chain, &trip.route.url.target.host)
    {
        tls::reject(&mut connection, flaw);
    }
    // The proxy has let it in, and the target is none of this consumer's.
    if trip.is_for_proxy_only && matches!(connection.outcome, Outcome::Served | Outcome::Denied | Outcome::Unknown) {
        connection = Connection { request: None, outcome: Outcome::Connected, reply: None, ..connection };
    }
    Event::Connection(connection)
}
