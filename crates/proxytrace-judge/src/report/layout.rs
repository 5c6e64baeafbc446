//! The width of text, its colours, and how prose wraps.

use anstyle::{AnsiColor, Style};
use proxytrace_core::text::printable;
use textwrap::{Options, WordSeparator, WordSplitter, core::Word};

use crate::diagnose::{Detail, Severity};

const DEFAULT_WIDTH: usize = 80;
/// A narrower terminal is treated as this wide, because less is not readable.
const MIN_WIDTH: usize = 40;

/// The style of a heading.
pub const BOLD: Style = Style::new().bold();
/// The style of the margin beside an excerpt.
pub const GUTTER: Style = AnsiColor::Blue.on_default().bold();
/// The style of the word that opens a fix.
pub const FIX: Style = AnsiColor::Cyan.on_default().bold();

/// The style in which a severity is shown.
pub fn colour(severity: Severity) -> Style {
    let colour = match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Note => AnsiColor::Green,
    };
    colour.on_default().bold()
}

/// How a text report is set.
#[derive(Clone, Copy)]
pub struct Layout {
    pub width: usize,
    /// The table of routes is shown even for a watch.
    pub shows_routes: bool,
}

impl Default for Layout {
    fn default() -> Self {
        Self { width: DEFAULT_WIDTH, shows_routes: false }
    }
}

/// The width that the value of `COLUMNS` gives, or else that of the terminal.
pub fn usable_width(columns: Option<&str>, terminal: Option<u16>) -> Option<usize> {
    let given = columns.and_then(|columns| columns.parse().ok());
    let width: usize = given.or(terminal.map(usize::from))?;
    Some(width.max(MIN_WIDTH))
}

impl Layout {
    /// `width` is that of [`usable_width`].
    pub fn new(width: Option<usize>, shows_routes: bool) -> Self {
        Self { width: width.unwrap_or(DEFAULT_WIDTH), shows_routes }
    }

    /// This layout at the default width, because a file may be read in any terminal.
    pub fn for_file(self) -> Self {
        Self { width: DEFAULT_WIDTH, ..self }
    }

    /// Wraps prose between words. `first` starts its first line, `rest` each other one, and both may hold colours.
    pub fn paragraph(self, first: &str, rest: &str, text: &str) -> String {
        self.styled_paragraph(first, rest, Style::new(), text)
    }

    /// A labelled line, such as `= seen: 3 dials`, after this margin.
    pub fn detail(self, margin: &str, detail: &Detail) -> String {
        let first = format!("{margin} {GUTTER}={GUTTER:#} {BOLD}{}{BOLD:#}: ", detail.kind);
        self.paragraph(&first, &format!("{margin}   "), &detail.text)
    }

    /// A [`Self::paragraph`] whose prose has a style.
    pub fn styled_paragraph(self, first: &str, rest: &str, style: Style, text: &str) -> String {
        let options = Options::new(self.width)
            .initial_indent(first)
            .subsequent_indent(rest)
            .break_words(false)
            .word_splitter(WordSplitter::NoHyphenation)
            .word_separator(WordSeparator::Custom(split_words));
        let mut paragraph = String::new();
        for (index, line) in textwrap::wrap(&printable(text), options).iter().enumerate() {
            let indent_length = if index == 0 { first.len() } else { rest.len() };
            let (indent, prose) = line.split_at(indent_length.min(line.len()));
            paragraph += &format!("{indent}{style}{prose}{style:#}\n");
        }
        paragraph
    }
}

/// Splits at spaces, but not inside backticks: a command must stay whole, to be copied.
fn split_words(text: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let mut is_in_command = false;
    let ends_word = move |c: char| {
        if c == '`' {
            is_in_command = !is_in_command;
        }
        c == ' ' && !is_in_command
    };
    Box::new(text.split_inclusive(ends_word).map(Word::from))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_value_nor_a_command_is_broken() {
        let layout = Layout { width: 20, shows_routes: false };
        let wrapped =
            layout.paragraph("a: ", "  ", "set one-very-long,value,to,copy and run `oc edit proxy/cluster` now");
        assert_eq!(wrapped, "a: set\n  one-very-long,value,to,copy\n  and run\n  `oc edit proxy/cluster`\n  now\n");
    }
}
