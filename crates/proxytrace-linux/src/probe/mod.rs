//! The only code that sends anything off the node. It tries routes, and reports each as a watch's events would.
//!
//! `send` makes the requests. The other modules choose who is probed, with which route, resolver and trust.

mod dns;
mod plan;
mod route;
mod send;
#[cfg(test)]
mod tests;
mod trust;

use dns::Resolver;
pub use plan::{ProbePlan, ProbeRequest};
use proxytrace_core::event::{Event, Node};
use proxytrace_sources::node::{Root, network};
pub use route::Route;
pub use send::{Goal, status_of};
use send::{Job, Trust};

/// One event for each request.
pub fn run(requests: &[ProbeRequest], root: &Root, node: &Node) -> Vec<Event> {
    // The survey has reported any problem with this file.
    let hosts = network::read_hosts(root, &mut Vec::new());
    let node_trust = trust::of_node(root);
    let jobs: Vec<Job> = requests.iter().map(|request| job(root, &node_trust, request)).collect();
    send::try_routes(&jobs, &Resolver::new(node, hosts))
}

fn job(root: &Root, node_trust: &Trust, request: &ProbeRequest) -> Job {
    Job {
        process: request.process,
        pid: request.pid,
        client: request.client,
        route: request.route.clone(),
        goal: request.goal,
        trust: trust::with_files(node_trust, root, request.authorities.as_deref().unwrap_or_default()),
        verifies_server: request.authorities.is_some(),
    }
}
