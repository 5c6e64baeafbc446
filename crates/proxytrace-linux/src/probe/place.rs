//! The network and the resolver of a process that a probe stands in for.
//!
//! The process's mount namespace is never entered. Its files are read through `/proc/PID/root`, which shows its mounts,
//! so nothing in there can be run or loaded.

use std::{fs::File, os::fd::AsFd};

use anyhow::{Context, Result, ensure};
use proxytrace_core::{
    event::Problem,
    probe::{ProbeClient, ValueSource},
};
use proxytrace_sources::node::Root;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::dns::Resolver;
use crate::node::{
    process::{self, Running},
    trust::root_of,
};

pub struct Place {
    pid: u32,
    /// `None` if proxytrace is in that network namespace already.
    network: Option<File>,
    pub resolver: Resolver,
    /// Why the resolver may lack some of the process's settings.
    pub problems: Vec<Problem>,
    /// A host's name leads to the same server here as on the node.
    is_like_node: bool,
}

impl Place {
    pub fn of(running: &Running, node: &Root) -> Result<Self> {
        let pid = running.pid;
        let cannot_open = || format!("cannot open the namespaces of PID {pid}\nhelp: use sudo, while the process runs");
        let network = File::open(format!("/proc/{pid}/ns/net")).with_context(cannot_open)?;
        let mut problems = Vec::new();
        let resolver = Resolver::read(&root_of(pid).with_context(cannot_open)?, &mut problems);
        let shares_network_with = |other| process::namespace(pid, "net") == process::namespace(other, "net");
        let is_like_node = shares_network_with(1) && resolver == Resolver::read(node, &mut Vec::new());
        let network = if shares_network_with(std::process::id()) { None } else { Some(network) };
        // Its PID may have gone to another process in the meantime.
        ensure!(
            Running::read(pid).is_some_and(|now| now.start == running.start),
            "the process {pid} has ended\nhelp: run this again"
        );
        Ok(Self { pid, network, resolver, problems, is_like_node })
    }

    /// Whether a request from the other process takes the same way.
    pub fn is_like(&self, other: &Self) -> bool {
        process::namespace(self.pid, "net") == process::namespace(other.pid, "net") && self.resolver == other.resolver
    }

    /// Keeps the passwords of the node's files from a process that can make their proxy's name lead elsewhere.
    pub fn restrict_logins(&self, clients: &mut Vec<ProbeClient>) {
        if self.is_like_node {
            return;
        }
        clients.retain(ProbeClient::is_running);
        for (_, source) in clients.iter_mut().flat_map(|client| &mut client.value_sources) {
            *source = ValueSource::Process(self.pid);
        }
    }

    /// Moves this thread, and the threads that it starts, into the process's network for good.
    pub fn enter(&self) -> Result<()> {
        let Some(network) = &self.network else { return Ok(()) };
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network)).with_context(|| {
            format!("cannot enter the network of PID {}\nhelp: that takes CAP_SYS_ADMIN, so use sudo", self.pid)
        })
    }
}
