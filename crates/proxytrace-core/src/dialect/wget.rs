//! GNU wget, and BusyBox's program of the same name.
//!
//! GNU wget reads `http_proxy` or `https_proxy`, and the list in `no_proxy`, only in lower case. The keys of the same
//! names in `wgetrc` come first, and both lists count. An entry is a domain or one address. BusyBox's wget reads only
//! `http_proxy`, for both schemes, and no list.
//!
//! For example, in GNU wget `.corp.example` covers `git.corp.example`, and `10.96.0.0/12` covers nothing.

use super::rules::{Acceptance, Dialect, Keys, ListRule, scheme_key};
use crate::{
    proxy::{Flaw, ProxyScheme, Tool, tool::WGET_SWITCH},
    target::{Scheme, is_within},
};

pub const GNU: Dialect = Dialect {
    names: &["gnu-wget", "wget"],
    is_listed_by_default: true,
    proxy: |variables, scheme| variables.first_of(&[scheme.variable()]),
    exemptions: |variables| variables.first_of(&["no_proxy"]),
    exempts: |list, url| {
        let host = url.target.host.to_string();
        let covers = |entry: &str| if entry.starts_with('.') { host.ends_with(entry) } else { is_within(&host, entry) };
        let mut entries = list.split(',').map(str::trim_start).filter(|entry| !entry.is_empty());
        entries.find(|entry| covers(&entry.to_ascii_lowercase())).map(str::to_owned)
    },
    exempts_loopback: false,
    rejects: |_, _| false,
    accepts: |proxy, scheme| match (proxy.scheme, scheme) {
        (Some(ProxyScheme::Socks(_)), _) | (Some(ProxyScheme::Https), Scheme::Http) => Acceptance::Fails,
        _ if proxy.has_only_flaws(&[Flaw::BadEscape, Flaw::RawSpace]) => Acceptance::Uses,
        _ => Acceptance::Fails,
    },
    keys: Keys {
        tool: Some(Tool::Wget),
        proxy: |variables, url| {
            let off = variables.key(Tool::Wget, WGET_SWITCH).filter(|switch| switch.value() == "off");
            off.or(scheme_key(variables, Tool::Wget, url))
        },
        lists: ListRule::Both,
    },
};

pub const BUSYBOX: Dialect = Dialect {
    names: &["busybox-wget", "busybox"],
    proxy: |variables, _| variables.first_of(&["http_proxy"]),
    exemptions: |_| None,
    accepts: |proxy, _| match proxy.scheme {
        Some(ProxyScheme::Socks(_)) => Acceptance::Fails,
        _ if proxy.has_only_flaws(&[Flaw::BadEscape, Flaw::RawSpace, Flaw::RawAt]) => Acceptance::Uses,
        _ => Acceptance::Fails,
    },
    keys: Keys::NONE,
    ..GNU
};
