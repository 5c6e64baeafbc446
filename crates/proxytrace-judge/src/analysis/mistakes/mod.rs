//! The fifth stage: gathers faults into one group for each program, and those into mistakes.
//!
//! A mistake is one thing to change in one place, however many actors and copies it reached.

mod group;
mod key;

use std::cmp::Reverse;

pub use group::{FaultGroup, attempts_of, identity};
use indexmap::IndexMap;
pub use key::MistakeKey;

use proxytrace_core::catalog::ProgramRole;

use super::{
    causes::Reason,
    context::{Context, Moment},
    faults::Fault,
    verdict::{Basis, FindingKey, Severity},
};
use crate::model::ResolvedBy;

/// Says whether the faults of one identity are wanted. No time is spent on the causes of unwanted ones.
pub type Selection<'a> = &'a dyn Fn(&FindingKey, &[Fault]) -> bool;

/// The groups that have one key.
pub struct Mistake<'a> {
    pub key: MistakeKey,
    /// The most severe first, and observed ones before predicted ones.
    pub groups: Vec<FaultGroup<'a>>,
}

impl<'a> Mistake<'a> {
    /// The first group, which represents the others.
    pub fn lead(&self) -> &FaultGroup<'a> {
        &self.groups[0]
    }

    /// Whether all its faults are notes.
    pub fn is_note(&self) -> bool {
        self.lead().lead().severity == Severity::Note
    }
}

/// The mistakes behind these faults, the most severe first.
pub fn all<'a>(context: &Context<'a>, faults: &[Fault<'a>], selection: Selection) -> Vec<Mistake<'a>> {
    let mut groups = selected_groups(context, faults, selection);
    drop_inherited_lists(&mut groups);
    groups.sort_by_key(|group| {
        let lead = group.lead();
        // Among predictions the control plane leads, because the shell's copy matters only through the control plane.
        let is_control_plane =
            group.identity.is_predicted && lead.attempt.actor.program.role == ProgramRole::ControlPlane;
        Reverse((lead.severity, lead.resolution.is_none(), lead.basis != Basis::Predicted, is_control_plane))
    });
    gather_by_key(groups)
}

fn selected_groups<'a>(context: &Context<'a>, faults: &[Fault<'a>], selection: Selection) -> Vec<FaultGroup<'a>> {
    let mut by_identity = IndexMap::<_, Vec<Fault>>::new();
    for fault in faults {
        let is_resolved = fault.resolution.is_some();
        by_identity.entry((reported_identity(context, fault), is_resolved)).or_default().push(*fault);
    }
    let mut groups = Vec::new();
    for ((identity, _), faults) in by_identity {
        if selection(&identity, &faults) {
            groups.extend(group::by_cause(context, &identity, faults));
        }
    }
    groups
}

fn gather_by_key(groups: Vec<FaultGroup>) -> Vec<Mistake> {
    let mut by_key = IndexMap::<MistakeKey, Vec<FaultGroup>>::new();
    for mut group in groups {
        // The restart that another finding asks for must wait until the files are mended, so the two are one fix.
        if group.actor().running_with.is_some()
            && let Some(stale) = by_key.get_mut(&key::of_restart(group.actor()))
        {
            stale.push(FaultGroup { is_repetition: true, ..group });
            continue;
        }
        let earlier = by_key.entry(key::of(&group)).or_default();
        group.is_repetition = earlier.iter().any(|earlier| repeats(&group, earlier));
        earlier.push(group);
    }
    by_key.into_iter().map(|(key, groups)| Mistake { key, groups }).collect()
}

/// The identity to group a fault under. In the final report, an ended outage is one finding for all programs it hit.
fn reported_identity(context: &Context, fault: &Fault) -> FindingKey {
    let is_outage = fault.resolution.is_some_and(|resolution| resolution.resolved_by == ResolvedBy::PeerReturned);
    if !is_outage || context.moment != Moment::Final {
        return identity(fault);
    }
    let proxy = fault.attempt.proxy.as_ref().map(ToString::to_string).unwrap_or_default();
    FindingKey { owner: proxy, ..identity(fault) }
}

/// Drops the predictions for processes that only inherit a malformed list, if that list has been seen to fail.
fn drop_inherited_lists(groups: &mut Vec<FaultGroup>) {
    let observed = groups.iter().filter(|group| !group.identity.is_predicted);
    let reported: Vec<&str> = observed.filter_map(malformed_list).collect();
    groups.retain(|group| {
        let is_inherited = group.identity.is_predicted && !group.actor().comes_from_files();
        !is_inherited || malformed_list(group).is_none_or(|list| !reported.contains(&list))
    });
}

fn malformed_list<'a>(group: &FaultGroup<'a>) -> Option<&'a str> {
    match group.cause.reason {
        Reason::MalformedList(list) => Some(list.value()),
        _ => None,
    }
}

/// Whether the group is a prediction that adds nothing to an earlier group of the same mistake.
fn repeats(group: &FaultGroup, earlier: &FaultGroup) -> bool {
    if !group.identity.is_predicted {
        return false;
    }
    let actor = group.actor();
    // Each Kubernetes object is reported, even if several use one ConfigMap.
    if actor.is_spec() && actor.owner != earlier.actor().owner {
        return false;
    }
    // The file of a unit that is not the cluster's is changed only if a finding names that unit.
    let is_other_unit = actor.has_unit_files() && actor.unit.is_none();
    // No edit names a managed file, so the file needs a finding of its own.
    let is_managed = actor.settings.is_some_and(|settings| settings.managed_by.is_some());
    if (is_other_unit || is_managed) && group.path() != earlier.path() {
        return false;
    }
    let has_same_cause = group.cause.reason.cause() == earlier.cause.reason.cause();
    let has_same_code = group.identity.code == earlier.identity.code;
    let is_other_copy = group.identity.owner != earlier.identity.owner;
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
            let reported = mistake.groups.iter().filter(|group| !group.is_repetition);
            reported.map(|group| group.actor().name()).collect::<Vec<_>>().join(" ")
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
