//! Runs a script on a fresh node, in this terminal: `lab 'proxytrace doctor'`.
//!
//! `--inspection` adds the proxies that inspect TLS and cut tunnels, and `--transparent` also inspects direct connections.

use std::process::{ExitCode, Stdio};

use proxytrace_lab::{Node, inspection::Tls};

fn main() -> ExitCode {
    let mut arguments = std::env::args().skip(1).peekable();
    let node = match arguments.next_if(|argument| argument.starts_with("--")).as_deref() {
        None => Node::start(),
        Some("--inspection") => Node::start_with_inspection(),
        Some("--transparent") => {
            let node = Node::start_with_inspection();
            node.inspect_transparently(Tls::V1_3);
            node
        }
        Some(_) => {
            eprintln!("usage: lab [--inspection | --transparent] [SCRIPT]");
            return ExitCode::from(2);
        }
    };
    let script = arguments.next().unwrap_or("exec bash --norc".to_owned());
    let status =
        node.command(&script).env("TERM", std::env::var("TERM").unwrap_or_default()).stdin(Stdio::inherit()).status();
    ExitCode::from(status.ok().and_then(|status| status.code()).unwrap_or(1) as u8)
}
