//! Python's urllib, and requests and httpx, which build on it.
//!
//! They read `http_proxy` or `https_proxy`, and the list in `no_proxy`, in any case with the lower case first. requests
//! and httpx fall back on `all_proxy`. An entry covers a domain and its subdomains. Only requests understands ranges,
//! and only for IPv4.
//!
//! For example, `10.96.0.0/12` covers `10.96.7.7` in requests, only `10.96.0.0` in httpx, and nothing in urllib.

use std::net::IpAddr;

use ipnet::{Ipv4Net, Ipv6Net};

use super::rules::{Acceptance, Dialect, Keys};
use crate::{
    proxy::{Flaw, Variable, Variables},
    target::{Host, Target, Url, is_within},
};

pub const URLLIB: Dialect = Dialect {
    names: &["python-urllib", "python3.8-urllib", "urllib", "python"],
    is_listed_by_default: true,
    proxy: |variables, scheme| in_any_case(variables, scheme.variable()),
    exemptions: |variables| in_any_case(variables, "no_proxy"),
    exempts: |list, url| {
        let host = url.target.host.bracketed();
        urllib_entry(list, &host).or_else(|| urllib_entry(list, &format!("{host}:{}", url.target.port?)))
    },
    exempts_loopback: false,
    rejects: |_, _| false,
    accepts: |proxy, _| {
        let fails = proxy.flaws.iter().any(|flaw| matches!(flaw, Flaw::Quotes | Flaw::NoHost));
        if fails { Acceptance::Fails } else { Acceptance::Uses }
    },
    keys: Keys::NONE,
};

pub const REQUESTS: Dialect = Dialect {
    names: &["python-requests", "requests"],
    is_listed_by_default: true,
    proxy: |variables, scheme| {
        in_any_case(variables, scheme.variable()).or_else(|| in_any_case(variables, "all_proxy"))
    },
    exemptions: |variables| {
        variables.first_of(&["no_proxy", "NO_PROXY"]).or_else(|| in_any_case(variables, "no_proxy"))
    },
    exempts: |list, url| {
        requests_entry(&list.replace(' ', ""), url).or_else(|| urllib_entry(list, &url.target.host.to_string()))
    },
    exempts_loopback: false,
    rejects: |_, _| false,
    accepts: |proxy, _| {
        Acceptance::uses_or_fails(proxy.has_only_flaws(&[Flaw::RawAt, Flaw::BadEscape, Flaw::RawSpace]))
    },
    keys: Keys::NONE,
};

pub const HTTPX: Dialect = Dialect {
    names: &["python-httpx", "httpx"],
    proxy: REQUESTS.proxy,
    exempts: |list, url| {
        list.split(',').map(str::trim).find(|entry| httpx_covers(&entry.to_ascii_lowercase(), url)).map(str::to_owned)
    },
    // httpx parses each entry as a URL, and fails on a bracket or an IPv6 range.
    rejects: |variables, _| {
        let is_fatal = |entry: &str| entry.starts_with('[') || entry.parse::<Ipv6Net>().is_ok();
        in_any_case(variables, "no_proxy").is_some_and(|list| list.value().split(',').map(str::trim).any(is_fatal))
    },
    accepts: |proxy, _| {
        Acceptance::uses_or_fails(proxy.has_only_flaws(&[Flaw::RawAt, Flaw::BadEscape, Flaw::RawSpace, Flaw::Space]))
    },
    ..URLLIB
};

/// httpx reads each entry as a URL, so it takes a prefix length for a path and ignores it.
fn httpx_covers(entry: &str, url: &Url) -> bool {
    if entry == "*" {
        return true;
    }
    if entry.contains("://") {
        let Ok(listed) = entry.parse::<Url>() else { return false };
        return listed.scheme == url.scheme && listed.target.host == url.target.host;
    }
    let authority = entry.split('/').next().unwrap_or(entry);
    let Some(listed) = Target::from_authority(authority) else { return false };
    let pattern = match listed.port {
        None => authority.to_owned(),
        // httpx drops the scheme's default port from the URL, so an entry with that port never matches.
        Some(port) if Some(port) == url.target.port && port != url.scheme.default_port() => listed.host.to_string(),
        Some(_) => return false,
    };
    let host = url.target.host.to_string();
    if pattern.starts_with('.') { host.ends_with(&pattern) } else { is_within(&host, &pattern) }
}

/// The variable `name` in any spelling. The lower-case spelling wins, and cancels the others if it is empty.
pub(super) fn in_any_case<'a>(variables: &'a Variables, name: &str) -> Option<&'a Variable> {
    let is_set = |variable: &&Variable| !variable.value().is_empty();
    match variables.iter().rfind(|variable| variable.is(name) && variable.name().ends_with("_proxy")) {
        Some(lower) => Some(lower).filter(is_set),
        None => variables.iter().filter(is_set).rfind(|variable| variable.is(name)),
    }
}

/// The entry that urllib finds for this host.
fn urllib_entry(list: &str, host: &str) -> Option<String> {
    if list == "*" {
        return Some(list.to_owned());
    }
    let covers =
        |entry: &&str| !entry.is_empty() && is_within(host, &entry.trim_start_matches('.').to_ascii_lowercase());
    list.split(',').map(str::trim).find(covers).map(str::to_owned)
}

/// The entry that requests finds by itself, before it asks urllib: an IPv4 range, or a host with a port.
fn requests_entry(list: &str, url: &Url) -> Option<String> {
    let covers = |entry: &&str| match &url.target.host {
        Host::Address(IpAddr::V4(address)) => {
            entry.trim().parse::<Ipv4Net>().is_ok_and(|range| range.prefix_len() > 0 && range.contains(address))
        }
        host => url.target.port.is_some_and(|port| is_within(&format!("{host}:{port}"), entry.trim_start_matches('.'))),
    };
    list.split(',').filter(|entry| !entry.is_empty()).find(covers).map(str::to_owned)
}
