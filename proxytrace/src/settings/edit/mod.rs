//! Writes a value back into a file's text, and leaves every other byte as it is.
//!
//! Nothing here is sure of its result: whoever makes an edit reads it back.

mod addition;
mod lines;
#[cfg(all(test, feature = "node"))]
mod tests;
mod written;

use std::ops::Range;

pub use addition::add;
pub use lines::new_lines;

use crate::{
    event::{Assignment, Syntax},
    proxy::{NoProxyList, Purpose, Variable, list, login, value::split_entries},
};

/// A piece of a text, and what takes its place.
#[derive(Debug, PartialEq)]
pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

/// What a variable or key is to be.
#[derive(Clone, Debug, PartialEq)]
pub struct NewValue {
    /// As its file has it, with any scope.
    pub name: String,
    pub value: String,
    /// It holds pieces that the file's reader must still expand.
    pub has_unknown_pieces: bool,
}

impl Splice {
    fn insertion(at: usize, text: String) -> Self {
        Self { range: at..at, text }
    }

    /// Changes the bytes of which the spliced text is the lossy reading.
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

impl NewValue {
    /// Whether no reader could take a part of it for anything but a value. It may come from a forged trace.
    fn is_inert(&self) -> bool {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".,-_:/[]*@%~".contains(c);
        let is_expansion = |c: char| self.has_unknown_pieces && "$(){} ".contains(c);
        self.name.chars().all(is_plain) && self.value.chars().all(|c| is_plain(c) || is_expansion(c))
    }

    /// The value as a file of this syntax must have it, within any quotes.
    fn escaped(&self, syntax: Syntax) -> String {
        if matches!(syntax, Syntax::Unit | Syntax::Manager) && !self.has_unknown_pieces {
            return self.value.replace('%', "%%");
        }
        self.value.clone()
    }

    /// Whether a reader that arrives at `actual` has this value. Logins are masked, and do not count.
    pub fn is_read_as(&self, actual: &Variable) -> bool {
        if !actual.full_name().eq_ignore_ascii_case(&self.name) {
            return false;
        }
        if actual.purpose() != Purpose::Exemptions {
            let without_login =
                |url: &str| url.rsplit('@').next().and_then(|rest| rest.rsplit("://").next()).map(str::to_owned);
            let scheme = |url: &str| url.split_once("://").map(|(scheme, _)| scheme.to_owned());
            return without_login(actual.value()) == without_login(&self.value)
                && scheme(actual.value()) == scheme(&self.value);
        }
        let (actual, wanted) = (split_entries(actual.value()).0, split_entries(&self.value).0);
        let has_all = |these: &[&str], those: &[&str]| {
            let these: foldhash::HashSet<String> =
                these.iter().map(|entry| entry.trim().to_ascii_lowercase()).collect();
            those.iter().all(|entry| entry.is_empty() || these.contains(&entry.trim().to_ascii_lowercase()))
        };
        has_all(&actual, &wanted) && (self.has_unknown_pieces || has_all(&wanted, &actual))
    }
}

/// Gives this line the new value. A URL without a login keeps the line's. `None` where its form is not understood.
pub fn replace(text: &str, line: &Assignment, new: &NewValue) -> Option<Splice> {
    let written = written::at(text, line).filter(|_| new.is_inert())?;
    let old = &text[written.range.clone()];
    if old.contains(['$', '`', '%'])
        && let Some(entries) = added_entries(line, new)
    {
        return Some(Splice::insertion(written.range.end, entries));
    }
    let mut value = new.escaped(line.syntax);
    if has_login(line) && !value.contains('@') {
        let (scheme, address) = value.split_once("://")?;
        value = format!("{scheme}://{}@{address}", login::in_url(old)?);
    }
    Some(written.replaced_by(&value, line.syntax))
}

/// Whether the line's URL has a user or a password.
pub fn has_login(line: &Assignment) -> bool {
    line.variable.url().is_some_and(|url| url.has_credentials)
}

/// What must follow a list that only grows. Its expansions then stay as they are written.
fn added_entries(line: &Assignment, new: &NewValue) -> Option<String> {
    let known = split_entries(line.variable.value()).0.join(",");
    if line.variable.purpose() != Purpose::Exemptions || list::problem(&known).is_some() {
        return None;
    }
    let old = NoProxyList::parse(&known);
    let wanted = NoProxyList::parse(&split_entries(&new.value).0.join(","));
    let has_lost_piece = !line.uncertain && line.variable.value().contains(['$', '%']);
    if has_lost_piece || !old.entries().iter().all(|entry| wanted.has(&entry.text)) {
        return None;
    }
    let added = wanted.entries().iter().filter(|entry| !old.has(&entry.text));
    Some(added.map(|entry| format!(",{}", entry.text)).collect())
}

/// Where the character at this line and column starts.
fn offset(text: &str, line: u32, column: u32) -> Option<usize> {
    let start: usize = text.split_inclusive('\n').take(line.checked_sub(1)? as usize).map(str::len).sum();
    let mut starts = text[start..].char_indices().map(|(index, _)| start + index).chain([text.len()]);
    starts.nth(column.checked_sub(1)? as usize)
}

/// Like [`offset`], for a reader that skips a byte order mark before it counts.
fn offset_after_mark(text: &str, line: u32, column: u32) -> Option<usize> {
    let rest = text.trim_start_matches(super::BOM);
    Some(text.len() - rest.len() + offset(rest, line, column)?)
}

/// The line end that the file uses.
fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}
