//! A text report that is printed while the watch goes on. Each mistake gets one block, and the plan comes last.
//! A prediction and the end of a mistake get one line each:
//!
//! ```text
//! predicted: containerd would send cluster traffic to the proxy, by /etc/environment
//! resolved[proxy-refused]: the proxy hangs up on curl; the proxy served again at …
//! ```

use indexmap::IndexMap;

use super::{
    announced::{Announced, Changes, EndReason, Ended},
    block::{Block, Said},
    contents::Report,
    layout::Layout,
    node::NodeReport,
    text,
};
use crate::{
    analysis::mistakes::MistakeKey,
    diagnose::{Code, Member, MistakeText, Severity},
};

/// Remembers what a watch has printed.
pub struct LiveText {
    layout: Layout,
    /// The printed mistakes that are still open.
    printed: IndexMap<(MistakeKey, PrintedAs), Printed>,
    has_promised_fix: bool,
}

/// How much has been printed of a mistake.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum PrintedAs {
    Block,
    /// One line, for a mistake that is only predicted.
    Prediction,
}

/// What is remembered of a printed mistake.
struct Printed {
    code: Code,
    severity: Severity,
    headline: String,
    members: Vec<Member>,
}

impl LiveText {
    /// Starts with nothing printed.
    pub fn new(layout: Layout) -> Self {
        Self { layout, printed: IndexMap::new(), has_promised_fix: false }
    }

    /// How many of the printed blocks are still open.
    pub fn open_blocks(&self) -> usize {
        self.blocks().count()
    }

    fn blocks(&self) -> impl Iterator<Item = (&MistakeKey, &Printed)> {
        let blocks = self.printed.iter().filter(|((_, form), _)| *form == PrintedAs::Block);
        blocks.map(|((key, _), printed)| (key, printed))
    }

    /// What is known before any traffic.
    pub fn opening(&self, node: &NodeReport) -> String {
        text::node_facts(node, self.layout)
    }

    /// The text that announces these changes.
    pub fn announce(&mut self, changes: &Changes) -> String {
        let mut text = String::new();
        for mistake in &changes.appeared {
            text += &self.on_appeared(mistake);
        }
        // The ended findings come second, so that a mistake which only moved to another process stays open.
        for ended in &changes.ended {
            text += &self.on_ended(ended);
        }
        text
    }

    fn on_appeared(&mut self, mistake: &MistakeText) -> String {
        let has_block = self.printed.contains_key(&(mistake.key.clone(), PrintedAs::Block));
        let form = if mistake.is_predicted && !has_block { PrintedAs::Prediction } else { PrintedAs::Block };
        let key = (mistake.key.clone(), form);
        let is_new = !self.printed.contains_key(&key);
        let printed = self.printed.entry(key).or_insert_with(|| Printed {
            code: mistake.code,
            severity: mistake.severity,
            headline: mistake.headline.clone(),
            members: Vec::new(),
        });
        for member in &mistake.members {
            if !printed.members.contains(member) {
                printed.members.push(member.clone());
            }
        }
        if !is_new {
            return String::new();
        }
        // A prediction's block comes when traffic shows it, or else at the end.
        if mistake.is_predicted { text::prediction(mistake, self.layout) + "\n" } else { self.block(mistake) }
    }

    fn block(&mut self, mistake: &MistakeText) -> String {
        // The block replaces the prediction.
        self.printed.shift_remove(&(mistake.key.clone(), PrintedAs::Prediction));
        let mut text = Block::of_text(mistake).render(self.layout);
        // More copies of a setting may yet appear, and there must be only one fix.
        if mistake.steps.is_some() && !self.has_promised_fix {
            self.has_promised_fix = true;
            text += "the fix is printed when the watch ends\n\n";
        }
        text
    }

    /// A line for each mistake that ends with this finding.
    fn on_ended(&mut self, ended: &Ended) -> String {
        let closed = self.printed.extract_if(.., |(_, form), printed| {
            printed.members.retain(|member| member.identity != ended.identity);
            // A block is about what was seen, so predictions do not keep it open.
            // A copy of the setting that is still wrong gets its own block when the watch ends.
            let is_prediction = *form == PrintedAs::Prediction;
            !printed.members.iter().any(|member| member.identity.is_predicted == is_prediction)
        });
        let closed: Vec<Printed> = closed.map(|(_, printed)| printed).collect();
        let (label, reason) = match &ended.reason {
            EndReason::Resolved(reason) => ("resolved", reason.as_str()),
            EndReason::Withdrawn if ended.identity.is_predicted => ("resolved", "its settings no longer lead to that"),
            EndReason::Withdrawn => ("withdrawn", "later traffic or files excused it, or explained it otherwise"),
            EndReason::Forgotten => return String::new(),
        };
        let mut text = String::new();
        for Printed { code, headline, .. } in closed {
            text += &self.line(Severity::Note, &format!("{label}[{}]", code.name()), &format!("{headline}; {reason}"));
        }
        text
    }

    fn line(&self, severity: Severity, label: &str, message: &str) -> String {
        let style = text::colour(severity);
        self.layout.paragraph(&format!("{style}{label}{style:#}: "), "  ", message) + "\n"
    }

    /// The blocks that have not been printed yet, the plan, and the summary.
    pub fn ending(&self, report: &Report, announced: &Announced) -> String {
        let resolved: Vec<&MistakeKey> = report
            .occurrences()
            .filter(|occurrence| occurrence.finding.resolved && announced.has_announced(*occurrence))
            .map(|occurrence| &occurrence.mistake.key)
            .collect();
        let mut text = String::new();
        let mut recap = Vec::new();
        let mistakes = report.mistakes_by_relevance();
        let mut said = Said::default();
        for mistake in &mistakes.shown {
            let MistakeText { key, severity, code, extent, members, .. } = mistake.text;
            let is_same_mistake = |(known, printed): &(&MistakeKey, &Printed)| {
                *known == key || members.iter().any(|member| printed.members.contains(member))
            };
            let code = code.name();
            if resolved.contains(&key) {
                recap.push(format!("{code}, above, is resolved: {extent}"));
                continue;
            }
            match self.blocks().find(is_same_mistake) {
                Some((_, printed)) if printed.severity == *severity => recap.push(format!("{code}, above: {extent}")),
                Some(_) => recap.push(format!("{code}, above, has the severity {} now: {extent}", severity.name())),
                None => text += &Block::of_text(mistake.text).without_repeats(&mut said).render(self.layout),
            }
        }
        text + &text::ending(report, &mistakes, &recap, self.layout)
    }
}
