//! Turns a remedy into edits and commands, and tries them on the recorded attempts.

mod apply;
mod edits;
mod list;
mod replay;

use edits::Plan;

use super::{
    Case, Finding, Fix, Place,
    attempt::Attempt,
    cause::{Remedy, Why},
    group::Group,
    view::View,
};
use crate::{
    event::{Assignment, ConsumerKind, Syntax},
    proxy::Variable,
    text::{self, distinct},
};

pub fn attach<'a>(case: &Case<'a>, group: &Group<'a>, finding: &mut Finding) {
    let Some(plan) = propose_for(case, group.lead().by, &group.why, &group.attempts, group.all, finding) else {
        return;
    };
    if let Some(fix) = finding.fix.as_mut().filter(|_| !group.lead().is_predicted() && group.lead().target.is_some()) {
        fix.replay = replay::replay(case, group, &plan);
    }
}

/// For a finding that has no attempts to replay.
pub fn propose<'a>(case: &Case<'a>, by: &'a View<'a>, why: &Why<'a>, attempts: &[&Attempt], finding: &mut Finding) {
    propose_for(case, by, why, attempts, &[], finding);
}

fn propose_for<'a>(
    case: &Case<'a>,
    by: &'a View<'a>,
    why: &Why<'a>,
    accused: &[&Attempt],
    all: &[Attempt],
    finding: &mut Finding,
) -> Option<Plan<'a>> {
    let mut plan = Plan::new(case.model, by);
    match &why.remedy {
        Remedy::None => return None,
        Remedy::Restart => plan.reread(),
        Remedy::Exempt => plan.set_list(&list::whole(case, by, why, accused)),
        Remedy::Unexempt(entry) => plan.set_list(&list::without(case, by, why, entry)),
        Remedy::Rewrite(variable, value) => plan.replace(variable, value),
        Remedy::AddProxy(url) => {
            plan.add_proxy(&url.tidy(None)?);
            plan.set_list(&list::beside_new_proxy(case, by, why, all));
        }
    }
    name_places(&plan, finding);
    let commands = apply::instructions(case, &plan, finding);
    finding.fix = Some(Fix { edits: plan.edits.clone(), commands, replay: None });
    Some(plan)
}

/// Adds every copy, and the files that should exist, to the finding's settings.
fn name_places(plan: &Plan, finding: &mut Finding) {
    let own_path = finding.settings.first().map(|place| place.path.clone());
    let absent = plan.edits.iter().filter(|edit| edit.line.is_none() && edit.variable.starts_with(char::is_uppercase));
    let absent = absent.filter_map(|edit| {
        Some(Place { variable: edit.variable.clone(), path: edit.path.clone()?, line: None, column: None, value: None })
    });
    for place in plan.lines.iter().map(|line| Place::from(*line)).chain(absent) {
        if !finding.settings.contains(&place) {
            finding.settings.push(place);
        }
    }
    let is_frozen = plan.by.kind() == Some(ConsumerKind::StaticPod) || plan.by.name() == "kube-proxy";
    let mut paths = foldhash::HashSet::from_iter(own_path);
    let copies = plan.lines.iter().filter(|line| paths.insert(line.path.clone()));
    let (origins, copies): (Vec<&&Assignment>, Vec<_>) =
        copies.partition(|line| is_frozen && matches!(line.syntax, Syntax::Shell | Syntax::Pam));
    if !copies.is_empty() {
        finding.detail("also in", text::list(distinct(copies.iter().map(|line| line.location())), 8));
    }
    if let Some(origin) = origins.last() {
        finding.detail(
            "inferred",
            format!("kubeadm copied it from the shell, which has the same value from {}", origin.location()),
        );
    }
}

fn both_spellings<'b>(lower: &'b str, value: &'b str) -> impl Iterator<Item = Variable> + 'b {
    [lower.to_ascii_uppercase(), lower.to_owned()].into_iter().filter_map(move |name| Variable::new(&name, value))
}
