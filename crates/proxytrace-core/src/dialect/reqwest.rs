//! Rust's reqwest.
//!
//! It reads `HTTP_PROXY` or `HTTPS_PROXY`, then `ALL_PROXY`, and the list in `NO_PROXY`. The upper-case spelling comes
//! first, and hides the other even if it is empty. An entry is an address, a range, or a domain with its subdomains.
//!
//! For example, `.corp.example` covers `corp.example` and `git.corp.example`. `*` covers every name, but no address.

use ipnet::IpNet;

use super::rules::{Acceptance, Dialect, Keys};
use crate::{
    proxy::Flaw,
    target::{Host, is_within},
};

pub const REQWEST: Dialect = Dialect {
    names: &["rust-reqwest", "reqwest"],
    is_listed_by_default: true,
    proxy: |variables, scheme| {
        let own = variables.first_present(&[&scheme.variable().to_ascii_uppercase(), scheme.variable()]);
        own.or_else(|| variables.first_present(&["ALL_PROXY", "all_proxy"]))
    },
    exemptions: |variables| variables.first_present(&["NO_PROXY", "no_proxy"]),
    exempts: |list, url| {
        let covers = |entry: &&str| match &url.target.host {
            Host::Address(address) => {
                entry.parse() == Ok(*address) || entry.parse::<IpNet>().is_ok_and(|range| range.contains(address))
            }
            Host::Name(name) => {
                *entry == "*" || is_within(name, &entry.strip_prefix('.').unwrap_or(entry).to_ascii_lowercase())
            }
        };
        list.split(',').map(str::trim).filter(|entry| !entry.is_empty()).find(covers).map(str::to_owned)
    },
    exempts_loopback: false,
    rejects: |_, _| false,
    accepts: |proxy, _| match proxy.common_flaws().find(|flaw| !matches!(flaw, Flaw::RawAt | Flaw::BadEscape)) {
        None => Acceptance::Uses,
        Some(Flaw::RawDelimiter) => Acceptance::Fails,
        Some(_) => Acceptance::Ignores,
    },
    keys: Keys::NONE,
};
