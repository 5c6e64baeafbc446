//! The proxy settings in a consumer's files that no rule will judge. Each is a problem until it is understood.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

use proxytrace_core::event::Problem;

use super::{files::File, mention};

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

    pub fn into_problems(self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (path, lines) in &self.lines {
            problems.extend(lines.iter().map(|line| Problem::new(path, UNKNOWN_LINE).at(*line)));
        }
        for UnknownName { problem, value } in self.unknown_names {
            // A helper variable, or a copy for another program, adds nothing to what is judged.
            if !self.judged_values.iter().any(|judged| judged.contains(value.trim_end_matches('/'))) {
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
