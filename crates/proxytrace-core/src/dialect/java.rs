//! Writes the entries of `NO_PROXY` as the patterns of Java's `http.nonProxyHosts`, which match a host as text.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::{proxy::list::ListEntry, target::Host};

/// The patterns with which Java exempts the hosts that this entry of `NO_PROXY` is meant to cover.
pub fn patterns(entry: &ListEntry) -> Vec<String> {
    match entry.range() {
        Some(range) if range.prefix_len() == range.max_prefix_len() => vec![Host::Address(range.addr()).bracketed()],
        Some(range) => range_patterns(range),
        None if entry.text.starts_with('.') => vec![format!("*{}", entry.text)],
        None => vec![entry.text.clone()],
    }
}

/// Patterns match text, so the range is split into subnets that end at a whole octet. An IPv6 range gets no pattern,
/// because its text has no such fixed boundaries.
fn range_patterns(range: IpNet) -> Vec<String> {
    let bytes = range.prefix_len().div_ceil(8);
    let parts = range.subnets(bytes * 8).into_iter().flatten();
    let pattern = |part: IpNet| {
        let IpAddr::V4(address) = part.addr() else { return None };
        let mut pieces: Vec<String> = address.octets()[..bytes.into()].iter().map(u8::to_string).collect();
        if bytes < 4 {
            pieces.push("*".to_owned());
        }
        Some(pieces.join("."))
    };
    parts.filter_map(pattern).collect()
}

/// A list in the form that a start script may hand on.
///
/// A script may give its options to `eval`, as Tomcat's does, and a bare `|` would then be a pipe. One that does not
/// leaves the quotes in, where the outer bars make each a pattern that matches no host.
pub fn for_script(list: &str, quote: char) -> String {
    format!("{quote}|{}|{quote}", list.trim_matches('|'))
}
