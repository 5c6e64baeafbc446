//! The capture tests on other kernels. Loading on a new one proves little about an older verifier.

use std::{path::Path, sync::Mutex, thread};

use anyhow::{Context, Result, anyhow};
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::{
    dist::{self, Architecture},
    guest::{Kernel, Series, share},
    tools,
};

/// For the shared root, the lab's links and firewalls, and a kernel thread that dials.
const MODULES: [&str; 9] =
    ["virtio_pci", "9pnet_virtio", "9p", "veth", "nf_tables", "nft_reject_inet", "nft_chain_nat", "nft_nat", "nfsv4"];

#[derive(Clone, Copy, ValueEnum)]
pub enum Machine {
    /// The capture tests on Debian's 5.10
    #[value(name = "5.10")]
    Linux5_10,
    /// The capture tests on Debian's 6.1
    #[value(name = "6.1")]
    Linux6_1,
    /// The capture tests on Debian's 6.12
    #[value(name = "6.12")]
    Linux6_12,
    /// Only cgroup v1, with net_cls in use, on 5.10 and 6.1
    V1,
    /// Cgroup v1 beside cgroup2 on 5.10, where net_cls blinds a narrower watch
    Hybrid,
    /// A smoke test of the arm64 binary
    Arm64,
}

/// A guest that is ready to boot.
struct Job {
    kernel: Kernel,
    command: String,
    options: String,
}

pub fn run(shell: &Shell, machines: &[Machine]) -> Result<()> {
    let mut jobs = Vec::new();
    for machine in if machines.is_empty() { Machine::value_variants() } else { machines } {
        match machine {
            Machine::Linux5_10 => jobs.push(capture_tests(shell, Series::Linux5_10)?),
            Machine::Linux6_1 => jobs.push(capture_tests(shell, Series::Linux6_1)?),
            Machine::Linux6_12 => jobs.push(capture_tests(shell, Series::Linux6_12)?),
            Machine::V1 => {
                jobs.push(cgroup_test(shell, Series::Early5_10, "legacy")?);
                jobs.push(cgroup_test(shell, Series::Linux6_1, "legacy")?);
            }
            Machine::Hybrid => jobs.push(cgroup_test(shell, Series::Early5_10, "hybrid")?),
            Machine::Arm64 => smoke_test(shell, Architecture::Arm64)?,
        }
    }
    run_two_at_a_time(&shell.current_dir(), jobs)
}

/// A guest keeps one core busy.
fn run_two_at_a_time(directory: &Path, jobs: Vec<Job>) -> Result<()> {
    let jobs = Mutex::new(jobs.into_iter());
    let next = || jobs.lock().ok()?.next();
    let work = || -> Result<()> {
        let shell = Shell::new()?;
        shell.change_dir(directory);
        while let Some(job) = next() {
            run_on_shared_root(&shell, &job)?;
        }
        Ok(())
    };
    thread::scope(|scope| {
        let other = scope.spawn(work);
        work()?;
        other.join().map_err(|_| anyhow!("a guest's thread failed"))?
    })
}

fn capture_tests(shell: &Shell, series: Series) -> Result<Job> {
    tools::lab_packages(shell)?;
    let messages =
        cmd!(shell, "cargo build --locked --workspace --all-targets --message-format=json-render-diagnostics")
            .read()?;
    let mut artifacts = messages.lines().filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok());
    let tests =
        artifacts.find(|artifact| artifact["target"]["name"] == "capture").context("cargo built no capture tests")?;
    // Starting the lab once here builds its Go client, which the guest could not write.
    tools::as_root(shell, "target/debug/lab").arg("true").run()?;
    let command = format!("'{}' --test-threads=1", tests["executable"].as_str().unwrap_or_default());
    Ok(Job { kernel: Kernel::fetch(shell, series, Architecture::host())?, command, options: String::new() })
}

/// `layout` names both the mounts that the guest boots with, and the script that it runs.
fn cgroup_test(shell: &Shell, series: Series, layout: &str) -> Result<Job> {
    tools::lab_packages(shell)?;
    tools::apt(shell, &["jq"])?;
    cmd!(shell, "cargo build --locked --workspace --all-targets").run()?;
    let command = format!("cd '{}' && bash tests/vm/{layout}.sh", shell.current_dir().display());
    Ok(Job {
        kernel: Kernel::fetch(shell, series, Architecture::host())?,
        command,
        options: format!("cgroups={layout}"),
    })
}

/// The guest's root is this machine's, read-only, so the job finds its programs there.
fn run_on_shared_root(shell: &Shell, Job { kernel, command, options }: &Job) -> Result<()> {
    let directory = shell.create_temp_dir()?;
    let job = directory.path().join("job");
    shell.write_file(&job, format!("{command}\n"))?;
    let root = share("root", Path::new("/"), false);
    kernel.boot(shell, &MODULES, &[("job", &job)], &format!("system=shared {options}"), &root, 20)
}

fn smoke_test(shell: &Shell, architecture: Architecture) -> Result<()> {
    let binary = dist::build(shell, architecture)?.join("proxytrace");
    let files = [("job", Path::new("tests/vm/smoke.sh")), ("bin/proxytrace", &binary)];
    Kernel::fetch(shell, Series::Linux6_1, architecture)?.boot(shell, &[], &files, "", &[], 5)
}
