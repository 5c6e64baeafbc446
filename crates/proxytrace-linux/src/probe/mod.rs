//! The only code that sends anything off the node. It tries routes, and reports each as a watch's events would.

mod dial;
mod dns;
mod http;
mod plan;
mod route;
mod socks;
#[cfg(test)]
mod tests;
mod tls;
mod trust;

use std::{collections::HashMap, thread};

use dial::Attempt;
use dns::Resolver;
pub use http::status_of;
pub use plan::{Goal, ProbePlan, ProbeRequest};
use proxytrace_core::{
    event::{Connection, Event, Lookup, Node, Outcome},
    text::distinct,
};
use proxytrace_sources::node::{Root, network};
pub use route::Route;
use trust::Trust;

const MAX_PARALLEL_ROUTES: usize = 32;

/// One event for each request. A route is tried once, however many consumers share it.
pub fn run(requests: &[ProbeRequest], root: &Root, node: &Node) -> Vec<Event> {
    // The survey has reported any problem with this file.
    let hosts = network::read_hosts(root, &mut Vec::new());
    let resolver = Resolver::new(node, hosts);
    let trust = Trust::of_node(root);
    let attempt = |route| dial::attempt(route, &resolver, &|chain, host| trust.flaw(chain, host));
    let mut attempts = HashMap::new();
    for routes in distinct(requests.iter().map(|request| &request.route)).chunks(MAX_PARALLEL_ROUTES) {
        thread::scope(|scope| {
            let threads: Vec<_> = routes.iter().map(|route| (*route, scope.spawn(|| attempt(route)))).collect();
            for (route, thread) in threads {
                attempts.insert(route, thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
        });
    }
    requests.iter().map(|request| event(root, &trust, request, &attempts[&request.route])).collect()
}

/// What came of one consumer's request, with the certificate judged by what that consumer trusts.
fn event(root: &Root, trust: &Trust, request: &ProbeRequest, attempt: &Attempt) -> Event {
    let ProbeRequest { process, pid, .. } = *request;
    let elapsed = attempt.elapsed;
    let ending = match &attempt.ending {
        Ok(ending) => ending,
        Err(failure) => {
            let dns::LookupFailure { name, resolver, answer } = failure.clone();
            return Event::Lookup(Lookup { time: 0, elapsed, process, pid, name, resolver, answer });
        }
    };
    let mut connection = Connection { elapsed, process, pid, ..ending.connection.clone() };
    if let Some(own) = &request.authorities
        && !ending.chain.is_empty()
        && let Some(flaw) = trust.with(root, own).flaw(&ending.chain, &request.route.url.target.host)
    {
        tls::reject(&mut connection, flaw);
    }
    // The proxy has let the consumer in, and the consumer does not need this target.
    if request.goal == Goal::Proxy && matches!(connection.outcome, Outcome::Served | Outcome::Denied | Outcome::Unknown)
    {
        connection = Connection { request: None, outcome: Outcome::Connected, reply: None, ..connection };
    }
    Event::Connection(connection)
}
