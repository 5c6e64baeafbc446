//! Charges the failed dials of a service mesh to the pods that they were made for.
//!
//! A mesh accepts every dial of its pods and then dials for them, so a pod's own dial always seems to work. For
//! example, an application connects to `203.0.113.9:443` at once, while Envoy's dial to that address times out. The
//! timeout is the application's outcome.

use std::net::SocketAddr;

use foldhash::HashMap;
use proxytrace_core::{
    catalog::ProgramRole,
    event::{EXCUSE_WAIT, Outcome},
};

use super::{
    attempt::{Attempt, Evidence},
    status::{Excuse, Status},
};

/// Gives each pod's attempt the outcome of a dial that failed in its place, and excuses the relays for the rest.
pub fn charge_to_pods<'a>(of_relays: &mut [Attempt<'a>], of_clients: &mut [Attempt<'a>]) {
    let mut failed_dials = HashMap::<SocketAddr, Vec<&mut Attempt>>::default();
    for relayed in of_relays {
        let is_failed_dial = relayed.outcome().is_some_and(Outcome::is_failed_dial);
        let is_mesh = relayed.actor.program.role != ProgramRole::ProxyServer;
        match (relayed.status, relayed.peer()) {
            (Status::Failed, Some(peer)) if is_mesh && is_failed_dial => {
                failed_dials.entry(peer).or_default().push(relayed);
            }
            (Status::Failed | Status::Silent | Status::Unclear | Status::Excused(Excuse::OriginsAnswer), _) => {
                relayed.status = Status::Excused(Excuse::Relayed)
            }
            _ => {}
        }
    }
    for client in of_clients {
        let Some(peer) = client.peer() else { continue };
        let Some(dials) = failed_dials.get_mut(&peer) else { continue };
        if !client.actor.process.own_network || !has_heard_nothing(client) {
            continue;
        }
        for dial in dials {
            if let Some(outcome) = dial.outcome()
                && may_be_on_behalf_of(dial, client)
            {
                client.evidence = Evidence::Connection { peer, outcome, reply: None };
                client.dialled_by = Some(dial.actor.name());
                client.trend = dial.trend;
                // Its row may also count earlier dials, which worked.
                client.count = client.count.min(dial.count);
                dial.status = Status::Excused(Excuse::ChargedToPod);
            }
        }
    }
}

/// Whether it connected, and nothing shows that the real peer answered.
fn has_heard_nothing(client: &Attempt) -> bool {
    match client.outcome() {
        Some(Outcome::Connected) => client.protocol.is_none(),
        Some(Outcome::Waiting | Outcome::Stalled | Outcome::Closed | Outcome::Unknown) => true,
        _ => false,
    }
}

/// Whether the mesh may have dialled for this client, which tried while the dials failed.
fn may_be_on_behalf_of(dial: &Attempt, client: &Attempt) -> bool {
    let serves_its_pod = dial.actor.program.role == ProgramRole::NodeMesh || dial.actor.tenant == client.actor.tenant;
    let is_too_early = client.last_end.saturating_add(EXCUSE_WAIT) < dial.first_start;
    let is_too_late = client.first_start > dial.last_end.saturating_add(EXCUSE_WAIT);
    serves_its_pod && !is_too_early && !is_too_late
}
