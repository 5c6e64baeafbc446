//! The value that an edit is meant to give.

use crate::{
    event::Syntax,
    proxy::{Purpose, Variable, login::after_login, value::split_entries},
};

/// The name and the value that a variable or key is to have.
#[derive(Clone, Debug, PartialEq)]
pub struct NewValue {
    /// The name as its file writes it, with any scope.
    pub name: String,
    pub value: String,
    /// The value holds pieces that the file's reader must still expand.
    pub has_unknown_pieces: bool,
}

impl NewValue {
    /// Whether the name and the value have no character that a reader could take for syntax. They may come from a
    /// forged trace.
    pub fn is_safe_to_write(&self) -> bool {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".,-_:/[]*@%~".contains(c);
        let is_expansion = |c: char| self.has_unknown_pieces && "$(){} ".contains(c);
        self.name.chars().all(is_plain) && self.value.chars().all(|c| is_plain(c) || is_expansion(c))
    }

    /// The value as a file of this syntax must write it, without the quotes around it.
    pub fn escaped(&self, syntax: Syntax) -> String {
        if matches!(syntax, Syntax::Unit | Syntax::Manager) && !self.has_unknown_pieces {
            return self.value.replace('%', "%%");
        }
        self.value.clone()
    }

    /// Whether `actual`, which a reader found in the file, is this value. Logins are masked, and do not count.
    pub fn is_read_as(&self, actual: &Variable) -> bool {
        if !actual.full_name().eq_ignore_ascii_case(&self.name) {
            return false;
        }
        if actual.purpose() != Purpose::Exemptions {
            return scheme_of(actual.value()) == scheme_of(&self.value)
                && address_of(actual.value()) == address_of(&self.value);
        }
        let actual = split_entries(actual.value()).known;
        let wanted = split_entries(&self.value).known;
        // An unknown piece may expand to further entries.
        has_all(&actual, &wanted) && (self.has_unknown_pieces || has_all(&wanted, &actual))
    }
}

fn scheme_of(url: &str) -> Option<&str> {
    url.split_once("://").map(|(scheme, _)| scheme)
}

/// The URL without its scheme and its login.
fn address_of(url: &str) -> &str {
    let rest = after_login(url);
    rest.rsplit_once("://").map_or(rest, |(_, address)| address)
}

/// Whether `list` has each of `entries`, in any case.
fn has_all(list: &[&str], entries: &[&str]) -> bool {
    let list: foldhash::HashSet<String> = list.iter().map(|entry| entry.trim().to_ascii_lowercase()).collect();
    entries.iter().all(|entry| entry.is_empty() || list.contains(&entry.trim().to_ascii_lowercase()))
}
