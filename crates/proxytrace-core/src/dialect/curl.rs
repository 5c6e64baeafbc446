//! curl and libcurl.

use std::net::IpAddr;

use ipnet::IpNet;

use super::rules::{Acceptance, Dialect, Keys, Lists};
use crate::{
    proxy::{Flaw, Tool},
    target::{Host, Scheme, is_within},
};

const BLANKS: [char; 2] = [' ', '\t'];

pub const V7_85: Dialect = Dialect {
    names: &["curl-7.85"],
    // HTTP_PROXY is never read: a CGI program gets it from a request header.
    proxy: |variables, scheme| match scheme {
        Scheme::Http => variables.first_of(&["http_proxy", "all_proxy", "ALL_PROXY"]),
        Scheme::Https => variables.first_of(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
    },
    exemptions: |variables| variables.first_of(&["no_proxy", "NO_PROXY"]),
    exempts: |list, url| {
        let host = url.target.host.to_string();
        find(list, list.split([',', ' ']), |entry| is_within(&host, entry.strip_prefix('.').unwrap_or(entry)))
    },
    exempts_loopback: false,
    rejects: |_, _| false,
    accepts: |proxy, _| {
        if proxy.common_flaws().all(|flaw| *flaw == Flaw::BadEscape) { Acceptance::Uses } else { Acceptance::Fails }
    },
    keys: Keys {
        tool: Some(Tool::Curl),
        proxy: |variables, url| variables.key(Tool::Curl, Tool::Curl.proxy_key(url.scheme)),
        lists: Lists::OwnFirst,
    },
};

pub const V7_88: Dialect = Dialect {
    names: &["curl-7.88"],
    exempts: |list, url| {
        find(list, list.split([',', ' ', '\t']), |entry| match url.target.host {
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
        // The list ends with the first entry that a blank, and not a comma, follows.
        let mut ended = false;
        let entries = list.split(',').map_while(|entry| {
            let entry = entry.trim_matches(BLANKS);
            (!std::mem::replace(&mut ended, entry.contains(BLANKS))).then(|| entry.split(BLANKS).next())?
        });
        find(list, entries, |entry| match &url.target.host {
            Host::Address(address) => covers_address(entry, *address),
            Host::Name(name) => covers_name(entry, name),
        })
    },
    ..V7_85
};

fn find<'a>(list: &str, mut entries: impl Iterator<Item = &'a str>, covers: impl Fn(&str) -> bool) -> Option<String> {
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
