//! Python's urllib, and requests and httpx, which build on it.

use std::net::IpAddr;

use ipnet::{Ipv4Net, Ipv6Net};

use super::rules::{Acceptance, Dialect, Keys};
use crate::{
    proxy::{Flaw, Variable, Variables},
    target::{Host, Target, Url, is_within},
};

pub const URLLIB: Dialect = Dialect {
    names: &["python-urllib", "python3.8-urllib", "urllib", "python"],
    proxy: |variables, scheme| in_any_case(variables, scheme.variable()),
    exemptions: |variables| in_any_case(variables, "no_proxy"),
    exempts: |list, url| {
        let host = url.target.host.bracketed();
        find_suffix(list, &host).or_else(|| find_suffix(list, &format!("{host}:{}", url.target.port?)))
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
    proxy: |variables, scheme| {
        in_any_case(variables, scheme.variable()).or_else(|| in_any_case(variables, "all_proxy"))
    },
    exemptions: |variables| {
        variables.first_of(&["no_proxy", "NO_PROXY"]).or_else(|| in_any_case(variables, "no_proxy"))
    },
    exempts: |list, url| {
        find_own(&list.replace(' ', ""), url).or_else(|| find_suffix(list, &url.target.host.to_string()))
    },
    exempts_loopback: false,
    rejects: |_, _| false,
    accepts: |proxy, _| {
        let uses = proxy.common_flaws().all(|flaw| matches!(flaw, Flaw::RawAt | Flaw::BadEscape | Flaw::RawSpace));
        if uses { Acceptance::Uses } else { Acceptance::Fails }
    },
    keys: Keys::NONE,
};

pub const HTTPX: Dialect = Dialect {
    names: &["python-httpx", "httpx"],
    proxy: REQUESTS.proxy,
    exempts: |list, url| {
        list.split(',').map(str::trim).find(|entry| httpx_covers(&entry.to_ascii_lowercase(), url)).map(str::to_owned)
    },
    // It makes a URL of each entry, and these make none.
    rejects: |variables, _| {
        let is_fatal = |entry: &str| entry.starts_with('[') || entry.parse::<Ipv6Net>().is_ok();
        in_any_case(variables, "no_proxy").is_some_and(|list| list.value().split(',').map(str::trim).any(is_fatal))
    },
    accepts: |proxy, _| {
        let uses = proxy
            .common_flaws()
            .all(|flaw| matches!(flaw, Flaw::RawAt | Flaw::BadEscape | Flaw::RawSpace | Flaw::Space));
        if uses { Acceptance::Uses } else { Acceptance::Fails }
    },
    ..URLLIB
};

/// Entries are read as URLs, so a prefix length is a path and is ignored.
fn httpx_covers(entry: &str, url: &Url) -> bool {
    if entry.contains("://") {
        return entry
            .parse::<Url>()
            .is_ok_and(|listed| listed.scheme == url.scheme && listed.target.host == url.target.host);
    }
    let Some(listed) = entry.split('/').next().and_then(Target::from_authority) else { return false };
    let (pattern, host) = (
        entry.split('/').next().filter(|_| listed.port.is_none()).map_or(listed.host.to_string(), str::to_owned),
        url.target.host.to_string(),
    );
    let is_host = if pattern.starts_with('.') { host.ends_with(&pattern) } else { is_within(&host, &pattern) };
    entry == "*"
        || is_host && listed.port.is_none_or(|port| Some(port) == Url::behind(url.scheme, &url.target).target.port)
}

/// The lower-case spelling wins, and cancels the others when it is empty.
pub(super) fn in_any_case<'a>(variables: &'a Variables, name: &str) -> Option<&'a Variable> {
    let is_set = |variable: &&Variable| !variable.value().is_empty();
    match variables.iter().rfind(|variable| variable.is(name) && variable.name().ends_with("_proxy")) {
        Some(lower) => Some(lower).filter(is_set),
        None => variables.iter().filter(is_set).rfind(|variable| variable.is(name)),
    }
}

fn find_suffix(list: &str, host: &str) -> Option<String> {
    let covers =
        |entry: &&str| !entry.is_empty() && is_within(host, &entry.trim_start_matches('.').to_ascii_lowercase());
    if list == "*" { Some(list) } else { list.split(',').map(str::trim).find(covers) }.map(str::to_owned)
}

/// What requests tries before it asks urllib.
fn find_own(list: &str, url: &Url) -> Option<String> {
    let covers = |entry: &&str| match &url.target.host {
        Host::Address(IpAddr::V4(address)) => {
            entry.trim().parse::<Ipv4Net>().is_ok_and(|range| range.prefix_len() > 0 && range.contains(address))
        }
        host => url.target.port.is_some_and(|port| is_within(&format!("{host}:{port}"), entry.trim_start_matches('.'))),
    };
    list.split(',').filter(|entry| !entry.is_empty()).find(covers).map(str::to_owned)
}
