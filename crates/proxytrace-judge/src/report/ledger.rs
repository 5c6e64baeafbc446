//! What a watch has announced, so that it can say when each of those ends.

use std::collections::{HashMap, HashSet};

use proxytrace_core::event::Micros;

use super::whole::Report;
use crate::{
    analysis::Verdicts,
    diagnose::{Code, Finding, Identity, MistakeText, Occurrence, Severity, news, occurrences, rfc3339},
};

/// How many resolved findings are remembered, so that the final report does not tell them again.
const REMEMBERED: usize = 4096;

/// What there is to announce.
#[derive(Default)]
pub struct Changes {
    pub appeared: Vec<MistakeText>,
    pub ended: Vec<Ended>,
}

/// An identity that no longer holds.
pub struct Ended {
    pub identity: Identity,
    pub how: How,
    /// Its findings as they were announced, now as resolved notes.
    pub findings: Vec<Finding>,
}

/// How an announced finding ended.
#[derive(Clone, PartialEq)]
pub enum How {
    /// With the words for what resolved it.
    Resolved(String),
    /// Later traffic or files excused it, or explained it otherwise.
    Withdrawn,
    /// It may still hold, and made way for others in a full table.
    Forgotten,
}

/// The findings that have been announced.
#[derive(Default)]
pub struct Ledger {
    /// What needs no more words until it ends.
    known: HashSet<Identity>,
    announced: HashMap<Identity, Vec<Finding>>,
    resolved: HashSet<Identity>,
    resolved_codes: HashSet<Code>,
    /// How many findings the model had forgotten at the last update.
    forgotten_findings: u64,
}

impl Ledger {
    /// Whether any finding that it has announced still holds.
    pub fn has_open_findings(&self) -> bool {
        !self.known.is_empty()
    }

    /// Takes the verdicts at `now`, and returns what has appeared and ended since the last time.
    pub fn update(&mut self, verdicts: &Verdicts, now: Micros) -> Changes {
        let model = verdicts.context.model;
        let mut news = news::since(verdicts, &self.known);
        let now = &rfc3339(&model.header, now);
        let may_be_forgotten = model.forgotten_findings > self.forgotten_findings;
        self.forgotten_findings = model.forgotten_findings;
        let mut gone: Vec<Identity> = self.known.extract_if(|identity| !news.open.contains(identity)).collect();
        gone.sort_by(|first, second| (first.code, &first.owner).cmp(&(second.code, &second.owner)));
        let mut ended = Vec::new();
        for identity in gone {
            let mut findings = self.announced.remove(&identity).unwrap_or_default();
            let ending = news.endings.remove(&identity);
            for finding in &mut findings {
                finding.severity = Severity::Note;
                finding.resolved = true;
                finding.resolved_at = Some(ending.as_ref().map_or(now, |ending| &ending.resolved_at).to_owned());
                if let Some(ending) = &ending {
                    finding.count = ending.count;
                    finding.last_seen.clone_from(&ending.last_seen);
                }
            }
            let how = match ending {
                Some(ending) => How::Resolved(ending.words),
                None if may_be_forgotten => How::Forgotten,
                None => How::Withdrawn,
            };
            self.remember_end(&identity, &how);
            ended.push(Ended { identity, how, findings });
        }
        for mistake in &news.mistakes {
            self.known.extend(mistake.members.iter().map(|(identity, _)| identity.clone()));
        }
        for Occurrence { finding, .. } in occurrences(&news.mistakes) {
            self.announced.entry(finding.identity.clone()).or_default().push(without_advice(finding));
        }
        Changes { appeared: news.mistakes, ended }
    }

    fn remember_end(&mut self, identity: &Identity, how: &How) {
        if !matches!(how, How::Resolved(_)) {
            return;
        }
        if self.resolved.len() >= REMEMBERED {
            self.resolved.clear();
        }
        self.resolved.insert(identity.clone());
        self.resolved_codes.insert(identity.code);
    }

    /// The findings of the final report that have not been announced as they are.
    pub fn untold<'a>(&self, report: &'a Report) -> impl Iterator<Item = &'a Finding> {
        report.occurrences().filter(|occurrence| !self.has_told(*occurrence)).map(|occurrence| occurrence.finding)
    }

    /// Whether a finding of the final report has been announced as it is.
    pub(super) fn has_told(&self, Occurrence { mistake, finding }: Occurrence) -> bool {
        let identity = &finding.identity;
        if !finding.resolved {
            let mut announced = self.announced.get(identity).into_iter().flatten();
            return announced.any(|told| told.severity == finding.severity && told.cause == finding.cause);
        }
        // An outage was announced under the name of each actor that it hit.
        if mistake.is_outage {
            return self.resolved_codes.contains(&identity.code);
        }
        self.resolved.contains(&Identity { is_note: false, ..identity.clone() })
    }
}

/// What is still true of a finding once it has ended.
fn without_advice(finding: &Finding) -> Finding {
    Finding { fix: None, advice: Vec::new(), details: Vec::new(), ..finding.clone() }
}
