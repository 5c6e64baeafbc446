//! The `proxytrace` command. `docs/architecture.md` is the map.

mod apply;
mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
