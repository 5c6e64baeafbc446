//! `--format json` and `jsonl`. Fields may be added here, and never renamed or removed.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use proxytrace_core::text::distinct;
use serde::Serialize;
use serde_json::{Value, json};

use super::{node::NodeReport, plan, whole::Report};
use crate::{
    analysis::{gaps::Gap, verdict::Safety},
    diagnose::{Edit, Finding, Severity},
};

#[derive(Serialize)]
struct Document<'a> {
    findings: &'a [Cow<'a, Finding>],
    plan: Plan<'a>,
    summary: Value,
    nodes: Vec<Value>,
    differences: &'a [String],
    failures: &'a [String],
}

#[derive(Serialize)]
struct Plan<'a> {
    commands: Vec<&'a String>,
    edits: Vec<PlanEdit<'a>>,
    notes: Vec<String>,
    safety: Option<Safety>,
}

#[derive(Serialize)]
struct PlanEdit<'a> {
    #[serde(flatten)]
    edit: &'a Edit,
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    place: Option<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<&'a [&'a str]>,
}

/// One finding, or the like, on one line.
pub fn line(item: &impl Serialize) -> String {
    inert(&serde_json::to_string(item).unwrap_or_default()) + "\n"
}

/// Writes the whole report as one JSON document. With long lists it is too large to build first.
pub fn write(output: &mut dyn Write, report: &Report) -> io::Result<()> {
    let findings = report.findings();
    let count = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let summary = json!({
        "outcome": report.outcome(),
        "verdict": report.verdict(),
        "connections": report.total(|counts| counts.connections),
        "lookups": report.total(|counts| counts.lookups),
        "lost_events": report.total(|counts| counts.lost_events),
        "lost_connections": report.total(|counts| counts.lost_connections),
        "overflowed": report.total(|counts| counts.overflowed),
        "errors": count(Severity::Error),
        "warnings": count(Severity::Warning),
        "notes": count(Severity::Note),
        "resolved": findings.iter().filter(|finding| finding.resolved).count(),
    });
    let nodes = report.nodes.iter().map(node).collect();
    let plans = plan::of(report);
    let document = Document {
        findings: &findings,
        plan: plan(&plans, report.nodes.len() > 1),
        summary,
        nodes,
        differences: &report.differences,
        failures: &report.failures,
    };
    serde_json::to_writer_pretty(Inert(output), &document)?;
    output.write_all(b"\n")
}

fn plan<'a>(plans: &'a [plan::Plan], names_nodes: bool) -> Plan<'a> {
    let mut edits = Vec::new();
    for plan in plans {
        let nodes = if names_nodes { Some(plan.nodes.as_slice()) } else { None };
        let applicable = plan.steps.edits.iter().filter(|planned| !planned.is_managed);
        edits.extend(applicable.map(|planned| PlanEdit {
            edit: &planned.edit,
            place: planned.elsewhere.as_ref(),
            nodes,
        }));
    }
    Plan {
        commands: distinct(plans.iter().flat_map(|plan| &plan.steps.commands)),
        edits,
        notes: distinct(plans.iter().flat_map(|plan| plan.steps.sentences())),
        safety: plans.iter().map(|plan| plan.steps.safety).max(),
    }
}

fn node(node: &NodeReport) -> Value {
    let gaps = node.diagnosis.account.gaps();
    json!({
        "name": node.header.node,
        "kernel": node.header.kernel,
        "distribution": node.header.distribution,
        "seconds": node.duration as f64 / 1e6,
        "counts": node.counts,
        "proxies": node.diagnosis.proxies,
        "cluster": node.diagnosis.cluster,
        "beliefs": node.diagnosis.beliefs,
        "open_connections": node.open,
        "unread_files": node.unread,
        "notices": node.notices,
        "excused": node.diagnosis.excused,
        "gaps": gaps.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "gap_names": gaps.iter().map(Gap::name).collect::<Vec<_>>(),
    })
}

/// Passes JSON on through [`inert`]. The serializer writes whole characters.
struct Inert<'a>(&'a mut dyn Write);

impl Write for Inert<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|byte| *byte < 0x7f) {
            self.0.write_all(bytes)?;
        } else {
            self.0.write_all(inert(&String::from_utf8_lossy(bytes)).as_bytes())?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// JSON leaves C1 controls and bidi marks as they are, and a terminal would act on them.
pub fn inert(json: &str) -> String {
    let is_raw = |c: char| !c.is_ascii() && proxytrace_core::text::is_active(c) || c == '\x7f';
    json.chars().fold(String::with_capacity(json.len()), |mut text, c| {
        if is_raw(c) {
            text += &format!("\\u{:04x}", u32::from(c))
        } else {
            text.push(c)
        }
        text
    })
}
