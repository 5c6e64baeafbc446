//! A text report that is printed while the watch goes on. Each mistake gets one block, and the plan comes last.

use indexmap::IndexMap;

use super::{
    block::Block,
    layout::Layout,
    ledger::{Changes, Ended, How, Ledger},
    node::NodeReport,
    plan, steps, text,
    whole::Report,
};
use crate::{
    analysis::mistakes::Origin,
    diagnose::{Cause, Code, Identity, MistakeText, Severity},
};

/// Remembers what a watch has printed.
pub struct LiveText {
    layout: Layout,
    /// The mistakes that still hold, by their origin and whether they are only predicted.
    shown: IndexMap<(Origin, bool), Shown>,
    has_promised_fix: bool,
}

/// A mistake that has had its block or, as a prediction, its one line.
struct Shown {
    code: Code,
    severity: Severity,
    headline: String,
    members: Vec<(Identity, Option<Cause>)>,
}

impl LiveText {
    /// Starts with nothing printed.
    pub fn new(layout: Layout) -> Self {
        Self { layout, shown: IndexMap::new(), has_promised_fix: false }
    }

    /// How many of the printed blocks still hold.
    pub fn count(&self) -> usize {
        self.blocks().count()
    }

    fn blocks(&self) -> impl Iterator<Item = (&Origin, &Shown)> {
        self.shown.iter().filter(|((_, is_predicted), _)| !is_predicted).map(|((origin, _), shown)| (origin, shown))
    }

    /// What is known before any traffic.
    pub fn opening(&self, node: &NodeReport) -> String {
        text::opening(node, self.layout)
    }

    /// What there is to say of these changes.
    pub fn news(&mut self, changes: &Changes) -> String {
        let mut text = String::new();
        for mistake in &changes.appeared {
            text += &self.appearance(mistake);
        }
        // After the new ones, so that a mistake which only moved to another process goes on.
        for ended in &changes.ended {
            text += &self.endings(ended);
        }
        text
    }

    fn appearance(&mut self, mistake: &MistakeText) -> String {
        let origin = &mistake.origin;
        let has_block = self.shown.contains_key(&(origin.clone(), false));
        let key = (origin.clone(), mistake.is_predicted && !has_block);
        let is_new = !self.shown.contains_key(&key);
        let shown = self.shown.entry(key).or_insert_with(|| Shown {
            code: mistake.code,
            severity: mistake.severity,
            headline: mistake.headline.clone(),
            members: Vec::new(),
        });
        for member in &mistake.members {
            if !shown.members.contains(member) {
                shown.members.push(member.clone());
            }
        }
        match is_new {
            false => String::new(),
            true if mistake.is_predicted => self.prediction(mistake),
            true => self.block(mistake),
        }
    }

    /// A prediction gets one line. Its block comes when traffic shows it, or else at the end.
    fn prediction(&self, mistake: &MistakeText) -> String {
        let path = mistake.place.as_ref().map(|place| format!(", by {}", place.path)).unwrap_or_default();
        self.line(mistake.severity, "predicted", &format!("{}{path}", mistake.headline))
    }

    fn block(&mut self, mistake: &MistakeText) -> String {
        // The block speaks for the prediction from here on.
        self.shown.shift_remove(&(mistake.origin.clone(), true));
        let mut text = Block::of_text(mistake).render(self.layout);
        // More copies of a setting may yet appear, and there must be only one fix.
        if mistake.steps.is_some() && !std::mem::replace(&mut self.has_promised_fix, true) {
            text += "the fix is printed when the watch ends\n\n";
        }
        text
    }

    /// A line for each mistake that ends with this identity.
    fn endings(&mut self, ended: &Ended) -> String {
        let mut over = Vec::new();
        self.shown.retain(|(_, is_predicted), shown| {
            shown.members.retain(|(identity, _)| *identity != ended.identity);
            // A block is about what was seen. A copy that is still wrong gets its own at the end.
            let holds = shown.members.iter().any(|(identity, _)| identity.is_predicted == *is_predicted);
            if !holds {
                over.push((shown.code, std::mem::take(&mut shown.headline)));
            }
            holds
        });
        let line = |(code, headline): (Code, String)| {
            let (label, reason) = match &ended.how {
                How::Resolved(words) => ("resolved", words.as_str()),
                How::Withdrawn if ended.identity.is_predicted => ("resolved", "its settings no longer lead to that"),
                How::Withdrawn => ("withdrawn", "later traffic or files excused it, or explained it otherwise"),
                How::Forgotten => return String::new(),
            };
            self.line(Severity::Note, &format!("{label}[{}]", code.name()), &format!("{headline}; {reason}"))
        };
        over.into_iter().map(line).collect()
    }

    fn line(&self, severity: Severity, label: &str, words: &str) -> String {
        let style = text::colour(severity);
        self.layout.paragraph(&format!("{style}{label}{style:#}: "), "  ", words) + "\n"
    }

    /// The blocks that are still owed, the plan, and the summary.
    pub fn ending(&self, report: &Report, ledger: &Ledger) -> String {
        let told = report.occurrences().filter(|told| told.finding.resolved && ledger.has_told(*told));
        let resolved: Vec<&Origin> = told.map(|told| &told.mistake.origin).collect();
        let mut text = String::new();
        let mut recap = Vec::new();
        for mistake in report.mistakes() {
            let MistakeText { origin, severity, code, extent, members, .. } = mistake.text;
            let is_it = |(known, shown): &(&Origin, &Shown)| {
                *known == origin || members.iter().any(|member| shown.members.contains(member))
            };
            let code = code.name();
            match self.blocks().find(is_it) {
                _ if resolved.contains(&origin) => recap.push(format!("{code}, above, is resolved: {extent}")),
                Some((_, shown)) if shown.severity == *severity => recap.push(format!("{code}, above: {extent}")),
                Some(_) => recap.push(format!("{code}, above, has the severity {} now: {extent}", severity.name())),
                None => text += &Block::of_text(mistake.text).render(self.layout),
            }
        }
        text += &steps::plans(&plan::of(report), false, self.layout);
        text + &text::summary(report, &recap, self.layout)
    }
}
