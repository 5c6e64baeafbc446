//! A proxy's URL. Malformed URLs are what proxytrace looks for, so this works on text and uses no URL parser.

use std::{fmt, net::SocketAddr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    login::{self, MASK, after_login, split_login},
    overrun::before_overrun,
};
use crate::target::{Host, Target};

const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

/// A way in which a proxy's URL is malformed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    Quotes,
    CarriageReturn,
    Space,
    RawAt,
    RawDelimiter,
    RawSpace,
    BadEscape,
    /// The login has an unencoded character such as `^`, `|`, `{` or `é`. Go refuses it, and most other clients do not.
    RawCharacter,
    NoHost,
}

impl Flaw {
    pub fn problem(self) -> &'static str {
        match self {
            Self::Quotes => "has quotes inside its value",
            Self::CarriageReturn => "ends in a carriage return",
            Self::Space => "has a space or other text around the URL",
            Self::RawAt => "has a raw @ in its credentials",
            Self::RawDelimiter => "has a raw #, / or ? in its credentials",
            Self::RawSpace => "has a raw space in its credentials",
            Self::BadEscape => "has a % in its credentials that starts no escape",
            Self::RawCharacter => "has a raw character in its credentials that Go does not accept",
            Self::NoHost => "is not a URL with a host and a port",
        }
    }

    pub fn remedy(self) -> &'static str {
        match self {
            Self::Quotes => "remove the quotes that reach the process",
            Self::CarriageReturn => "save the file with Unix line endings",
            Self::Space => "leave nothing but the URL in the value",
            Self::RawAt => "write each @ in the user name or password as %40",
            Self::RawDelimiter => "in the password, write # as %23, / as %2F and ? as %3F",
            Self::RawSpace => "write each space in the password as %20",
            Self::BadEscape => "write each % in the password as %25",
            Self::RawCharacter => "percent-encode the password, such as ^ as %5E, | as %7C and é as %C3%A9",
            Self::NoHost => "write it as http://HOST:PORT, and percent-encode any password",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ProxyScheme {
    Http,
    Https,
    Socks(&'static str),
}

impl ProxyScheme {
    const ALL: [Self; 7] = [
        Self::Http,
        Self::Https,
        Self::Socks("socks5"),
        Self::Socks("socks5h"),
        Self::Socks("socks4"),
        Self::Socks("socks4a"),
        Self::Socks("socks"),
    ];

    fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
            Self::Socks(name) => name,
        }
    }

    /// Splits a known `scheme://` off the text. Anything else before `://` may be a password.
    fn split(text: &str) -> (Option<Self>, &str) {
        let Some((name, rest)) = text.split_once("://") else { return (None, text) };
        match Self::ALL.into_iter().find(|scheme| scheme.name().eq_ignore_ascii_case(name)) {
            Some(scheme) => (Some(scheme), rest),
            None => (None, text),
        }
    }
}

/// What a proxy's URL says, without its login.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProxyUrl {
    pub scheme: Option<ProxyScheme>,
    pub target: Option<Target>,
    pub has_credentials: bool,
    pub flaws: Vec<Flaw>,
}

impl ProxyUrl {
    /// Reads a masked URL. `masked` are the flaws of the parts that were masked.
    pub(super) fn parse(text: &str, masked: &[Flaw]) -> Self {
        let unpadded = text.trim_start_matches(is_padding);
        let (scheme, rest) = ProxyScheme::split(unpadded);
        let (authority, tail) = split_authority(after_login(rest));
        let target = Target::from_authority(authority).filter(|target| target.host.is_plain());

        let around = format!("{}{tail}", &text[..text.len() - unpadded.len()]);
        let mut flaws = Vec::new();
        if around.contains(QUOTES) {
            flaws.push(Flaw::Quotes);
        }
        if around.contains('\r') {
            flaws.push(Flaw::CarriageReturn);
        }
        if around.contains([' ', '\t', '\n']) {
            flaws.push(Flaw::Space);
        }
        if target.is_none() {
            flaws.push(Flaw::NoHost);
        }
        flaws.extend_from_slice(masked);
        Self { scheme, target, has_credentials: rest.contains('@'), flaws }
    }

    /// Whether a client may take a piece of the credentials for the proxy's host.
    pub fn may_leak_password_as_host(&self) -> bool {
        self.flaws.iter().any(|flaw| matches!(flaw, Flaw::RawDelimiter | Flaw::RawSpace | Flaw::NoHost))
    }

    /// The ports that some client dials for this URL.
    pub fn ports(&self) -> Vec<u16> {
        match (self.target.as_ref().and_then(|target| target.port), self.scheme) {
            (Some(port), _) => vec![port],
            (None, Some(ProxyScheme::Https)) => vec![443],
            (None, Some(ProxyScheme::Socks(_))) => vec![1080],
            (None, _) => vec![80, 1080, 443],
        }
    }

    /// Whether a dial to this peer, under the name `dialled`, reaches this proxy.
    pub fn leads_to(&self, peer: SocketAddr, dialled: Option<&Host>) -> bool {
        let Some(proxy) = &self.target else { return false };
        if !self.ports().contains(&peer.port()) {
            return false;
        }
        let Some(name) = proxy.host.name() else { return proxy.host.address() == Some(peer.ip()) };
        // A search domain may follow the name.
        let rest = dialled.and_then(Host::name).and_then(|dialled| dialled.strip_prefix(name));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// The URL without its flaws, and with placeholders for any credentials.
    pub fn corrected(&self, scheme: Option<ProxyScheme>) -> Option<String> {
        let scheme = scheme.or(self.scheme).unwrap_or(ProxyScheme::Http).name();
        let credentials = if self.has_credentials { "USER:PASSWORD@" } else { "" };
        let target = self.target.as_ref()?;
        let port = target.port.map(|port| format!(":{port}")).unwrap_or_default();
        Some(format!("{scheme}://{credentials}{}{port}", target.host.bracketed()))
    }
}

impl fmt::Display for ProxyUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match &self.target {
            Some(target) => target.fmt(formatter),
            None => formatter.write_str("an unreadable URL"),
        }
    }
}

fn is_padding(c: char) -> bool {
    c.is_whitespace() || c == '\\' || QUOTES.contains(&c)
}

fn split_authority(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c| is_padding(c) || "/?#;,".contains(c)).unwrap_or(text.len()))
}

/// Masks everything but the scheme, the host, the port and stray punctuation. Also returns the flaws of the login.
pub(super) fn mask(raw: &str) -> (String, Vec<Flaw>) {
    let kept = before_overrun(raw);
    let (_, rest) = ProxyScheme::split(kept.trim_start_matches(is_padding));
    let mut text = kept[..kept.len() - rest.len()].to_owned();
    let (credentials, address) = split_login(rest);
    let (authority, tail) = split_authority(address);

    // A value cut inside its password ends in a piece of it, where the host should be.
    let overrun = &raw[kept.len()..];
    let is_cut = login::is_cut(kept, overrun);
    let is_host = Target::from_authority(authority).is_some_and(|target| {
        let is_bare_word = target.port.is_none() && target.host.is_single_label();
        target.host.is_plain() && !is_cut && !(is_bare_word && credentials.is_some())
    });
    if credentials.is_some() {
        text += MASK;
        text.push('@');
    }
    if is_host {
        text += authority;
        let (harmless, rest) = tail.split_at(tail.find(|c| !is_padding(c) && c != '/').unwrap_or(tail.len()));
        text += harmless;
        if !rest.is_empty() {
            text += if harmless.is_empty() { " ***" } else { MASK };
        } else if !overrun.is_empty() {
            text += " ***";
        }
    } else if !rest.is_empty() || !overrun.is_empty() {
        text += MASK;
    }
    (text, credentials.map(credential_flaws).unwrap_or_default())
}

fn credential_flaws(credentials: &str) -> Vec<Flaw> {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let mut flaws = Vec::new();
    if credentials.contains(['#', '/', '?']) {
        flaws.push(Flaw::RawDelimiter);
    }
    if credentials.contains(char::is_whitespace) {
        flaws.push(Flaw::RawSpace);
    }
    if !credentials.split('%').skip(1).all(is_escape) {
        flaws.push(Flaw::BadEscape);
    }
    if credentials.contains('@') {
        flaws.push(Flaw::RawAt);
    }
    if credentials.contains(is_refused_by_go) {
        flaws.push(Flaw::RawCharacter);
    }
    flaws
}

/// Whether `validUserinfo` in Go's `net/url` refuses the character, and no other flaw names it.
fn is_refused_by_go(c: char) -> bool {
    !c.is_ascii_alphanumeric() && !c.is_whitespace() && !"-._:~!$&'()*+,;=%@#/?".contains(c)
}
