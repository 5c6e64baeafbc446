//! Finds the crontab that started a process. Nothing records that, so its program and its variables must tell.

use proxytrace_core::{
    catalog::{self, Role},
    event::{Process, Settings, Syntax},
};

/// Whether cron started it, and no login or `sudo` came after that.
pub fn is_job(process: &Process) -> bool {
    let mut roles = process.parents.iter().map(|parent| catalog::program(parent).role);
    roles.find(|role| matches!(role, Role::Scheduler | Role::Login | Role::Elevator)) == Some(Role::Scheduler)
}

/// Its job or, where that cannot be told, what all jobs get. `gives_all` says that a job has just its variables.
pub fn settings_of<'a>(
    jobs: &[&'a Settings],
    process: &Process,
    gives_all: impl Fn(&Settings) -> bool,
) -> Option<&'a Settings> {
    let runs_it = |job: &Settings| job.program.as_ref() == Some(&process.name);
    let has_own_lines = |job: &Settings| job.effective().any(|line| line.syntax == Syntax::Crontab);
    let tests: [&dyn Fn(&Settings) -> bool; 3] =
        [&|job| runs_it(job) && gives_all(job), &|job| has_own_lines(job) && gives_all(job), &runs_it];
    let in_one_file = |test: &&dyn Fn(&Settings) -> bool| {
        let matching: Vec<&Settings> = jobs.iter().copied().filter(|job| test(job)).collect();
        matching.first().copied().filter(|first| matching.iter().all(|job| job.place_to_add == first.place_to_add))
    };
    tests.iter().find_map(in_one_file).or(jobs.iter().copied().find(|common| common.program.is_none()))
}
