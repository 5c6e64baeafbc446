//! Where a connection is meant to go.

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    str::FromStr,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LONGEST_NAME: usize = 254;

/// An IP address, or a DNS name in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(from = "String", into = "String")]
#[schemars(with = "String", inline)]
pub enum Host {
    Address(IpAddr),
    Name(String),
}

impl Host {
    /// Drops whatever precedes an `@`: a client that misreads a URL puts the password there.
    pub fn new(text: &str) -> Self {
        let text = after_login(text);
        match text.trim_start_matches('[').trim_end_matches(']').parse::<IpAddr>() {
            Ok(address) => Self::Address(address.to_canonical()),
            Err(_) => Self::Name(text[..text.floor_char_boundary(LONGEST_NAME)].to_ascii_lowercase()),
        }
    }

    pub fn address(&self) -> Option<IpAddr> {
        match self {
            Self::Address(address) => Some(*address),
            Self::Name(_) => None,
        }
    }

    /// The name without the dot that makes it absolute.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Address(_) => None,
            Self::Name(name) => Some(name.trim_end_matches('.')),
        }
    }

    /// The name up to its first dot. It is empty for an address.
    pub fn first_label(&self) -> &str {
        self.name().and_then(|name| name.split('.').next()).unwrap_or_default()
    }

    /// Whether the host is a name without a dot, such as `proxy`. A piece of a password often looks like that.
    pub(crate) fn is_single_label(&self) -> bool {
        self.name().is_some_and(|name| !name.contains('.'))
    }

    pub fn is_loopback(&self) -> bool {
        self.name() == Some("localhost") || self.address().is_some_and(|address| address.is_loopback())
    }

    /// Whether the host is safe to suggest as a list entry.
    pub fn is_plain(&self) -> bool {
        let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        self.name().is_none_or(|name| !name.is_empty() && is_plain(name))
    }

    /// The host as a URL writes it, with brackets around an IPv6 address.
    pub fn bracketed(&self) -> String {
        match self {
            Self::Address(IpAddr::V6(address)) => format!("[{address}]"),
            host => host.to_string(),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Address(address) => address.fmt(formatter),
            Self::Name(name) => name.fmt(formatter),
        }
    }
}

impl From<String> for Host {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}

impl From<Host> for String {
    fn from(host: Host) -> Self {
        host.to_string()
    }
}

/// A target, written as `host:port`. It is a bare host if only a DNS query named it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String", inline)]
pub struct Target {
    pub host: Host,
    pub port: Option<u16>,
}

impl Target {
    pub fn new(host: Host, port: u16) -> Self {
        Self { host, port: Some(port) }
    }

    /// Reads a URL's authority. Returns `None` if the port is not a number, because it may then be a password.
    pub fn from_authority(text: &str) -> Option<Self> {
        let text = after_login(text);
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') && text.parse::<IpAddr>().is_err() => {
                (host, Some(port.parse().ok()?))
            }
            _ => (text, None),
        };
        let host = Host::new(host);
        if host.name().is_some_and(|name| name.is_empty() || name.contains(':')) {
            return None;
        }
        Some(Self { host, port })
    }
}

impl From<SocketAddr> for Target {
    fn from(peer: SocketAddr) -> Self {
        Self::new(Host::Address(peer.ip()), peer.port())
    }
}

impl From<Host> for Target {
    fn from(host: Host) -> Self {
        Self { host, port: None }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.port {
            Some(port) => write!(formatter, "{}:{port}", self.host.bracketed()),
            None => self.host.fmt(formatter),
        }
    }
}

impl TryFrom<String> for Target {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::from_authority(&text).ok_or("expected HOST or HOST:PORT")
    }
}

impl From<Target> for String {
    fn from(target: Target) -> Self {
        target.to_string()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scheme {
    Http,
    Https,
}

impl Scheme {
    pub fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
        }
    }

    pub fn default_port(self) -> u16 {
        match self {
            Self::Http => 80,
            Self::Https => 443,
        }
    }

    /// The variable that names the proxy for this scheme, in lower case.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Http => "http_proxy",
            Self::Https => "https_proxy",
        }
    }
}

/// The part of a URL that decides its route. The port is `None` where the URL has none.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Url {
    pub scheme: Scheme,
    pub target: Target,
}

impl Url {
    /// The URL that a client most likely had, given the target that it went to.
    pub fn for_target(scheme: Scheme, target: &Target) -> Self {
        let port = target.port.filter(|port| *port != scheme.default_port());
        Self { scheme, target: Target { host: target.host.clone(), port } }
    }

    pub fn port(&self) -> u16 {
        self.target.port.unwrap_or(self.scheme.default_port())
    }
}

impl FromStr for Url {
    type Err = &'static str;

    /// Without a scheme, https is meant.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("https", text));
        let scheme = match scheme.to_ascii_lowercase().as_str() {
            "http" => Scheme::Http,
            "https" => Scheme::Https,
            _ => return Err("only http:// and https:// URLs use these proxy variables"),
        };
        let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
        let target = Target::from_authority(authority).ok_or("expected a URL such as https://10.96.0.1:443")?;
        // A raw delimiter in a password leaves a piece of it where the host should be.
        let has_at_in_path = rest[authority.len()..].contains('@');
        let looks_like_login = target.port.is_some() && target.host.is_single_label() && !target.host.is_loopback();
        if has_at_in_path && (authority.contains('@') || looks_like_login) {
            return Err("leave out the login and the path: neither has a part in the route");
        }
        Ok(Self { scheme, target })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}://{}", self.scheme.name(), self.target.host.bracketed())?;
        if let Some(port) = self.target.port {
            write!(formatter, ":{port}")?;
        }
        Ok(())
    }
}

/// The text after the last `@`, or the whole text if it has none. A password may hold a raw `@`, and a host cannot.
pub fn after_login(text: &str) -> &str {
    split_login(text).1
}

/// Splits the text at its last `@` into the login, if there is one, and the address.
pub fn split_login(text: &str) -> (Option<&str>, &str) {
    match text.rsplit_once('@') {
        Some((login, address)) => (Some(login), address),
        None => (None, text),
    }
}

/// Whether `name` is `domain` or lies under it.
pub fn is_within(name: &str, domain: &str) -> bool {
    name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Whether the address is in a private range, or in the shared range 100.64.0.0/10.
pub fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_private() || matches!(v4.octets(), [100, 64..=127, ..]),
        IpAddr::V6(v6) => v6.is_unique_local(),
    }
}

pub fn is_public(address: IpAddr) -> bool {
    !is_private(address) && !address.is_loopback()
}

pub fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    }
}
