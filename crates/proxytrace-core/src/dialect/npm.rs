//! npm's own fetcher.
//!
//! The keys `https-proxy` and `proxy` come first. Without them npm reads `https_proxy`, and for `http://` then
//! `http_proxy`, in any case. Both the key `noproxy` and `no_proxy` exempt hosts. An entry covers a domain and its
//! subdomains.
//!
//! For example, `.corp.example` covers `corp.example` and `git.corp.example`. A range or `*` covers nothing.

use super::{
    python::in_any_case,
    rules::{Acceptance, Dialect, Keys, ListRule},
};
use crate::{
    proxy::{Flaw, Tool},
    target::{Scheme, is_within},
};

/// Of two spellings, npm reads the later one in its environment. This dialect assumes that the lower-case one is later.
pub const NPM: Dialect = Dialect {
    names: &["npm"],
    is_listed_by_default: false,
    proxy: |variables, scheme| {
        let secure = in_any_case(variables, "https_proxy");
        if scheme == Scheme::Https { secure } else { secure.or(in_any_case(variables, "http_proxy")) }
    },
    exemptions: |variables| in_any_case(variables, "no_proxy"),
    exempts: |list, url| {
        let host = url.target.host.to_string();
        let covers = |entry: &&str| !entry.trim_matches('.').is_empty() && is_within(&host, entry.trim_matches('.'));
        list.split(',').map(str::trim).find(covers).map(str::to_owned)
    },
    exempts_loopback: false,
    rejects: |_, _| false,
    accepts: |proxy, _| {
        let is_tidy = !proxy.flaws.iter().any(|flaw| matches!(flaw, Flaw::Quotes | Flaw::RawDelimiter | Flaw::NoHost));
        Acceptance::uses_or_fails(is_tidy && proxy.scheme.is_some())
    },
    keys: Keys {
        tool: Some(Tool::Npm),
        // Either key serves both schemes.
        proxy: |variables, _| {
            let keys =
                [Scheme::Https, Scheme::Http].map(|scheme| variables.key(Tool::Npm, Tool::Npm.proxy_key(scheme)));
            keys.into_iter().flatten().find(|key| key.url().is_some())
        },
        lists: ListRule::Both,
    },
};

/// This dialect assumes that `NO_PROXY` comes after `no_proxy` in the environment.
pub const UPPER_CASE_LAST: Dialect = Dialect {
    names: &["npm-upper-case-last"],
    exemptions: |variables| variables.first_present(&["NO_PROXY", "no_proxy"]),
    ..NPM
};
