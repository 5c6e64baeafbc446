//! A file's text, and the extent of a value in it. The text is not parsed, because the value may stand in a file within
//! a file.

use std::{ops::Range, path::PathBuf};

use proxytrace_core::event::Assignment;

use crate::settings::{
    BOM,
    edit::{Splice, line_end},
};

pub const QUOTES: [char; 2] = ['"', '\''];

pub struct SourceText {
    /// Its path as reports show it.
    pub name: String,
    pub real: PathBuf,
    pub text: String,
    line_starts: Vec<usize>,
    pub(super) line_end: &'static str,
}

impl SourceText {
    pub fn new(name: &str, real: PathBuf, text: String) -> Self {
        let first = text.len() - text.trim_start_matches(BOM).len();
        let line_starts = [first].into_iter().chain(text.match_indices('\n').map(|(index, _)| index + 1)).collect();
        Self { name: name.to_owned(), real, line_end: line_end(&text), text, line_starts }
    }

    pub(super) fn offset(&self, line: u32, column: u32) -> Option<usize> {
        let start = *self.line_starts.get(line.checked_sub(1)? as usize)?;
        let own = &self.text[self.line_at(start)];
        let mut starts = own.char_indices().map(|(index, _)| start + index).chain([start + own.len()]);
        Some(self.after_anchor(starts.nth(column.checked_sub(1)? as usize)?))
    }

    /// YAML's parser points at a value's anchor, such as `&list`, which its aliases still need after an edit.
    fn after_anchor(&self, offset: usize) -> usize {
        let end = self.line_at(offset).end.max(offset);
        let anchored = self.text[offset..end].strip_prefix('&').and_then(|rest| rest.split_once(' '));
        anchored.map_or(offset, |(_, value)| end - value.trim_start().len())
    }

    /// The line that holds this offset, without its end.
    pub(super) fn line_at(&self, offset: usize) -> Range<usize> {
        let start = self.line_starts[self.line_starts.partition_point(|start| *start <= offset).saturating_sub(1)];
        let line = self.text[start..].split('\n').next().unwrap_or_default();
        start..start + line.trim_end_matches('\r').len()
    }

    /// The lines after the one that holds this offset.
    pub(super) fn lines_after(&self, offset: usize) -> impl Iterator<Item = Range<usize>> {
        let next = self.line_starts.partition_point(|start| *start <= offset);
        self.line_starts[next..].iter().map(|start| self.line_at(*start))
    }

    /// What precedes this offset on its line.
    pub(super) fn before(&self, offset: usize) -> &str {
        &self.text[self.line_at(offset).start..offset]
    }

    /// The text of this line's value, without its quotes. It may be only a part of what the process gets.
    pub(super) fn value_of(&self, line: &Assignment) -> Option<Range<usize>> {
        Some(self.value_at(self.offset(line.line, line.column)?, line.variable.value()))
    }

    /// `expected` is the value that is likely to stand there.
    pub(super) fn value_at(&self, mut start: usize, expected: &str) -> Range<usize> {
        // A shell's reader points at the whole word if single quotes hold its `=`.
        if let Some((name, _)) = self.text[start..self.line_at(start).end.max(start)].split_once('=')
            && name.trim_start_matches(QUOTES).to_ascii_lowercase().ends_with("_proxy")
            && !name.contains([' ', ':'])
        {
            start += name.len() + 1;
        }
        if self.text[start..].starts_with(QUOTES)
            && !self.text[..start].ends_with(QUOTES)
            && self.open_quote(start).is_none()
        {
            start += 1;
        }
        let rest = &self.text[start..self.line_at(start).end.max(start)];
        let ends_value = |after: &str| !after.starts_with(|c: char| c.is_alphanumeric() || "./:-_$".contains(c));
        if !expected.is_empty()
            && rest.strip_prefix(expected).is_some_and(|after| ends_value(after) && self.ends_there(start, after))
        {
            return start..start + expected.len();
        }
        let length = match self.open_quote(start) {
            Some(quote) => rest.find(quote).unwrap_or(rest.len()),
            None if self.is_in_flow(start) => rest.find([',', '}', ']']).unwrap_or(rest.len()),
            None if self.before(start).ends_with('=') => rest.find(char::is_whitespace).unwrap_or(rest.len()),
            None => rest.find(" #").unwrap_or(rest.len()),
        };
        start..start + rest[..length].trim_end().len()
    }

    /// Outside YAML's brackets, a comma means that the value goes on.
    fn ends_there(&self, start: usize, after: &str) -> bool {
        !after.starts_with(',') || (self.open_quote(start).is_none() && self.is_in_flow(start))
    }

    /// The innermost quote that is open at this offset of its line.
    pub(super) fn open_quote(&self, offset: usize) -> Option<char> {
        let mut open = Vec::new();
        for quote in self.before(offset).chars().filter(|c| QUOTES.contains(c)) {
            if open.last() == Some(&quote) {
                open.pop();
            } else {
                open.push(quote);
            }
        }
        open.pop()
    }

    /// Whether this offset lies within YAML's brackets or braces.
    pub(super) fn is_in_flow(&self, offset: usize) -> bool {
        let before = self.before(offset);
        let is_open = before.matches(['[', '{']).count() > before.matches([']', '}']).count();
        let line = self.line_at(offset);
        let follows_flow =
            self.text[..line.start].trim_end().ends_with(['[', '{', ',']) && !before.trim_start().starts_with("- ");
        is_open || (follows_flow && self.text[line].trim_end().ends_with([',', ']', '}']))
    }

    /// Puts a text in a value's place, and quotes it where YAML would otherwise read something else.
    pub(super) fn replacing(&self, range: Range<usize>, text: &str) -> Splice {
        let before = self.before(range.start);
        if self.open_quote(range.start).is_some() {
            return Splice { range, text: text.to_owned() };
        }
        if before.ends_with('=') {
            if !self.is_in_flow(range.start) {
                return Splice { range, text: text.to_owned() };
            }
            let name = before.rsplit(['[', ',']).next().unwrap_or(before).trim_start();
            return Splice { range: range.start - name.len()..range.end, text: format!("\"{name}{text}\"") };
        }
        let space = if before.ends_with(':') { " " } else { "" };
        let is_whole_line = before.trim().is_empty();
        let needs_quotes =
            self.is_in_flow(range.start) || !(text.starts_with(char::is_alphanumeric) || text.starts_with('.'));
        let quote = if needs_quotes && !is_whole_line { "\"" } else { "" };
        Splice { range, text: format!("{space}{quote}{text}{quote}") }
    }
}
