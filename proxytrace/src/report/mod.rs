//! Findings as people and programs read them: text, JSON and Markdown.

mod diagram;
mod filter;
mod json;
pub mod listing;
mod markdown;
mod merge;
mod steps;
pub mod table;
pub mod text;

pub use filter::Filter;

use crate::{
    diagnose::{Diagnosis, Finding, Severity, diagnose},
    event::{Completeness, Header, Micros, Problem},
    model::{Counts, Model},
    text::{count, distinct},
    trace::Recording,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

pub struct Report {
    /// The gravest first.
    pub findings: Vec<Finding>,
    pub nodes: Vec<NodeReport>,
    /// Where one node's routing differs from the others'.
    pub differences: Vec<String>,
    /// Nodes from which no trace came, each with the reason.
    pub failures: Vec<String>,
}

pub struct NodeReport {
    pub header: Header,
    pub counts: Counts,
    pub duration: Micros,
    pub is_audit: bool,
    /// Its findings have moved into the report.
    pub diagnosis: Diagnosis,
    /// Connections to a proxy that were open before the watch.
    pub open: Vec<String>,
    pub unread: Vec<Problem>,
    /// What makes the picture incomplete.
    pub notices: Vec<String>,
}

impl NodeReport {
    pub fn new(model: &Model, diagnosis: Diagnosis, mut notices: Vec<String>) -> Self {
        let counts = model.counts;
        let lost = format!(
            "{} lost, among them {}: the reader fell behind; traffic was not affected",
            count(counts.lost_events, "event"),
            count(counts.lost_connections, "whole connection")
        );
        let cut =
            model.processes().filter(|process| process.environment.completeness == Completeness::Cut).count() as u64;
        let limits = [
            (cut, format!("the variables of {} were too large to read whole", count(cut, "program"))),
            (counts.lost_events, lost),
            (
                counts.overflowed,
                format!(
                    "{} counted but not judged, because one owner had too many different targets or a process's line is missing",
                    count(counts.overflowed, "event")
                ),
            ),
            (
                counts.merged_processes,
                format!(
                    "{} merged into \"(other)\", because one owner had too many kinds of process",
                    count(counts.merged_processes, "run")
                ),
            ),
            (diagnosis.allowed, format!("{} silenced by --allow", count(diagnosis.allowed, "attempt"))),
        ];
        notices.extend(limits.into_iter().filter(|(number, _)| *number > 0).map(|(_, notice)| notice));
        let open = model.existing.iter().filter_map(|open| {
            let process = model.process(open.process)?;
            let place = process.place().map(|place| format!(" in {place}")).unwrap_or_default();
            let proxy = open.name.as_ref().map_or(open.peer.to_string(), |name| format!("{name}:{}", open.peer.port()));
            Some(format!(
                "{} (pid {}{place}) already had {} to the proxy {proxy}; its targets cannot be seen",
                process.name,
                open.pid,
                count(open.count.into(), "connection")
            ))
        });
        let unread = distinct(
            model.node.problems.iter().chain(model.settings.values().flat_map(|settings| &settings.problems)).cloned(),
        );
        Self {
            header: model.header.clone(),
            counts,
            duration: model.now,
            is_audit: model.options.audit_only,
            diagnosis,
            open: open.collect(),
            unread,
            notices,
        }
    }
}

impl Report {
    pub fn new(mut recordings: Vec<Recording>) -> Self {
        merge::share_facts(&mut recordings);
        let mut nodes: Vec<NodeReport> = recordings
            .into_iter()
            .map(|Recording { model, notices }| NodeReport::new(&model, diagnose(&model), notices))
            .collect();
        merge::name_apart(&mut nodes);
        Self {
            findings: merge::findings(&mut nodes),
            differences: merge::differences(&nodes),
            nodes,
            failures: Vec::new(),
        }
    }

    pub fn count(&self, severity: Severity) -> u64 {
        self.findings.iter().filter(|finding| finding.severity == severity).count() as u64
    }

    fn total(&self, counter: impl Fn(&Counts) -> u64) -> u64 {
        self.nodes.iter().fold(0, |sum, node| sum.saturating_add(counter(&node.counts)))
    }

    /// Whether the exit status should be 1.
    pub fn has_failed(&self, strict: bool) -> bool {
        self.count(Severity::Error) > 0 || strict && self.count(Severity::Warning) > 0
    }

    /// Text carries colour codes, for a stream that removes them where they do not belong.
    pub fn render(&self, format: Format) -> String {
        match format {
            Format::Text => text::whole(self),
            Format::Json => json::document(self),
            Format::Markdown => markdown::document(self),
        }
    }

    /// One sentence.
    pub fn verdict(&self) -> String {
        let tally =
            [Severity::Error, Severity::Warning, Severity::Note].map(|severity| (self.count(severity), severity));
        let tally = crate::text::list(
            tally.iter().filter(|(number, _)| *number > 0).map(|(number, severity)| count(*number, severity.name())),
            3,
        );
        let (connections, is_audit) =
            (self.total(|counts| counts.connections), self.nodes.iter().all(|node| node.is_audit));
        let seconds = self.nodes.iter().map(|node| node.duration).max().unwrap_or(0) as f64 / 1e6;
        let on_nodes = if self.nodes.len() > 1 { format!(" on {} nodes", self.nodes.len()) } else { String::new() };
        let seen = format!("{}{on_nodes} in {seconds:.1} s", count(connections, "connection"));
        let mut grave = self.findings.iter().filter(|finding| finding.severity > Severity::Note).peekable();
        let is_innocent =
            grave.peek().is_some() && grave.all(|finding| finding.code == crate::diagnose::Code::NotTheProxy);
        match (tally.is_empty(), is_audit) {
            (true, true) => "no fault is predicted from files and running processes; no traffic was watched".to_owned(),
            (false, true) => format!("{tally} predicted from files and running processes; no traffic was watched"),
            (true, _) if connections == 0 => {
                format!("no connections were seen{on_nodes} in {seconds:.1} s, which says nothing about the proxy")
            }
            (true, _) => format!("no proxy fault was found; {seen}"),
            _ if is_innocent => format!("the proxy is innocent: {tally}; {seen}"),
            _ => format!("{tally}; {seen}"),
        }
    }
}
