//! Parses `~/.curlrc`, as curl does: one option a line, with or without its dashes.
//!
//! ```text
//! proxy = "http://proxy.example:3128"
//! --noproxy localhost
//! ```

use proxytrace_core::{event::Syntax, proxy::Tool, trust::Runtime};

use super::parser::ToolParser;
use crate::settings::{BOM, RawAssignment, SettingsBuilder, bom_reason};

pub(super) const PARSER: ToolParser = ToolParser { tool: Tool::Curl, read };

const READ_OPTIONS: [&str; 4] = ["proxy", "noproxy", "cacert", "capath"];

fn read(builder: &mut SettingsBuilder, home: &str) {
    let first = builder.read(&format!("{home}/.curlrc"));
    let Some(file) = first.or_else(|| builder.read(&format!("{home}/.config/curlrc"))) else { return };
    for found in file.text.lines().zip(1..).filter_map(|(whole, line)| option(whole, line)) {
        if !READ_OPTIONS.contains(&found.name.as_str()) {
            builder.note_misspelt_key(&file, &found, &["proxy", "noproxy", "proxy-user", "preproxy", "proxy1.0"]);
            continue;
        }
        builder.add_trust_key(&file, Syntax::KeyValue, Runtime::Curl, &found.name, &found);
        builder.add_key(&file, Syntax::KeyValue, Tool::Curl, None, found);
    }
}

fn option(whole: &str, line: u32) -> Option<RawAssignment> {
    let content = whole.trim_start_matches(BOM).trim_ascii();
    let has_dashes = content.starts_with('-');
    let is_separator = |c: char| c.is_ascii_whitespace() || (!has_dashes && matches!(c, '=' | ':'));
    let (option, rest) = content.split_once(is_separator)?;
    let (name, scheme) = match option.trim_start_matches("--") {
        "proxy" | "-x" => ("proxy", ""),
        "socks4" => ("proxy", "socks4://"),
        "socks4a" => ("proxy", "socks4a://"),
        "socks5" => ("proxy", "socks5://"),
        "socks5-hostname" => ("proxy", "socks5h://"),
        comment if comment.starts_with(['#', '/']) => return None,
        name => (name, ""),
    };
    let written = rest.trim_start_matches(is_separator);
    let value = value(written);
    let value = if value.contains("://") { value } else { format!("{scheme}{value}") };
    Some(RawAssignment { dropped: bom_reason(whole), ..RawAssignment::in_line(name, value, whole, written, line) })
}

/// Without quotes, the value ends at the first space.
fn value(written: &str) -> String {
    let Some(quoted) = written.strip_prefix('"') else {
        return written.split_ascii_whitespace().next().unwrap_or_default().to_owned();
    };
    let mut value = String::new();
    let mut chars = quoted.chars();
    while let Some(c) = chars.next().filter(|c| *c != '"') {
        value.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    value
}
