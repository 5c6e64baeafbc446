//! Whether the files that start a unit, a static pod or a cron job still hold the setting that is at fault.

use proxytrace_core::{
    catalog::ProgramRole,
    event::{ConsumerKind, Settings},
};

use super::fault::Symptom;
use crate::analysis::{
    actors::{self, Actor, ProxySetting},
    attempts::Attempt,
    context::Context,
};

/// Whether a process that the files start now would have the same fault. Other settings may have changed.
pub fn files_would_repeat(context: &Context, attempt: &Attempt, symptom: Symptom) -> bool {
    let mut next_starts = settings_that_start(context, attempt.actor).into_iter().map(actors::of_files);
    next_starts.any(|next| next.uncertain_line().is_none() && would_repeat(context, &next, attempt, symptom))
}

/// The settings of the unit, static pod or cron jobs that would start the actor's next process.
fn settings_that_start<'a>(context: &Context<'a>, actor: &Actor<'a>) -> Vec<&'a Settings> {
    // After an edit, nothing tells which of a program's cron jobs has started this process, so all of them count.
    if is_from_unidentified_cron_job(actor) {
        let runs_program = |job: &&Settings| {
            let is_job = job.consumer.kind == ConsumerKind::CronJob && job.consumer.root == actor.process.root;
            is_job && !job.is_gone() && job.program.as_deref() == Some(actor.name())
        };
        let jobs: Vec<&Settings> = context.model.settings.values().filter(runs_program).collect();
        if !jobs.is_empty() {
            return jobs;
        }
    }
    match actor.consumer_kind() {
        Some(ConsumerKind::CronJob | ConsumerKind::Unit | ConsumerKind::StaticPod) => Vec::from_iter(actor.settings),
        _ => Vec::new(),
    }
}

fn is_from_unidentified_cron_job(actor: &Actor) -> bool {
    match actor.settings {
        Some(own) => own.consumer.kind == ConsumerKind::CronJob && own.program.is_none(),
        None => actor.has_parent(ProgramRole::Scheduler) && !actor.process.is_contained(),
    }
}

/// Whether the process `next` has the setting that made `attempt` a fault.
fn would_repeat(context: &Context, next: &Actor, attempt: &Attempt, symptom: Symptom) -> bool {
    if let Some(defect) = attempt.defect() {
        return next.variables.iter().any(|own| own.has_same_value(defect.variable()));
    }
    if attempt.likely_route_with(&context.effective_variables(next))
        != attempt.likely_route_with(&context.effective_variables(attempt.actor))
    {
        return false;
    }
    let Some(ProxySetting { variable, url }) = attempt.proxy_setting() else {
        return attempt.proxy.is_none() && next.has_proxy() == attempt.actor.has_proxy();
    };
    if symptom == Symptom::InternalViaProxy {
        return next.has_proxy();
    }
    next.proxies
        .iter()
        .any(|setting| setting.variable.name().eq_ignore_ascii_case(variable.name()) && setting.url == *url)
}
