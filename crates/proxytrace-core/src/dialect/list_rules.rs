//! How a client splits its list, and which hosts each form of entry covers.
//!
//! The defaults describe the plainest client: entries are separated by commas, and `corp.example` covers itself and its
//! subdomains. It knows no other form.

use std::net::IpAddr;

use ipnet::{IpNet, Ipv6Net};
use serde::Deserialize;

use crate::target::{Host, Scheme, Url, is_within};

const BLANKS: [char; 2] = [' ', '\t'];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ListRules {
    /// Each of these characters separates entries, in place of the comma.
    separators: Option<String>,
    trim: Trim,
    /// The list ends with the first entry that is followed by a blank and not by a separator.
    ends_at_blank: bool,
    /// An entry is compared as it is written, with a host in lower case.
    keeps_case: bool,
    pub loopback: Loopback,
    star: Star,
    /// What `corp.example` covers. Without this key, it is the domain.
    plain: Option<Reach>,
    /// What `.corp.example` covers.
    leading_dot: Reach,
    /// What `*.corp.example` covers.
    leading_star: Reach,
    /// `10.96.*` covers every host whose text starts so.
    takes_final_star: bool,
    final_dot: FinalDot,
    ports: Ports,
    /// The forms that cover nothing once they have a port.
    no_port_after: Vec<PortlessForm>,
    ipv4: AddressForm,
    ipv6: AddressForm,
    /// The families in which it understands a CIDR range.
    ranges: Vec<Family>,
    zero_prefix: ZeroPrefix,
    /// It understands `10.0.0.1-10.0.0.9`.
    takes_spans: bool,
    /// It understands `https://corp.example`.
    takes_urls: bool,
    /// It drops a slash and what follows, so of a range it keeps the first address.
    drops_paths: bool,
    /// With such an entry anywhere in its list, every request fails.
    throws_on: Vec<FatalEntry>,
    /// It refuses an `https://` URL whose host ends in a dot, which is no valid TLS server name.
    fails_on_final_dot: bool,
}

/// What is taken off the ends of an entry.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Trim {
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

/// Where `*` covers every host.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Star {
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
enum Reach {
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
enum FinalDot {
    #[default]
    Kept,
    Dropped,
    DroppedFromEntry,
}

/// When `corp.example:443` covers a URL of that host.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Ports {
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
enum PortlessForm {
    Ipv4,
    /// An entry that starts with a dot or a star.
    Suffix,
}

/// How an address is compared with an entry.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum AddressForm {
    /// As a name is.
    #[default]
    Text,
    /// As a name is, with brackets around it.
    Bracketed,
    Parsed,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Family {
    Ipv4,
    Ipv6,
}

/// What `0.0.0.0/0` covers.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ZeroPrefix {
    #[default]
    Everything,
    OneAddress,
    Nothing,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum FatalEntry {
    Bracket,
    Ipv6Range,
}

impl ListRules {
    /// The first entry that covers the URL.
    pub fn entry_for<'a>(&self, list: &'a str, url: &Url) -> Option<&'a str> {
        if list == "*" && self.star == Star::WholeList {
            return Some(list);
        }
        let host = self.host_as_text(&url.target.host);
        self.entries(list).find(|entry| {
            if self.keeps_case || !entry.bytes().any(|byte| byte.is_ascii_uppercase()) {
                return self.covers(entry, url, &host);
            }
            self.covers(&entry.to_ascii_lowercase(), url, &host)
        })
    }

    /// The first entry on which the client throws.
    pub fn fatal_entry<'a>(&self, list: &'a str) -> Option<&'a str> {
        if self.throws_on.is_empty() {
            return None;
        }
        self.entries(list).find(|entry| self.throws_on.iter().any(|form| form.is_form_of(entry)))
    }

    /// Whether the client fails on the URL before it chooses a route.
    pub fn refuses(&self, url: &Url) -> bool {
        let has_final_dot = matches!(&url.target.host, Host::Name(name) if name.ends_with('.'));
        self.fails_on_final_dot && has_final_dot && url.scheme == Scheme::Https
    }

    fn entries<'a>(&self, list: &'a str) -> impl Iterator<Item = &'a str> {
        let separators = self.separators.as_deref().unwrap_or(",");
        let mut has_ended = false;
        let entries = list.split(move |c| separators.contains(c)).map_while(move |written| {
            if has_ended {
                return None;
            }
            let entry = self.trim.apply(written);
            has_ended = self.ends_at_blank && entry.contains(BLANKS);
            if has_ended { entry.split(BLANKS).next() } else { Some(entry) }
        });
        entries.filter(|entry| !entry.is_empty())
    }

    fn form_of(&self, host: &Host) -> AddressForm {
        match host {
            Host::Address(IpAddr::V4(_)) => self.ipv4,
            Host::Address(IpAddr::V6(_)) => self.ipv6,
            Host::Name(_) => AddressForm::Text,
        }
    }

    fn host_as_text(&self, host: &Host) -> String {
        let mut text = if self.form_of(host) == AddressForm::Bracketed { host.bracketed() } else { host.to_string() };
        if self.final_dot == FinalDot::Dropped && text.ends_with('.') {
            text.pop();
        }
        text
    }

    fn covers(&self, entry: &str, url: &Url, host_text: &str) -> bool {
        let host = &url.target.host;
        if entry == "*" && (self.star == Star::Entry || (self.star == Star::Names && host.name().is_some())) {
            return true;
        }
        if self.takes_urls && entry.contains("://") {
            return entry.parse::<Url>().is_ok_and(|listed| listed.scheme == url.scheme && listed.target.host == *host);
        }
        if let Some(address) = host.address()
            && (self.range_covers(entry, address) || (self.takes_spans && span_covers(entry, address)))
        {
            return true;
        }
        let entry = if self.drops_paths { entry.split('/').next().unwrap_or(entry) } else { entry };
        let Some(pattern) = self.without_port(entry, url) else { return false };
        if self.form_of(host) == AddressForm::Parsed {
            return pattern.parse::<IpAddr>().ok().map(|listed| listed.to_canonical()) == host.address();
        }
        self.name_covers(pattern, host_text)
    }

    fn range_covers(&self, entry: &str, address: IpAddr) -> bool {
        let family = if address.is_ipv4() { Family::Ipv4 } else { Family::Ipv6 };
        if !self.ranges.contains(&family) {
            return false;
        }
        let Ok(range) = entry.parse::<IpNet>() else { return false };
        match (range.prefix_len(), self.zero_prefix) {
            (0, ZeroPrefix::OneAddress) => range.addr() == address,
            (0, ZeroPrefix::Nothing) => false,
            _ => range.contains(&address),
        }
    }

    /// The entry without its port. `None` if the port keeps it from covering the URL.
    fn without_port<'a>(&self, entry: &'a str, url: &Url) -> Option<&'a str> {
        let Some((pattern, port)) = entry.rsplit_once(':') else { return Some(entry) };
        let in_brackets = pattern.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let is_bare_ipv6 = pattern.contains(':') && in_brackets.is_none();
        if is_bare_ipv6 || self.ports == Ports::Never {
            return Some(entry);
        }
        let is_portless = |form: &PortlessForm| match form {
            PortlessForm::Ipv4 => url.target.host.address().is_some_and(|address| address.is_ipv4()),
            PortlessForm::Suffix => pattern.starts_with(['.', '*']),
        };
        if self.no_port_after.iter().any(is_portless) {
            return None;
        }
        let wanted = match self.ports {
            Ports::Compared => url.port(),
            Ports::UnlessDefault => url.target.port.filter(|port| *port != url.scheme.default_port())?,
            Ports::IfWritten | Ports::Never => url.target.port?,
        };
        if port.parse() != Ok(wanted) {
            return None;
        }
        if self.ipv6 == AddressForm::Parsed { in_brackets.or(Some(pattern)) } else { Some(pattern) }
    }

    fn name_covers(&self, pattern: &str, host: &str) -> bool {
        let pattern = match self.final_dot {
            FinalDot::Kept => pattern,
            FinalDot::Dropped | FinalDot::DroppedFromEntry => pattern.strip_suffix('.').unwrap_or(pattern),
        };
        if self.takes_final_star
            && let Some(start) = pattern.strip_suffix('*')
        {
            return match start.strip_prefix('*') {
                Some(middle) => host.contains(middle),
                None => host.starts_with(start),
            };
        }
        if self.leading_star == Reach::Text
            && let Some(end) = pattern.strip_prefix('*')
        {
            return host.ends_with(end);
        }
        if let Some(domain) = pattern.strip_prefix("*.") {
            return self.leading_star.covers(domain, host);
        }
        if let Some(domain) = pattern.strip_prefix('.') {
            return self.leading_dot.covers(domain, host);
        }
        self.plain.unwrap_or(Reach::Domain).covers(pattern, host)
    }
}

impl Trim {
    fn apply(self, entry: &str) -> &str {
        match self {
            Self::Whitespace => entry.trim(),
            Self::Blanks => entry.trim_matches(BLANKS),
            Self::Start => entry.trim_start(),
            Self::None => entry,
        }
    }
}

impl Reach {
    fn covers(self, name: &str, host: &str) -> bool {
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
    fn is_form_of(self, entry: &str) -> bool {
        match self {
            Self::Bracket => entry.starts_with('['),
            Self::Ipv6Range => entry.parse::<Ipv6Net>().is_ok(),
        }
    }
}

/// Whether the entry is `FIRST-LAST`, and the address lies between those two.
fn span_covers(entry: &str, address: IpAddr) -> bool {
    let Some((first, last)) = entry.split_once('-') else { return false };
    let (Ok(first), Ok(last)) = (first.parse::<IpAddr>(), last.parse::<IpAddr>()) else { return false };
    (first..=last).contains(&address)
}
