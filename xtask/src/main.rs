//! The project's chores.

mod checks;
mod dependencies;
mod dist;
mod e2e;
mod ebpf;
mod fuzz;
mod guest;
mod installs;
mod oci;
mod tools;
mod vm;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;
use xshell::{Shell, cmd};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Rebuild the checked-in object of the kernel programs
    BuildEbpf,
    /// Run rustfmt, clippy, the scripts' linters, and the checks of the kernel object and the dependencies
    Lint,
    /// Run every test, those against the real kernel too
    Test {
        /// For `cargo test`, such as a test's name
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Show a fault and its finding in the lab
    Demo,
    /// Run the capture tests on other kernels, under QEMU
    Vm {
        /// Without any, all of them
        machines: Vec<vm::Machine>,
    },
    /// Measure the cost of tracing beside other tracers
    Bench {
        /// Without any: overhead, startup, audit, memory, tunnels, standing, storm, processes, latency, replay, month, churn, merge, anonymize, objects, repository, cluster and bundle
        parts: Vec<String>,
    },
    /// Write the release's files to dist/
    Dist {
        /// Where they will be published, for the krew manifest
        #[arg(long)]
        url: Option<String>,
    },
    /// Run real kubeadm behind a real Squid, under QEMU
    E2e {
        /// Without any, all of them
        scenarios: Vec<e2e::Scenario>,
        /// Take proxytrace and the plugin from this folder, and build no static ones. The pods' image needs static ones
        #[arg(long, value_name = "FOLDER")]
        binaries: Option<PathBuf>,
    },
    /// Fuzz the parsers
    Fuzz {
        /// For each target
        #[arg(long, default_value_t = 600)]
        seconds: u32,
        /// Without any, all of them
        targets: Vec<String>,
    },
}

fn main() -> Result<()> {
    let shell = &Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new(".")));
    // The chores find what cargo built by its path.
    shell.set_var("CARGO_TARGET_DIR", shell.current_dir().join("target"));
    match Task::parse() {
        Task::BuildEbpf => ebpf::build(shell, false),
        Task::Lint => checks::lint(shell),
        Task::Test { arguments } => checks::test(shell, &arguments),
        Task::Demo => {
            tools::lab_packages(shell)?;
            cmd!(shell, "cargo build --quiet -p proxytrace -p proxytrace-lab").run()?;
            Ok(tools::as_root(shell, "target/debug/lab").arg(shell.read_file("tests/lab/demo.sh")?).quiet().run()?)
        }
        Task::Vm { machines } => vm::run(shell, &machines),
        Task::Bench { parts } => {
            tools::lab_packages(shell)?;
            tools::kubernetes(shell)?;
            tools::apt(shell, &["libbpf-tools", "tcpdump", "time"])?;
            let binary = dist::build(shell, dist::Architecture::host())?.join("proxytrace");
            cmd!(shell, "cargo build --quiet --release -p proxytrace-lab").run()?;
            Ok(tools::as_root(shell, "env")
                .arg(format!("PROXYTRACE={}", binary.display()))
                .arg(format!("PATH={}:{}", shell.var("PATH")?, tools::renderers(shell)?.display()))
                .arg("target/release/bench")
                .args(parts)
                .run()?)
        }
        Task::Dist { url } => dist::run(shell, url),
        Task::E2e { scenarios, binaries } => e2e::run(shell, &scenarios, binaries),
        Task::Fuzz { seconds, targets } => fuzz::run(shell, seconds, targets),
    }
}
