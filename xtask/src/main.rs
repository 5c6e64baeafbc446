#![allow(dead_code)]
mod ebpf; mod tools;
fn main() -> anyhow::Result<()> { ebpf::build(&xshell::Shell::new()?, false) }
