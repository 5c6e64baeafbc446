//! `proxytrace explain`.

use anyhow::{Context, Result};
use proxytrace_core::text::list;
use proxytrace_judge::diagnose::{page, page_names};

use super::output::Stream;

pub fn run(name: Option<&str>) -> Result<u8> {
    let Some(name) = name else {
        let names: String = page_names().map(|name| format!("{name}\n")).collect();
        return Stream::Stdout.deliver(&names).map(|()| 0);
    };
    let unknown = || {
        format!("no finding or cause is called {name}\nhelp: there are {}", list(page_names(), page_names().count()))
    };
    let text = page(&name.to_ascii_lowercase()).with_context(unknown)?;
    Stream::Stdout.deliver(text).map(|()| 0)
}
