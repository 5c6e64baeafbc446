//! Gathers one consumer's settings, and all that was not read or not understood on the way.

use std::ops::RangeInclusive;

use proxytrace_core::{
    event::{Assignment, Consumer, Problem, Settings, Syntax},
    proxy::{Purpose, Tool, Variable, Variables},
    text::file_name,
};

use super::{
    files::{File, Files, report},
    found::Found,
    java, managed, mention, redaction,
    unjudged::{Unjudged, variable_sets_proxy},
};

/// More than any real file has, and few enough that a trace line stays small.
const MAX_ASSIGNMENTS: usize = 128;
const MAX_VALUE_BYTES: usize = 1 << 20;
/// The one limit on how much is read for a consumer.
const MAX_FILES: usize = 2048;
const MAX_BYTES: usize = 16 << 20;

pub struct Reader<'a> {
    pub files: &'a dyn Files,
    /// In the order in which they take effect.
    pub assignments: Vec<Assignment>,
    pub problems: Vec<Problem>,
    managed_by: Option<&'static str>,
    unjudged: Unjudged,
    files_read: usize,
    bytes_read: usize,
    value_bytes: usize,
    is_exhausted: bool,
}

impl<'a> Reader<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self {
            files,
            assignments: Vec::new(),
            problems: Vec::new(),
            managed_by: None,
            unjudged: Unjudged::default(),
            files_read: 0,
            bytes_read: 0,
            value_bytes: 0,
            is_exhausted: false,
        }
    }

    /// The only way to the settings, so that what was not understood comes with them.
    pub fn finish(mut self, consumer: Consumer) -> Settings {
        for problem in self.unjudged.into_problems() {
            report(&mut self.problems, problem);
        }
        Settings {
            assignments: self.assignments,
            managed_by: self.managed_by.map(str::to_owned),
            problems: self.problems,
            ..Settings::new(consumer)
        }
    }

    /// `None` if there is no such file, or if a problem says why not.
    pub fn read(&mut self, path: &str) -> Option<File> {
        let file = self.read_structured(path)?;
        self.open(&file);
        Some(file)
    }

    /// Takes each line of the file that sets a proxy for a problem, until it is understood.
    pub fn open(&mut self, file: &File) {
        self.unjudged.open(file);
    }

    /// For a parser that tells by itself what it does not understand, because it does not go by lines.
    pub fn read_structured(&mut self, path: &str) -> Option<File> {
        if self.is_exhausted {
            return None;
        }
        let file = match self.files.read(path) {
            Ok(file) => file?,
            Err(problem) => {
                self.report(problem);
                return None;
            }
        };
        self.files_read += 1;
        self.bytes_read += file.text.len();
        if self.files_read > MAX_FILES || self.bytes_read > MAX_BYTES {
            self.is_exhausted = true;
            let limit = format!("{MAX_FILES} files or {} MiB", MAX_BYTES >> 20);
            self.report(Problem::new(file.path, format!("it and all later files lie past the limit of {limit}")));
            return None;
        }
        Some(file)
    }

    /// Says so if another file names this one, which by its name holds a proxy, and a bundle lacks it.
    pub fn expect_in_bundle(&mut self, path: &str) {
        let may_hold_proxy = file_name(path).to_ascii_lowercase().contains("prox");
        if self.files.is_bundle() && may_hold_proxy && matches!(self.files.read(path), Ok(None)) {
            self.report(Problem::new(path, "another file names it, and the bundle lacks it"));
        }
    }

    /// The names in a folder, sorted.
    pub fn list(&mut self, directory: &str) -> Vec<String> {
        self.files.list(directory).names(&mut self.problems)
    }

    pub fn report(&mut self, problem: Problem) {
        report(&mut self.problems, problem);
    }

    /// Gives up on a whole file.
    pub fn complain(&mut self, path: &str, reason: &str) {
        self.report(Problem::new(path, reason));
        self.unjudged.understood(path, 0..=u32::MAX);
    }

    /// Says that the parser knows what these lines do.
    pub fn understood(&mut self, file: &File, lines: RangeInclusive<u32>) {
        self.unjudged.understood(&file.path, lines);
    }

    /// Keeps the proxy variables among these, and the proxy's part of any options for Java.
    pub fn add(&mut self, file: &File, syntax: Syntax, found: impl IntoIterator<Item = Found>) {
        for found in found {
            self.understood(file, found.line..=found.line + found.more_lines);
            match Purpose::of(&found.name) {
                Some(Purpose::ApiServer) => {}
                Some(purpose) => self.add_variable(file, syntax, purpose, found),
                None => self.add_other_variable(file, &found),
            }
        }
    }

    fn add_variable(&mut self, file: &File, syntax: Syntax, purpose: Purpose, found: Found) {
        if self.is_full(file) {
            return;
        }
        let found = self.without_redactions(found, purpose);
        let value = file.without_cut_login(purpose == Purpose::Exemptions, &found.value, (found.line, found.column));
        if let Some(variable) = Variable::new(&found.name, &value) {
            self.push(file, syntax, variable, &found);
        }
    }

    /// On a live node, a file's reader takes even such a value as it stands.
    fn without_redactions(&self, found: Found, purpose: Purpose) -> Found {
        if self.files.is_bundle() { redaction::mark(found, purpose) } else { found }
    }

    fn add_other_variable(&mut self, file: &File, found: &Found) {
        if java::holds_options(&found.name) && found.dropped.is_none() {
            let keys = java::keys_in(&found.value);
            if keys.iter().next().is_some() {
                self.unjudged.judged(&found.value);
                return self.add_options(file, &keys, found);
            }
        }
        self.add_unjudged_variable(file, found);
    }

    /// Takes note of a variable that no rule will judge.
    pub fn add_unjudged_variable(&mut self, file: &File, found: &Found) {
        if variable_sets_proxy(&found.name, &found.value) {
            self.unjudged.unknown_name(file, found.line, &found.name, &found.value);
        }
    }

    pub fn add_options(&mut self, file: &File, keys: &Variables, found: &Found) {
        for key in keys.iter() {
            let found =
                Found { uncertain: found.uncertain, line: found.line, column: found.column, ..Found::default() };
            self.push(file, Syntax::JavaOption, key.clone(), &found);
        }
    }

    /// Keeps it if it is one of this tool's keys. `scope` is the host or URL that it is for.
    pub fn add_key(&mut self, file: &File, syntax: Syntax, tool: Tool, scope: Option<&str>, found: Found) {
        let Some(blank) = Variable::key(tool, &found.name, "") else { return self.add_other_key(file, &found) };
        self.understood(file, found.line..=found.line + found.more_lines);
        if self.is_full(file) {
            return;
        }
        let found = self.without_redactions(found, blank.purpose());
        let is_list = blank.purpose() == Purpose::Exemptions;
        let key = blank.rewritten(&file.without_cut_login(is_list, &found.value, (found.line, found.column)));
        let key = match scope {
            Some(scope) => key.scoped(scope),
            None => Some(key),
        };
        match key {
            Some(key) => self.push(file, syntax, key, &found),
            None => self.report(Problem::new(&file.path, "the host that its proxy is for is not known").at(found.line)),
        }
    }

    /// Takes note of a key that chooses no proxy for the file's reader.
    pub fn add_other_key(&mut self, file: &File, found: &Found) {
        self.understood(file, found.line..=found.line + found.more_lines);
        // A bare URL under such a key is a server's, even if that is called proxy.
        let holds_setting = found.value.contains(['=', ' ', '\n']) && mention::is_in(&found.value);
        if holds_setting || mention::is_setting(&found.name, &found.value) {
            self.unjudged.unknown_name(file, found.line, &found.name, &found.value);
        }
    }

    fn is_full(&mut self, file: &File) -> bool {
        let is_full = self.assignments.len() >= MAX_ASSIGNMENTS || self.value_bytes > MAX_VALUE_BYTES;
        if is_full {
            self.complain(&file.path, "it sets more proxy variables than proxytrace keeps");
        }
        is_full
    }

    fn push(&mut self, file: &File, syntax: Syntax, variable: Variable, found: &Found) {
        self.value_bytes += variable.value().len();
        if self.is_full(file) {
            return;
        }
        self.unjudged.judged(&found.value);
        self.managed_by = managed::manager_of(&file.path, &file.text).or(self.managed_by);
        let line = Assignment {
            variable,
            path: file.path.clone(),
            line: found.line,
            column: found.column,
            syntax,
            modified: file.modified,
            dropped: found.dropped.map(str::to_owned),
            cancelled: false,
            uncertain: found.uncertain,
            derived: found.derived,
        };
        if found.value.contains('@') {
            self.files.notice_login(&line, &found.value);
        }
        self.assignments.push(line);
    }
}

/// Whether a variable with this name may have a part in a route.
pub fn is_of_interest(name: &str) -> bool {
    Purpose::of(name).is_some() || java::holds_options(name)
}
