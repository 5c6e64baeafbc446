//! Finds out whether a bundle was renumbered before it was shared, and marks the addresses in its lists as unknown.
//!
//! `sos clean` gives each network a new number of its own, so a range that covered another no longer does.

use std::net::IpAddr;

use proxytrace_core::{
    event::{Assignment, Node, Settings},
    proxy::{Purpose, list::ListEntry, value::hide_entries},
};

/// sos ends a bundle's name with this, and starts the names that it makes up with it.
const SOS_MARK: &str = "obfuscated";

/// `bundle_name` includes the bundle's top folders.
pub fn mark(bundle_name: &str, node: &mut Node, all: &mut [Settings]) {
    let lines: Vec<&mut Assignment> = all.iter_mut().flat_map(|settings| &mut settings.assignments).collect();
    let has_made_up_name = lines.iter().any(|line| line.variable.value().contains(SOS_MARK));
    node.is_renumbered =
        has_made_up_name || bundle_name.contains(&format!("-{SOS_MARK}")) || has_made_up_identity(node);
    if !node.is_renumbered {
        return;
    }
    for line in lines.into_iter().filter(|line| line.variable.purpose() == Purpose::Exemptions) {
        mark_list(line);
    }
}

/// sos calls hosts `host0`, `host1` and so on, and numbers networks from 100.0.0.0 up.
fn has_made_up_identity(node: &Node) -> bool {
    let names = || node.names.iter().chain(&node.search_domains).filter_map(|host| host.name());
    if names().any(|name| name.contains(SOS_MARK)) {
        return true;
    }
    let is_numbered = |name: &str| name.strip_prefix("host").is_some_and(|number| number.parse::<u32>().is_ok());
    // Its IPv6 addresses start with "SO" in ASCII.
    let is_made_up = |address: &IpAddr| match address {
        IpAddr::V4(address) => matches!(address.octets(), [100..=255, 0, 0, _]),
        IpAddr::V6(address) => address.segments()[0] == 0x534f,
    };
    names().any(is_numbered) && node.addresses.iter().any(is_made_up)
}

fn mark_list(line: &mut Assignment) {
    let list = line.variable.value();
    if !list.split(',').any(is_made_up_entry) {
        return;
    }
    line.variable = line.variable.with_value(&hide_entries(list, is_made_up_entry));
    line.uncertain = true;
}

fn is_made_up_entry(written: &str) -> bool {
    let is_address = ListEntry::new(written.trim()).range().is_some_and(|range| !range.addr().is_loopback());
    is_address || written.contains(SOS_MARK)
}
