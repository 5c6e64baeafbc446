//! Gives an existing line a new value.

use proxytrace_core::{
    edit::NewValue,
    event::Assignment,
    proxy::{NoProxyList, Purpose, list, login, value::split_entries},
};

use super::{losses::loses_text, splice::Splice, written};

/// Gives this line the new value. A URL of the same proxy keeps the line's login.
/// `None` if the line's form is not understood.
pub fn replace(text: &str, line: &Assignment, new: &NewValue) -> Option<Splice> {
    if !new.is_safe_to_write() {
        return None;
    }
    let written = written::at(text, line)?;
    let old = &text[written.range.clone()];
    if old.contains(['$', '`', '%'])
        && let Some(entries) = added_entries(line, new)
    {
        return Some(Splice::insertion(written.range.end, entries));
    }
    let mut value = new.escaped(line.syntax);
    if keeps_login(line, new) {
        let (scheme, address) = value.split_once("://")?;
        value = format!("{scheme}://{}@{address}", login::in_url(old)?);
    }
    Some(written.replaced_by(&value, line.syntax))
}

/// Whether [`replace`] would remove text that the new value does not carry.
pub fn would_lose_text(text: &str, line: &Assignment, new: &NewValue) -> bool {
    let Some(splice) = replace(text, line, new) else { return false };
    loses_text(&text[splice.range], line, new)
}

/// Whether the line's login stays. It goes only to the proxy that it was written for.
pub fn keeps_login(line: &Assignment, new: &NewValue) -> bool {
    let Some(old) = line.variable.url().filter(|url| url.has_credentials) else { return false };
    let Some(new) = line.variable.rewritten(&new.value).url() else { return false };
    !new.has_credentials && new.target == old.target
}

/// What must follow a list that only grows. Its expansions then stay as they are written.
fn added_entries(line: &Assignment, new: &NewValue) -> Option<String> {
    let known = known_entries(line.variable.value());
    if line.variable.purpose() != Purpose::Exemptions || list::problem(&known).is_some() {
        return None;
    }
    let old = NoProxyList::parse(&known);
    let wanted = NoProxyList::parse(&known_entries(&new.value));
    let has_lost_piece = !line.uncertain && line.variable.value().contains(['$', '%']);
    if has_lost_piece || !old.entries().iter().all(|entry| wanted.has(&entry.text)) {
        return None;
    }
    let added = wanted.entries().iter().filter(|entry| !old.has(&entry.text));
    Some(added.map(|entry| format!(",{}", entry.text)).collect())
}

/// The list without its unknown pieces.
fn known_entries(list: &str) -> String {
    let known = split_entries(list).known;
    known.join(",")
}
