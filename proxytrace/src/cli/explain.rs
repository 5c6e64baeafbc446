//! `proxytrace explain`.

use anyhow::{Result, bail};
use proxytrace_core::text::list;
use proxytrace_judge::diagnose::{page, page_names};

use super::output::Stream;

pub fn run(name: Option<&str>) -> Result<u8> {
    match name {
        Some(name) => {
            let Some(text) = page(&name.to_ascii_lowercase()) else {
                let known = list(page_names(), page_names().count());
                bail!("no finding or cause is called {name}\nhelp: there are {known}");
            };
            Stream::Stdout.deliver(text)?;
        }
        None => {
            let names: String = page_names().map(|name| format!("{name}\n")).collect();
            Stream::Stdout.deliver(&names)?;
        }
    }
    Ok(0)
}
