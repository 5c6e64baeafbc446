//! Checks the ways in which users build proxytrace. They have neither this workspace nor LLVM.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::tools;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LIBRARIES: [&str; 4] = ["proxytrace-core", "proxytrace-sources", "proxytrace-judge", "proxytrace-linux"];
const PROGRAMS: [&str; 2] = ["proxytrace", "kubectl-proxytrace"];
/// All these builds share their dependencies here.
const TARGET: &str = "target/xtask/install";

/// Installs from what would be published to a registry.
pub fn from_packages(shell: &Shell) -> Result<()> {
    let packages = [&LIBRARIES[..], &PROGRAMS].concat();
    let selection = packages.iter().map(|name| format!("--package={name}"));
    cmd!(shell, "cargo package --quiet --no-verify --allow-dirty {selection...}").run()?;
    let directory = shell.create_temp_dir()?;
    let directory = directory.path();
    for name in packages {
        cmd!(shell, "tar -xf target/package/{name}-{VERSION}.crate -C {directory}").run()?;
    }
    // The unpacked libraries take the place of the registry's.
    let patches = &LIBRARIES
        .map(|name| format!("--config=patch.crates-io.{name}.path='{}/{name}-{VERSION}'", directory.display()));
    let program = directory.join(format!("proxytrace-{VERSION}"));
    cmd!(shell, "cargo update --quiet --workspace --manifest-path {program}/Cargo.toml {patches...}").run()?;
    cmd!(shell, "cargo install --quiet --debug --locked --path {program} {patches...}")
        .args(["--target-dir", TARGET, "--root"])
        .arg(directory)
        .run()?;
    traces(shell, directory, "the packaged crates")
}

/// Installs from a Git repository that holds the working tree.
pub fn from_git(shell: &Shell) -> Result<()> {
    let directory = shell.create_temp_dir()?;
    let repository = directory.path().join("proxytrace.git");
    cmd!(shell, "git init --quiet --bare {repository}").run()?;
    let git =
        || cmd!(shell, "git --git-dir={repository} --work-tree=. -c user.name=xtask -c user.email=xtask@localhost");
    git().args(["add", "--all"]).run()?;
    git().args(["commit", "--quiet", "--no-gpg-sign", "--message=The working tree"]).run()?;
    // Cargo takes what it has built from a repository of this path for current, whatever the commit.
    let selection = LIBRARIES.iter().chain(&PROGRAMS).map(|name| format!("--package={name}"));
    cmd!(shell, "cargo clean --quiet --target-dir {TARGET} {selection...}").run()?;
    cmd!(shell, "cargo install --quiet --debug --locked --git file://{repository} proxytrace")
        .args(["--target-dir", TARGET, "--root"])
        .arg(directory.path())
        .run()?;
    traces(shell, directory.path(), "a Git repository")
}

/// The build for a laptop must pass the tests of bundles and manifests too.
pub fn portable(shell: &Shell) -> Result<()> {
    cmd!(shell, "cargo build --locked -p proxytrace --no-default-features --target-dir {TARGET}").run()?;
    let binary = shell.current_dir().join(TARGET).join("debug/proxytrace");
    Ok(cmd!(shell, "cargo test --locked --workspace --test offline -- bundles:: objects::")
        .env("PROXYTRACE", binary)
        .run()?)
}

/// Runs the demo in the lab with the binary that was installed under `root`.
fn traces(shell: &Shell, root: &Path, origin: &str) -> Result<()> {
    let binary = format!("PROXYTRACE={}/bin/proxytrace", root.display());
    let demo = shell.read_file("tests/lab/demo.sh")?;
    let output = tools::as_root(shell, "env").args([&binary, "target/debug/lab", &demo]).read()?;
    ensure!(
        output.contains("error[internal-via-proxy]"),
        "the binary from {origin} missed the demo's fault:\n{output}"
    );
    println!("the binary installed from {origin} traces");
    Ok(())
}
