//! What a client does with a proxy's URL that is flawed, or of an unusual kind.

use serde::Deserialize;

use crate::{
    proxy::{Flaw, ProxyScheme, ProxyUrl},
    target::Scheme,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct UrlRules {
    /// It silently goes direct. This comes before the other two.
    ignores: Vec<UrlForm>,
    fails_on: Vec<UrlForm>,
    /// It fails on any other flaw.
    tolerates: Vec<Flaw>,
}

/// What a client does with a proxy's URL.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Acceptance {
    Uses,
    Ignores,
    Fails,
}

/// A property of a proxy's URL that some client minds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UrlForm {
    NoScheme,
    /// It has no scheme, and has a port after a name, so that the name looks like a scheme.
    NamedWithoutScheme,
    NoPort,
    Login,
    Http,
    Https,
    /// An `https://` proxy, when the request is for an `http://` URL.
    HttpsForHttp,
    /// `socks4`, `socks4a`, or `socks` without a number.
    Socks4,
    Socks5,
    Socks5h,
    /// It has no scheme, and a flaw that keeps it from parsing with one.
    FlawWithoutScheme,
    #[serde(untagged)]
    Flawed(Flaw),
}

impl UrlRules {
    /// `scheme` is that of the request.
    pub fn acceptance(&self, proxy: &ProxyUrl, scheme: Scheme) -> Acceptance {
        let has_any = |forms: &[UrlForm]| forms.iter().any(|form| form.is_form_of(proxy, scheme));
        if has_any(&self.ignores) {
            return Acceptance::Ignores;
        }
        if has_any(&self.fails_on) || !proxy.flaws.iter().all(|flaw| self.tolerates(*flaw)) {
            return Acceptance::Fails;
        }
        Acceptance::Uses
    }

    pub fn tolerates(&self, flaw: Flaw) -> bool {
        self.tolerates.contains(&flaw)
    }
}

impl UrlForm {
    fn is_form_of(self, proxy: &ProxyUrl, scheme: Scheme) -> bool {
        match self {
            Self::NoScheme => proxy.scheme.is_none(),
            Self::NamedWithoutScheme => {
                let target = proxy.target.as_ref();
                proxy.scheme.is_none()
                    && target.is_some_and(|target| target.port.is_some() && target.host.name().is_some())
            }
            Self::NoPort => proxy.target.as_ref().is_some_and(|target| target.port.is_none()),
            Self::Login => proxy.has_credentials,
            Self::Http => proxy.scheme == Some(ProxyScheme::Http),
            Self::Https => proxy.scheme == Some(ProxyScheme::Https),
            Self::HttpsForHttp => proxy.scheme == Some(ProxyScheme::Https) && scheme == Scheme::Http,
            Self::Socks4 => matches!(proxy.scheme, Some(ProxyScheme::Socks("socks4" | "socks4a" | "socks"))),
            Self::Socks5 => proxy.scheme == Some(ProxyScheme::Socks("socks5")),
            Self::Socks5h => proxy.scheme == Some(ProxyScheme::Socks("socks5h")),
            Self::FlawWithoutScheme => {
                let has_flaw = proxy.flaws.iter().any(|flaw| *flaw != Flaw::RawAt);
                proxy.scheme.is_none() && has_flaw && !proxy.flaws.contains(&Flaw::RawCharacter)
            }
            Self::Flawed(flaw) => proxy.flaws.contains(&flaw),
        }
    }
}
