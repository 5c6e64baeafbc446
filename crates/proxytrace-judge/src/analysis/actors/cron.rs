//! Finds the crontab that started a process. Nothing records that, so it is worked out from the program and variables.

use proxytrace_core::{
    catalog::{self, ProgramRole},
    event::{Process, Settings, Syntax},
};

/// Whether cron started it, and no login or `sudo` came after that.
pub fn is_job(process: &Process) -> bool {
    let mut roles = process.parents.iter().map(|parent| catalog::program(parent).role);
    roles.find(|role| matches!(role, ProgramRole::Scheduler | ProgramRole::Login | ProgramRole::Elevator))
        == Some(ProgramRole::Scheduler)
}

/// The settings of the process's job. If the job cannot be identified, the settings that all jobs share.
///
/// `has_same_variables` says whether a job gives exactly the variables that the process has.
pub fn settings_of<'a>(
    jobs: &[&'a Settings],
    process: &Process,
    has_same_variables: impl Fn(&Settings) -> bool,
) -> Option<&'a Settings> {
    let runs_program = |job: &Settings| job.program.as_ref() == Some(&process.name);
    let has_own_lines = |job: &Settings| job.effective().any(|line| line.syntax == Syntax::Crontab);
    if let Some(job) = unambiguous_match(jobs, |job| runs_program(job) && has_same_variables(job)) {
        return Some(job);
    }
    if let Some(job) = unambiguous_match(jobs, |job| has_own_lines(job) && has_same_variables(job)) {
        return Some(job);
    }
    if let Some(job) = unambiguous_match(jobs, runs_program) {
        return Some(job);
    }
    jobs.iter().copied().find(|shared| shared.program.is_none())
}

/// The first job that matches, provided that all the jobs that match are in one file.
fn unambiguous_match<'a>(jobs: &[&'a Settings], is_match: impl Fn(&Settings) -> bool) -> Option<&'a Settings> {
    let mut matching = jobs.iter().copied().filter(|job| is_match(job));
    let first = matching.next()?;
    if matching.all(|job| job.place_to_add == first.place_to_add) { Some(first) } else { None }
}
