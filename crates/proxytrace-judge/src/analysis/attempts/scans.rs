//! Recognizes scans: one program's failed dials to many ports of one host, or to many hosts of one network.
//!
//! A scanner expects most of its dials to fail, so they are no faults. For example, `nmap` tries port 22 on each
//! address of `192.168.50.0/24`.

use std::net::{IpAddr, SocketAddr};

use foldhash::{HashMap, HashSet};
use ipnet::IpNet;
use proxytrace_core::{event::Outcome, target::is_private};

use super::attempt::Attempt;

/// Failed dials to this many ports of one host, or hosts of one network, are a scan.
const SCAN_WIDTH: usize = 16;
/// Hosts that are dialled more often are being used, as a monitor uses its targets.
const MAX_TRIES_IN_SCAN: u64 = 2;

/// What a scan goes through.
#[derive(PartialEq, Eq, Hash)]
enum ScanRange {
    /// The ports of one host.
    Ports(IpAddr),
    /// One port on the hosts of one network.
    Hosts(IpNet, u16),
}

/// The scans in one recording.
pub struct Scans {
    /// The peers that were dialled, by the actor's key and the range.
    peers: HashMap<(u64, ScanRange), HashSet<SocketAddr>>,
}

impl Scans {
    /// Finds the scans among these attempts.
    pub fn among<'a, 'b: 'a>(attempts: impl Iterator<Item = &'a Attempt<'b>>) -> Self {
        let mut peers = HashMap::<_, HashSet<_>>::default();
        for attempt in attempts {
            for range in scan_ranges(attempt) {
                peers.entry((attempt.actor.key, range)).or_default().extend(attempt.peer());
            }
        }
        peers.retain(|_, peers| peers.len() >= SCAN_WIDTH);
        Self { peers }
    }

    /// Whether this attempt is a part of a scan.
    pub fn include(&self, attempt: &Attempt) -> bool {
        scan_ranges(attempt).into_iter().any(|range| self.peers.contains_key(&(attempt.actor.key, range)))
    }
}

/// The ranges whose scan this attempt could be a part of.
fn scan_ranges(attempt: &Attempt) -> Vec<ScanRange> {
    let is_failed_dial = attempt.proxy.is_none() && attempt.outcome().is_some_and(Outcome::is_failed_dial);
    if !is_failed_dial || attempt.actor.is_daemon() {
        return Vec::new();
    }
    let Some(peer) = attempt.peer() else { return Vec::new() };
    let mut ranges = vec![ScanRange::Ports(peer.ip())];
    let has_name = attempt.target.as_ref().is_some_and(|target| target.host.name().is_some());
    if !has_name && is_private(peer.ip()) && attempt.count <= MAX_TRIES_IN_SCAN {
        let network = IpNet::new(peer.ip(), if peer.is_ipv4() { 24 } else { 120 });
        ranges.extend(network.map(|network| ScanRange::Hosts(network.trunc(), peer.port())));
    }
    ranges
}
