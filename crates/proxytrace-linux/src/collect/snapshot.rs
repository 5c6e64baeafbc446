//! What was there before the watch: the cluster's daemons, shells that have a proxy, and open connections to one.

use std::collections::BTreeMap;

use proxytrace_core::{
    catalog,
    event::{Event, Existing},
    proxy::Tool,
};

use super::Collector;
use crate::{
    capture::abi::Cgroups,
    node::{
        cgroup::Scope,
        process::{self, Running},
        sockets::Sockets,
    },
};

impl Collector {
    /// Without a scope it looks at every process that it can see, with those of pods, and at no connection.
    pub fn snapshot(&mut self, scope: Option<&Scope>) {
        let pids: Vec<(u32, Option<Cgroups>)> = match scope {
            _ if self.processes.only_command => Vec::new(),
            Some(scope) => scope.processes().into_iter().map(|(pid, cgroups)| (pid, Some(cgroups))).collect(),
            None => process::all_pids().into_iter().map(|pid| (pid, None)).collect(),
        };
        let mut sockets = Sockets::default();
        let mut open_connections = BTreeMap::new();
        for (pid, cgroups) in pids.into_iter().filter(|(pid, _)| *pid != std::process::id()) {
            let Some(running) = Running::read(pid) else { continue };
            let variables = process::environment(pid).variables;
            let ports: Vec<u16> = variables.proxies().flat_map(|(_, url)| url.ports().into_iter().take(1)).collect();
            let peers = if ports.is_empty() || scope.is_none() { Vec::new() } else { sockets.peers_of(pid, &ports) };
            let program = catalog::program(&running.name);
            let was_accused = self.accused_programs.contains(&running.name);
            let is_needed = !peers.is_empty() || program.describes_cluster() || program.is_daemon() || was_accused;
            let is_audited = scope.is_none() && (variables.has_proxy() || program.tool == Some(Tool::Java));
            let may_be_login = program.is_shell && variables.has_proxy();
            if !is_needed && !is_audited && !may_be_login {
                continue;
            }
            let workload = self.processes.workload_of(pid, cgroups, &self.files);
            let is_login = may_be_login && !workload.has_own_files();
            let is_audited_pod = is_audited && workload.pod.is_some();
            if !is_needed && !is_login && !is_audited_pod {
                continue;
            }
            let caller = self.processes.add_running(&running, workload, &mut self.files, &mut self.events);
            for peer in peers {
                let (_, count) = open_connections.entry((caller.process, peer)).or_insert((caller, 0));
                *count += 1;
            }
        }
        self.read_files();
        for ((process, peer), (caller, count)) in open_connections {
            let name = self.lookups.name_of(caller, peer.ip());
            self.events.push(Event::Existing(Existing { process, pid: caller.pid, peer, name, count }));
        }
    }
}
