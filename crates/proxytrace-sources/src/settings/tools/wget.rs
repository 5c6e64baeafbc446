//! Parses `/etc/wgetrc` and `~/.wgetrc`, as wget does. Case, dashes and underscores do not count in a name, and quotes
//! are a part of the value.
//!
//! ```text
//! use_proxy = on
//! https_proxy = http://proxy.example:3128
//! ```

use proxytrace_core::{
    event::Syntax,
    proxy::{Tool, tool::WGET_SWITCH},
    trust::Runtime,
};

use super::parser::ToolParser;
use crate::settings::{BOM, RawAssignment, SettingsBuilder, bom_reason};

pub(super) const PARSER: ToolParser = ToolParser { tool: Tool::Wget, read };

const LIST: &str = "no_proxy";

fn read(builder: &mut SettingsBuilder, home: &str) {
    for path in ["/etc/wgetrc", &format!("{home}/.wgetrc")] {
        let Some(file) = builder.read(path) else { continue };
        for mut found in file.text.lines().zip(1..).filter_map(|(whole, line)| command(whole, line)) {
            // A list adds to the one before it.
            if found.name == LIST
                && !found.value.is_empty()
                && let Some(earlier) = builder.assignments.iter().rfind(|line| line.variable.name() == LIST)
            {
                found.value = format!("{},{}", earlier.variable.value(), found.value).trim_matches(',').to_owned();
            }
            builder.add_trust_key(&file, Syntax::KeyValue, Runtime::Wget, &found.name, &found);
            builder.add_key(&file, Syntax::KeyValue, Tool::Wget, None, found);
        }
    }
}

fn command(whole: &str, line: u32) -> Option<RawAssignment> {
    let (key, written) = whole.trim_start_matches(BOM).split_once('=')?;
    let bare = key.trim_ascii().to_ascii_lowercase().replace(['-', '_'], "");
    let mut known = ["http_proxy", "https_proxy", LIST, WGET_SWITCH].into_iter();
    let name = known.find(|name| name.replace('_', "") == bare).unwrap_or(key.trim_ascii());
    if name.starts_with('#') {
        return None;
    }
    let written = written.trim_ascii();
    let value = match written.to_ascii_lowercase().as_str() {
        "off" | "no" | "0" if name == WGET_SWITCH => "off",
        _ if name == WGET_SWITCH => "on",
        _ => written,
    };
    let dropped = bom_reason(whole);
    Some(RawAssignment { dropped, ..RawAssignment::in_line(name, value.to_owned(), whole, written, line) })
}
