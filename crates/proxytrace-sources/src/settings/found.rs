//! An assignment as a parser finds it, before it is masked.

use std::ops::RangeInclusive;

use proxytrace_core::proxy::{Purpose, login};

use super::{File, Position, offset_in};

pub const BOM: char = '\u{feff}';
pub const BOM_REASON: &str = "the file starts with a byte order mark, which spoils its first line";

/// How many words after a value may be pieces of it.
const MAX_PIECES: usize = 512;

/// Why a reader that does not skip a byte order mark drops this text, if the text starts with one.
pub fn bom_reason(text: &str) -> Option<&'static str> {
    if text.starts_with(BOM) { Some(BOM_REASON) } else { None }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RawAssignment {
    pub name: String,
    pub value: String,
    pub line: u32,
    pub column: u32,
    /// How many further lines the value goes on for.
    pub more_lines: u32,
    /// Why the assignment has no effect.
    pub dropped: Option<&'static str>,
    /// The value has an unknown piece, or is set only under a condition.
    pub uncertain: bool,
    /// The value is a copy of another proxy variable.
    pub derived: bool,
}

impl RawAssignment {
    pub(super) fn new(name: &str, value: String, start: Position) -> Self {
        Self { name: name.to_owned(), value, line: start.line, column: start.column, ..Self::default() }
    }

    /// An assignment on the line `whole`. `written` is the slice of that line at which the value starts.
    pub(super) fn in_line(name: &str, value: String, whole: &str, written: &str, line: u32) -> Self {
        let column = whole[..offset_in(whole, written)].chars().count() as u32 + 1;
        Self::new(name, value, Position { line, column })
    }

    pub(super) fn position(&self) -> Position {
        Position { line: self.line, column: self.column }
    }

    /// The lines that the value stands on.
    pub(super) fn lines(&self) -> RangeInclusive<u32> {
        self.line..=self.line + self.more_lines
    }

    /// The assignment as its writer meant it, if a space split some of the `following` words off the value. The result
    /// is dropped for `reason`. `stands_alone` says that a word has a meaning of its own to the file's reader.
    ///
    /// If the space is inside a password, the value of `self` is masked.
    pub(super) fn rejoin(
        &mut self,
        following: &[impl AsRef<str>],
        stands_alone: impl Fn(&str) -> bool,
        reason: &'static str,
    ) -> Option<Self> {
        let purpose = Purpose::of(&self.name)?;
        let following = following[..following.len().min(MAX_PIECES)].iter().map(AsRef::as_ref);
        let whole = if purpose == Purpose::Exemptions {
            rejoin_list(&self.value, following, stands_alone)
        } else {
            let url = rejoin_url(&self.value, following)?;
            // The part that the reader keeps ends in a piece of the password.
            self.value = login::MASK.to_owned();
            url
        };
        if whole == self.value {
            return None;
        }
        Some(Self { name: self.name.clone(), value: whole, dropped: Some(reason), ..*self })
    }

    /// The value, masked if the file's reader cut it off inside a password.
    pub(super) fn without_cut_login(&self, file: &File, purpose: Option<Purpose>) -> String {
        let value = &self.value;
        if !value.contains(':') {
            return value.clone();
        }
        let start = if purpose == Some(Purpose::Exemptions) { login::start_in_list(value) } else { Some(0) };
        let Some(start) = start else { return value.clone() };
        let written = rest_of_line(&file.text, self.position());
        let rest = match value.matches('@').count() {
            0 => written.split_once("://").map_or(written, |(_, rest)| rest),
            kept => written.splitn(kept + 1, '@').nth(kept).unwrap_or_default(),
        };
        if login::is_cut(&value[start..], rest) { format!("{}{}", &value[..start], login::MASK) } else { value.clone() }
    }
}

/// Appends the words that are further entries of the list.
fn rejoin_list<'a>(
    start: &str,
    following: impl Iterator<Item = &'a str>,
    stands_alone: impl Fn(&str) -> bool,
) -> String {
    let mut list = start.to_owned();
    for word in following {
        let is_joined_by_comma = list.ends_with(',') || word.starts_with(',');
        if word.contains('=') || (stands_alone(word) && !is_joined_by_comma) {
            break;
        }
        list.push(' ');
        list += word;
    }
    list
}

/// Appends the words up to the one with the `@` that ends a login. `None` if there is no such word.
fn rejoin_url<'a>(start: &str, following: impl Iterator<Item = &'a str>) -> Option<String> {
    let mut words = vec![start];
    for word in following {
        words.push(word);
        match word.split_once('=') {
            Some((name, _)) if Purpose::of(name).is_some() => return None,
            None if word.contains('@') => return Some(words.join(" ")),
            _ => {}
        }
    }
    None
}

fn rest_of_line(text: &str, start: Position) -> &str {
    let line = text.split('\n').nth((start.line as usize).saturating_sub(1)).unwrap_or_default();
    match line.char_indices().nth((start.column as usize).saturating_sub(1)) {
        Some((offset, _)) => &line[offset..],
        None => "",
    }
}
