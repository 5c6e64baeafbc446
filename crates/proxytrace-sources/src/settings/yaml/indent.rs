//! Kubernetes' YAML reader lets a quoted text or a bracketed list go on at any indentation, which YAML 1.2 forbids.
//! Such lines are indented before they are parsed.

use std::borrow::Cow;

use foldhash::HashSet;
use saphyr_parser::{Marker, ScanError};

/// Deeper than any real file is indented.
const PADDING: usize = 256;
/// How many bytes may be parsed again in all. Past that, the text counts as broken.
const MAX_REPARSED_BYTES: usize = 64 << 20;

/// A text, some of whose lines are padded with spaces.
pub struct Indented<'a> {
    text: Cow<'a, str>,
    padded_lines: HashSet<usize>,
    reparsed_bytes: usize,
}

impl<'a> Indented<'a> {
    pub fn new(text: Cow<'a, str>) -> Self {
        Self { text, padded_lines: HashSet::default(), reparsed_bytes: 0 }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The column, from 1, that the marker has in the text as it was written.
    pub fn column(&self, marker: Marker) -> u32 {
        let padding = if self.padded_lines.contains(&marker.line()) { PADDING } else { 0 };
        marker.col().saturating_sub(padding) as u32 + 1
    }

    /// Pads the lines that this error is about. Returns whether another pass is worthwhile.
    pub fn pad_for(&mut self, error: &ScanError) -> bool {
        let line = error.marker().line();
        let lines = match error.info() {
            "invalid indentation in quoted scalar" => line + 1..=line + self.breaks_in_quotes(error.marker()),
            "invalid indentation in flow construct" | "invalid indentation" => line..=line,
            _ => return false,
        };
        let new_lines: HashSet<usize> = lines.filter(|line| !self.padded_lines.contains(line)).collect();
        if new_lines.is_empty()
            || self.reparsed_bytes > MAX_REPARSED_BYTES
            || new_lines.len() * PADDING > MAX_REPARSED_BYTES
        {
            return false;
        }
        let mut text = String::new();
        for (line, number) in self.text.split_inclusive('\n').zip(1..) {
            if new_lines.contains(&number) {
                text += &" ".repeat(PADDING);
            }
            text += line;
        }
        self.reparsed_bytes += text.len();
        self.text = text.into();
        self.padded_lines.extend(new_lines);
        true
    }

    /// How many line breaks lie between the quote at this marker and the one that closes it.
    fn breaks_in_quotes(&self, start: &Marker) -> usize {
        let lines = self.text.split_inclusive('\n').skip(start.line() - 1);
        let mut characters = lines.flat_map(str::chars).skip(start.col()).peekable();
        let Some(quote) = characters.next() else { return 0 };
        let mut breaks = 0;
        while let Some(c) = characters.next() {
            let is_doubled = c == '\'' && quote == '\'' && characters.peek() == Some(&'\'');
            let is_escape = c == '\\' && quote == '"' && characters.peek() != Some(&'\n');
            if is_doubled || is_escape {
                characters.next();
            } else if c == quote {
                return breaks;
            } else if c == '\n' {
                breaks += 1;
            }
        }
        0
    }
}
