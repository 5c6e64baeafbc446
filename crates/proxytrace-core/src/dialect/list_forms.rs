//! The values that the keys of a dialect's `[list]` can have.

use std::net::Ipv6Addr;

use ipnet::Ipv6Net;
use serde::Deserialize;

use crate::target::is_within;

pub(super) const BLANKS: [char; 2] = [' ', '\t'];

/// What is taken off the ends of an entry.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Trim {
    #[default]
    Whitespace,
    /// Spaces and tabs, but not a carriage return.
    Blanks,
    Start,
    None,
}

/// Whether loopback is direct without an entry.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Loopback {
    #[default]
    Proxied,
    Direct,
    DirectUnlessListIsEmpty,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Lookup {
    #[default]
    Never,
    /// It compares both the name and its address.
    Also,
    /// It compares only the address.
    Instead,
}

/// Where `*` covers every host.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Star {
    #[default]
    Nowhere,
    WholeList,
    Entry,
    /// As any entry, but it covers no address.
    Names,
}

/// Which hosts an entry for a name covers.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Reach {
    #[default]
    Nothing,
    Exact,
    Subdomains,
    /// The name and its subdomains.
    Domain,
    /// Every host whose text ends so, with or without a dot before that.
    Text,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum FinalDot {
    #[default]
    Kept,
    Dropped,
    DroppedFromEntry,
}

/// When `corp.example:443` covers a URL of that host.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Ports {
    #[default]
    Never,
    /// If the URL leads to that port.
    Compared,
    /// If the URL spells out that port.
    IfWritten,
    /// If the URL spells out that port, and it is not the scheme's default.
    UnlessDefault,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum PortlessForm {
    Ipv4,
    /// An entry that starts with a dot or a star.
    Suffix,
}

/// How an address is compared with an entry.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum AddressForm {
    /// As a name is.
    #[default]
    Text,
    /// As a name is, with brackets around it.
    Bracketed,
    Parsed,
    /// No entry covers it but a range or a star.
    Unmatched,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Family {
    Ipv4,
    Ipv6,
}

/// What `0.0.0.0/0` covers.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum ZeroPrefix {
    #[default]
    Everything,
    OneAddress,
    Nothing,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum FatalEntry {
    Bracket,
    Ipv6,
    Ipv6Range,
    /// It has a character other than a letter, a digit and `.-/:`, such as a star or a blank.
    OddCharacter,
}

impl Trim {
    pub fn apply(self, entry: &str) -> &str {
        match self {
            Self::Whitespace => entry.trim(),
            Self::Blanks => entry.trim_matches(BLANKS),
            Self::Start => entry.trim_start(),
            Self::None => entry,
        }
    }
}

impl Reach {
    pub fn covers(self, name: &str, host: &str) -> bool {
        match self {
            _ if name.is_empty() => false,
            Self::Nothing => false,
            Self::Exact => host == name,
            Self::Subdomains => host != name && is_within(host, name),
            Self::Domain => is_within(host, name),
            Self::Text => host.ends_with(name),
        }
    }
}

impl FatalEntry {
    pub fn is_form_of(self, entry: &str) -> bool {
        match self {
            Self::Bracket => entry.starts_with('['),
            Self::Ipv6 => entry.parse::<Ipv6Addr>().is_ok(),
            Self::Ipv6Range => entry.parse::<Ipv6Net>().is_ok(),
            Self::OddCharacter => entry.contains(|c: char| !c.is_ascii_alphanumeric() && !".-/:".contains(c)),
        }
    }
}
