//! Java's default `ProxySelector`.
//!
//! It reads no variable, only the system properties `http.proxyHost` or `https.proxyHost`, then `proxyHost` and
//! `socksProxyHost`. The list is `http.nonProxyHosts`. Its patterns are separated by `|`, and match the host as text,
//! with a `*` at either end. Loopback is direct.
//!
//! For example, `*.corp.example|10.96.*` covers `git.corp.example` and `10.96.7.7`. A CIDR range covers nothing.

use std::net::IpAddr;

use ipnet::IpNet;

use super::rules::{Acceptance, Dialect, Keys, ListRule, scheme_key};
use crate::{
    proxy::{ProxyScheme, Tool, Variable, Variables, list::ListEntry, tool::JAVA_FALLBACKS},
    target::{Host, Scheme, Url},
};

pub const URL_CONNECTION: Dialect = Dialect {
    names: &["java-httpurlconnection", "java"],
    is_listed_by_default: true,
    proxy: |_, _| None,
    exemptions: |_| None,
    exempts: |list, url| {
        let host = url.target.host.bracketed();
        list.split('|').find(|pattern| matches(&pattern.to_ascii_lowercase(), &host)).map(str::to_owned)
    },
    exempts_loopback: true,
    rejects: |_, _| false,
    // The whole property is looked up as a host's name.
    accepts: |proxy, _| {
        let is_bare = matches!(proxy.scheme, None | Some(ProxyScheme::Socks(_))) && !proxy.has_credentials;
        Acceptance::uses_or_fails(is_bare && proxy.flaws.is_empty())
    },
    keys: Keys { tool: Some(Tool::Java), proxy: key, lists: ListRule::OwnFirst },
};

pub const HTTP_CLIENT: Dialect = Dialect {
    names: &["java-httpclient"],
    // A name with a final dot is no valid TLS server name.
    rejects: |_, url| url.scheme == Scheme::Https && url.target.host.to_string().ends_with('.'),
    ..URL_CONNECTION
};

fn key<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let mut fallbacks = JAVA_FALLBACKS.into_iter().filter_map(|name| variables.key(Tool::Java, name));
    scheme_key(variables, Tool::Java, url).or(fallbacks.find(|key| key.url().is_some()))
}

/// A `*` counts only at either end.
fn matches(pattern: &str, host: &str) -> bool {
    match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(rest), Some(_)) => host.contains(rest.strip_suffix('*').unwrap_or(rest)),
        (Some(end), None) => host.ends_with(end),
        (None, Some(start)) => host.starts_with(start),
        (None, None) => host == pattern,
    }
}

/// The patterns with which Java exempts the hosts that this entry of `NO_PROXY` is meant to cover.
pub fn patterns(entry: &ListEntry) -> Vec<String> {
    match entry.range() {
        Some(range) if range.prefix_len() == range.max_prefix_len() => vec![Host::Address(range.addr()).bracketed()],
        Some(range) => range_patterns(range),
        None if entry.text.starts_with('.') => vec![format!("*{}", entry.text)],
        None => vec![entry.text.clone()],
    }
}

/// Patterns match text, so the range is split into subnets that end at a whole octet. An IPv6 range gets no pattern,
/// because its text has no such fixed boundaries.
fn range_patterns(range: IpNet) -> Vec<String> {
    let bytes = range.prefix_len().div_ceil(8);
    let parts = range.subnets(bytes * 8).into_iter().flatten();
    let pattern = |part: IpNet| {
        let IpAddr::V4(address) = part.addr() else { return None };
        let mut pieces: Vec<String> = address.octets()[..bytes.into()].iter().map(u8::to_string).collect();
        if bytes < 4 {
            pieces.push("*".to_owned());
        }
        Some(pieces.join("."))
    };
    parts.filter_map(pattern).collect()
}
