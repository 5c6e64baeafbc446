//! `proxy-unreachable`: the client cannot use the proxy's URL, cannot resolve its name, or cannot connect to it.
//!
//! Every request that needs the proxy fails.
//!
//! Example: a container has `HTTPS_PROXY=http://127.0.0.1:3128`, and so dials itself and not the node.

use std::net::IpAddr;

use proxytrace_core::event::Route;

use super::fault::{Obstacle, Symptom};
use crate::analysis::{
    attempts::{Attempt, Evidence},
    context::Context,
    verdict::Severity,
};

/// Accuses an attempt that could not resolve or dial its proxy.
pub fn accuse(context: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    let obstacle = match attempt.evidence {
        Evidence::Predicted { .. } if attempt.target.is_none() => Obstacle::Url,
        _ if attempt.proxy.is_none() || !attempt.has_failed() => return None,
        Evidence::Lookup { .. } => Obstacle::Name,
        Evidence::Connection { peer, outcome, .. } if outcome.is_failed_dial() => {
            obstacle_to_dial(context, attempt, peer.ip())
        }
        _ => return None,
    };
    Some((Symptom::ProxyUnreachable(obstacle), Severity::Error))
}

/// Why the dial to the proxy at this address failed.
fn obstacle_to_dial(context: &Context, attempt: &Attempt, address: IpAddr) -> Obstacle {
    if address.is_loopback() && attempt.actor.process.own_network {
        return Obstacle::ContainerLoopback;
    }
    if attempt.has_inferred_proxy {
        return Obstacle::BehindService;
    }
    let is_on_node = context.model.node.addresses.contains(&address);
    let is_service = attempt.proxy.as_ref().is_some_and(|proxy| context.cluster.is_service(&proxy.host));
    let is_routed_to_containers = context.cluster.route_to(address).is_some_and(Route::is_container_network);
    if is_routed_to_containers && !is_on_node && !is_service { Obstacle::Bridge } else { Obstacle::Network }
}
