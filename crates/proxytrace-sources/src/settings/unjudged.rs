//! The proxy settings in a consumer's files that no rule will judge. Each is a problem until it is understood.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

use proxytrace_core::{event::Problem, proxy::spelling::misspelling};

use super::{files::File, found::RawAssignment, mention};

const UNKNOWN_LINE: &str = "it sets a proxy in a way that proxytrace does not understand";
const UNKNOWN_NAME: &str =
    "it sets a proxy under a name, or in a place, that proxytrace does not judge: check its spelling";
/// Names with these words serve other protocols, or are no proxy.
const OTHER_USES: [&str; 6] = ["ftp", "rsync", "gopher", "goproxy", "gonoproxy", "store"];

#[derive(Default)]
pub struct Unjudged {
    /// For each file, the lines that set a proxy and that no parser has understood.
    lines: BTreeMap<String, BTreeSet<u32>>,
    /// Assignments that were parsed, whose names are not known.
    unknown_names: Vec<UnknownName>,
    judged_values: Vec<String>,
    /// Names that are nearly right, each with the one that was meant.
    misspelt: Vec<(Problem, &'static str)>,
}

struct UnknownName {
    problem: Problem,
    /// The value is not masked, and must never leave this module.
    value: String,
}

impl Unjudged {
    /// Notes a file before it is parsed.
    pub fn open(&mut self, file: &File) {
        if !self.lines.contains_key(&file.path) {
            self.lines.insert(file.path.clone(), mention::lines(&file.text).into_iter().collect());
        }
    }

    pub fn mark_understood(&mut self, path: &str, lines: RangeInclusive<u32>) {
        if let Some(open) = self.lines.get_mut(path) {
            open.extract_if(lines, |_| true).for_each(drop);
        }
    }

    /// Notes a value that the rules will judge.
    pub fn add_judged_value(&mut self, value: &str) {
        self.judged_values.push(value.to_owned());
    }

    /// Notes a setting under a name that no rule knows.
    pub fn add_unknown_name(&mut self, file: &File, line: u32, name: &str, value: &str) {
        let name = name.to_ascii_lowercase();
        if !OTHER_USES.iter().any(|word| name.contains(word)) {
            let problem = Problem::new(&file.path, UNKNOWN_NAME).at(line);
            self.unknown_names.push(UnknownName { problem, value: value.to_owned() });
        }
    }

    /// Notes a setting whose name is nearly that of one which is read.
    pub fn add_misspelt(&mut self, file: &File, found: &RawAssignment, meant: &'static str) {
        if found.value.is_empty() {
            return;
        }
        let problem = Problem::new(&file.path, misspelling(&found.name, meant)).at(found.line);
        self.misspelt.push((problem, meant));
        if mention::is_setting(&found.name, &found.value) {
            self.add_unknown_name(file, found.line, &found.name, &found.value);
        }
    }

    /// `is_set` says whether a variable or key of this name takes effect.
    pub fn into_problems(self, is_set: impl Fn(&str) -> bool) -> Vec<Problem> {
        // Beside the right name, a similar one may be a helper variable.
        let mut problems: Vec<Problem> =
            self.misspelt.into_iter().filter(|(_, meant)| !is_set(meant)).map(|(problem, _)| problem).collect();
        let named: Vec<String> = problems.iter().map(Problem::location).collect();
        for (path, lines) in &self.lines {
            problems.extend(lines.iter().map(|line| Problem::new(path, UNKNOWN_LINE).at(*line)));
        }
        for UnknownName { problem, value } in self.unknown_names {
            // A helper variable, or a copy for another program, adds nothing to what is judged.
            let is_copy = self.judged_values.iter().any(|judged| judged.contains(value.trim_end_matches('/')));
            if !is_copy && !named.contains(&problem.location()) {
                problems.push(problem);
            }
        }
        problems
    }
}

/// Whether this variable sets a proxy, by its name or by its value.
pub fn variable_sets_proxy(name: &str, value: &str) -> bool {
    mention::is_setting(name, value) || mention::is_in(value)
}
