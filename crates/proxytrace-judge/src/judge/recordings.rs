//! Judges the recordings of one or more nodes.

use proxytrace_core::event::Mode;

use super::{batches, shared_facts};
use crate::{
    diagnose::{Diagnosis, diagnose},
    model::Model,
    report::{NodeReport, Report},
    trace::Recording,
};

/// Judges each recording, with what the others know of the cluster.
pub fn recordings(recordings: Vec<Recording>) -> Report {
    each_recording(recordings, diagnose)
}

/// The one way from recordings to a report. `judge` diagnoses a model.
pub(super) fn each_recording(mut recordings: Vec<Recording>, mut judge: impl FnMut(&Model) -> Diagnosis) -> Report {
    shared_facts::share(&mut recordings);
    number_repeated_names(&mut recordings);
    let mut nodes = Vec::new();
    for Recording { mut model, notices } in recordings {
        let mut diagnosis = judge(&model);
        if model.options.mode == Mode::Objects {
            batches::judge_containers(&mut model, &mut diagnosis, &mut judge);
        }
        nodes.push(NodeReport::new(&model, diagnosis, notices));
    }
    Report::new(nodes)
}

/// Two traces of one node get `name` and `name (2)`.
fn number_repeated_names(recordings: &mut [Recording]) {
    let mut seen = foldhash::HashMap::<String, usize>::default();
    for header in recordings.iter_mut().map(|recording| &mut recording.model.header) {
        let times = seen.entry(header.node.clone()).or_default();
        *times += 1;
        if *times > 1 {
            header.node += &format!(" ({times})");
        }
    }
}
