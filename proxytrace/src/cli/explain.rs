//! `proxytrace explain`.

use anyhow::{Result, anyhow};

use super::output::Stream;
use crate::diagnose::Code;

pub fn run(code: Option<&str>) -> Result<u8> {
    let text = match code {
        Some(name) => Code::named(&name.to_ascii_lowercase())
            .map_err(|codes| anyhow!("no finding is called {name}\nhelp: {codes}"))?
            .manual()
            .to_owned(),
        None => Code::ALL.iter().map(|code| format!("{}\n", code.name())).collect(),
    };
    Stream::Stdout.deliver(&text).map(|()| 0)
}
