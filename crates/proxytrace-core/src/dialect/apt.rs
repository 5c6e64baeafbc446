//! apt's `http` and `https` methods.
//!
//! The `Acquire::…::Proxy` keys come first. Without them apt reads `http_proxy` or `https_proxy`, and `https://` falls
//! back on `http_proxy`. The list is `no_proxy`. It reads no upper-case spelling, and an entry matches any end of the
//! host's text.
//!
//! For example, `corp.example` covers `git.corp.example`, and also `mycorp.example`. A range covers nothing.

use super::rules::{Acceptance, Dialect, Keys, ListRule};
use crate::{
    proxy::{Flaw, ProxyScheme, Tool, Variable, Variables},
    target::{Scheme, Url},
};

pub const APT: Dialect = Dialect {
    names: &["apt"],
    is_listed_by_default: false,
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
        let is_tidy = proxy.has_only_flaws(&[Flaw::RawAt, Flaw::RawSpace, Flaw::BadEscape]);
        Acceptance::uses_or_fails(is_known && is_tidy)
    },
    keys: Keys { tool: Some(Tool::Apt), proxy: key, lists: ListRule::OwnFirst },
};

/// A host's own key comes first. What is not set for `https` is taken from `http`.
fn key<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let names = [url.scheme, Scheme::Http].map(|scheme| Tool::Apt.proxy_key(scheme));
    let keys =
        || names.into_iter().flat_map(|name| variables.keys(Tool::Apt, name)).filter(|key| !key.value().is_empty());
    keys().find(|key| key.is_scoped_to(url)).or_else(|| keys().find(|key| key.scope().is_none()))
}
