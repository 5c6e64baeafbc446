//! Whether the files that start a unit, a static pod or a cron job still hold the setting that is at fault.

use proxytrace_core::{
    catalog::Role,
    event::{ConsumerKind, Settings},
};

use super::fault::Symptom;
use crate::analysis::{
    actors::{self, Actor},
    attempts::Attempt,
    context::Context,
};

/// Whether a process that the files start now would have the same fault. Other settings may have changed.
pub fn files_would_repeat(context: &Context, fault: &Attempt, symptom: Symptom) -> bool {
    let mut next_starts = starters_of(context, fault.actor).into_iter().map(actors::of_files);
    next_starts.any(|next| next.uncertain_line().is_none() && would_repeat(context, &next, fault, symptom))
}

/// After an edit, nothing tells which of the cron jobs that run a program has started this process.
fn starters_of<'a>(context: &Context<'a>, actor: &Actor<'a>) -> Vec<&'a Settings> {
    let is_unplaced_job = match actor.settings {
        Some(own) => own.consumer.kind == ConsumerKind::CronJob && own.program.is_none(),
        None => actor.has_parent(Role::Scheduler) && !actor.process.is_contained(),
    };
    if is_unplaced_job {
        let runs_it = |job: &&Settings| {
            let is_job = job.consumer.kind == ConsumerKind::CronJob && job.consumer.root == actor.process.root;
            is_job && !job.is_gone() && job.program.as_deref() == Some(actor.name())
        };
        let jobs: Vec<&Settings> = context.model.settings.values().filter(runs_it).collect();
        if !jobs.is_empty() {
            return jobs;
        }
    }
    match actor.kind() {
        Some(ConsumerKind::CronJob | ConsumerKind::Unit | ConsumerKind::StaticPod) => Vec::from_iter(actor.settings),
        _ => Vec::new(),
    }
}

fn would_repeat(context: &Context, next: &Actor, fault: &Attempt, symptom: Symptom) -> bool {
    if let Some(defect) = fault.defect() {
        return next.variables.iter().any(|own| own.has_same_value(defect.variable()));
    }
    if fault.route_by(&context.acted_on(next)) != fault.route_by(&context.acted_on(fault.actor)) {
        return false;
    }
    let Some((variable, url)) = fault.naming() else {
        return fault.proxy.is_none() && next.has_proxy() == fault.actor.has_proxy();
    };
    if symptom == Symptom::InternalViaProxy {
        return next.has_proxy();
    }
    next.proxies.iter().any(|(own, own_url)| own.name().eq_ignore_ascii_case(variable.name()) && own_url == url)
}
