//! What diagnosis hands to a report. The JSON report is these types, so their fields are an interface.

use std::{cmp::Reverse, sync::Arc};

use proxytrace_core::{
    dialect::Library,
    event::{Assignment, Course, Syntax},
    proxy::Variables,
};
use serde::Serialize;

use crate::analysis::{
    faults::Symptom,
    mistakes::MistakeKey,
    verdict::{Basis, Cause, Code, FindingKey, Replay, Safety, Severity},
};

/// One program's part of a mistake, as JSON and SARIF show it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub code: Code,
    /// `None` where no setting is to blame.
    pub cause: Option<Cause>,
    pub severity: Severity,
    pub basis: Basis,
    /// One sentence that stands alone.
    pub message: String,
    pub process: AccusedProcess,
    /// At most 100 of the targets.
    pub targets: Vec<String>,
    /// The proxy that was used, or should have been.
    pub proxy: Option<String>,
    /// How many connections there were or, if there was none, how many look-ups.
    pub count: u64,
    /// What became of the latest tunnel or TLS connection, if it failed after it had opened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub course: Option<Box<Course>>,
    /// In RFC 3339. For a prediction, when its process or its files were first known.
    pub first_seen: String,
    pub last_seen: String,
    /// The fault has ended, which makes the finding a note.
    pub resolved: bool,
    pub resolved_at: Option<String>,
    /// The first is the line that `reason` is about.
    pub settings: Vec<SettingLocation>,
    /// The cause in words.
    pub reason: Option<String>,
    pub details: Vec<Detail>,
    /// The fix of the whole mistake, so the findings of one mistake have the same fix.
    pub fix: Option<ApplicableFix>,
    pub advice: Vec<String>,
    /// In a report of several traces, the nodes that have this finding.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    #[serde(skip)]
    pub identity: FindingKey,
    /// It tells apart the faults that share a code, such as a forbidden target and an unreachable one.
    #[serde(skip)]
    pub symptom: Option<Symptom>,
}

impl Finding {
    /// A key that is equal for the same finding on different nodes.
    pub fn merge_key(&self) -> impl Eq + std::hash::Hash {
        let path = self.settings.first().map(|place| &place.path);
        let program = (&self.process.name, &self.process.workload);
        (self.code, self.symptom, self.cause, self.severity, self.basis, self.resolved, program, path)
    }

    /// A key that sorts the most severe first, then open before resolved, then seen before predicted.
    fn sort_key(&self) -> impl Ord + use<> {
        Reverse((self.severity, !self.resolved, self.basis != Basis::Predicted))
    }
}

/// The process that a finding is about.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AccusedProcess {
    /// Its program's file name.
    pub name: String,
    /// `None` for a consumer that is known only from files.
    pub pid: Option<u32>,
    pub pod: Option<String>,
    /// Such as `deployment/web`. It comes from the API server, or is inferred from the pods' names.
    pub workload: Option<String>,
    /// How many pods have run it with these variables.
    pub pods: u64,
    pub container: Option<String>,
    pub unit: Option<String>,
    /// The known HTTP libraries that it has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub libraries: Vec<Library>,
    pub variables: Variables,
}

/// Where a variable is set, or should be.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SettingLocation {
    pub variable: String,
    pub path: String,
    /// `None` where the variable should be and is not.
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub value: Option<Arc<str>>,
}

impl From<&Assignment> for SettingLocation {
    fn from(assignment: &Assignment) -> Self {
        let has_position = assignment.line > 0;
        Self {
            variable: assignment.variable.full_name(),
            path: assignment.path.clone(),
            line: if has_position { Some(assignment.line) } else { None },
            column: if has_position { Some(assignment.column) } else { None },
            value: Some(assignment.variable.shared_value()),
        }
    }
}

/// One labelled line of a finding.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Detail {
    /// The label. `seen` marks what was observed; `inferred`, `predicted` and `unknown` mark what was not.
    pub kind: &'static str,
    pub text: String,
}

impl Detail {
    /// A line with this label.
    pub fn new(kind: &'static str, text: impl Into<String>) -> Self {
        Self { kind, text: text.into() }
    }
}

/// The edits and commands that mend a finding.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ApplicableFix {
    pub edits: Vec<Edit>,
    /// To run as root, after the edits.
    pub commands: Vec<String>,
    /// `None` where no recorded attempt took a wrong route.
    pub replay: Option<Replay>,
    pub safety: Safety,
}

/// One variable's new value in one place.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Edit {
    /// `None` where no file on the node sets the process's variables.
    pub path: Option<String>,
    /// `None` for a line to add.
    pub line: Option<u32>,
    pub syntax: Option<Syntax>,
    pub variable: String,
    /// It holds `$` or `%` only in pieces of the old value, which the file's reader expands.
    pub value: Arc<str>,
}

/// One mistake on one node in words. Text and Markdown show this in place of its findings.
#[derive(Debug, PartialEq)]
pub struct MistakeText {
    pub key: MistakeKey,
    pub node: String,
    pub code: Code,
    pub severity: Severity,
    pub is_predicted: bool,
    pub is_resolved: bool,
    /// The proxy failed every client for a time, and has recovered.
    pub is_outage: bool,
    /// COMMAND, or a process that it started, made one of its attempts.
    pub is_of_command: bool,
    /// Another fault deserves the reader's attention first: its fix waits for one, or only a probe's shell has it.
    pub is_secondary: bool,
    /// No setting is to blame, and the proxy's operator could lift what stopped the traffic.
    pub may_need_network_team: bool,
    pub headline: String,
    pub place: Option<SettingLocation>,
    /// What is wrong at `place`.
    pub reason: Option<String>,
    pub details: Vec<Detail>,
    /// How often it was seen, and from whom.
    pub extent: String,
    /// Each of its findings, and the predictions that are left out because they would repeat one.
    pub members: Vec<Member>,
    pub steps: Option<Steps>,
    /// One finding for each program that the mistake affects.
    pub findings: Vec<Finding>,
}

/// Identifies one finding, or one left-out prediction, of a mistake.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    pub identity: FindingKey,
    pub cause: Option<Cause>,
}

/// A finding with the mistake that it is a part of.
#[derive(Clone, Copy)]
pub struct Occurrence<'a> {
    pub mistake: &'a MistakeText,
    pub finding: &'a Finding,
}

/// The findings of these mistakes, the most severe first.
pub fn occurrences<'a>(mistakes: impl IntoIterator<Item = &'a MistakeText>) -> Vec<Occurrence<'a>> {
    let mut all = Vec::new();
    for mistake in mistakes {
        all.extend(mistake.findings.iter().map(|finding| Occurrence { mistake, finding }));
    }
    all.sort_by_key(|occurrence| occurrence.finding.sort_key());
    all
}

/// A fix with all that a person needs to follow it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Steps {
    pub edits: Vec<PlannedEdit>,
    pub commands: Vec<Command>,
    pub notes: Vec<Detail>,
    pub replay: Option<Replay>,
    pub safety: Safety,
    /// `fix --apply` on the node would make all of it.
    pub is_automatic: bool,
}

/// A line for a shell.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Command {
    pub text: String,
    pub needs_root: bool,
}

impl Steps {
    /// The edits that another tool must make, and the notes, as sentences.
    pub fn sentences(&self) -> Vec<String> {
        let managed = self.edits.iter().filter(|planned| planned.is_managed).map(|planned| {
            let place = planned.elsewhere.as_deref().unwrap_or_default();
            format!("{place}, set {} to {}", planned.edit.variable, planned.edit.value)
        });
        managed.chain(self.notes.iter().map(|note| note.text.clone())).collect()
    }
}

/// An edit, with the facts that are needed to print it as a step.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PlannedEdit {
    pub edit: Edit,
    /// Where the edit is made, if not in a file on the node. The phrase is printed before ", set NAME".
    pub elsewhere: Option<String>,
    /// The edit must be made through another tool, so no program may apply it.
    pub is_managed: bool,
    /// Its file has no working line yet, and may have to be created.
    pub starts_file: bool,
    /// Its value holds pieces that the file's reader must still expand.
    pub has_unknown_pieces: bool,
}
