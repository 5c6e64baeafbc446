//! Checks what tracing needs before anything is loaded, so that each failure gets a message of its own.

use std::fs;

use anyhow::{Result, bail, ensure};
use proxytrace_linux::{capture::BTF, node::pod};

const AUDIT_HINT: &str = "`proxytrace audit` needs no eBPF";

pub struct Requirement {
    pub name: &'static str,
    /// Returns what it found. An error says what is wrong, and what to do about it.
    pub check: fn() -> Result<String>,
}

pub const ALL: [Requirement; 4] = [
    Requirement { name: "privilege", check: privilege },
    Requirement { name: "processes", check: pod::sees_the_node },
    Requirement { name: "BTF", check: btf },
    Requirement { name: "lockdown", check: lockdown },
];

fn privilege() -> Result<String> {
    const NET_ADMIN: u64 = 1 << 12;
    const SYS_ADMIN: u64 = 1 << 21;
    const PERFMON_AND_BPF: u64 = 1 << 38 | 1 << 39;
    let capabilities = procfs::process::Process::myself()?.status()?.capeff;
    let has = |wanted| capabilities & wanted == wanted;
    if has(NET_ADMIN) && (has(SYS_ADMIN) || has(PERFMON_AND_BPF)) {
        return Ok("may load eBPF programs".to_owned());
    }
    if pod::is_in_pod() {
        bail!("this pod is not privileged\nhelp: {}", pod::PRIVILEGE_HELP);
    }
    ensure!(rustix::process::geteuid().is_root(), "tracing needs root\nhelp: run it with sudo; {AUDIT_HINT}");
    bail!(
        "tracing needs CAP_SYS_ADMIN and CAP_NET_ADMIN, which this root lacks\nhelp: start the container with --privileged --pid=host; {AUDIT_HINT}"
    )
}

fn btf() -> Result<String> {
    let has_btf = fs::metadata(BTF).is_ok_and(|file| file.len() > 0);
    ensure!(
        has_btf,
        "this kernel has no BTF at {BTF}\nhelp: mount /sys, or boot a kernel with CONFIG_DEBUG_INFO_BTF; {AUDIT_HINT}"
    );
    Ok(BTF.to_owned())
}

fn lockdown() -> Result<String> {
    let modes = ["", "/proc/1/root"]
        .iter()
        .find_map(|root| fs::read_to_string(format!("{root}/sys/kernel/security/lockdown")).ok());
    ensure!(
        !modes.is_some_and(|modes| modes.contains("[confidentiality]")),
        "kernel lockdown is in confidentiality mode, which forbids tracing\nhelp: boot with lockdown=integrity; {AUDIT_HINT}"
    );
    Ok("allows tracing".to_owned())
}
