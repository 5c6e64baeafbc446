//! Where a connection is meant to go.

use std::{
    fmt,
    net::{IpAddr, SocketAddr},
    str::FromStr,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const LONGEST_NAME: usize = 254;

/// An address, or a name in lower case.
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
        let text = text.rsplit('@').next().unwrap_or(text);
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

    /// Empty for an address.
    pub fn first_label(&self) -> &str {
        self.name().and_then(|name| name.split('.').next()).unwrap_or_default()
    }

    pub fn is_loopback(&self) -> bool {
        self.name() == Some("localhost") || self.address().is_some_and(|address| address.is_loopback())
    }

    /// Whether it is safe to suggest as a list entry.
    pub fn is_plain(&self) -> bool {
        let is_plain = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        self.name().is_none_or(|name| !name.is_empty() && is_plain(name))
    }

    /// As it stands in a URL.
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

/// `host:port`, or a bare host where only a DNS question named it.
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

    /// Reads a URL's authority. A port that is no number may be a password, so that is `None`.
    pub fn from_authority(text: &str) -> Option<Self> {
        let text = text.rsplit('@').next()?;
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') && text.parse::<IpAddr>().is_err() => {
                (host, Some(port.parse().ok()?))
            }
            _ => (text, None),
        };
        let host = Host::new(host);
        host.name().is_none_or(|name| !name.is_empty() && !name.contains(':')).then_some(Self { host, port })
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
    /// The URL that a client most likely had, given where it went.
    pub fn behind(scheme: Scheme, target: &Target) -> Self {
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
        let is_bare = target.port.is_some() && target.host.name().is_some_and(|name| !name.contains('.'));
        if rest[authority.len()..].contains('@') && (authority.contains('@') || is_bare && !target.host.is_loopback()) {
            return Err("leave out the login and the path: neither has a part in the route");
        }
        Ok(Self { scheme, target })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let scheme = if self.scheme == Scheme::Http { "http" } else { "https" };
        write!(formatter, "{scheme}://{}", self.target.host.bracketed())?;
        self.target.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

/// Whether `name` is `domain` or lies under it.
pub fn is_within(name: &str, domain: &str) -> bool {
    name.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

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
