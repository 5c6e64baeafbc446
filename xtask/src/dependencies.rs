//! Checks the dependencies' licences, duplicates, sources and advisories against `deny.toml`.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools;

const CARGO_DENY: &str = "0.19.0";

pub fn check(shell: &Shell) -> Result<()> {
    let deny = cargo_deny(shell)?;
    cmd!(shell, "{deny} --locked check --deny warnings licenses bans sources").run()?;
    let fetch = cmd!(shell, "timeout 60 {deny} fetch db").quiet().ignore_stderr();
    if fetch.run().is_err() {
        println!("SKIPPED: the check of advisories, because RustSec's database could not be fetched");
        return Ok(());
    }
    Ok(cmd!(shell, "{deny} --locked check --disable-fetch advisories").run()?)
}

/// Installs cargo-deny into the cache. conda-forge's build saves minutes of compiling.
fn cargo_deny(shell: &Shell) -> Result<PathBuf> {
    let name = format!("cargo-deny-{CARGO_DENY}");
    if tools::exists(shell, "micromamba") {
        let prefix = tools::conda(shell, &name, &[&format!("cargo-deny={CARGO_DENY}")])?;
        return Ok(prefix.join("bin/cargo-deny"));
    }
    let prefix = tools::cache(shell, &name)?;
    cmd!(shell, "cargo install --quiet --locked cargo-deny --version {CARGO_DENY} --root {prefix}").run()?;
    Ok(prefix.join("bin/cargo-deny"))
}
