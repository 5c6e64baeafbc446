//! Go's `net/http`, and so nearly all of Kubernetes.
//!
//! It reads `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`, and the lower-case spelling of any that is unset or empty. An
//! entry is `*`, a range, or an address or a domain with an optional port. Loopback is always direct.
//!
//! For example, `corp.example` covers itself and `git.corp.example`, while `.corp.example` covers only the latter.
//! `10.96.0.0/12` covers `10.96.7.7`.

use std::net::IpAddr;

use ipnet::IpNet;

use super::rules::{Acceptance, Dialect, Keys, ListRule};
use crate::{
    proxy::{Flaw, ProxyUrl, Tool, Variable, Variables},
    target::{Host, Scheme, Url, is_within},
};

pub const NET_HTTP: Dialect = Dialect {
    names: &["go-net-http", "go", "kubectl"],
    is_listed_by_default: true,
    proxy: |variables, scheme| match scheme {
        Scheme::Http => variables.first_of(&["HTTP_PROXY", "http_proxy"]),
        Scheme::Https => variables.first_of(&["HTTPS_PROXY", "https_proxy"]),
    },
    exemptions: |variables| variables.first_of(&["NO_PROXY", "no_proxy"]),
    exempts: |list, url| {
        list.split(',').map(str::trim).find(|entry| covers(&entry.to_ascii_lowercase(), url)).map(str::to_owned)
    },
    exempts_loopback: true,
    rejects: |_, _| false,
    accepts,
    keys: Keys { tool: None, proxy: kubeconfig_key, lists: ListRule::NoneForKey },
};

/// Kubernetes' own client library, with a kubeconfig.
pub const CLIENT_GO: Dialect = Dialect {
    names: &["kubeconfig"],
    is_listed_by_default: false,
    keys: Keys { tool: Some(Tool::Kubeconfig), ..NET_HTTP.keys },
    ..NET_HTTP
};

fn kubeconfig_key<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let mut keys = variables.keys(Tool::Kubeconfig, Tool::Kubeconfig.proxy_key(url.scheme));
    keys.find(|key| key.is_scoped_to(url) && key.url().is_some())
}

/// gRPC takes the proxy for `https://` whatever the scheme is, and needs a port in the proxy's URL.
pub const GRPC: Dialect = Dialect {
    names: &["grpcurl", "grpc-go"],
    proxy: |variables, _| (NET_HTTP.proxy)(variables, Scheme::Https),
    accepts: |proxy, scheme| match accepts(proxy, scheme) {
        Acceptance::Uses if proxy.target.as_ref().is_some_and(|target| target.port.is_none()) => Acceptance::Fails,
        acceptance => acceptance,
    },
    ..NET_HTTP
};

/// Go parses a malformed URL again with `http://` before it. Either that fails too, and the variable is ignored, or it
/// names a proxy called `http`.
fn accepts(proxy: &ProxyUrl, _: Scheme) -> Acceptance {
    let has = |flaw| proxy.flaws.contains(&flaw);
    if has(Flaw::CarriageReturn) || has(Flaw::BadEscape) {
        Acceptance::Ignores
    } else if proxy.flaws.iter().all(|flaw| *flaw == Flaw::RawAt) {
        Acceptance::Uses
    } else if proxy.scheme.is_none() && !has(Flaw::RawCharacter) {
        Acceptance::Ignores
    } else {
        Acceptance::Fails
    }
}

fn covers(entry: &str, url: &Url) -> bool {
    let host = &url.target.host;
    if entry == "*" {
        return true;
    }
    if let Ok(range) = entry.parse::<IpNet>() {
        return host.address().is_some_and(|address| range.contains(&address));
    }
    let (pattern, port) = split_port(entry);
    let is_other_port = !port.is_empty() && port != url.port().to_string();
    if pattern.is_empty() || is_other_port {
        return false;
    }
    match host {
        Host::Address(address) => pattern.parse::<IpAddr>().is_ok_and(|listed| listed.to_canonical() == *address),
        Host::Name(name) if pattern.starts_with("*.") => name.ends_with(&pattern[1..]),
        Host::Name(name) if pattern.starts_with('.') => name.ends_with(pattern),
        Host::Name(name) => is_within(name, pattern),
    }
}

/// The entry's host and its port, which is empty if it has none.
fn split_port(entry: &str) -> (&str, &str) {
    if let Some(host_and_port) = entry.strip_prefix('[').and_then(|rest| rest.split_once("]:")) {
        return host_and_port;
    }
    match entry.split_once(':') {
        // With a second colon, the entry is an IPv6 address.
        Some((host, port)) if !port.contains(':') => (host, port),
        _ => (entry, ""),
    }
}
