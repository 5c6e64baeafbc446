//! Running processes, from `/proc`.

use std::{fs, io::Read, os::unix::fs::MetadataExt};

use procfs::process::Process;
use proxytrace_core::{
    catalog::{self, ProgramRole},
    event::{Completeness, Environment, TrustSettings, UnixMillis},
    proxy::Variables,
    text::{distinct, file_name},
};

use super::time::since_boot_to_unix;

const MAX_ENVIRONMENT_BYTES: u64 = 4 << 20;
const MAX_ARGUMENT_BYTES: u64 = 64 << 10;
const MAX_MAPS_BYTES: u64 = 4 << 20;
const MAX_ANCESTORS: usize = 16;
const MAX_DESCRIPTORS: usize = 512;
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
        std::iter::successors(Self::read(self.parent), |process| Self::read(process.parent)).take(MAX_ANCESTORS)
    }
}

/// The file name, unless that is an interpreter's and `comm` is the script's.
pub fn program_name(comm: &str, executable: &str) -> String {
    let is_interpreter = catalog::program(executable).is_interpreter;
    // Until it renames itself, a program that ran `/proc/self/exe` is called `exe`.
    if comm == "exe" && !executable.is_empty() {
        return executable.to_owned();
    }
    let is_short_alias = comm.len() < COMM_LENGTH && executable.starts_with(comm);
    if executable.is_empty() || is_interpreter || is_short_alias { comm.to_owned() } else { executable.to_owned() }
}

/// Keeps only the ancestors that the analysis asks about, so that a trace reveals no others.
pub fn recorded_parents(names: impl Iterator<Item = String>) -> Vec<String> {
    let families = names.map(|name| catalog::family(&name).to_owned());
    distinct(families.filter(|family| catalog::program(family).is_recorded_as_parent))
}

pub fn all_pids() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn environment(pid: u32) -> Environment {
    let Some(block) = environment_block(pid) else { return Environment::default() };
    let mut entries = block.strip_suffix(b"\0").unwrap_or(&block).split(|byte| *byte == 0);
    let completeness = if block.len() as u64 == MAX_ENVIRONMENT_BYTES {
        Completeness::Cut
    } else if arguments(pid).is_empty() {
        // The process has exited, and the read may have ended early without an error.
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
    Environment { variables: Variables::from_block(&block), completeness, trust: TrustSettings::from_block(&block) }
}

/// All variables, separated by NULs. They may hold secrets, and never enter an event.
pub fn environment_block(pid: u32) -> Option<Vec<u8>> {
    read_limited(pid, "environ", MAX_ENVIRONMENT_BYTES)
}

/// The paths of the program and of its libraries.
pub fn mapped_files(pid: u32) -> Vec<String> {
    let maps = read_limited(pid, "maps", MAX_MAPS_BYTES).unwrap_or_default();
    let text = String::from_utf8_lossy(&maps);
    distinct(text.lines().filter_map(|line| Some(line[line.find('/')?..].to_owned())))
}

/// The paths of the files that the process has open, among its first descriptors.
#[expect(clippy::disallowed_methods, reason = "a JVM opens its jars first, and they only add to a finding")]
pub fn open_files(pid: u32) -> Vec<String> {
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().take(MAX_DESCRIPTORS);
    descriptors.filter_map(|entry| fs::read_link(entry.path()).ok()?.into_os_string().into_string().ok()).collect()
}

/// One variable that is not a proxy setting. It may hold secrets, and never enters an event.
pub fn variable(pid: u32, name: &str) -> Option<String> {
    let block = environment_block(pid)?;
    let mut entries = block.split(|byte| *byte == 0);
    let value = entries.find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
    Some(String::from_utf8_lossy(value).into_owned())
}

/// The process's working directory.
pub fn directory(pid: u32) -> String {
    fs::read_link(format!("/proc/{pid}/cwd")).unwrap_or_default().to_string_lossy().into_owned()
}

/// The command line. It may hold secrets, and never enters an event.
pub fn arguments(pid: u32) -> Vec<String> {
    let block = read_limited(pid, "cmdline", MAX_ARGUMENT_BYTES).unwrap_or_default();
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

/// The process's cgroup in each hierarchy, cgroup2 first.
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
        let nested_pids = || Process::new(process.pid as i32).ok()?.status().ok()?.nspid;
        catalog::program(&process.name).role == ProgramRole::Init
            && process.uid == 0
            && nested_pids().is_some_and(|nested_pids| nested_pids.last() == Some(&1))
    })?;
    Some(init.pid)
}
