//! Tries each proxy that `--restart` would give a consumer, before anything is changed.

use proxytrace_core::event::Event;
use proxytrace_judge::{
    analysis::probe_clients,
    model::Model,
    repair::{Repair, RepairKind, review, trial::Reach},
};
use proxytrace_linux::probe::{self, ProbePlan, ProbeRequest};
use proxytrace_sources::node::{Root, Survey};

use crate::apply::plan::Plan;

pub struct Trial {
    /// The routes through a proxy that the plan gives to a consumer, and that the consumer does not have today.
    pub new_routes: ProbePlan,
    todays_routes: Vec<ProbeRequest>,
}

/// A new route that did not reach its target.
pub struct FailedRoute<'a> {
    pub request: &'a ProbeRequest,
    /// It cannot work, or works less well than today's route.
    pub forbids_change: bool,
}

impl Trial {
    pub fn new(plan: &mut Plan, survey: &mut Survey) -> Self {
        let mut todays_routes = plan.drafts.before.look(survey, |survey| probe_plan(&plan.audit, survey)).requests;
        todays_routes.retain(|request| !request.is_for_next_start);

        let mut changed = plan.drafts.view_after().settings.clone();
        // An authority changes no route, unless its restart brings in a proxy that only the files had.
        let mut repairs: Vec<&Repair> = plan.automatic_repairs().collect();
        repairs.retain(|repair| repair.kind != RepairKind::Trust || review::has_outdated_daemon(&plan.audit, repair));
        let is_written = |path: &str| plan.drafts.has_path(path) && repairs.iter().any(|repair| repair.writes_to(path));
        changed.retain(|settings| {
            let is_restarted = repairs.iter().any(|repair| repair.restarts(&settings.consumer.name));
            is_restarted || settings.effective().any(|line| is_written(&line.path))
        });
        let changed = review::audit_of_files(&plan.audit, changed);
        let mut new_routes = plan.drafts.view_after().look(survey, |survey| probe_plan(&changed, survey));
        new_routes.requests.retain(|new| {
            let is_todays = todays_routes.iter().any(|old| old.name == new.name && old.route == new.route);
            new.route.proxy.is_some() && !is_todays
        });
        Self { new_routes, todays_routes }
    }

    /// One result for each of the new routes.
    pub fn try_new_routes(&self, root: &Root) -> Vec<Event> {
        probe::run(&self.new_routes.requests, root)
    }

    /// Tries today's route to each URL that a new route failed to reach, and compares the two.
    pub fn compare(&mut self, results: &[Event], root: &Root) -> Vec<FailedRoute<'_>> {
        let reaches = self.new_routes.requests.iter().zip(results.iter().map(Reach::of));
        let failed: Vec<(&ProbeRequest, Reach)> = reaches.filter(|(_, reach)| *reach < Reach::Target).collect();
        let has_same_goal =
            |old: &ProbeRequest, new: &ProbeRequest| old.name == new.name && old.route.url == new.route.url;
        self.todays_routes
            .retain(|old| failed.iter().any(|(new, reach)| *reach > Reach::Nowhere && has_same_goal(old, new)));
        let todays_results = probe::run(&self.todays_routes, root);
        let mut compared = Vec::new();
        for (request, reach) in failed {
            let today = self.todays_routes.iter().position(|old| has_same_goal(old, request));
            let todays_reach = today.map_or(Reach::Nowhere, |index| Reach::of(&todays_results[index]));
            compared.push(FailedRoute { request, forbids_change: reach.forbids_change_from(todays_reach) });
        }
        compared
    }
}

fn probe_plan(model: &Model, survey: &Survey) -> ProbePlan {
    ProbePlan::new(&probe_clients::all(model), &model.node, survey, &[])
}
