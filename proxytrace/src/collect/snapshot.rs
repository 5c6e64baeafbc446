//! What was there before the watch: the cluster's daemons, and open connections to a proxy.

use std::collections::BTreeMap;

use super::Collector;
use crate::{
    capture::abi::Cgroups,
    catalog,
    event::{Event, Existing},
    node::{
        cgroup::Scope,
        process::{self, Running, Sockets},
    },
};

impl Collector {
    /// Without a scope it looks at every process that it can see, and at no connection.
    pub fn snapshot(&mut self, scope: Option<&Scope>) {
        let pids: Vec<(u32, Option<Cgroups>)> = match scope {
            _ if self.only_command => Vec::new(),
            Some(scope) => scope.processes().into_iter().map(|(pid, cgroups)| (pid, Some(cgroups))).collect(),
            None => process::all_pids().into_iter().map(|pid| (pid, None)).collect(),
        };
        let (mut sockets, mut open) = (Sockets::default(), BTreeMap::new());
        for (pid, cgroups) in pids.into_iter().filter(|(pid, _)| *pid != std::process::id()) {
            let Some(running) = Running::read(pid) else { continue };
            let variables = scope.map(|_| process::environment(pid).variables).unwrap_or_default();
            let ports: Vec<u16> = variables.proxies().flat_map(|(_, url)| url.ports().into_iter().take(1)).collect();
            let peers = if ports.is_empty() { Vec::new() } else { sockets.peers_of(pid, &ports) };
            let program = catalog::program(&running.name);
            if peers.is_empty() && !program.describes_cluster() && !program.is_daemon() {
                continue;
            }
            let who = self.processes.add_running(&running, cgroups, &mut self.facts, &mut self.events);
            for peer in peers {
                open.entry((who.process, peer)).or_insert((who, 0)).1 += 1;
            }
        }
        self.read_files();
        for ((process, peer), (who, count)) in open {
            let name = self.lookups.name_of(who, peer.ip());
            self.events.push(Event::Existing(Existing { process, pid: who.pid, peer, name, count }));
        }
    }
}
