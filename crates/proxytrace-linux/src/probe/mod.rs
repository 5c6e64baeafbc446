//! The only code that sends anything off the node. It tries routes, and reports each as a watch's events would.
//!
//! `send` makes the requests. The other modules choose who is probed, with which route, resolver and trust.

mod dns;
mod plan;
mod route;
mod send;
#[cfg(test)]
mod tests;
mod transfers;
mod trust;

use dns::Resolver;
pub use plan::{ProbePlan, ProbeRequest};
use proxytrace_core::{
    event::{Event, Node},
    probe::ProbeClient,
};
use proxytrace_sources::node::{Root, network};
pub use route::Route;
pub use send::{Checks, Goal, Page, status_of};
use send::{Follower, Job, Trust};
use transfers::Transfers;

/// One event for each request.
pub fn run(requests: &[ProbeRequest], root: &Root, node: &Node) -> Vec<Event> {
    let node_trust = trust::of_node(root);
    let jobs: Vec<Job> = requests.iter().map(|request| job(root, &node_trust, request)).collect();
    send::try_routes(&jobs, &Checks::default(), &resolver(root, node))
}

/// Like [`run`], with these checks and the plan's pulls. The hosts that they lead to are added to the plan's requests.
pub fn run_checks(
    plan: &mut ProbePlan,
    clients: &[ProbeClient],
    checks: &Checks,
    root: &Root,
    node: &Node,
) -> Vec<Event> {
    let resolver = resolver(root, node);
    let node_trust = trust::of_node(root);
    let job = |request: &ProbeRequest| job(root, &node_trust, request);
    let jobs: Vec<Job> = plan.requests.iter().map(job).collect();
    let mut results = send::try_routes(&jobs, checks, &resolver);
    Transfers { root, clients, job: &job, follower: Follower::new(&resolver) }.run(plan, checks, &mut results);
    results
}

fn resolver(root: &Root, node: &Node) -> Resolver {
    // The survey has reported any problem with this file.
    Resolver::new(node, network::read_hosts(root, &mut Vec::new()))
}

fn job(root: &Root, node_trust: &Trust, request: &ProbeRequest) -> Job {
    Job {
        process: request.process,
        pid: request.pid,
        client: request.client,
        route: request.route.clone(),
        goal: request.goal,
        server: request.server,
        trust: trust::with_files(node_trust, root, request.authorities.as_deref().unwrap_or_default()),
        verifies_server: request.authorities.is_some(),
    }
}
