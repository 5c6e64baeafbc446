//! Compares an actor's variables with its files: which line gave each value, and which lines have changed since.

use std::borrow::Cow;

use proxytrace_core::{
    event::{Assignment, ConsumerKind, Settings, UnixMillis},
    proxy::{Purpose, Variable},
};

use super::{
    actor::{Actor, VariableSource},
    line::ActorLine,
};

/// A process's start time is only known to one clock tick.
const CLOCK_SLACK: UnixMillis = 20;

impl<'a> Actor<'a> {
    /// The line that gave it this variable. A line that only repeats another leads to that one.
    pub fn origin(&self, variable: &Variable) -> Option<&'a Assignment> {
        if variable.is_key() {
            return self.origin_of_key(variable);
        }
        let is_read_from =
            |line: &ActorLine| self.source == VariableSource::Files && line.is_effective && *line.variable == *variable;
        let candidates = self.lines.iter().filter(|line| line.gives(variable) || is_read_from(line));
        let best = candidates.max_by_key(|line| {
            let is_same_spelling = line.variable.name() == variable.name();
            (line.is_effective, line.variable.has_same_value(variable), !line.assignment.derived, is_same_spelling)
        });
        if let Some(line) = best {
            return Some(line.assignment);
        }
        // A supervisor passes its list on with the cluster's ranges and names added.
        let mut lists = self.effective_lines(Purpose::Exemptions);
        lists.rfind(|line| !line.assignment.derived && line.is_part_of(variable)).map(|line| line.assignment)
    }

    /// A line of its program's own files or, for one of Java's options, of the files that start it.
    fn origin_of_key(&self, key: &Variable) -> Option<&'a Assignment> {
        let own = match self.process {
            Cow::Borrowed(process) => &process.own_settings.lines[..],
            Cow::Owned(_) => &[],
        };
        own.iter().chain(self.settings.into_iter().flat_map(Settings::effective)).find(|line| line.variable == *key)
    }

    /// Whether editing its files would affect it. A login's files say little about a process that got none of their
    /// values.
    pub fn comes_from_files(&self) -> bool {
        match self.consumer_kind() {
            None => false,
            Some(ConsumerKind::Shell) if self.source == VariableSource::Files => true,
            Some(ConsumerKind::Shell) => {
                self.variables.iter().any(|variable| !variable.is_key() && self.origin(variable).is_some())
            }
            Some(_) => true,
        }
    }

    /// Whether it is in a unit, and has a proxy that none of the unit's files sets.
    pub fn has_proxy_from_elsewhere(&self) -> bool {
        let is_set_in_files = self.lines.iter().any(|line| line.is_effective && line.variable.url().is_some());
        let has_variable = self.proxies.iter().any(|setting| !setting.variable.is_key());
        self.has_unit_files() && has_variable && !is_set_in_files
    }

    /// Whether the line's file was changed after the process started.
    pub fn is_older_than(&self, line: &Assignment) -> bool {
        self.is_running() && line.modified > self.process.started.saturating_add(CLOCK_SLACK)
    }

    /// The lines that take effect, and whose value the process does not have.
    pub fn changed_lines(&self) -> Vec<&ActorLine<'a>> {
        let comes_from_files = self.comes_from_files();
        let effective = self.effective_lines(Purpose::Proxy).chain(self.effective_lines(Purpose::Exemptions));
        let is_changed = |line: &&ActorLine| match self.source {
            VariableSource::Files => false,
            VariableSource::Inferred => self.is_older_than(line.assignment),
            VariableSource::Process | VariableSource::Invoker => {
                let is_meant_for_it = comes_from_files || self.is_older_than(line.assignment);
                is_meant_for_it && !self.is_overridden(line) && !self.has_value_of(line)
            }
        };
        effective.filter(|line| line.assignment.value().takes_effect()).filter(is_changed).collect()
    }

    /// The changed line for this variable, in its own spelling.
    pub fn changed_line(&self, variable: &Variable) -> Option<&ActorLine<'a>> {
        self.changed_lines().into_iter().find(|line| line.variable.is_same_setting(variable))
    }

    /// Whether a line with a supervisor's prefix replaces this one.
    fn is_overridden(&self, line: &ActorLine) -> bool {
        let replaces =
            |other: &ActorLine| other.is_effective && other.was_prefixed() && other.variable.is(line.variable.name());
        !line.was_prefixed() && self.lines.iter().any(replaces)
    }

    fn has_value_of(&self, line: &ActorLine) -> bool {
        if self.is_in_unit_that_extends_list() {
            // The supervisor merges the two spellings before it passes them on.
            return self.variables.iter().any(|own| line.gives(own) || line.is_part_of(own));
        }
        self.variables.get(line.variable.name()).is_some_and(|own| line.gives(own))
    }
}
