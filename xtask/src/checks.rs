//! What CI runs on this machine's own kernel.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::{dependencies, ebpf, installs, tools};

pub fn lint(shell: &Shell) -> Result<()> {
    for (subcommand, component) in [("fmt", "rustfmt"), ("clippy", "clippy")] {
        if cmd!(shell, "cargo {subcommand} --version").quiet().ignore_stdout().run().is_err() {
            cmd!(shell, "rustup component add {component}").run()?;
        }
    }
    tools::apt(shell, &["shellcheck", "golang-go", "pyflakes3", "mypy", "git"])?;
    cmd!(shell, "cargo fmt --all --check").run()?;
    // cargo fmt does not follow modules that a macro declares.
    let distributions = shell.read_dir("crates/proxytrace-core/src/catalog/distributions")?;
    cmd!(shell, "rustfmt --edition 2024 --check {distributions...}").run()?;
    cmd!(shell, "cargo fmt --manifest-path fuzz/Cargo.toml --check").run()?;
    cmd!(shell, "cargo clippy --locked --workspace --all-targets -- -D warnings").run()?;
    cmd!(shell, "cargo clippy --locked -p proxytrace --no-default-features -- -D warnings").run()?;
    cmd!(shell, "cargo clippy --locked --manifest-path fuzz/Cargo.toml -- -D warnings").run()?;
    cmd!(shell, "cargo check --locked --workspace").run()?;
    dependencies::check(shell)?;
    ebpf::clippy(shell)?;
    ebpf::build(shell, true)?;

    let files = |pattern: &str| -> Result<Vec<String>> {
        Ok(cmd!(shell, "find tests kubectl-proxytrace -name {pattern} -not -path tests/data/*")
            .read()?
            .lines()
            .map(str::to_owned)
            .collect())
    };
    let (scripts, python) = (files("*.sh")?, files("*.py")?);
    cmd!(shell, "shellcheck --external-sources --source-path=SCRIPTDIR .ci/run {scripts...}").run()?;
    cmd!(shell, "pyflakes3").args(&python).run()?;
    cmd!(shell, "mypy --strict --cache-dir=target/xtask/mypy").args(&python).run()?;
    let _directory = shell.push_dir("tests/lab/client");
    ensure!(cmd!(shell, "gofmt -l .").read()?.is_empty(), "run gofmt on tests/lab/client");
    Ok(cmd!(shell, "go vet .")
        .env("GOCACHE", shell.current_dir().join("../../../target/debug/go-cache"))
        .env("CGO_ENABLED", "0")
        .run()?)
}

pub fn test(shell: &Shell, arguments: &[String]) -> Result<()> {
    tools::lab_packages(shell)?;
    tools::renderers(shell)?;
    tools::kubernetes(shell)?;
    cmd!(shell, "cargo build --locked --workspace --all-targets").run()?;
    let mut cargo = cmd!(shell, "cargo test --locked --workspace --no-fail-fast {arguments...}");
    if !tools::is_root(shell) {
        let host = cmd!(shell, "rustc --print host-tuple").read()?.to_uppercase().replace('-', "_");
        cargo = cargo.env(format!("CARGO_TARGET_{host}_RUNNER"), "sudo -E");
    }
    cargo.run()?;
    if !arguments.is_empty() {
        return Ok(());
    }
    installs::from_packages(shell)?;
    installs::from_git(shell)?;
    installs::portable(shell)
}
