//! How a client splits its list, and which hosts each form of entry covers.
//!
//! The defaults describe the plainest client: entries are separated by commas, and `corp.example` covers itself and its
//! subdomains. It knows no other form.

use std::net::{IpAddr, SocketAddr};

use ipnet::IpNet;
use serde::Deserialize;

use super::list_forms::{
    AddressForm, BLANKS, Family, FatalEntry, FinalDot, Lookup, Loopback, PortlessForm, Ports, Reach, Star, Trim,
    ZeroPrefix,
};
use crate::target::{Host, Scheme, Url};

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
    /// An entry for one loopback host covers them all.
    joins_loopback: bool,
    /// Whether it compares a name's address with the list.
    lookup: Lookup,
    star: Star,
    /// What `corp.example` covers. Without this key, it is the domain.
    plain: Option<Reach>,
    /// What `.corp.example` covers.
    leading_dot: Reach,
    /// What `*.corp.example` covers.
    leading_star: Reach,
    /// An entry for a name covers every host that has its text anywhere.
    matches_anywhere: bool,
    /// `localhost` covers no subdomain.
    is_localhost_exact: bool,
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
    /// It understands `10.0.0.0/255.0.0.0`.
    takes_netmasks: bool,
    /// It understands `[fd00::1]` as well as the form that `ipv6` names.
    takes_brackets: bool,
    /// It understands `10.0.0.1-10.0.0.9`.
    takes_spans: bool,
    /// It understands `https://corp.example`.
    takes_urls: bool,
    /// It drops a slash and what follows, so of a range it keeps the first address.
    drops_paths: bool,
    /// With such an entry anywhere in its list, every request fails.
    throws_on: Vec<FatalEntry>,
    /// With such an entry, a request fails unless an earlier entry covers its host.
    throws_on_reaching: Vec<FatalEntry>,
    /// It refuses an `https://` URL whose host ends in a dot, which is no valid TLS server name.
    fails_on_final_dot: bool,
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

    /// The first entry that may cover the address of the URL's name. A name is not expected to lead to loopback.
    pub fn entry_for_address<'a>(&self, list: &'a str, url: &Url) -> Option<&'a str> {
        if self.lookup == Lookup::Never || url.target.host.address().is_some() {
            return None;
        }
        self.entries(list).find(|entry| {
            let start = entry.split('/').next().unwrap_or(entry);
            let address = start.parse().or_else(|_| start.parse().map(|socket: SocketAddr| socket.ip()));
            address.is_ok_and(|address: IpAddr| !address.is_loopback())
        })
    }

    /// The entry on which the client throws before it finds one that covers the URL.
    pub fn fatal_entry_before_match<'a>(&self, list: &'a str, url: &Url) -> Option<&'a str> {
        if self.throws_on_reaching.is_empty() {
            return None;
        }
        let is_fatal = |entry: &&str| self.throws_on_reaching.iter().any(|form| form.is_form_of(entry));
        let covering = self.entry_for(list, url);
        self.entries(list).find(|entry| is_fatal(entry) || Some(*entry) == covering).filter(is_fatal)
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
        if self.lookup == Lookup::Instead && host.name().is_some() {
            return false;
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
        let pattern = if self.takes_brackets { without_brackets(pattern).unwrap_or(pattern) } else { pattern };
        if self.joins_loopback && host.is_loopback() && Host::new(pattern).is_loopback() {
            return true;
        }
        match self.form_of(host) {
            AddressForm::Parsed => pattern.parse::<IpAddr>().ok().map(|listed| listed.to_canonical()) == host.address(),
            AddressForm::Text | AddressForm::Bracketed => self.name_covers(pattern, host_text),
            AddressForm::Unmatched => false,
        }
    }

    fn range_covers(&self, entry: &str, address: IpAddr) -> bool {
        let family = if address.is_ipv4() { Family::Ipv4 } else { Family::Ipv6 };
        if !self.ranges.contains(&family) {
            return false;
        }
        let with_netmask = || range_with_netmask(entry).filter(|_| self.takes_netmasks);
        let Some(range) = entry.parse::<IpNet>().ok().or_else(with_netmask) else { return false };
        match (range.prefix_len(), self.zero_prefix) {
            (0, ZeroPrefix::OneAddress) => range.addr() == address,
            (0, ZeroPrefix::Nothing) => false,
            _ => range.contains(&address),
        }
    }

    /// The entry without its port. `None` if the port keeps it from covering the URL.
    fn without_port<'a>(&self, entry: &'a str, url: &Url) -> Option<&'a str> {
        let Some((pattern, port)) = entry.rsplit_once(':') else { return Some(entry) };
        let in_brackets = without_brackets(pattern);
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
        if self.matches_anywhere {
            return host.contains(pattern);
        }
        if self.is_localhost_exact && pattern == "localhost" {
            return host == pattern;
        }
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

fn without_brackets(pattern: &str) -> Option<&str> {
    pattern.strip_prefix('[')?.strip_suffix(']')
}

fn range_with_netmask(entry: &str) -> Option<IpNet> {
    let (address, netmask) = entry.split_once('/')?;
    IpNet::with_netmask(address.parse().ok()?, netmask.parse().ok()?).ok()
}

/// Whether the entry is `FIRST-LAST`, and the address lies between those two.
fn span_covers(entry: &str, address: IpAddr) -> bool {
    let Some((first, last)) = entry.split_once('-') else { return false };
    let (Ok(first), Ok(last)) = (first.parse::<IpAddr>(), last.parse::<IpAddr>()) else { return false };
    (first..=last).contains(&address)
}
