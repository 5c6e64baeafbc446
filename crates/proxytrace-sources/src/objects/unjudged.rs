//! The proxy settings of the input that no container has been judged by.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use proxytrace_core::{
    event::Problem,
    text::{distinct, list},
};

use super::document::{Spot, ValueId};

/// What a setting stands in, which says why it may stay unjudged.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Holder {
    /// A ConfigMap or a Secret.
    Store,
    Object,
    OtherFile,
    Template,
}

#[derive(Default)]
pub struct Unjudged(BTreeMap<ValueId, (Spot, Holder)>);

impl Unjudged {
    pub fn add(&mut self, id: ValueId, spot: Spot, holder: Holder) {
        self.0.insert(id, (spot, holder));
    }

    /// Takes out the values that a consumer was judged by.
    pub fn remove(&mut self, judged: impl IntoIterator<Item = ValueId>) {
        for id in judged {
            self.0.remove(&id);
        }
    }

    /// One problem for the settings that a file has for one reason.
    pub fn into_problems(self) -> Vec<Problem> {
        let mut by_file = IndexMap::<_, Vec<u32>>::new();
        for (spot, holder) in self.0.into_values() {
            by_file.entry((spot.path, holder)).or_default().push(spot.line);
        }
        let mut problems = Vec::new();
        for ((path, holder), lines) in by_file {
            let lines = distinct(lines);
            let others = match &lines[1..] {
                [] => String::new(),
                [line] => format!(" (also at line {line})"),
                more => format!(" (also at lines {})", list(more, 12)),
            };
            problems.push(Problem::new(&*path, format!("{}{others}", holder.reason())).at(lines[0]));
        }
        problems
    }
}

impl Holder {
    fn reason(self) -> &'static str {
        match self {
            Self::Store => "it holds a proxy setting that no container of the input takes as a proxy variable",
            Self::Object => "it has a proxy setting other than a container's proxy variables, which alone are judged",
            Self::OtherFile => "it has a proxy setting in a form that is not judged",
            Self::Template => "it is a template with a proxy setting: give its output, such as that of `helm template`",
        }
    }
}
