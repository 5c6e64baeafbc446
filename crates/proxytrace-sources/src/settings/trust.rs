//! The trust variables and keys that one consumer's files set.

use proxytrace_core::{
    event::{Syntax, TrustLine},
    trust::without_secrets,
};

use super::{files::File, found::RawAssignment};

/// The last value of each name. The unmasked values may hold a keystore's password, and never enter an event.
#[derive(Default)]
pub struct FileVariables(Vec<(TrustLine, String)>);

impl FileVariables {
    pub(super) fn set(&mut self, file: &File, syntax: Syntax, name: &str, found: &RawAssignment) {
        if found.dropped.is_some() {
            return;
        }
        self.retain(|line| line.name != name);
        let line = TrustLine {
            name: name.to_owned(),
            value: without_secrets(name, &found.value).unwrap_or_default(),
            path: file.path.clone(),
            line: found.line,
            column: found.column,
            syntax,
            uncertain: found.uncertain,
        };
        self.0.push((line, found.value.clone()));
    }

    pub(super) fn retain(&mut self, mut is_kept: impl FnMut(&mut TrustLine) -> bool) {
        self.0.retain_mut(|(line, _)| is_kept(line));
    }

    /// The lines whose values choose a store.
    pub fn lines(&self) -> Vec<TrustLine> {
        self.0.iter().map(|(line, _)| line).filter(|line| !line.value.is_empty()).cloned().collect()
    }

    pub fn with_unmasked_values(&self) -> impl Iterator<Item = (&TrustLine, &str)> {
        self.0.iter().map(|(line, value)| (line, value.as_str()))
    }
}
