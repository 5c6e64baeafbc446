//! curl and libcurl.
//!
//! They read `http_proxy` (never `HTTP_PROXY`) or `https_proxy`, then `all_proxy`, and the list in `no_proxy`. The
//! lower-case spelling comes first. The keys `proxy` and `noproxy` replace the variables. An entry covers a domain and
//! its subdomains, with or without a leading dot, and `*` counts only as the whole list. IPv4 ranges work from 7.86,
//! and IPv6 ranges in version 8.
//!
//! For example, `.corp.example` covers `corp.example` and `git.corp.example`, and `*.corp.example` covers neither.

use std::net::IpAddr;

use ipnet::IpNet;

use super::rules::{Acceptance, Dialect, Keys, ListRule};
use crate::{
    proxy::{Flaw, Tool},
    target::{Host, Scheme, is_within},
};

const BLANKS: [char; 2] = [' ', '\t'];

pub const V7_85: Dialect = Dialect {
    names: &["curl-7.85"],
    is_listed_by_default: true,
    // HTTP_PROXY is never read: a CGI program gets it from a request header.
    proxy: |variables, scheme| match scheme {
        Scheme::Http => variables.first_of(&["http_proxy", "all_proxy", "ALL_PROXY"]),
        Scheme::Https => variables.first_of(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
    },
    exemptions: |variables| variables.first_of(&["no_proxy", "NO_PROXY"]),
    exempts: |list, url| {
        let host = url.target.host.to_string();
        find_entry(list, list.split([',', ' ']), |entry| is_within(&host, entry.strip_prefix('.').unwrap_or(entry)))
    },
    exempts_loopback: false,
    rejects: |_, _| false,
    accepts: |proxy, _| Acceptance::uses_or_fails(proxy.has_only_flaws(&[Flaw::BadEscape])),
    keys: Keys {
        tool: Some(Tool::Curl),
        proxy: |variables, url| variables.key(Tool::Curl, Tool::Curl.proxy_key(url.scheme)),
        lists: ListRule::OwnFirst,
    },
};

pub const V7_88: Dialect = Dialect {
    names: &["curl-7.88"],
    exempts: |list, url| {
        find_entry(list, list.split([',', ' ', '\t']), |entry| match url.target.host {
            Host::Address(address @ IpAddr::V4(_)) => covers_address(entry, address),
            // These versions take an IPv6 address for a name.
            ref host => covers_name(entry, &host.to_string()),
        })
    },
    ..V7_85
};

pub const V8: Dialect = Dialect {
    names: &["curl-8.23", "curl-8", "curl"],
    exempts: |list, url| {
        find_entry(list, entries_until_blank(list), |entry| match &url.target.host {
            Host::Address(address) => covers_address(entry, *address),
            Host::Name(name) => covers_name(entry, name),
        })
    },
    ..V7_85
};

/// In curl 8, the list ends with the first entry that is followed by a blank and not by a comma.
fn entries_until_blank(list: &str) -> impl Iterator<Item = &str> {
    let mut has_ended = false;
    list.split(',').map_while(move |entry| {
        if has_ended {
            return None;
        }
        let entry = entry.trim_matches(BLANKS);
        has_ended = entry.contains(BLANKS);
        entry.split(BLANKS).next()
    })
}

fn find_entry<'a>(
    list: &str,
    mut entries: impl Iterator<Item = &'a str>,
    covers: impl Fn(&str) -> bool,
) -> Option<String> {
    if list == "*" {
        return Some(list.to_owned());
    }
    entries.find(|entry| !entry.is_empty() && covers(&entry.to_ascii_lowercase())).map(str::to_owned)
}

fn covers_name(entry: &str, name: &str) -> bool {
    let entry = entry.strip_suffix('.').unwrap_or(entry);
    let entry = entry.strip_prefix('.').unwrap_or(entry);
    !entry.is_empty() && is_within(name.strip_suffix('.').unwrap_or(name), entry)
}

/// A prefix length of 0 means an exact match, not every address.
fn covers_address(entry: &str, address: IpAddr) -> bool {
    match entry.parse::<IpNet>() {
        Ok(range) if range.prefix_len() == 0 => range.addr() == address,
        Ok(range) => range.contains(&address),
        Err(_) => entry.parse() == Ok(address),
    }
}
