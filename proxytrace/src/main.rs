//! The `proxytrace` command. `docs/architecture.md` is the map.

mod apply;
mod cli;
mod clock;

fn main() -> std::process::ExitCode {
    cli::main()
}
