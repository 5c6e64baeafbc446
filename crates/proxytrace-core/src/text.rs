//! Small helpers for text that people read.

use std::{borrow::Cow, fmt::Display};

/// Whether the character could move a terminal's cursor or reorder its text.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// The text with each character that could control a terminal written as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_terminal_control) {
        return text.into();
    }
    text.chars().map(|c| if is_terminal_control(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// One shell word that means exactly `text`.
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "@%+=:,./-_".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.to_owned();
    }
    format!("'{}'", printable(text).replace('\'', r"'\''"))
}

/// At most `limit` characters, with an ellipsis where some were cut.
pub fn shorten(text: &str, limit: usize) -> String {
    if text.chars().nth(limit).is_none() {
        return text.to_owned();
    }
    text.chars().take(limit.saturating_sub(1)).chain(['…']).collect()
}

/// The number with its noun, such as `1 file` or `2 files`.
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn times(number: u64) -> String {
    if number == 1 { "once".to_owned() } else { format!("{number} times") }
}

/// `a, b and c`.
pub fn list_all<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// `a, b and 3 more`.
pub fn list<T: Display>(items: impl IntoIterator<Item = T>, limit: usize) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > limit + 1 {
        let more = items.split_off(limit).len();
        items.push(format!("{more} more"));
    }
    list_all(items)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The path without its last part. It is empty for a path directly below the root.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// The items in their order, each once.
pub fn distinct<T: Eq + std::hash::Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    items.into_iter().collect::<indexmap::IndexSet<T>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_bidi_marks_are_spelled_out() {
        assert_eq!(printable("a\x1b[2J\r\u{202e}é"), r"a\u{1b}[2J\r\u{202e}é");
    }

    #[test]
    fn a_shell_word_reads_back_as_itself() {
        for text in ["plain.service", "a b", "$(x)`y`'z\"|", ""] {
            assert_eq!(shlex::split(&shell_word(text)).unwrap(), [text]);
        }
    }

    #[test]
    fn long_lists_end_in_a_count() {
        assert_eq!(list(1..=3, 2), "1, 2 and 3");
        assert_eq!(list(1..=9, 2), "1, 2 and 7 more");
    }
}
