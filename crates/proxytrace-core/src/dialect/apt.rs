//! apt's `http` and `https` methods.

use super::rules::{Acceptance, Dialect, Keys, Lists};
use crate::{
    proxy::{Flaw, ProxyScheme, Tool, Variable, Variables},
    target::{Scheme, Url},
};

pub const APT: Dialect = Dialect {
    names: &["apt"],
    proxy: |variables, scheme| variables.first_present(&[scheme.variable(), "http_proxy"]),
    exemptions: |variables| variables.first_of(&["no_proxy"]),
    // An entry matches any end of the name, with or without a dot before it.
    exempts: |list, url| {
        let host = url.target.host.to_string();
        let covers = |entry: &&str| !entry.is_empty() && host.ends_with(&entry.to_ascii_lowercase());
        list.split(',').find(covers).map(str::to_owned)
    },
    exempts_loopback: false,
    rejects: |_, _| false,
    accepts: |proxy, _| {
        let is_known =
            matches!(proxy.scheme, Some(ProxyScheme::Http | ProxyScheme::Https | ProxyScheme::Socks("socks5h")));
        let is_tidy = proxy.common_flaws().all(|flaw| matches!(flaw, Flaw::RawAt | Flaw::RawSpace | Flaw::BadEscape));
        if is_known && is_tidy { Acceptance::Uses } else { Acceptance::Fails }
    },
    keys: Keys { tool: Some(Tool::Apt), proxy: key, lists: Lists::OwnFirst },
};

/// A host's own key comes first. What is not set for `https` is taken from `http`.
fn key<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let names = [url.scheme, Scheme::Http].map(|scheme| Tool::Apt.proxy_key(scheme));
    let set =
        || names.into_iter().flat_map(|name| variables.keys(Tool::Apt, name)).filter(|key| !key.value().is_empty());
    set().find(|key| key.is_scoped_to(url)).or_else(|| set().find(|key| key.scope().is_none()))
}
