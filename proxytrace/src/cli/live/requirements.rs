//! What tracing needs, checked before anything is loaded so that each failure has its own words.

use std::{fs, path::Path};

use anyhow::{Result, bail, ensure};
use proxytrace_linux::{capture::BTF, node::pod};

const AUDIT: &str = "`proxytrace audit` needs no eBPF";

/// Each says what it found, or what is wrong and the way out.
pub type Requirement = fn() -> Result<String>;

pub const ALL: [(&str, Requirement); 4] =
    [("privilege", privilege), ("processes", pod::sees_the_node), ("BTF", btf), ("lockdown", lockdown)];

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
        bail!("this pod is not privileged\nhelp: {}", pod::WAY_OUT);
    }
    ensure!(rustix::process::geteuid().is_root(), "tracing needs root\nhelp: run it with sudo; {AUDIT}");
    bail!(
        "tracing needs CAP_SYS_ADMIN and CAP_NET_ADMIN, which this root lacks\nhelp: start the container with --privileged --pid=host; {AUDIT}"
    )
}

fn btf() -> Result<String> {
    let has_btf = fs::metadata(Path::new(BTF)).is_ok_and(|file| file.len() > 0);
    ensure!(
        has_btf,
        "this kernel has no BTF at {BTF}\nhelp: mount /sys, or boot a kernel with CONFIG_DEBUG_INFO_BTF; {AUDIT}"
    );
    Ok(BTF.to_owned())
}

fn lockdown() -> Result<String> {
    let modes = ["", "/proc/1/root"]
        .iter()
        .find_map(|root| fs::read_to_string(format!("{root}/sys/kernel/security/lockdown")).ok());
    ensure!(
        !modes.is_some_and(|modes| modes.contains("[confidentiality]")),
        "kernel lockdown is in confidentiality mode, which forbids tracing\nhelp: boot with lockdown=integrity; {AUDIT}"
    );
    Ok("allows tracing".to_owned())
}
