//! Builds the kernel programs into the object that is checked in.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::tools;

const OBJECT: &str = "crates/proxytrace-linux/src/capture/programs.o";
const TARGET: &str = "bpfel-unknown-none";

pub fn build(shell: &Shell, check: bool) -> Result<()> {
    let path = tools::bpf_linker(shell)?;
    cargo(shell, "build")?.env("PATH", &path).run()?;
    let built = format!("target/{TARGET}/ebpf/proxytrace-ebpf");
    let stripped = tools::cache(shell, "ebpf")?.join("programs.o");
    cmd!(shell, "llvm-strip -g {built} -o {stripped}").env("PATH", &path).run()?;

    let object = shell.read_binary_file(stripped)?;
    if check {
        ensure!(object == shell.read_binary_file(OBJECT)?, "{OBJECT} is stale: run `cargo xtask build-ebpf`");
    } else {
        shell.write_file(OBJECT, object)?;
    }
    Ok(())
}

pub fn clippy(shell: &Shell) -> Result<()> {
    Ok(cargo(shell, "clippy")?.args(["--", "-D", "warnings"]).run()?)
}

fn cargo<'a>(shell: &'a Shell, subcommand: &str) -> Result<Cmd<'a>> {
    let library = tools::rust_source(shell)?;
    // The programs read no registers, so one object serves x86-64 and arm64.
    let mut flags =
        vec![r#"--cfg=bpf_target_arch="x86_64""#.to_owned(), "-Cdebuginfo=2".to_owned(), "-Clink-arg=--btf".to_owned()];
    // Otherwise every small array is zeroed by a call, a byte at a time.
    flags.push("-Clink-arg=--disable-expand-memcpy-in-order".to_owned());
    // Without this machine's paths in it, the object is the same wherever it is built.
    for (from, to) in [(&shell.current_dir(), "."), (&library, "rust"), (&crates_folder(shell)?, "crates")] {
        flags.push(format!("--remap-path-prefix={}={to}", from.display()));
    }
    Ok(cmd!(shell, "cargo {subcommand} -p proxytrace-ebpf --profile ebpf --target {TARGET} -Z build-std=core")
        .env("RUSTC_BOOTSTRAP", "1")
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", library)
        .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")))
}

/// The folder that holds the downloaded dependencies.
pub fn crates_folder(shell: &Shell) -> Result<std::path::PathBuf> {
    let metadata = cmd!(shell, "cargo metadata --format-version 1 --filter-platform {TARGET}").read()?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest = packages.find(|package| package["name"] == "aya-ebpf").and_then(|aya| aya["manifest_path"].as_str());
    let folder = manifest.and_then(|manifest| Path::new(manifest).ancestors().nth(2));
    Ok(folder.context("cargo metadata does not list aya-ebpf")?.to_owned())
}
