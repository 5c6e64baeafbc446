//! Keeps the assignments that systemd ignores or resets, so that a report can say why they have no effect.

use proxytrace_core::event::{Problem, Syntax};

use crate::settings::{File, Found, Reader, unit_file::Directive};

/// The key that sets variables in one kind of file.
#[derive(Clone, Copy)]
pub struct EnvironmentKey {
    pub name: &'static str,
    pub syntax: Syntax,
}

impl EnvironmentKey {
    pub const OF_UNIT: Self = Self { name: "Environment", syntax: Syntax::Unit };
    pub const OF_MANAGER: Self = Self { name: "DefaultEnvironment", syntax: Syntax::Manager };
}

/// Keeps what a directive that systemd never applies was meant to set.
pub fn record(reader: &mut Reader, file: &File, directive: &Directive, key: EnvironmentKey, reason: &'static str) {
    if directive.key == key.name {
        reader.add(file, key.syntax, dropped(directive.assignments(), reason));
    } else if directive.key == "EnvironmentFile" {
        reader.report(Problem::new(&file.path, reason).at(*directive.lines.start()));
    }
}

pub fn dropped(found: Vec<Found>, reason: &'static str) -> impl Iterator<Item = Found> {
    found.into_iter().map(move |found| Found { dropped: Some(reason), ..found })
}

pub fn cancel_from(reader: &mut Reader, first: usize, reason: &str) {
    for assignment in &mut reader.assignments[first..] {
        assignment.cancel(reason);
    }
}
