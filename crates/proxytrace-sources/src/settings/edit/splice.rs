//! Positions in a file's text, and a change between two of them.

use std::ops::Range;

use crate::settings::BOM;

/// A piece of a text, and what takes its place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub(crate) fn insertion(at: usize, text: String) -> Self {
        Self { range: at..at, text }
    }

    /// Changes the file's bytes. The range counts in their lossy UTF-8 reading, where U+FFFD stands for invalid bytes.
    pub fn apply(&self, bytes: &mut Vec<u8>) {
        let range = byte_offset(bytes, self.range.start)..byte_offset(bytes, self.range.end);
        bytes.splice(range, self.text.bytes());
    }
}

fn byte_offset(bytes: &[u8], mut in_text: usize) -> usize {
    let mut passed = 0;
    for chunk in bytes.utf8_chunks() {
        if in_text <= chunk.valid().len() {
            break;
        }
        in_text -= chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8();
        passed += chunk.valid().len() + chunk.invalid().len();
    }
    passed + in_text
}

/// Where the character at this line and column starts.
pub fn offset(text: &str, line: u32, column: u32) -> Option<usize> {
    let start: usize = text.split_inclusive('\n').take(line.checked_sub(1)? as usize).map(str::len).sum();
    let mut starts = text[start..].char_indices().map(|(index, _)| start + index).chain([text.len()]);
    starts.nth(column.checked_sub(1)? as usize)
}

/// Like [`offset`], for a reader that skips a byte order mark before it counts.
pub fn offset_after_bom(text: &str, line: u32, column: u32) -> Option<usize> {
    let rest = text.trim_start_matches(BOM);
    Some(text.len() - rest.len() + offset(rest, line, column)?)
}

/// The line end that the file uses.
pub fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
