//! Node, which ignores the variables unless a program opts in with `--use-env-proxy` or undici's agent.
//!
//! Both then read `http_proxy` or `https_proxy`, and the list in `no_proxy`, with the lower-case spelling first. undici
//! also falls back on `http_proxy` for `https://`. Neither understands CIDR ranges.
//!
//! For example, `corp.example` covers `git.corp.example` in undici, but under `--use-env-proxy` that takes
//! `.corp.example`. Only `--use-env-proxy` understands a span such as `10.0.0.1-10.0.0.9`.

use std::net::IpAddr;

use super::rules::{Acceptance, Dialect, Keys};
use crate::{
    proxy::{Flaw, ProxyScheme, ProxyUrl, Variable, Variables},
    target::{Scheme, Url, is_within},
};

/// The built-in clients, without any flag.
pub const BUILT_IN: Dialect = Dialect::ignoring_variables(&["node20-http", "node24-http", "node"]);

/// Core `http` under `--use-env-proxy`.
pub const USE_ENV_PROXY: Dialect = Dialect {
    names: &["node24-http-use-env-proxy"],
    is_listed_by_default: true,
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
        _ => accepts(proxy),
    },
    keys: Keys::NONE,
};

pub const UNDICI: Dialect = Dialect {
    names: &["undici-env-proxy", "undici"],
    proxy: |variables, scheme| undici_proxy(variables, scheme).or_else(|| undici_proxy(variables, Scheme::Http)),
    exemptions: |variables| variables.first_present(&["no_proxy", "NO_PROXY"]),
    exempts: |list, url| {
        if list == "*" {
            return Some(list.to_owned());
        }
        list.split(|c: char| c == ',' || c.is_whitespace()).find(|entry| undici_covers(entry, url)).map(str::to_owned)
    },
    accepts: |proxy, _| accepts(proxy),
    ..USE_ENV_PROXY
};

fn undici_proxy(variables: &Variables, scheme: Scheme) -> Option<&Variable> {
    variables.first_present(&[scheme.variable(), &scheme.variable().to_ascii_uppercase()])
}

fn undici_covers(entry: &str, url: &Url) -> bool {
    let mut host = entry;
    if let Some((before_port, port)) = entry.rsplit_once(':')
        && let Ok(port) = port.parse::<u16>()
    {
        if port != url.port() {
            return false;
        }
        host = before_port;
    }
    let domain = host.strip_prefix("*.").or(host.strip_prefix('.')).unwrap_or(host);
    !domain.is_empty() && is_within(&url.target.host.bracketed(), &domain.to_ascii_lowercase())
}

fn accepts(proxy: &ProxyUrl) -> Acceptance {
    let is_known = matches!(proxy.scheme, Some(ProxyScheme::Http | ProxyScheme::Https | ProxyScheme::Socks("socks5")));
    let parses = proxy.has_only_flaws(&[Flaw::Space, Flaw::CarriageReturn, Flaw::RawAt, Flaw::RawSpace]);
    Acceptance::uses_or_fails(is_known && parses)
}

fn covers(entry: &str, url: &Url) -> bool {
    let host = url.target.host.to_string();
    entry == "*"
        || entry == host
        || entry == format!("{host}:{}", url.port())
        || entry.strip_prefix('.').is_some_and(|domain| is_within(&host, domain))
        || (entry.starts_with("*.") && host.ends_with(&entry[1..]))
        || url.target.host.address().is_some_and(|address| span_covers(entry, address))
}

/// Whether the entry is `FIRST-LAST`, and the address lies between those two.
fn span_covers(entry: &str, address: IpAddr) -> bool {
    let Some((first, last)) = entry.split_once('-') else { return false };
    let (Ok(first), Ok(last)) = (first.parse::<IpAddr>(), last.parse::<IpAddr>()) else { return false };
    (first..=last).contains(&address)
}
