//! Decides the exit status of a watch.

use proxytrace_judge::{
    diagnose::Outcome,
    exit_status::{self, FAILED_TO_RUN},
    report::Format,
};

use super::{command::Ending, session::WatchResult};
use crate::cli::args::Watch;

/// proxytrace ends as COMMAND did, unless COMMAND's success would hide a failed report or the outcome that `--strict`
/// asks for.
pub fn final_ending(command: Option<Ending>, finished: &WatchResult, args: &Watch) -> Ending {
    if let Some(ending) = command
        && ending != Ending::Exited(0)
    {
        return ending;
    }
    let follows_outcome = command.is_none() || args.report_flags.strict;
    if finished.report_error.is_some() || (follows_outcome && finished.trace_error.is_some()) {
        return Ending::Exited(FAILED_TO_RUN);
    }
    if !follows_outcome {
        return Ending::Exited(0);
    }
    if finished.report.outcome() == Outcome::Inconclusive && only_records(args) {
        return Ending::Exited(0);
    }
    Ending::Exited(exit_status::of(finished.report.outcome(), args.report_flags.strict))
}

/// Whether the watch is there for its trace or its metrics, and nobody asked it for a verdict.
fn only_records(args: &Watch) -> bool {
    let report_flags = &args.report_flags;
    let asks_for_verdict = report_flags.strict
        || report_flags.output.is_some()
        || !matches!(report_flags.format, Format::Text | Format::Jsonl);
    (args.write.is_some() || args.metrics.is_some()) && !asks_for_verdict
}
