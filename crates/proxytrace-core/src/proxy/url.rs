//! A proxy's URL. Malformed ones are the point, so this works on text and not with a URL parser.

use std::{fmt, net::SocketAddr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    list::{MASK, before_overrun},
    login,
};
use crate::target::{Host, Target};

const QUOTES: [char; 6] = ['"', '\'', '“', '”', '‘', '’'];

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
    /// One such as `^`, `|`, `{` or `é`. Go refuses it, and most other clients do not.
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
    fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
            Self::Socks(name) => name,
        }
    }

    /// Splits a known `scheme://` off the text. Anything else before `://` may be a password.
    fn split(text: &str) -> (Option<Self>, &str) {
        let known = [Self::Http, Self::Https]
            .into_iter()
            .chain(["socks5", "socks5h", "socks4", "socks4a", "socks"].map(Self::Socks));
        let split = text.split_once("://").and_then(|(name, rest)| {
            known.into_iter().find(|scheme| scheme.name().eq_ignore_ascii_case(name)).map(|scheme| (Some(scheme), rest))
        });
        split.unwrap_or((None, text))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ProxyUrl {
    pub scheme: Option<ProxyScheme>,
    pub target: Option<Target>,
    pub has_credentials: bool,
    pub flaws: Vec<Flaw>,
}

impl ProxyUrl {
    pub(super) fn parse(text: &str, masked: &[Flaw]) -> Self {
        let core = text.trim_start_matches(is_padding);
        let (scheme, rest) = ProxyScheme::split(core);
        let address = rest.rsplit('@').next().unwrap_or(rest);
        let (authority, tail) = split_authority(address);
        let target = Target::from_authority(authority).filter(|target| target.host.is_plain());
        let around = format!("{}{tail}", &text[..text.len() - core.len()]);
        let checks = [
            (Flaw::Quotes, around.contains(QUOTES)),
            (Flaw::CarriageReturn, around.contains('\r')),
            (Flaw::Space, around.contains([' ', '\t', '\n'])),
            (Flaw::NoHost, target.is_none()),
        ];
        let flaws = checks.into_iter().filter_map(|(flaw, present)| present.then_some(flaw));
        Self {
            scheme,
            target,
            has_credentials: rest.contains('@'),
            flaws: flaws.chain(masked.iter().copied()).collect(),
        }
    }

    /// Whether a client may take a piece of the credentials for the proxy's host.
    pub fn may_spill(&self) -> bool {
        self.flaws.iter().any(|flaw| matches!(flaw, Flaw::RawDelimiter | Flaw::RawSpace | Flaw::NoHost))
    }

    /// The flaws that matter to clients other than Go.
    pub fn common_flaws(&self) -> impl Iterator<Item = &Flaw> {
        self.flaws.iter().filter(|flaw| **flaw != Flaw::RawCharacter)
    }

    /// The first flaw that matters to a client.
    pub fn flaw_for(&self, is_go: bool) -> Option<Flaw> {
        if is_go { self.flaws.first().copied() } else { self.common_flaws().next().copied() }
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

    /// Whether a dial to this peer, under this name, is one to this proxy.
    pub fn leads_to(&self, peer: SocketAddr, dialled: Option<&Host>) -> bool {
        let Some(proxy) = self.target.as_ref().filter(|_| self.ports().contains(&peer.port())) else { return false };
        let Some(name) = proxy.host.name() else { return proxy.host.address() == Some(peer.ip()) };
        // A search domain may follow the name.
        let rest = dialled.and_then(Host::name).and_then(|dialled| dialled.strip_prefix(name));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    }

    /// The URL without its flaws, and with placeholders for any credentials.
    pub fn tidy(&self, scheme: Option<ProxyScheme>) -> Option<String> {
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

/// Masks everything but the scheme, the host, the port and stray punctuation.
pub(super) fn mask(raw: &str) -> (String, Vec<Flaw>) {
    let kept = before_overrun(raw);
    let core = kept.trim_start_matches(is_padding);
    let (_, rest) = ProxyScheme::split(core);
    let mut text = kept[..kept.len() - rest.len()].to_owned();
    let (credentials, address) = rest.rsplit_once('@').map_or((None, rest), |(before, after)| (Some(before), after));
    let (authority, tail) = split_authority(address);

    // A value cut inside its password ends in a piece of it, where the host should be.
    let overrun = &raw[kept.len()..];
    let is_cut = login::is_cut(kept, overrun);
    let is_host = Target::from_authority(authority).is_some_and(|target| {
        let is_bare_word = target.port.is_none() && target.host.name().is_some_and(|name| !name.contains('.'));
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
    let checks = [
        (Flaw::RawDelimiter, credentials.contains(['#', '/', '?'])),
        (Flaw::RawSpace, credentials.contains(char::is_whitespace)),
        (Flaw::BadEscape, !credentials.split('%').skip(1).all(is_escape)),
        (Flaw::RawAt, credentials.contains('@')),
        (Flaw::RawCharacter, credentials.contains(is_refused_by_go)),
    ];
    checks.into_iter().filter_map(|(flaw, present)| present.then_some(flaw)).collect()
}

/// What `validUserinfo` in Go's `net/url` refuses, and no other flaw names.
fn is_refused_by_go(c: char) -> bool {
    !c.is_ascii_alphanumeric() && !c.is_whitespace() && !"-._:~!$&'()*+,;=%@#/?".contains(c)
}
