//! The TCP sockets of running processes, from `/proc`.

use std::{collections::HashMap, net::SocketAddr};

use procfs::{
    net::{TcpNetEntry, TcpState},
    process::{FDTarget, Process},
};

use super::process::{all_pids, namespace};

/// The process that listens on this TCP port in this network namespace.
pub fn listener(network: u32, port: u16) -> Option<u32> {
    let pids = all_pids().into_iter().filter(|pid| namespace(*pid, "net") == Some(network));
    let members: Vec<Process> = pids.filter_map(|pid| Process::new(pid as i32).ok()).collect();
    let mut sockets = sockets_in_namespace_of(members.first()?);
    let socket = sockets.find(|socket| socket.state == TcpState::Listen && socket.local_address.port() == port)?;
    let owner = members.iter().find(|member| socket_inodes(member).any(|inode| inode == socket.inode))?;
    Some(owner.pid as u32)
}

/// Established TCP connections, read once for each network namespace.
#[derive(Default)]
pub struct Sockets {
    /// By network namespace, and then by the socket's inode.
    peers: HashMap<u32, HashMap<u64, SocketAddr>>,
}

impl Sockets {
    /// The peer of each connection that the process has to one of these ports.
    pub fn peers_of(&mut self, pid: u32, ports: &[u16]) -> Vec<SocketAddr> {
        let Ok(process) = Process::new(pid as i32) else { return Vec::new() };
        let Some(network) = namespace(pid, "net") else { return Vec::new() };
        let peers = self.peers.entry(network).or_insert_with(|| established_peers(&process));
        let is_wanted = |peer: &SocketAddr| ports.contains(&peer.port());
        if !peers.values().any(is_wanted) {
            return Vec::new();
        }
        socket_inodes(&process).filter_map(|inode| peers.get(&inode).copied()).filter(is_wanted).collect()
    }
}

fn established_peers(process: &Process) -> HashMap<u64, SocketAddr> {
    let mut peers = HashMap::new();
    for socket in sockets_in_namespace_of(process).filter(|socket| socket.state == TcpState::Established) {
        let peer = socket.remote_address;
        peers.insert(socket.inode, SocketAddr::new(peer.ip().to_canonical(), peer.port()));
    }
    peers
}

fn sockets_in_namespace_of(process: &Process) -> impl Iterator<Item = TcpNetEntry> {
    process.tcp().into_iter().chain(process.tcp6()).flatten()
}

fn socket_inodes(process: &Process) -> impl Iterator<Item = u64> {
    let descriptors = process.fd().into_iter().flatten().flatten();
    descriptors.filter_map(|descriptor| match descriptor.target {
        FDTarget::Socket(inode) => Some(inode),
        _ => None,
    })
}
