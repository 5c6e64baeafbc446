//! What diagnosis hands to a report. The JSON report is these types, so their fields are an interface.

use serde::Serialize;

use super::Code;
use crate::{
    event::{Assignment, Syntax},
    proxy::Variables,
};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub code: Code,
    pub cause: Option<Cause>,
    pub severity: Severity,
    pub basis: Basis,
    pub message: String,
    pub process: Subject,
    pub targets: Vec<String>,
    pub proxy: Option<String>,
    /// Connections or, where it never came to one, DNS questions.
    pub count: u64,
    /// The first is the line that `reason` is about.
    pub settings: Vec<Place>,
    pub reason: Option<String>,
    pub details: Vec<Detail>,
    pub fix: Option<Fix>,
    pub advice: Vec<String>,
    /// In a report of several traces.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    #[serde(skip)]
    pub identity: Identity,
}

impl Finding {
    pub(super) fn new(identity: Identity, severity: Severity, process: Subject) -> Self {
        Self {
            code: identity.code,
            cause: None,
            severity,
            basis: if identity.is_predicted { Basis::Predicted } else { Basis::Observed },
            message: String::new(),
            process,
            targets: Vec::new(),
            proxy: None,
            count: 0,
            settings: Vec::new(),
            reason: None,
            details: Vec::new(),
            fix: None,
            advice: Vec::new(),
            nodes: Vec::new(),
            identity,
        }
    }

    pub(super) fn detail(&mut self, kind: &'static str, text: impl Into<String>) {
        self.details.push(Detail { kind, text: text.into() });
    }

    pub(super) fn advise(&mut self, text: impl Into<String>) {
        self.advice.push(text.into());
    }

    /// The same finding on another node has the same.
    pub fn likeness(&self) -> impl Eq + std::hash::Hash + use<> {
        let place = self.settings.first().map(|place| place.path.clone());
        (self.code, self.cause, self.severity, self.basis, self.process.name.clone(), place)
    }
}

/// What makes two findings one while a watch goes on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    pub code: Code,
    pub is_note: bool,
    pub is_predicted: bool,
    pub owner: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Severity {
    Note,
    Warning,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Basis {
    Observed,
    /// The traffic was seen, and this is its likeliest meaning.
    Inferred,
    /// No traffic has shown it yet.
    Predicted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Cause {
    #[serde(rename = "missing-setting")]
    Missing,
    #[serde(rename = "malformed-setting")]
    Malformed,
    #[serde(rename = "shadowed-setting")]
    Shadowed,
    #[serde(rename = "stale-setting")]
    Stale,
    #[serde(rename = "client-quirk")]
    Quirk,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing-setting",
            Self::Malformed => "malformed-setting",
            Self::Shadowed => "shadowed-setting",
            Self::Stale => "stale-setting",
            Self::Quirk => "client-quirk",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Subject {
    pub name: String,
    /// `None` for what is known only from files.
    pub pid: Option<u32>,
    pub pod: Option<String>,
    pub container: Option<String>,
    pub unit: Option<String>,
    pub variables: Variables,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Place {
    pub variable: String,
    pub path: String,
    /// `None` where the variable should be and is not.
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub value: Option<String>,
}

impl From<&Assignment> for Place {
    fn from(assignment: &Assignment) -> Self {
        Self {
            variable: assignment.variable.name().to_owned(),
            path: assignment.path.clone(),
            line: Some(assignment.line),
            column: Some(assignment.column),
            value: Some(assignment.variable.value().to_owned()),
        }
    }
}

/// `seen` is what was observed; `inferred` and `predicted` are not.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Detail {
    pub kind: &'static str,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Fix {
    pub edits: Vec<Edit>,
    /// To run after the edits.
    pub commands: Vec<String>,
    pub replay: Option<Replay>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Edit {
    /// `None` where no file on the node sets the process's variables.
    pub path: Option<String>,
    /// `None` for a line to add.
    pub line: Option<u32>,
    pub syntax: Option<Syntax>,
    pub variable: String,
    pub value: String,
}

/// What the edits would have done to the recorded attempts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Replay {
    pub repaired: u64,
    /// Connections that worked, and would take another route.
    pub rerouted: u64,
    /// Of clients whose reading of the variables is not known.
    pub unknown: u64,
}
