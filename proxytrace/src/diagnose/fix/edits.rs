//! Finds every line that a new value belongs on.

use super::both_spellings;
use crate::{
    diagnose::{Edit, view::View},
    event::{Assignment, ConsumerKind, Settings, Syntax},
    model::Model,
    proxy::{Purpose, Variable, Variables},
};

pub struct Plan<'a> {
    model: &'a Model,
    pub by: &'a View<'a>,
    pub edits: Vec<Edit>,
    /// The existing lines that change.
    pub lines: Vec<&'a Assignment>,
    /// Whose files change, or have to be read again.
    pub consumers: Vec<&'a Settings>,
    /// What the process would then have anew.
    pub changes: Variables,
}

impl<'a> Plan<'a> {
    pub fn new(model: &'a Model, by: &'a View<'a>) -> Self {
        Self { model, by, edits: Vec::new(), lines: Vec::new(), consumers: Vec::new(), changes: Variables::default() }
    }

    pub fn reread(&mut self) {
        self.consumers.extend(self.by.settings);
        let lines = self.by.settings.into_iter().flat_map(Settings::effective);
        self.changes = lines.filter_map(|line| Some(self.by.receives(line)?.into_owned())).collect();
    }

    pub fn set_list(&mut self, value: &str) {
        let is_new_proxy = !self.by.has_proxy();
        self.set("no_proxy", value);
        for old in self.by.variables.spellings("no_proxy").filter(|old| !old.value().is_empty() && !is_new_proxy) {
            self.change_copies(old, value);
        }
    }

    pub fn add_proxy(&mut self, url: &str) {
        for name in ["http_proxy", "https_proxy"] {
            // The other scheme may have a proxy of its own.
            let own = self.by.variables.spellings(name).find_map(|variable| variable.url()?.tidy(None));
            self.set(name, own.as_deref().unwrap_or(url));
        }
    }

    pub fn replace(&mut self, old: &Variable, value: &str) {
        for variable in self.by.variables.iter().filter(|variable| variable.has_same_value(old)) {
            self.changes.set(variable.with_value(value));
            if self.by.origin(variable).is_none() {
                self.add(Edit {
                    path: None,
                    line: None,
                    syntax: None,
                    variable: variable.name().to_owned(),
                    value: value.to_owned(),
                });
            }
        }
        self.change_copies(old, value);
    }

    /// Sets both spellings in the process's own files.
    fn set(&mut self, lower: &str, value: &str) {
        let by = self.by;
        let settings = by.settings.filter(|_| by.kind() != Some(ConsumerKind::Shell) || by.comes_from_files());
        let is_its = |line: &&Assignment| by.receives(line).is_some_and(|given| given.is(lower));
        let lines: Vec<&Assignment> = settings.into_iter().flat_map(Settings::effective).filter(is_its).collect();
        let beside = || by.assignments(Purpose::Proxy).rfind(|line| by.is_effective(line));
        let file = lines.last().copied().or_else(beside).map(|line| (line.path.clone(), line.syntax));
        let file = settings.and_then(|settings| file.or(settings.place_to_add.clone()));
        self.touch(settings);
        lines.iter().for_each(|line| self.change(line, value));
        for variable in both_spellings(lower, value) {
            let is_one_key =
                file.as_ref().is_some_and(|(_, syntax)| *syntax == Syntax::DockerJson) && variable.name() == lower;
            if lines.iter().all(|line| line.variable.name() != variable.name()) && !is_one_key {
                let (path, syntax) = file.clone().unzip();
                self.add(Edit {
                    path,
                    line: None,
                    syntax,
                    variable: variable.name().to_owned(),
                    value: value.to_owned(),
                });
            }
            self.changes.set(variable);
        }
    }

    fn change_copies(&mut self, old: &Variable, value: &str) {
        // A workload's value owes nothing to the node's files, even where it is the same.
        if self.by.origin(old).is_none() && self.by.name() != "kube-proxy" {
            return;
        }
        for settings in self.model.settings.values().filter(|settings| settings.consumer.root == self.by.process.root) {
            for line in settings
                .effective()
                .filter(|line| line.variable.purpose() == old.purpose() && line.variable.has_same_value(old))
            {
                self.touch(Some(settings));
                self.change(line, value);
            }
        }
    }

    fn touch(&mut self, settings: Option<&'a Settings>) {
        self.consumers
            .extend(settings.filter(|settings| self.consumers.iter().all(|known| known.consumer != settings.consumer)));
    }

    fn change(&mut self, line: &'a Assignment, value: &str) {
        let variable = line.variable.name().to_owned();
        let edit = Edit {
            path: Some(line.path.clone()),
            line: Some(line.line),
            syntax: Some(line.syntax),
            variable,
            value: value.to_owned(),
        };
        if !line.derived && self.add(edit) {
            self.lines.push(line);
        }
    }

    fn add(&mut self, edit: Edit) -> bool {
        let is_new = !self.edits.contains(&edit);
        self.edits.extend(is_new.then_some(edit));
        is_new
    }
}
