//! One mistake as a compiler would show it: the headline, the line at fault, and the evidence.

use proxytrace_core::text::{printable, shorten};
use unicode_width::UnicodeWidthStr;

use super::{
    layout::{BOLD, GUTTER, Layout, colour},
    merge::on_nodes,
    steps,
    whole::Mistake,
};
use crate::diagnose::{Code, Detail, MistakeText, Place, Severity};

/// What one block shows.
pub struct Block<'a> {
    pub severity: Severity,
    pub code: Code,
    pub headline: &'a str,
    place: Option<&'a Place>,
    reason: Option<&'a str>,
    details: Vec<Detail>,
    /// A note's fix, which is not in the plan.
    optional_fix: Option<&'a crate::diagnose::Steps>,
}

impl<'a> Block<'a> {
    /// The block of a mistake on one node.
    pub fn of_text(text: &'a MistakeText) -> Self {
        // Traffic that works needs no fix.
        let has_optional_fix = text.severity == Severity::Note && text.is_predicted;
        Self {
            severity: text.severity,
            code: text.code,
            headline: &text.headline,
            place: text.place.as_ref(),
            reason: text.reason.as_deref(),
            details: text.details.clone(),
            optional_fix: text.steps.as_ref().filter(|_| has_optional_fix),
        }
    }

    /// The block of a mistake in a report of these nodes.
    pub fn of_mistake(mistake: &Mistake<'a>, nodes: &[&str]) -> Self {
        let mut block = Self::of_text(mistake.text);
        if nodes.len() > 1 {
            block.details.insert(0, on_nodes(&mistake.nodes, nodes));
        }
        block
    }

    /// The whole block, and an empty line.
    pub fn render(&self, layout: Layout) -> String {
        let style = colour(self.severity);
        let label = format!("{style}{}[{}]{style:#}{BOLD}:{BOLD:#} ", self.severity.name(), self.code.name());
        layout.styled_paragraph(&label, "  ", BOLD, self.headline) + &self.body(layout) + "\n"
    }

    /// Everything below the headline.
    pub fn body(&self, layout: Layout) -> String {
        let number = self.place.and_then(|place| place.line).map(|line| line.to_string()).unwrap_or_default();
        let margin = " ".repeat(number.len().max(2));
        let mut text = self.place.map(|place| self.snippet(place, &number, &margin, layout)).unwrap_or_default();
        for detail in &self.details {
            let first = format!("{margin} {GUTTER}={GUTTER:#} {BOLD}{}{BOLD:#}: ", detail.kind);
            text += &layout.paragraph(&first, &format!("{margin}   "), &detail.text);
        }
        text.extend(self.optional_fix.map(|fix| steps::render(fix, "help", layout)));
        text
    }

    /// Shows `NAME=value` and never the line itself, which may hold a secret.
    fn snippet(&self, place: &Place, number: &str, margin: &str, layout: Layout) -> String {
        let position =
            place.line.zip(place.column).map(|(line, column)| format!(":{line}:{column}")).unwrap_or_default();
        let mut text = format!("{margin}{GUTTER}-->{GUTTER:#} {}{position}\n", printable(&place.path));
        let Some(value) = &place.value else { return text };
        let bar = format!("{margin} {GUTTER}|{GUTTER:#}");
        let style = colour(self.severity);
        let indent = " ".repeat(place.variable.len() + 1);
        let room = layout.width.saturating_sub(margin.len() + 3 + indent.len()).max(8);
        let value = shorten(&printable(value), room);
        let carets = "^".repeat(value.width().max(1));
        let reason = printable(self.reason.unwrap_or_default());

        text += &format!("{bar}\n{GUTTER}{number:>2} |{GUTTER:#} {}={value}\n", place.variable);
        if carets.len() + 1 + reason.width() <= room {
            text += &format!("{bar} {indent}{style}{}{style:#}\n", format!("{carets} {reason}").trim_end());
        } else {
            text += &format!("{bar} {indent}{style}{carets}{style:#}\n");
            let prefix = format!("{bar} {indent}");
            text += &layout.styled_paragraph(&prefix, &prefix, style, &reason);
        }
        text + &bar + "\n"
    }
}
