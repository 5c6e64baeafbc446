//! Node's two opt-in readers. Without either, Node ignores the variables.

use std::net::IpAddr;

use super::rules::{Acceptance, Dialect, Keys};
use crate::{
    proxy::{Flaw, ProxyScheme, ProxyUrl},
    target::{Scheme, Url, is_within},
};

/// Core `http` under `--use-env-proxy`.
pub const USE_ENV_PROXY: Dialect = Dialect {
    names: &["node24-http-use-env-proxy"],
    proxy: |variables, scheme| variables.first_of(&[scheme.variable(), &scheme.variable().to_ascii_uppercase()]),
    exemptions: |variables| variables.first_of(&["no_proxy", "NO_PROXY"]),
    exempts: |list, url| {
        list.split(',').map(str::trim).find(|entry| covers(&entry.to_ascii_lowercase(), url)).map(str::to_owned)
    },
    exempts_loopback: false,
    rejects: |_, _| false,
    accepts: |proxy, _| match proxy.scheme {
        Some(ProxyScheme::Socks("socks5")) => Acceptance::Ignores,
        _ if proxy.flaws.contains(&Flaw::CarriageReturn) => Acceptance::Fails,
        _ => parses(proxy),
    },
    keys: Keys::NONE,
};

pub const UNDICI: Dialect = Dialect {
    names: &["undici-env-proxy", "undici"],
    proxy: |variables, scheme| {
        let of =
            |scheme: Scheme| variables.first_present(&[scheme.variable(), &scheme.variable().to_ascii_uppercase()]);
        of(scheme).or_else(|| of(Scheme::Http))
    },
    exemptions: |variables| variables.first_present(&["no_proxy", "NO_PROXY"]),
    exempts: |list, url| {
        let covers = |entry: &&str| {
            let with_port = entry.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse::<u16>().ok()?)));
            let (host, port) = with_port.unwrap_or((entry, url.port()));
            let host = host.strip_prefix("*.").or(host.strip_prefix('.')).unwrap_or(host);
            !host.is_empty()
                && port == url.port()
                && is_within(&url.target.host.bracketed(), &host.to_ascii_lowercase())
        };
        if list == "*" { Some(list) } else { list.split(|c: char| c == ',' || c.is_whitespace()).find(covers) }
            .map(str::to_owned)
    },
    accepts: |proxy, _| parses(proxy),
    ..USE_ENV_PROXY
};

fn parses(proxy: &ProxyUrl) -> Acceptance {
    let is_known = matches!(proxy.scheme, Some(ProxyScheme::Http | ProxyScheme::Https | ProxyScheme::Socks("socks5")));
    let is_tidy = proxy
        .common_flaws()
        .all(|flaw| matches!(flaw, Flaw::Space | Flaw::CarriageReturn | Flaw::RawAt | Flaw::RawSpace));
    if is_known && is_tidy { Acceptance::Uses } else { Acceptance::Fails }
}

fn covers(entry: &str, url: &Url) -> bool {
    let host = url.target.host.to_string();
    let span = entry.split_once('-').and_then(|(first, last)| Some(first.parse::<IpAddr>().ok()?..=last.parse().ok()?));
    entry == "*"
        || entry == host
        || entry == format!("{host}:{}", url.port())
        || entry.strip_prefix('.').is_some_and(|domain| is_within(&host, domain))
        || entry.starts_with("*.") && host.ends_with(&entry[1..])
        || span.zip(url.target.host.address()).is_some_and(|(span, address)| span.contains(&address))
}
