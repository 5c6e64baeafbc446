//! The proxy settings of the input that no container has been judged by.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use proxytrace_core::{
    event::Problem,
    proxy::spelling::misspelling,
    text::{distinct, list},
};

use super::document::{Document, Position, ValueId};
use crate::settings::yaml::misspelt::Misspelt;

/// What kind of input a setting was found in. That decides how it is reported if it stays unjudged.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum FoundIn {
    /// A ConfigMap or a Secret.
    Store,
    Object,
    OtherFile,
    Template,
}

#[derive(Default)]
pub struct Unjudged {
    settings: BTreeMap<ValueId, (Position, FoundIn)>,
    misspelt: Vec<Problem>,
    /// The places of those names and of their values, which need no second problem.
    misspelt_places: foldhash::HashSet<String>,
}

impl Unjudged {
    pub fn add(&mut self, id: ValueId, position: Position, found_in: FoundIn) {
        self.settings.insert(id, (position, found_in));
    }

    /// Notes a variable whose name is nearly a proxy variable's.
    pub fn add_misspelt(&mut self, document: &Document, entry: &Misspelt) {
        let position = document.position_at(entry.line, 1);
        self.misspelt.push(Problem::new(&*position.path, misspelling(entry.name, entry.meant)).at(position.line));
        for line in [entry.line].into_iter().chain(entry.value_line) {
            self.misspelt_places.insert(format!("{}:{}", position.path, document.position_at(line, 1).line));
        }
    }

    /// Takes out the values that a consumer was judged by.
    pub fn remove(&mut self, judged: impl IntoIterator<Item = ValueId>) {
        for id in judged {
            self.settings.remove(&id);
        }
    }

    /// One problem for the settings that a file has for one reason.
    pub fn into_problems(self) -> Vec<Problem> {
        let mut by_file = IndexMap::<_, Vec<u32>>::new();
        for (position, found_in) in self.settings.into_values() {
            if !self.misspelt_places.contains(&format!("{}:{}", position.path, position.line)) {
                by_file.entry((position.path, found_in)).or_default().push(position.line);
            }
        }
        let mut problems = self.misspelt;
        for ((path, found_in), lines) in by_file {
            let lines = distinct(lines);
            let others = match &lines[1..] {
                [] => String::new(),
                [line] => format!(" (also at line {line})"),
                more => format!(" (also at lines {})", list(more, 12)),
            };
            problems.push(Problem::new(&*path, format!("{}{others}", found_in.reason())).at(lines[0]));
        }
        problems
    }
}

impl FoundIn {
    fn reason(self) -> &'static str {
        match self {
            Self::Store => "it holds a proxy setting that no container of the input takes as a proxy variable",
            Self::Object => "it has a proxy setting in a place where proxytrace does not know who gets it",
            Self::OtherFile => "it has a proxy setting in a form that is not judged",
            Self::Template => {
                "it is a template with a proxy setting: give its chart's folder, or its output, such as that of `helm template`"
            }
        }
    }
}
