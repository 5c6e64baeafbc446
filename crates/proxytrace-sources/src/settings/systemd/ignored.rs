//! Keeps the assignments that systemd ignores or resets, so that a report can say why they have no effect.

use proxytrace_core::event::{Problem, Syntax};

use crate::settings::{File, RawAssignment, SettingsBuilder, unit_file::Directive};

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
pub fn record(
    builder: &mut SettingsBuilder,
    file: &File,
    directive: &Directive,
    key: EnvironmentKey,
    reason: &'static str,
) {
    if directive.key == key.name {
        builder.add(file, key.syntax, dropped(directive.assignments(), reason));
    } else if directive.key == "EnvironmentFile" {
        builder.report(Problem::new(&file.path, reason).at(*directive.lines.start()));
    }
}

pub fn dropped(found: Vec<RawAssignment>, reason: &'static str) -> impl Iterator<Item = RawAssignment> {
    found.into_iter().map(move |found| RawAssignment { dropped: Some(reason), ..found })
}

pub fn cancel_from(builder: &mut SettingsBuilder, first: usize, reason: &str) {
    for assignment in &mut builder.assignments[first..] {
        assignment.cancel(reason);
    }
}
