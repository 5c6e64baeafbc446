//! Finds the edits that would remove text which the plan never saw.

use proxytrace_core::{
    edit::NewValue,
    event::Assignment,
    proxy::{NoProxyList, Purpose, Variable, list, login::after_login},
};

/// Whether writing over `old`, the value as its file has it, removes something that the new value does not carry.
pub fn loses_text(old: &str, line: &Assignment, new: &NewValue) -> bool {
    if line.variable.holds_other_text() {
        return true;
    }
    match line.variable.purpose() {
        Purpose::Exemptions => loses_entry(old, &line.variable, new),
        _ => has_text_beside_url(old),
    }
}

/// An entry that the file's reader parsed is never lost: the plan has seen it, and removes harmful entries on purpose.
fn loses_entry(old: &str, read: &Variable, new: &NewValue) -> bool {
    let wanted = NoProxyList::parse(&new.value);
    words(old).any(|word| {
        let bare = word.trim_matches(|c: char| !c.is_alphanumeric());
        let entries = list::intended(word);
        let is_carried = !entries.is_empty() && entries.iter().all(|entry| wanted.has(entry));
        !is_carried && !word.starts_with('$') && !new.value.contains(bare) && !read.value().contains(bare)
    })
}

fn has_text_beside_url(old: &str) -> bool {
    let address = after_login(old).replace("\\\n", "");
    words(&address).count() > 1
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || ",;|\"'".contains(c)).filter(|word| word.contains(char::is_alphanumeric))
}
