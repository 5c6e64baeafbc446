//! Real systemd, containerd, kubelet and kubeadm behind a real Squid, in a guest.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;
use xshell::{Shell, cmd};

use crate::{
    dist::{self, Architecture},
    guest::{Kernel, Series, share},
    oci, tools,
};

const KUBERNETES: [&str; 4] =
    ["kubernetes-server=1.34.3", "kubernetes-node=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"];
const MODULES: [&str; 6] = ["virtio_pci", "virtio_blk", "crc32c_generic", "ext4", "9pnet_virtio", "9p"];

#[derive(Clone, Copy, ValueEnum)]
pub enum Scenario {
    /// A runtime without a proxy, a node missing from NO_PROXY, then a healthy `kubeadm init`
    Init,
    /// A webhook that is sent to the proxy, seen from a debug pod and by the plugin
    Cluster,
}

pub fn run(shell: &Shell, scenarios: &[Scenario]) -> Result<()> {
    let binaries = dist::build(shell, Architecture::Amd64)?;
    let kernel = Kernel::fetch(shell, Series::Linux6_1, Architecture::Amd64)?;
    let disk = disk(shell, &kernel)?;
    for scenario in if scenarios.is_empty() { Scenario::value_variants() } else { scenarios } {
        let name = if matches!(scenario, Scenario::Init) { "init" } else { "cluster" };
        shell.remove_path(tools::cache(shell, &format!("e2e/{name}"))?)?;
        let job = tools::cache(shell, &format!("e2e/{name}"))?;
        for file in shell.read_dir("tests/e2e")?.into_iter().chain([
            "deploy/daemonset.yaml".into(),
            binaries.join("proxytrace"),
            binaries.join("kubectl-proxytrace"),
        ]) {
            shell.copy_file(file, &job)?;
        }
        shell.copy_file(job.join(format!("{name}.sh")), job.join("scenario.sh"))?;
        dist::image(shell, Architecture::Amd64, &binaries, &job.join("proxytrace.oci.tar"))?;
        let drive = ["-drive".to_owned(), format!("file={},format=raw,if=virtio,snapshot=on", disk.display())];
        kernel.boot(shell, &MODULES, &[], "system=disk", &[drive, share("job", &job, true)].concat(), 60)?;
        println!("the traces are in {}", job.display());
    }
    Ok(())
}

/// Built once; remove `target/xtask/e2e` after a change to `build-disk.sh`.
fn disk(shell: &Shell, kernel: &Kernel) -> Result<PathBuf> {
    let work = tools::cache(shell, "e2e")?;
    let disk = work.join("disk.img");
    if disk.exists() {
        return Ok(disk);
    }
    tools::apt(shell, &["debootstrap", "skopeo", "e2fsprogs", "golang-go", "openssl", "iproute2"])?;
    let programs = tools::conda(shell, "kubernetes", &KUBERNETES)?.join("bin");
    let step = |name: &str| {
        tools::as_root(shell, "bash")
            .args(["tests/e2e/build-disk.sh", name])
            .args([&work, &programs, &kernel.root])
            .run()
    };
    step("system")?;
    let add_on = shell.create_dir(work.join("images/addon:1/usr/local/bin"))?;
    cmd!(shell, "sh -c 'cd tests/lab/client && go build -buildvcs=false -o \"$0\"/addon .' {add_on}")
        .env("CGO_ENABLED", "0")
        .run()?;
    step("images")?;
    for files in shell.read_dir(work.join("images"))? {
        let name = files.file_name().map(Path::new).unwrap_or(&files).display().to_string();
        oci::write(
            shell,
            &files,
            &name,
            "amd64",
            &["/bin/busybox", "sleep", "inf"],
            &work.join(format!("{}.tar", name.replace(':', "="))),
        )?;
    }
    step("disk")?;
    Ok(disk)
}
