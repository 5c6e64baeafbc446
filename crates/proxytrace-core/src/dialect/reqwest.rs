//! Rust's reqwest.

use ipnet::IpNet;

use super::rules::{Acceptance, Dialect, Keys};
use crate::{
    proxy::Flaw,
    target::{Host, is_within},
};

pub const REQWEST: Dialect = Dialect {
    names: &["rust-reqwest", "reqwest"],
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
