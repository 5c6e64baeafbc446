//! The node's names, addresses, routes and resolvers.

use std::{
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use ipnet::IpNet;

use super::root::Root;
use crate::{
    event::{Node, Route},
    target::Host,
    text::distinct,
};

const MAX_ITEMS: usize = 1024;

/// What the kernel knows of a node's network.
#[derive(Default)]
pub struct Tables {
    pub name: Option<String>,
    pub addresses: Vec<IpAddr>,
    /// Each with whether it has no gateway.
    pub routes: Vec<(Route, bool)>,
}

impl Tables {
    /// `table` gives the text of a file in `/proc/net`.
    pub fn from_proc(name: Option<String>, table: impl Fn(&str) -> String) -> Self {
        let (v4, v6) = (table("route"), table("ipv6_route"));
        Self {
            name,
            addresses: [local_v4(&table("fib_trie")), local_v6(&table("if_inet6"))].concat(),
            routes: v4.lines().filter_map(route_v4).chain(v6.lines().filter_map(route_v6)).collect(),
        }
    }

    #[cfg(feature = "node")]
    pub fn of_live(root: &Root) -> Self {
        let own_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let shares_name = super::process::namespace(1, "uts")
            .is_none_or(|uts| Some(uts) == super::process::namespace(std::process::id(), "uts"));
        let name = if shares_name { Some(own_name) } else { root.text("/etc/hostname") };
        Self::from_proc(name, |name| fs::read_to_string(format!("/proc/1/net/{name}")).unwrap_or_default())
    }
}

pub fn describe(root: &Root, tables: Tables, node: &mut Node) {
    node.names = tables.name.iter().map(|name| Host::new(name.trim())).filter(Host::is_plain).collect();
    let addresses = tables.addresses.into_iter().filter(|address| !address.is_loopback());
    node.addresses = distinct(addresses).into_iter().take(MAX_ITEMS).collect();
    let routes = tables.routes.into_iter();
    let uplink = routes.clone().find(|(route, _)| route.network.prefix_len() == 0).map(|(route, _)| route.device);
    let kept = routes
        .filter(|(route, is_direct)| route.network.prefix_len() > 0 && (*is_direct || route.is_container_network()));
    node.routes = kept.map(|(route, _)| route).take(MAX_ITEMS).collect();
    node.addresses.sort_by_key(|address| {
        let route = node.routes.iter().find(|route| route.network.contains(address));
        (route.map(|route| &route.device) != uplink.as_ref(), route.is_none_or(Route::is_container_network))
    });

    for line in root.text("/etc/resolv.conf").unwrap_or_default().lines().take(64) {
        let mut words = line.split_whitespace();
        match words.next() {
            Some("nameserver") => {
                node.resolvers.extend(words.next().and_then(|address| address.parse::<IpAddr>().ok()))
            }
            Some("search" | "domain") => {
                node.search_domains = words.take(32).map(Host::new).filter(Host::is_plain).collect()
            }
            _ => {}
        }
    }
}

/// The addresses of `/etc/hosts`, each with its names.
pub fn hosts(root: &Root) -> Vec<(IpAddr, Vec<Host>)> {
    let entry = |line: &str| {
        let mut words = line.split('#').next()?.split_whitespace();
        Some((words.next()?.parse().ok()?, words.take(16).map(Host::new).collect()))
    };
    root.text("/etc/hosts").unwrap_or_default().lines().filter_map(entry).take(MAX_ITEMS).collect()
}

/// In `fib_trie`, an own address is a leaf followed by `/32 host LOCAL`.
fn local_v4(trie: &str) -> Vec<IpAddr> {
    let mut leaf = None;
    let local = |line: &str| {
        leaf = line.split_once("|-- ").and_then(|(_, address)| address.parse().ok()).or(leaf);
        leaf.filter(|_| line.contains("/32 host LOCAL"))
    };
    trie.lines().filter_map(local).collect()
}

fn local_v6(table: &str) -> Vec<IpAddr> {
    let addresses = table.lines().filter_map(|line| hex_v6(line.split(' ').next()?));
    addresses.filter(|address| !address.is_unicast_link_local()).map(IpAddr::from).collect()
}

/// The route, and whether it has no gateway.
fn route_v4(line: &str) -> Option<(Route, bool)> {
    let [device, destination, gateway, _, _, _, _, mask, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return None;
    };
    let address = |hex| u32::from_str_radix(hex, 16).ok().map(|word| Ipv4Addr::from(word.to_ne_bytes()));
    let network = IpNet::with_netmask(address(destination)?.into(), address(mask)?.into()).ok()?;
    (device != "*" && device != "lo")
        .then_some((Route { network, device: device.to_owned() }, address(gateway)?.is_unspecified()))
}

fn route_v6(line: &str) -> Option<(Route, bool)> {
    let [destination, length, _, _, gateway, _, _, _, _, device] = line.split_whitespace().collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let address = hex_v6(destination).filter(|address| !address.is_multicast() && !address.is_unicast_link_local())?;
    let network = IpNet::new(address.into(), u8::from_str_radix(length, 16).ok()?).ok()?;
    (device != "lo").then_some((Route { network, device: device.to_owned() }, hex_v6(gateway)?.is_unspecified()))
}

fn hex_v6(hex: &str) -> Option<Ipv6Addr> {
    u128::from_str_radix(hex, 16).ok().map(Ipv6Addr::from)
}
