//! Sends the requests, and tells what came of them. It is given routes and trusted certificates, and reads no node.

mod certificate;
mod dial;
mod http;
mod socks;
mod tls;

use std::{collections::HashMap, thread};

pub use certificate::Trust;
use dial::Attempt;
pub use http::status_of;
use proxytrace_core::{
    dialect::Client,
    event::{Connection, Event, Lookup, Outcome, ProcessId},
    text::distinct,
};

use super::{
    dns::{LookupFailure, Resolver},
    route::Route,
};

const MAX_PARALLEL_ROUTES: usize = 32;

/// One consumer on one route, with all that the sending side knows of that consumer.
pub struct Job {
    pub process: ProcessId,
    pub pid: u32,
    #[expect(dead_code)]
    pub client: Option<Client>,
    pub route: Route,
    pub goal: Goal,
    /// It judges the certificate of an `https://` proxy too.
    pub trust: Trust,
    /// This is false for a server with an authority of its own, and for one that the consumer does not verify.
    pub verifies_server: bool,
}

/// What must answer for a request to count as working.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    Target,
    /// The target only serves to make the proxy answer.
    Proxy,
}

/// One event for each job. A route is tried once, however many jobs share it.
/// The sockets are made in the network namespace of the calling thread.
pub fn try_routes(jobs: &[Job], resolver: &Resolver) -> Vec<Event> {
    let attempt = |route: &Route| {
        let on_route = || jobs.iter().filter(|job| job.route == *route);
        dial::attempt(route, resolver, &|chain, host| on_route().map(|job| job.trust.flaw(chain, host)).min().flatten())
    };
    let mut attempts = HashMap::new();
    for routes in distinct(jobs.iter().map(|job| &job.route)).chunks(MAX_PARALLEL_ROUTES) {
        thread::scope(|scope| {
            let threads: Vec<_> = routes.iter().map(|route| (*route, scope.spawn(|| attempt(route)))).collect();
            for (route, thread) in threads {
                attempts.insert(route, thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            }
        });
    }
    jobs.iter().map(|job| event(job, &attempts[&job.route])).collect()
}

/// What came of one consumer's request, with the certificate judged by what that consumer trusts.
fn event(job: &Job, attempt: &Attempt) -> Event {
    let Job { process, pid, .. } = *job;
    let elapsed = attempt.elapsed;
    let ending = match &attempt.ending {
        Ok(ending) => ending,
        Err(failure) => {
            let LookupFailure { name, resolver, answer } = failure.clone();
            return Event::Lookup(Lookup { time: 0, elapsed, process, pid, name, resolver, answer });
        }
    };
    let mut connection = Connection { elapsed, process, pid, ..ending.connection.clone() };
    if job.verifies_server
        && !ending.chain.is_empty()
        && let Some(flaw) = job.trust.flaw(&ending.chain, &job.route.url.target.host)
    {
        tls::reject(&mut connection, flaw);
    }
    // The proxy has let the consumer in, and the consumer does not need this target.
    if job.goal == Goal::Proxy && matches!(connection.outcome, Outcome::Served | Outcome::Denied | Outcome::Unknown) {
        connection = Connection { request: None, outcome: Outcome::Connected, reply: None, ..connection };
    }
    Event::Connection(connection)
}
