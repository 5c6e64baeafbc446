//! Gathers one consumer's settings, and all that was not read or not understood on the way.

use std::ops::RangeInclusive;

use proxytrace_core::{
    catalog::trust_redirects::Redirect,
    event::{Assignment, Consumer, Problem, Settings, Syntax},
    proxy::{Purpose, Tool, Variable, Variables, spelling},
    text::file_name,
    trust::{self, Runtime},
};

use super::{
    files::{File, Files, report},
    found::RawAssignment,
    java, managed, mention, redaction,
    trust::FileVariables,
    unjudged::{Unjudged, variable_sets_proxy},
};

/// More than any real file has, and few enough that a trace line stays small.
const MAX_ASSIGNMENTS: usize = 128;
const MAX_VALUE_BYTES: usize = 1 << 20;
/// The one limit on how much is read for a consumer.
const MAX_FILES: usize = 2048;
const MAX_BYTES: usize = 16 << 20;
const ALL_LINES: RangeInclusive<u32> = 0..=u32::MAX;

pub struct SettingsBuilder<'a> {
    pub files: &'a dyn Files,
    /// In the order in which they take effect.
    pub assignments: Vec<Assignment>,
    pub problems: Vec<Problem>,
    pub trust: FileVariables,
    managed_by: Option<&'static str>,
    /// The path of the file that was last searched for the notice of a managing tool.
    last_searched_path: Option<String>,
    unjudged: Unjudged,
    files_read: usize,
    bytes_read: usize,
    value_bytes: usize,
    is_exhausted: bool,
}

impl<'a> SettingsBuilder<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self {
            files,
            assignments: Vec::new(),
            problems: Vec::new(),
            trust: FileVariables::default(),
            managed_by: None,
            last_searched_path: None,
            unjudged: Unjudged::default(),
            files_read: 0,
            bytes_read: 0,
            value_bytes: 0,
            is_exhausted: false,
        }
    }

    /// This is the only way to get the settings, so they always come with what was not understood.
    pub fn finish(mut self, consumer: Consumer) -> Settings {
        let is_set = |name: &str| self.assignments.iter().any(|line| line.variable.name().eq_ignore_ascii_case(name));
        for problem in self.unjudged.into_problems(is_set) {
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

    /// Counts each line of the file that sets a proxy as a problem, until a parser has understood the line.
    pub fn open(&mut self, file: &File) {
        self.unjudged.open(file);
    }

    /// Like [`Self::read`], for a parser that does not go by lines, and itself reports what it does not understand.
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

    /// For a path that another file names. Reports a problem if its name suggests a proxy, and a bundle lacks it.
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

    /// Gives up on a whole file. The one problem stands for every line of it.
    pub fn reject_file(&mut self, path: &str, reason: &str) {
        self.report(Problem::new(path, reason));
        self.unjudged.mark_understood(path, ALL_LINES);
    }

    /// Says that the parser knows what these lines do.
    pub fn mark_understood(&mut self, file: &File, lines: RangeInclusive<u32>) {
        self.unjudged.mark_understood(&file.path, lines);
    }

    /// Says that the parser knows what every line of the file does.
    pub fn understood_whole(&mut self, file: &File) {
        self.mark_understood(file, ALL_LINES);
    }

    /// Keeps the proxy variables among these, and the proxy's part of any options for Java.
    pub fn add(&mut self, file: &File, syntax: Syntax, found: impl IntoIterator<Item = RawAssignment>) {
        for found in found {
            self.mark_understood(file, found.lines());
            if trust::is_variable(&found.name) {
                self.trust.set(file, syntax, &found.name, &found);
            }
            match Purpose::of(&found.name) {
                Some(Purpose::ApiServer) => {}
                Some(purpose) => self.add_variable(file, syntax, purpose, found),
                None => self.add_other_variable(file, &found),
            }
        }
    }

    fn add_variable(&mut self, file: &File, syntax: Syntax, purpose: Purpose, found: RawAssignment) {
        if self.reject_if_full(file) {
            return;
        }
        let found = self.without_redactions(found, purpose);
        let value = found.without_cut_login(file, Some(purpose));
        if let Some(variable) = Variable::new(&found.name, &value) {
            self.push(file, syntax, variable, &found);
        }
    }

    /// Only a bundle has redactions. On a live node, a file's reader takes a value that looks blanked out as it stands.
    fn without_redactions(&self, found: RawAssignment, purpose: Purpose) -> RawAssignment {
        if self.files.is_bundle() { redaction::mark(found, purpose) } else { found }
    }

    fn add_other_variable(&mut self, file: &File, found: &RawAssignment) {
        if java::holds_options(&found.name) && found.dropped.is_none() {
            self.note_misspelt_options(file, found.line, &java::words(&found.value));
            let keys = java::keys_in(&found.value);
            if keys.iter().next().is_some() {
                self.unjudged.add_judged_value(&found.value);
                return self.add_options(file, &keys, found);
            }
        }
        self.add_unjudged_variable(file, found);
    }

    /// Takes note of a variable that no rule will judge.
    pub fn add_unjudged_variable(&mut self, file: &File, found: &RawAssignment) {
        if Purpose::of(&found.name).is_none()
            && let Some(meant) = spelling::meant_variable(&found.name, Some(&found.value))
        {
            return self.unjudged.add_misspelt(file, found, meant);
        }
        if variable_sets_proxy(&found.name, &found.value) {
            self.unjudged.add_unknown_name(file, found.line, &found.name, &found.value);
        }
    }

    /// Takes note of each `-D` option that is nearly one of Java's proxy properties.
    pub fn note_misspelt_options(&mut self, file: &File, line: u32, options: &[String]) {
        for (name, value) in options.iter().filter_map(|option| option.strip_prefix("-D")?.split_once('=')) {
            if let Some(meant) = spelling::meant_key(Tool::Java, name) {
                let found =
                    RawAssignment { name: name.to_owned(), value: value.to_owned(), line, ..Default::default() };
                self.unjudged.add_misspelt(file, &found, meant);
            }
        }
    }

    pub fn add_options(&mut self, file: &File, keys: &Variables, found: &RawAssignment) {
        for key in keys.iter() {
            let found = RawAssignment {
                uncertain: found.uncertain,
                line: found.line,
                column: found.column,
                ..RawAssignment::default()
            };
            self.push(file, Syntax::JavaOption, key.clone(), &found);
        }
    }

    /// Keeps the assignment if it sets one of this tool's keys. `scope` is the host or URL that the key is for.
    pub fn add_key(&mut self, file: &File, syntax: Syntax, tool: Tool, scope: Option<&str>, found: RawAssignment) {
        let Some(blank) = Variable::key(tool, &found.name, "") else {
            let Some(meant) = spelling::meant_key(tool, &found.name) else { return self.add_other_key(file, &found) };
            self.mark_understood(file, found.lines());
            return self.unjudged.add_misspelt(file, &found, meant);
        };
        self.mark_understood(file, found.lines());
        if self.reject_if_full(file) {
            return;
        }
        let found = self.without_redactions(found, blank.purpose());
        let key = blank.rewritten(&found.without_cut_login(file, Some(blank.purpose())));
        let key = match scope {
            Some(scope) => key.scoped(scope),
            None => Some(key),
        };
        match key {
            Some(key) => self.push(file, syntax, key, &found),
            None => self.report(Problem::new(&file.path, "the host that its proxy is for is not known").at(found.line)),
        }
    }

    /// Keeps the assignment if `key` is one with which this runtime's files choose its trust store.
    pub fn add_trust_key(&mut self, file: &File, syntax: Syntax, runtime: Runtime, key: &str, found: &RawAssignment) {
        let bare = |name: &str| name.to_ascii_lowercase().replace(['-', '_'], "");
        let settings = runtime.rules().settings().chain(Redirect::of(runtime).map(|redirect| redirect.name));
        let mut keys = settings.filter(|name| !name.starts_with('-') && !trust::is_variable(name));
        if let Some(name) = keys.find(|name| bare(name) == bare(key)) {
            self.trust.set(file, syntax, name, found);
        }
    }

    /// Takes note of a key of a program's own file, if it is nearly one of the `known` ones.
    pub fn note_misspelt_key(&mut self, file: &File, found: &RawAssignment, known: &[&'static str]) {
        if let Some(meant) = spelling::meant_in_own_file(&found.name, known) {
            self.mark_understood(file, found.lines());
            self.unjudged.add_misspelt(file, found, meant);
        }
    }

    /// Takes note of a key that chooses no proxy for the file's reader.
    pub fn add_other_key(&mut self, file: &File, found: &RawAssignment) {
        self.mark_understood(file, found.lines());
        // A bare URL under such a key is a server's, even if that is called proxy.
        let holds_setting = found.value.contains(['=', ' ', '\n']) && mention::is_in(&found.value);
        if holds_setting || mention::is_setting(&found.name, &found.value) {
            self.unjudged.add_unknown_name(file, found.line, &found.name, &found.value);
        }
    }

    /// Returns whether there is no room for another assignment.
    fn reject_if_full(&mut self, file: &File) -> bool {
        let is_full = self.assignments.len() >= MAX_ASSIGNMENTS || self.value_bytes > MAX_VALUE_BYTES;
        if is_full {
            self.reject_file(&file.path, "it sets more proxy variables than proxytrace keeps");
        }
        is_full
    }

    /// Searches a file once for all the assignments in a row that it has.
    fn note_manager(&mut self, file: &File) {
        if self.last_searched_path.as_ref() == Some(&file.path) {
            return;
        }
        self.last_searched_path = Some(file.path.clone());
        if let Some(manager) = managed::manager_of(&file.path, &file.text) {
            self.managed_by = Some(manager);
        }
    }

    fn push(&mut self, file: &File, syntax: Syntax, variable: Variable, found: &RawAssignment) {
        self.value_bytes += variable.value().len();
        if self.reject_if_full(file) {
            return;
        }
        self.unjudged.add_judged_value(&found.value);
        self.note_manager(file);
        let assignment = Assignment {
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
            self.files.notice_login(&assignment, &found.value);
        }
        self.assignments.push(assignment);
    }
}

/// Whether a variable with this name may have a part in a route.
pub fn may_affect_route(name: &str) -> bool {
    Purpose::of(name).is_some() || java::holds_options(name)
}
