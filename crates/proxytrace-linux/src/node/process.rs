//! Running processes, from `/proc`.

use std::{
    collections::HashMap,
    fs,
    io::Read,
    net::SocketAddr,
    os::unix::fs::MetadataExt,
    time::{SystemTime, UNIX_EPOCH},
};

use procfs::{
    net::TcpState,
    process::{FDTarget, Process},
};
use proxytrace_core::{
    catalog::{self, Role},
    event::{Completeness, Environment, UnixMillis},
    proxy::Variables,
    text::file_name,
};
use rustix::time::{ClockId, clock_gettime};

const MAX_ENVIRONMENT_BYTES: u64 = 4 << 20;
const COMM_LENGTH: usize = 15;

pub struct Running {
    pub pid: u32,
    pub parent: u32,
    pub name: String,
    pub uid: u32,
    /// Clock ticks since boot.
    pub start: u64,
}

impl Running {
    pub fn read(pid: u32) -> Option<Self> {
        let process = Process::new(pid.try_into().ok()?).ok()?;
        let status = process.stat().ok()?;
        let executable = process.exe().unwrap_or_default();
        let name = program_name(&status.comm, file_name(&executable.to_string_lossy()).trim_end_matches(" (deleted)"));
        // A process that may not be dumped has root as the owner of its directory.
        let uid = process.status().ok()?.ruid;
        Some(Self { pid, parent: status.ppid as u32, name, uid, start: status.starttime })
    }

    pub fn started(&self) -> UnixMillis {
        since_boot_to_unix(self.start * (1_000_000_000 / procfs::ticks_per_second()))
    }

    #[expect(clippy::disallowed_methods, reason = "ancestors only add to a finding, and PIDs that are reused may loop")]
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Self::read(self.parent), |process| Self::read(process.parent)).take(16)
    }
}

/// The file name, unless that is an interpreter's and `comm` is the script's.
pub fn program_name(comm: &str, executable: &str) -> String {
    let runs_others = catalog::program(executable).is_interpreter;
    // Until it renames itself, a program that ran `/proc/self/exe` is called `exe`.
    if comm == "exe" && !executable.is_empty() {
        return executable.to_owned();
    }
    let is_other_name = comm.len() < COMM_LENGTH && executable.starts_with(comm);
    if executable.is_empty() || runs_others || is_other_name { comm } else { executable }.to_owned()
}

/// Only the ancestors that diagnosis asks about: the rest are nobody's business.
pub fn telling_parents(names: impl Iterator<Item = String>) -> Vec<String> {
    let families = names.map(|name| catalog::family(&name).to_owned());
    proxytrace_core::text::distinct(families.filter(|family| catalog::program(family).is_recorded_as_parent))
}

pub fn all_pids() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn environment(pid: u32) -> Environment {
    let Some(block) = read_limited(pid, "environ", MAX_ENVIRONMENT_BYTES) else { return Environment::default() };
    let mut entries = block.strip_suffix(b"\0").unwrap_or(&block).split(|byte| *byte == 0);
    let completeness = if block.len() as u64 == MAX_ENVIRONMENT_BYTES {
        Completeness::Cut
    } else if arguments(pid).is_empty() {
        // It has exited, and the read may have ended early without an error.
        Completeness::Unreadable
    } else if block.is_empty() {
        Completeness::Complete
    } else if entries.any(|entry| matches!(entry.first(), None | Some(b' ')) || !entry.contains(&b'=')) {
        Completeness::Wiped
    } else if !block.ends_with(b"\0") {
        Completeness::Cut
    } else {
        Completeness::Complete
    };
    Environment { variables: Variables::from_block(&block), completeness }
}

/// One variable that is no proxy's. It may hold secrets, and never enters an event.
pub fn variable(pid: u32, name: &str) -> Option<String> {
    let block = read_limited(pid, "environ", MAX_ENVIRONMENT_BYTES)?;
    let mut entries = block.split(|byte| *byte == 0);
    let value = entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(String::from_utf8_lossy(value).into_owned())
}

/// Its working directory.
pub fn directory(pid: u32) -> String {
    fs::read_link(format!("/proc/{pid}/cwd")).unwrap_or_default().to_string_lossy().into_owned()
}

/// The command line. It may hold secrets, and never enters an event.
pub fn arguments(pid: u32) -> Vec<String> {
    let block = read_limited(pid, "cmdline", 64 << 10).unwrap_or_default();
    block
        .split(|byte| *byte == 0)
        .filter(|word| !word.is_empty())
        .map(|word| String::from_utf8_lossy(word).into_owned())
        .collect()
}

fn read_limited(pid: u32, name: &str, limit: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::File::open(format!("/proc/{pid}/{name}")).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

/// Its path in each hierarchy, cgroup2 first.
pub fn cgroups(pid: u32) -> Vec<String> {
    let mut cgroups =
        Process::new(pid as i32).and_then(|process| process.cgroups()).map(|cgroups| cgroups.0).unwrap_or_default();
    cgroups.sort_by_key(|cgroup| cgroup.hierarchy);
    cgroups.into_iter().map(|cgroup| cgroup.pathname).collect()
}

pub fn namespace(pid: u32, kind: &str) -> Option<u32> {
    Some(fs::metadata(format!("/proc/{pid}/ns/{kind}")).ok()?.ino() as u32)
}

/// The init of a machine inside this one, such as a kind node, that the process runs under.
pub fn nested_init(pid: u32) -> Option<u32> {
    let process = Running::read(pid)?;
    let mut lineage = process.ancestors().chain([process]).filter(|process| process.pid != 1);
    let init = lineage.find(|process| {
        let numbers = || Process::new(process.pid as i32).ok()?.status().ok()?.nspid;
        catalog::program(&process.name).role == Role::Init
            && process.uid == 0
            && numbers().is_some_and(|numbers| numbers.last() == Some(&1))
    })?;
    Some(init.pid)
}

/// The process that listens on this TCP port in this network namespace.
pub fn listener(network: u32, port: u16) -> Option<u32> {
    let members = all_pids().into_iter().filter(|pid| namespace(*pid, "net") == Some(network));
    let members: Vec<Process> = members.filter_map(|pid| Process::new(pid as i32).ok()).collect();
    let first = members.first()?;
    let mut sockets = first.tcp().into_iter().chain(first.tcp6()).flatten();
    let socket = sockets.find(|socket| socket.state == TcpState::Listen && socket.local_address.port() == port)?;
    let holds_it = |member: &&Process| {
        let mut descriptors = member.fd().into_iter().flatten().flatten();
        descriptors.any(|descriptor| descriptor.target == FDTarget::Socket(socket.inode))
    };
    Some(members.iter().find(holds_it)?.pid as u32)
}

/// Established TCP connections, read once for each network namespace.
#[derive(Default)]
pub struct Sockets(HashMap<u32, HashMap<u64, SocketAddr>>);

impl Sockets {
    pub fn peers_of(&mut self, pid: u32, ports: &[u16]) -> Vec<SocketAddr> {
        let (Ok(process), Some(namespace)) = (Process::new(pid as i32), namespace(pid, "net")) else {
            return Vec::new();
        };
        let peers = self.0.entry(namespace).or_insert_with(|| {
            let entries = process.tcp().into_iter().chain(process.tcp6()).flatten();
            let established = entries.filter(|entry| entry.state == TcpState::Established);
            established
                .map(|entry| {
                    (
                        entry.inode,
                        SocketAddr::new(entry.remote_address.ip().to_canonical(), entry.remote_address.port()),
                    )
                })
                .collect()
        });
        if !peers.values().any(|peer| ports.contains(&peer.port())) {
            return Vec::new();
        }
        let peer_of = |target| if let FDTarget::Socket(inode) = target { peers.get(&inode).copied() } else { None };
        process
            .fd()
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|fd| peer_of(fd.target))
            .filter(|peer| ports.contains(&peer.port()))
            .collect()
    }
}

pub fn nanoseconds(clock: ClockId) -> u64 {
    let time = clock_gettime(clock);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn wall_clock() -> UnixMillis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as UnixMillis)
}

pub fn since_boot_to_unix(since_boot: u64) -> UnixMillis {
    wall_clock() - (nanoseconds(ClockId::Boottime).saturating_sub(since_boot) / 1_000_000) as UnixMillis
}
