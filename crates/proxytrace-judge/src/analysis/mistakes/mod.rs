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

/// Says whether the faults of one identity are wanted, which saves finding the causes of the rest.
pub type Selection<'a> = &'a dyn Fn(&Identity, &[Fault]) -> bool;

/// The accusations that have one origin.
pub struct Mistake<'a> {
    pub origin: Origin,
    /// The gravest first, and what was seen before what is predicted.
    pub accusations: Vec<Accusation<'a>>,
}

impl<'a> Mistake<'a> {
    /// The accusation that speaks for it.
    pub fn lead(&self) -> &Accusation<'a> {
        &self.accusations[0]
    }

    /// Whether nothing in it is graver than a note.
    pub fn is_note(&self) -> bool {
        self.lead().lead().severity == Severity::Note
    }
}

/// The mistakes behind these faults, the gravest first.
pub fn all<'a>(context: &Context<'a>, faults: &[Fault<'a>], selection: Selection) -> Vec<Mistake<'a>> {
    let mut by_identity = IndexMap::<_, Vec<Fault>>::new();
    for fault in faults {
        by_identity.entry((told_under(context, fault), fault.resolution.is_some())).or_default().push(*fault);
    }
    let mut accusations = Vec::new();
    for ((identity, _), faults) in by_identity {
        if selection(&identity, &faults) {
            accusations.extend(accusation::by_cause(context, &identity, faults));
        }
    }
    drop_inherited_lists(&mut accusations);
    accusations.sort_by_key(|accusation| {
        let lead = accusation.lead();
        // The control plane speaks for a prediction: the shell's copy matters only because of it.
        let is_control_plane =
            accusation.identity.is_predicted && lead.attempt.actor.program.role == Role::ControlPlane;
        Reverse((lead.severity, lead.resolution.is_none(), lead.basis != Basis::Predicted, is_control_plane))
    });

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

/// An outage that is over is one finding, however many it hit.
fn told_under(context: &Context, fault: &Fault) -> Identity {
    let is_outage = fault.resolution.is_some_and(|resolution| resolution.cure == Cure::PeerReturned);
    if !is_outage || context.moment != Moment::Final {
        return identity(fault);
    }
    Identity { owner: fault.attempt.proxy.as_ref().map(ToString::to_string).unwrap_or_default(), ..identity(fault) }
}

/// A malformed list that has been seen to fail is not told again for each process that inherits it.
fn drop_inherited_lists(accusations: &mut Vec<Accusation>) {
    let observed = accusations.iter().filter(|accusation| !accusation.identity.is_predicted);
    let told: Vec<&str> = observed.filter_map(malformed_list).collect();
    accusations.retain(|accusation| {
        let is_inherited = accusation.identity.is_predicted && !accusation.actor().comes_from_files();
        !is_inherited || malformed_list(accusation).is_none_or(|list| !told.contains(&list))
    });
}

fn malformed_list<'a>(accusation: &Accusation<'a>) -> Option<&'a str> {
    match accusation.cause.reason {
        Reason::MalformedList(list) => Some(list.value()),
        _ => None,
    }
}

fn repeats(accusation: &Accusation, earlier: &Accusation) -> bool {
    // Each object is told of, though several may take one ConfigMap.
    if !accusation.identity.is_predicted
        || accusation.actor().owner != earlier.actor().owner && accusation.actor().is_spec()
    {
        return false;
    }
    // A unit that is not the cluster's has its own file changed only under its own name.
    let actor = accusation.actor();
    let is_other_unit = actor.kind() == Some(ConsumerKind::Unit) && actor.unit.is_none();
    // No edit names a file that a tool writes, so only its own finding can.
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

    /// For each mistake, the programs that it is told of.
    fn mistakes(events: Events) -> Vec<String> {
        let describe = |mistake: &Mistake| {
            let told = mistake.accusations.iter().filter(|accusation| !accusation.is_repetition);
            told.map(|accusation| accusation.actor().name()).collect::<Vec<_>>().join(" ")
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
