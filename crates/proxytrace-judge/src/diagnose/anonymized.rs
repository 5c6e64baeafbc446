//! Checks that a trace keeps its findings when its names are replaced.

use std::io::Read;

use anyhow::{Result, ensure};
use proxytrace_core::event::Event;

use super::{diagnose, finding::Finding};
use crate::{
    model::Model,
    trace::{Loader, anonymize::Anonymizer},
};

impl Anonymizer {
    /// Reads the trace twice: to learn its names, and to compare the findings. Returns the number of findings.
    pub fn check<R: Read>(&mut self, open: impl Fn() -> Result<R>) -> Result<usize> {
        let recordings = Loader::default().load(open()?, |_, event| self.learn(event))?;
        let before: Vec<_> = recordings.iter().flat_map(|recording| nameless_findings(&recording.model)).collect();
        drop(recordings);
        let mut models: Vec<Model> = Vec::new();
        self.each(open()?, |event| {
            if matches!(event, Event::Header(_)) {
                models.push(Model::default());
            }
            if let Some(model) = models.last_mut() {
                model.add(event);
            }
            Ok(())
        })?;
        let after: Vec<_> = models.iter().flat_map(nameless_findings).collect();
        ensure!(
            before == after,
            "replacing the names would change the findings, so nothing was written\nhelp: share `proxytrace report --format markdown`, edited by hand"
        );
        Ok(before.len())
    }
}

fn nameless_findings(model: &Model) -> Vec<impl PartialEq + use<>> {
    diagnose(model).findings().map(without_names).collect()
}

/// What a finding says apart from its names.
fn without_names(finding: &Finding) -> impl PartialEq + use<> {
    let lines: Vec<_> = finding.settings.iter().map(|place| place.line).collect();
    let verdict = (finding.code, finding.cause, finding.severity, finding.basis, finding.resolved);
    (verdict, finding.count, finding.targets.len(), finding.process.name.clone(), lines)
}
