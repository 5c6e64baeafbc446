//! Replaces public addresses so that any two keep the length of their common prefix.

use std::{
    hash::{BuildHasher, RandomState},
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use ipnet::IpNet;

/// Addresses in these ranges identify nobody, and stay as they are.
const KEPT: [&str; 12] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.168.0.0/16",
    "224.0.0.0/3",
    "::/96",
    "fc00::/7",
    "fe80::/10",
    "ff00::/8",
];

pub struct Addresses {
    /// Random, and never stored.
    key: RandomState,
    kept: Vec<IpNet>,
}

impl Default for Addresses {
    fn default() -> Self {
        Self { key: RandomState::new(), kept: KEPT.iter().filter_map(|range| range.parse().ok()).collect() }
    }
}

impl Addresses {
    pub fn replace(&self, address: IpAddr) -> IpAddr {
        let address = address.to_canonical();
        if self.kept.iter().any(|range| range.contains(&address)) {
            return address;
        }
        let (mut bits, width) = match address {
            IpAddr::V4(v4) => (u128::from(v4.to_bits()), 32),
            IpAddr::V6(v6) => (v6.to_bits(), 128),
        };
        let prefixes = (0..width).filter_map(|length| IpNet::new(address, length).ok()).map(|prefix| prefix.trunc());
        // A bit on the way to a kept range must stay, or a public address could land in that range.
        let free = prefixes.filter(|prefix| !self.kept.iter().any(|range| prefix.contains(range)));
        for (index, prefix) in free.enumerate() {
            // The first free bit always flips, so that no address is left as it was.
            if index == 0 || self.key.hash_one(prefix) & 1 == 1 {
                bits ^= 1 << (width - 1 - prefix.prefix_len());
            }
        }
        if address.is_ipv4() { Ipv4Addr::from_bits(bits as u32).into() } else { Ipv6Addr::from_bits(bits).into() }
    }

    pub fn replace_range(&self, range: IpNet) -> IpNet {
        let replaced = IpNet::new(self.replace(range.addr()), range.prefix_len()).unwrap_or(range);
        if range == range.trunc() { replaced.trunc() } else { replaced }
    }
}
