//! Go's `net/http`, and so nearly all of Kubernetes.

use std::net::IpAddr;

use ipnet::IpNet;

use super::rules::{Acceptance, Dialect, Keys, Lists};
use crate::{
    proxy::{Flaw, ProxyUrl, Tool, Variable, Variables},
    target::{Host, Scheme, Url, is_within},
};

pub const NET_HTTP: Dialect = Dialect {
    names: &["go-net-http", "go", "kubectl"],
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
    keys: Keys { tool: None, proxy: proxy_url, lists: Lists::NoneForKey },
};

/// Kubernetes' own client library, with a kubeconfig.
pub const CLIENT_GO: Dialect =
    Dialect { names: &["kubeconfig"], keys: Keys { tool: Some(Tool::Kubeconfig), ..NET_HTTP.keys }, ..NET_HTTP };

fn proxy_url<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let mut keys = variables.keys(Tool::Kubeconfig, Tool::Kubeconfig.proxy_key(url.scheme));
    keys.find(|key| key.is_scoped_to(url) && key.url().is_some())
}

pub const GRPC: Dialect = Dialect {
    names: &["grpcurl", "grpc-go"],
    proxy: |variables, _| (NET_HTTP.proxy)(variables, Scheme::Https),
    accepts: |proxy, scheme| match accepts(proxy, scheme) {
        Acceptance::Uses if proxy.target.as_ref().is_some_and(|target| target.port.is_none()) => Acceptance::Fails,
        acceptance => acceptance,
    },
    ..NET_HTTP
};

/// A URL that does not parse is tried again behind `http://`. That either fails too, and the
/// variable is ignored, or names a proxy called `http`.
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
    if pattern.is_empty() || !port.is_empty() && port != url.port().to_string() {
        return false;
    }
    match host {
        Host::Address(address) => pattern.parse::<IpAddr>().is_ok_and(|listed| listed.to_canonical() == *address),
        Host::Name(name) => match pattern.strip_prefix('*').filter(|rest| rest.starts_with('.')).unwrap_or(pattern) {
            subdomains if subdomains.starts_with('.') => name.ends_with(subdomains),
            domain => is_within(name, domain),
        },
    }
}

fn split_port(entry: &str) -> (&str, &str) {
    let bracketed = entry.strip_prefix('[').and_then(|rest| rest.split_once("]:"));
    bracketed.or(entry.split_once(':').filter(|(_, port)| !port.contains(':'))).unwrap_or((entry, ""))
}
