//! `proxy-unreachable`.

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
            let address = peer.ip();
            let is_own = context.model.node.addresses.contains(&address);
            let is_service = attempt.proxy.as_ref().is_some_and(|proxy| context.cluster.is_service(&proxy.host));
            if address.is_loopback() && attempt.actor.process.own_network {
                Obstacle::ContainerLoopback
            } else if attempt.has_inferred_proxy {
                Obstacle::BehindService
            } else if !is_own
                && !is_service
                && context.cluster.route_to(address).is_some_and(Route::is_container_network)
            {
                Obstacle::Bridge
            } else {
                Obstacle::Network
            }
        }
        _ => return None,
    };
    Some((Symptom::ProxyUnreachable(obstacle), Severity::Error))
}
