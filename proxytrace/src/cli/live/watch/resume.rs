//! Reads the state that a standing watch resumes from, out of the segments in its folder.

use std::path::Path;

use proxytrace_core::event::Overrides;
use proxytrace_judge::{
    analysis::carried,
    diagnose::Severity,
    trace::{self, LatestRecording},
};
use proxytrace_linux::collect::ResumedState;

use crate::cli::output::print_diagnostic;

/// A folder that cannot be read never keeps the watch from starting.
pub fn read(folder: &Path, overrides: Overrides) -> ResumedState {
    let LatestRecording { model, boot, is_partial } = match trace::latest(folder, overrides) {
        Ok(Some(latest)) => latest,
        Ok(None) => return ResumedState::default(),
        Err(error) => {
            warn(folder, &format!("{error:#}"));
            return ResumedState { is_partial: true, ..ResumedState::default() };
        }
    };
    if is_partial {
        warn(folder, "its oldest segments are too many to read");
    }
    let configured = model.settings.values().filter(|settings| !settings.assignments.is_empty());
    ResumedState {
        clock: Some(model.header.clock),
        end: model.now,
        boot,
        carried: carried::all(&model),
        consumers: configured.map(|settings| settings.consumer.clone()).collect(),
        is_partial,
    }
}

fn warn(folder: &Path, cause: &str) {
    let message = format!("a finding in {} may raise no alert until it is seen again: {cause}", folder.display());
    print_diagnostic(Severity::Warning, &message);
}
