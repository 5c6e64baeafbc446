//! Runs the targets in `fuzz/` on stable Rust.

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::tools;

pub fn run(shell: &Shell, seconds: u32, mut targets: Vec<String>) -> Result<()> {
    tools::apt(shell, &["g++"])?;
    if !tools::exists(shell, "cargo-fuzz") {
        cmd!(shell, "cargo install cargo-fuzz --locked").run()?;
    }
    if targets.is_empty() {
        targets = cmd!(shell, "cargo fuzz list").read()?.lines().map(str::to_owned).collect();
    }
    for target in targets {
        let (corpus, limit) =
            (shell.create_dir(format!("fuzz/corpus/{target}"))?, format!("-max_total_time={seconds}"));
        // The parsers have no unsafe code, so the sanitizers that need nightly would find nothing.
        cmd!(
            shell,
            "cargo fuzz run --sanitizer=none {target} {corpus} fuzz/seeds -- {limit} -timeout=10 -dict=fuzz/words.dict"
        )
        .run()?;
    }
    Ok(())
}
