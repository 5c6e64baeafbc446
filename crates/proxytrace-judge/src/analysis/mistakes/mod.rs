//! The fifth stage: gathers faults into one accusation for each program, and those into mistakes.
//!
//! A mistake is one thing to change at one origin, however many actors and copies it reached.

mod accusation;
mod origin;

use std::cmp::Reverse;

pub use accusation::{Accusation, identity};
use indexmap::IndexMap;
pub use origin::Origin;

use proxytrace_core::{catalog::Role, event::ConsumerKind};

use super::{
    causes::Reason,
    context::{Context, Moment},
    faults::Fault,
    verdict::{Basis, Identity, Severity},
};
use crate::model::Cure;

/// Says whether the faults of one identity are wanted. No time is spent on the causes of unwanted ones.
pub type Selection<'a> = &'a dyn Fn(&Identity, &[Fault]) -> bool;

/// The accusations that have one origin.
pub struct Mistake<'a> {
    pub origin: Origin,
    /// The most severe first, and observed ones before predicted ones.
    pub accusations: Vec<Accusation<'a>>,
}

impl<'a> Mistake<'a> {
    /// The first accusation, which represents the others.
    pub fn lead(&self) -> &Accusation<'a> {
        &self.accusations[0]
    }

    /// Whether all its faults are notes.
    pub fn is_note(&self) -> bool {
        self.lead().lead().severity == Severity::Note
    }
}

/// The mistakes behind these faults, the most severe first.
pub fn all<'a>(context: &Context<'a>, faults: &[Fault<'a>], selection: Selection) -> Vec<Mistake<'a>> {
    let mut accusations = selected_accusations(context, faults, selection);
    drop_inherited_lists(&mut accusations);
    accusations.sort_by_key(|accusation| {
        let lead = accusation.lead();
        // Among predictions the control plane leads, because the shell's copy matters only through the control plane.
        let is_control_plane =
            accusation.identity.is_predicted && lead.attempt.actor.program.role == Role::ControlPlane;
        Reverse((lead.severity, lead.resolution.is_none(), lead.basis != Basis::Predicted, is_control_plane))
    });
    group_by_origin(accusations)
}

fn selected_accusations<'a>(context: &Context<'a>, faults: &[Fault<'a>], selection: Selection) -> Vec<Accusation<'a>> {
    let mut by_identity = IndexMap::<_, Vec<Fault>>::new();
    for fault in faults {
        let is_resolved = fault.resolution.is_some();
        by_identity.entry((reported_identity(context, fault), is_resolved)).or_default().push(*fault);
    }
    let mut accusations = Vec::new();
    for ((identity, _), faults) in by_identity {
        if selection(&identity, &faults) {
            accusations.extend(accusation::by_cause(context, &identity, faults));
        }
    }
    accusations
}

fn group_by_origin(accusations: Vec<Accusation>) -> Vec<Mistake> {
    let mut by_origin = IndexMap::<Origin, Vec<Accusation>>::new();
    for mut accusation in accusations {
        // The restart that another finding asks for must wait until the files are mended, so the two are one fix.
        if accusation.actor().running_with.is_some()
            && let Some(stale) = by_origin.get_mut(&origin::of_restart(accusation.actor()))
        {
            stale.push(Accusation { is_repetition: true, ..accusation });
            continue;
        }
        let earlier = by_origin.entry(origin::of(&accusation)).or_default();
        accusation.is_repetition = earlier.iter().any(|earlier| repeats(&accusation, earlier));
        earlier.push(accusation);
    }
    by_origin.into_iter().map(|(origin, accusations)| Mistake { origin, accusations }).collect()
}

/// The identity to group a fault under. In the final report, an ended outage is one finding for all programs it hit.
fn reported_identity(context: &Context, fault: &Fault) -> Identity {
    let is_outage = fault.resolution.is_some_and(|resolution| resolution.cure == Cure::PeerReturned);
    if !is_outage || context.moment != Moment::Final {
        return identity(fault);
    }
    let proxy = fault.attempt.proxy.as_ref().map(ToString::to_string).unwrap_or_default();
    Identity { owner: proxy, ..identity(fault) }
}

/// Drops the predictions for processes that only inherit a malformed list, if that list has been seen to fail.
fn drop_inherited_lists(accusations: &mut Vec<Accusation>) {
    let observed = accusations.iter().filter(|accusation| !accusation.identity.is_predicted);
    let reported: Vec<&str> = observed.filter_map(malformed_list).collect();
    accusations.retain(|accusation| {
        let is_inherited = accusation.identity.is_predicted && !accusation.actor().comes_from_files();
        !is_inherited || malformed_list(accusation).is_none_or(|list| !reported.contains(&list))
    });
}

fn malformed_list<'a>(accusation: &Accusation<'a>) -> Option<&'a str> {
    match accusation.cause.reason {
        Reason::MalformedList(list) => Some(list.value()),
        _ => None,
    }
}

/// Whether the accusation is a prediction that adds nothing to an earlier accusation of the same mistake.
fn repeats(accusation: &Accusation, earlier: &Accusation) -> bool {
    if !accusation.identity.is_predicted {
        return false;
    }
    let actor = accusation.actor();
    // Each Kubernetes object is reported, even if several use one ConfigMap.
    if actor.is_spec() && actor.owner != earlier.actor().owner {
        return false;
    }
    // The file of a unit that is not the cluster's is changed only if a finding names that unit.
    let is_other_unit = actor.kind() == Some(ConsumerKind::Unit) && actor.unit.is_none();
    // No edit names a managed file, so the file needs a finding of its own.
    let is_managed = actor.settings.is_some_and(|settings| settings.managed_by.is_some());
    if (is_other_unit || is_managed) && accusation.path() != earlier.path() {
        return false;
    }
    let has_same_cause = accusation.cause.reason.cause() == earlier.cause.reason.cause();
    let has_same_code = accusation.identity.code == earlier.identity.code;
    let is_other_copy = accusation.identity.owner != earlier.identity.owner;
    has_same_cause || (has_same_code && (is_other_copy || !earlier.identity.is_predicted))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::analysis::testing::{Events, PROXY};

    /// For each mistake, the programs that are reported under it.
    fn mistakes(events: Events) -> Vec<String> {
        let describe = |mistake: &Mistake| {
            let reported = mistake.accusations.iter().filter(|accusation| !accusation.is_repetition);
            reported.map(|accusation| accusation.actor().name()).collect::<Vec<_>>().join(" ")
        };
        events.analyse(|analysis| analysis.mistakes.iter().map(|(mistake, _)| describe(mistake)).collect())
    }

    #[test]
    fn one_list_is_one_mistake_in_every_copy_but_a_workloads() {
        let variables = [("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")];
        let events = Events::new().profile(&variables).manifest("kube-apiserver", &variables);
        let events = events.manifest("kube-scheduler", &variables);
        let events = events.process("kubeadm", json!({}), &variables).request("192.168.50.10:6443", "denied");
        let events = events.process("kube-scheduler", json!({"pod": "kube-system/kube-scheduler-node1"}), &variables);
        let events = events.request("192.168.50.10:6443", "denied");
        let events = events.process("cart", json!({"pod": "shop/cart"}), &variables).request("a.b.svc:443", "denied");
        assert_eq!(mistakes(events), ["kubeadm kube-scheduler", "cart"]);
    }

    #[test]
    fn a_proxy_that_is_down_is_one_mistake_for_everyone() {
        let variables = [("HTTPS_PROXY", PROXY)];
        let events = Events::new().process("a", json!({"pod": "x/a"}), &variables).dial("10.20.0.2:3128", "refused");
        let events = events.process("b", json!({"pod": "x/b"}), &variables).dial("10.20.0.2:3128", "refused");
        assert_eq!(mistakes(events), ["a b"]);
    }
}
