//! What `--ca` does for the programs that a trace saw refuse a certificate. They may have ended since.
//!
//! A trace may be forged, so no edit is chosen from it.

use proxytrace_core::{
    event::{Holder, Standing, TrustAudit, TrustCheck},
    trust::{Origin, Source},
};

use super::tasks::{Task, service_of};
use crate::{
    diagnose::{Detail, stores},
    repair::{
        obstacle::{Obstacle, TrustObstacle},
        plan::{Repair, RepairKind},
    },
};

/// Turns each repair of a refusal that the plan reaches into a remark. The others stay, with the way to do them by hand.
/// Returns the containers among the programs, whose commands are still to be made.
pub fn review_refusals(repairs: &mut [Repair], tasks: &[Task], after: &TrustAudit) -> Vec<TrustCheck> {
    let mut containers = Vec::new();
    for repair in repairs.iter_mut().filter(|repair| !repair.refusals.is_empty()) {
        let mut missed: Vec<&TrustCheck> = repair.refusals.iter().collect();
        missed.retain(|refusal| !is_reached(refusal, tasks, after));
        if missed.is_empty() {
            repair.kind = RepairKind::Remark;
            repair.obstacle = Some(Obstacle::Trust(TrustObstacle::NotReplayed));
            continue;
        }
        repair.obstacle = Some(Obstacle::Trust(TrustObstacle::NotReached));
        for refusal in
            missed.into_iter().filter(|refusal| !refusal.store.sources.is_empty() || !refusal.store.is_assumed)
        {
            if refusal.is_contained() {
                containers.push(refusal.clone());
            } else {
                let way = stores::own_way(&refusal.store, false);
                repair.instructions.notes.extend(way.map(|text| Detail::new("help", text)));
            }
        }
    }
    containers
}

/// Whether the store that the program read, or that it reads at its next start, will have the authority.
fn is_reached(refusal: &TrustCheck, tasks: &[Task], after: &TrustAudit) -> bool {
    if refusal.is_contained() {
        return false;
    }
    let has_it = |check: &&TrustCheck| matches!(check.standing, Standing::Trusts | Standing::AfterRestart);
    let mut trusting = after.checks.iter().filter(has_it);
    if refusal.store.follows_system() {
        return trusting.any(|check| check.holder == Holder::System);
    }
    let is_alike = |check: &TrustCheck| {
        let is_same_start = match service_of(refusal) {
            Some(unit) => service_of(check) == Some(unit),
            None => check.holder == Holder::Installed,
        };
        is_same_start && check.store.runtime == refusal.store.runtime && chosen(check) == chosen(refusal)
    };
    trusting.any(is_alike) || tasks.iter().any(|task| task.planned_edit().is_some() && is_alike(&task.check))
}

/// The files that a setting or the program's own installation chose.
fn chosen(check: &TrustCheck) -> Vec<&str> {
    let is_chosen = |source: &&Source| source.origin != Origin::System && !source.is_system;
    check.store.sources.iter().filter(is_chosen).map(|source| source.path.as_str()).collect()
}
