//! Remembers the findings that a watch has announced, so that it can say when each one ends.

use std::collections::{HashMap, HashSet};

use proxytrace_core::event::Micros;

use super::contents::Report;
use crate::{
    analysis::Verdicts,
    diagnose::{Code, Finding, FindingKey, MistakeText, Occurrence, Severity, occurrences, rfc3339, update},
};

/// How many resolved findings are remembered, so that the final report does not repeat them.
const MAX_RESOLVED: usize = 4096;

/// What has changed since the last update, and must be announced.
#[derive(Default)]
pub struct Changes {
    pub appeared: Vec<MistakeText>,
    pub ended: Vec<Ended>,
}

/// An announced finding that is no longer open.
pub struct Ended {
    pub identity: FindingKey,
    pub reason: EndReason,
    /// Its findings as they were announced, now as resolved notes.
    pub findings: Vec<Finding>,
}

/// Why an announced finding ended.
#[derive(Clone, PartialEq)]
pub enum EndReason {
    /// The fault has ended. The text says what resolved it.
    Resolved(String),
    /// Later traffic or files excused it, or explained it otherwise.
    Withdrawn,
    /// It was evicted from a full table, and the fault may still be there.
    Forgotten,
}

/// The findings that have been announced.
#[derive(Default)]
pub struct Announced {
    /// The open findings and predictions that must not be announced again.
    known: HashSet<FindingKey>,
    /// The open findings as they were announced.
    findings: HashMap<FindingKey, Vec<Finding>>,
    resolved: HashSet<FindingKey>,
    resolved_codes: HashSet<Code>,
    /// How many findings the model had forgotten at the last update.
    forgotten_findings: u64,
}

impl Announced {
    /// Whether any finding that it has announced is still open.
    pub fn has_open_findings(&self) -> bool {
        !self.known.is_empty()
    }

    /// Takes the verdicts at `now`, and returns what has appeared and ended since the last time.
    pub fn update(&mut self, verdicts: &Verdicts, now: Micros) -> Changes {
        let model = verdicts.context.model;
        let mut update = update::since(verdicts, &self.known);
        let now = rfc3339(&model.header, now);
        let may_be_forgotten = model.forgotten_findings > self.forgotten_findings;
        self.forgotten_findings = model.forgotten_findings;
        let mut gone: Vec<FindingKey> = self.known.extract_if(|identity| !update.open.contains(identity)).collect();
        gone.sort_by(|first, second| (first.code, &first.owner).cmp(&(second.code, &second.owner)));
        let mut ended = Vec::new();
        for identity in gone {
            let mut findings = self.findings.remove(&identity).unwrap_or_default();
            let resolved = update.resolved.remove(&identity);
            for finding in &mut findings {
                finding.severity = Severity::Note;
                finding.resolved = true;
                if let Some(resolved) = &resolved {
                    finding.resolved_at = Some(resolved.resolved_at.clone());
                    finding.count = resolved.count;
                    finding.last_seen.clone_from(&resolved.last_seen);
                } else {
                    finding.resolved_at = Some(now.clone());
                }
            }
            let reason = match resolved {
                Some(resolved) => EndReason::Resolved(resolved.reason),
                None if may_be_forgotten => EndReason::Forgotten,
                None => EndReason::Withdrawn,
            };
            if matches!(reason, EndReason::Resolved(_)) {
                self.remember_resolved(&identity);
            }
            ended.push(Ended { identity, reason, findings });
        }
        for mistake in &update.new_mistakes {
            self.known.extend(mistake.members.iter().map(|member| member.identity.clone()));
        }
        for Occurrence { finding, .. } in occurrences(&update.new_mistakes) {
            self.findings.entry(finding.identity.clone()).or_default().push(without_advice(finding));
        }
        Changes { appeared: update.new_mistakes, ended }
    }

    fn remember_resolved(&mut self, identity: &FindingKey) {
        if self.resolved.len() >= MAX_RESOLVED {
            self.resolved.clear();
        }
        self.resolved.insert(identity.clone());
        self.resolved_codes.insert(identity.code);
    }

    /// The findings of the final report that have not been announced as they are.
    pub fn unannounced<'a>(&self, report: &'a Report) -> impl Iterator<Item = &'a Finding> {
        report.occurrences().filter(|occurrence| !self.has_announced(*occurrence)).map(|occurrence| occurrence.finding)
    }

    /// Whether a finding of the final report has been announced as it is.
    pub(super) fn has_announced(&self, Occurrence { mistake, finding }: Occurrence) -> bool {
        let identity = &finding.identity;
        if !finding.resolved {
            let mut announced = self.findings.get(identity).into_iter().flatten();
            return announced.any(|earlier| earlier.severity == finding.severity && earlier.cause == finding.cause);
        }
        // An outage was announced under the name of each actor that it hit.
        if mistake.is_outage {
            return self.resolved_codes.contains(&identity.code);
        }
        self.resolved.contains(&FindingKey { is_note: false, ..identity.clone() })
    }
}

/// A finding without the parts that no longer apply once it has ended.
fn without_advice(finding: &Finding) -> Finding {
    Finding { fix: None, advice: Vec::new(), details: Vec::new(), ..finding.clone() }
}
