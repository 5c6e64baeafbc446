//! A whole `NO_PROXY`, to ask what it is meant to cover and to build a new one.

use std::fmt;

use ipnet::IpNet;

use super::list::{ListEntry, intended};
use crate::target::{Host, Target};

/// The entries that a list's writer meant, each in a form that is safe to suggest.
#[derive(Clone, Debug, Default)]
pub struct NoProxyList {
    entries: Vec<ListEntry>,
    /// The entries' texts in lower case. A list may have thousands.
    texts: foldhash::HashSet<String>,
}

impl NoProxyList {
    /// Reads a value as its writer meant it, whatever is wrong with its form.
    pub fn parse(value: &str) -> Self {
        let mut list = Self::default();
        list.extend(value);
        list
    }

    /// Adds the entries of another value that this list lacks.
    pub fn extend(&mut self, value: &str) {
        for entry in ListEntry::all(value) {
            if self.texts.insert(entry.text.to_ascii_lowercase()) {
                self.entries.push(entry);
            }
        }
    }

    /// Adds one entry, unless it is there or would not be safe to paste.
    pub fn add(&mut self, text: &str) {
        if intended(text) == [text] {
            self.extend(text);
        }
    }

    /// Takes out the entries for which `is_unwanted` holds.
    pub fn remove(&mut self, is_unwanted: impl Fn(&ListEntry) -> bool) {
        for entry in self.entries.extract_if(.., |entry| is_unwanted(entry)) {
            self.texts.remove(&entry.text.to_ascii_lowercase());
        }
    }

    /// The entries in their order.
    pub fn entries(&self) -> &[ListEntry] {
        &self.entries
    }

    /// Whether the list has exactly this entry, in upper or lower case.
    pub fn has(&self, text: &str) -> bool {
        self.texts.contains(&text.to_ascii_lowercase())
    }

    /// The first entry that is meant for this host and port.
    pub fn entry_for(&self, target: &Target) -> Option<&ListEntry> {
        self.entries.iter().find(|entry| entry.covers_target(target))
    }

    /// The first entry that is meant for this host, if only on one port.
    pub fn entry_for_host(&self, host: &Host) -> Option<&ListEntry> {
        self.entries.iter().find(|entry| entry.covers(host))
    }

    /// Whether some entry is meant for this host on every port.
    pub fn covers_host(&self, host: &Host) -> bool {
        self.entries.iter().any(|entry| entry.covers(host) && entry.port().is_none())
    }

    /// Whether one entry is meant for the whole of this range.
    pub fn covers_range(&self, range: IpNet) -> bool {
        self.entries.iter().filter_map(ListEntry::range).any(|listed| listed.contains(&range))
    }
}

impl fmt::Display for NoProxyList {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let texts: Vec<&str> = self.entries.iter().map(|entry| entry.text.as_str()).collect();
        formatter.write_str(&texts.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repaired_entry_is_quoted_as_it_was_written() {
        let list = NoProxyList::parse("localhost, 10.96.*");
        let entry = list.entry_for_host(&Host::new("10.96.0.1")).unwrap();
        assert_eq!(entry.written(), "10.96.*");
        assert_eq!(list.to_string(), "localhost,10.96.0.0/16");
    }
}
