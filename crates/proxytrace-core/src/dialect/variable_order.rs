//! Which variables a client reads, and in which order.

use serde::Deserialize;

use crate::{
    proxy::{Variable, Variables},
    target::Scheme,
};

/// For each purpose, the first choice that gives a value wins. A client without any reads no variable.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct VariableOrder {
    http: Vec<Choice>,
    https: Vec<Choice>,
    list: Vec<Choice>,
    /// It reads none of them in a pod, which `KUBERNETES_SERVICE_HOST` shows.
    are_unread_in_pod: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Choice {
    /// This variable, unless it is empty.
    Name(String),
    /// The first of these that is set. If that one is empty, it hides the rest.
    FirstSet(Vec<String>),
    /// This variable in any spelling. The lower-case one wins, and cancels the others if it is empty.
    AnyCase { any_case: String },
}

impl VariableOrder {
    pub fn proxy<'a>(&self, variables: &'a Variables, scheme: Scheme) -> Option<&'a Variable> {
        if self.are_unread_in_pod && variables.first_of(&["KUBERNETES_SERVICE_HOST"]).is_some() {
            return None;
        }
        let choices = if scheme == Scheme::Http { &self.http } else { &self.https };
        choices.iter().find_map(|choice| choice.pick(variables))
    }

    pub fn list<'a>(&self, variables: &'a Variables) -> Option<&'a Variable> {
        self.list.iter().find_map(|choice| choice.pick(variables))
    }

    pub fn reads_proxy(&self) -> bool {
        !self.http.is_empty() || !self.https.is_empty()
    }

    pub fn reads_list(&self) -> bool {
        !self.list.is_empty()
    }
}

impl Choice {
    fn pick<'a>(&self, variables: &'a Variables) -> Option<&'a Variable> {
        let has_value = |variable: &&Variable| !variable.value().is_empty();
        let variable = match self {
            Self::Name(name) => variables.get(name),
            Self::FirstSet(names) => names.iter().find_map(|name| variables.get(name)),
            Self::AnyCase { any_case } => {
                let spellings = || variables.iter().filter(|variable| variable.is(any_case));
                let lower_case = spellings().rfind(|variable| variable.name().ends_with("_proxy"));
                lower_case.or_else(|| spellings().rfind(has_value))
            }
        };
        variable.filter(has_value)
    }
}
