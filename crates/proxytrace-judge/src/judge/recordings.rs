//! Judges the recordings of one or more nodes.

use super::shared_facts;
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

pub(super) fn each_recording(mut recordings: Vec<Recording>, mut judge: impl FnMut(&Model) -> Diagnosis) -> Report {
    shared_facts::share(&mut recordings);
    name_apart(&mut recordings);
    let mut nodes = Vec::new();
    for Recording { model, notices } in recordings {
        nodes.push(NodeReport::new(&model, judge(&model), notices));
    }
    Report::new(nodes)
}

/// Two traces of one node get `name` and `name (2)`.
fn name_apart(recordings: &mut [Recording]) {
    let mut seen = foldhash::HashMap::<String, usize>::default();
    for header in recordings.iter_mut().map(|recording| &mut recording.model.header) {
        let times = seen.entry(header.node.clone()).or_default();
        *times += 1;
        if *times > 1 {
            header.node += &format!(" ({times})");
        }
    }
}
