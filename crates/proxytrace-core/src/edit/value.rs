//! The value that an edit is meant to give.

use crate::{
    event::Syntax,
    proxy::{Purpose, Variable, value::split_entries},
};

/// What a variable or key is to be.
#[derive(Clone, Debug, PartialEq)]
pub struct NewValue {
    /// As its file has it, with any scope.
    pub name: String,
    pub value: String,
    /// It holds pieces that the file's reader must still expand.
    pub has_unknown_pieces: bool,
}

impl NewValue {
    /// Whether no reader could take a part of it for anything but a value. It may come from a forged trace.
    pub fn is_inert(&self) -> bool {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".,-_:/[]*@%~".contains(c);
        let is_expansion = |c: char| self.has_unknown_pieces && "$(){} ".contains(c);
        self.name.chars().all(is_plain) && self.value.chars().all(|c| is_plain(c) || is_expansion(c))
    }

    /// The value as a file of this syntax must have it, within any quotes.
    pub fn escaped(&self, syntax: Syntax) -> String {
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
