//! The capture tests on other kernels. Loading on a new one proves little about an older verifier.

use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::{
    dist::{self, Architecture},
    guest::{Kernel, share},
    tools,
};

/// For the shared root, and for the lab's links and firewalls.
const MODULES: [&str; 8] =
    ["virtio_pci", "9pnet_virtio", "9p", "veth", "nf_tables", "nft_reject_inet", "nft_chain_nat", "nft_nat"];

#[derive(Clone, Copy, ValueEnum)]
pub enum Machine {
    /// The capture tests on Debian's 6.1
    #[value(name = "6.1")]
    Linux6_1,
    /// The capture tests on Debian's 6.12
    #[value(name = "6.12")]
    Linux6_12,
    /// A smoke test with cgroup v1 controllers beside cgroup2
    Hybrid,
    /// A smoke test of the arm64 binary
    Arm64,
}

pub fn run(shell: &Shell, machines: &[Machine]) -> Result<()> {
    for machine in if machines.is_empty() { Machine::value_variants() } else { machines } {
        match machine {
            Machine::Linux6_1 => capture_tests(shell, "")?,
            Machine::Linux6_12 => capture_tests(shell, "6.12-")?,
            Machine::Hybrid => smoke_test(shell, Architecture::Amd64, "cgroups=hybrid")?,
            Machine::Arm64 => smoke_test(shell, Architecture::Arm64, "")?,
        }
    }
    Ok(())
}

/// The guest's root is this machine's, read-only, so the lab finds its programs there.
fn capture_tests(shell: &Shell, series: &str) -> Result<()> {
    tools::lab_packages(shell)?;
    let messages =
        cmd!(shell, "cargo build --locked --workspace --all-targets --message-format=json-render-diagnostics")
            .read()?;
    let mut artifacts = messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let tests =
        artifacts.find(|artifact| artifact["target"]["name"] == "capture").context("cargo built no capture tests")?;
    // Starting the lab once here builds its Go client, which the guest could not write.
    tools::as_root(shell, "target/debug/lab").arg("true").run()?;
    let job = tools::cache(shell, "vm")?.join("job");
    shell.write_file(&job, format!("'{}' --test-threads=1\n", tests["executable"].as_str().unwrap_or_default()))?;
    let kernel = Kernel::fetch(shell, series, Architecture::host())?;
    kernel.boot(shell, &MODULES, &[("job", &job)], "system=shared", &share("root", Path::new("/"), false), 20)
}

fn smoke_test(shell: &Shell, architecture: Architecture, options: &str) -> Result<()> {
    let binary = dist::build(shell, architecture)?.join("proxytrace");
    let files = [("job", Path::new("tests/vm/smoke.sh")), ("bin/proxytrace", &binary)];
    Kernel::fetch(shell, "", architecture)?.boot(shell, &[], &files, options, &[], 5)
}
