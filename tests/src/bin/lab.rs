//! Runs a script on a fresh node, in this terminal: `lab 'proxytrace doctor'`.

use std::process::{ExitCode, Stdio};

fn main() -> ExitCode {
    let script = std::env::args().nth(1).unwrap_or("exec bash --norc".to_owned());
    let node = proxytrace_lab::Node::start();
    let status =
        node.command(&script).env("TERM", std::env::var("TERM").unwrap_or_default()).stdin(Stdio::inherit()).status();
    ExitCode::from(status.ok().and_then(|status| status.code()).unwrap_or(1) as u8)
}
