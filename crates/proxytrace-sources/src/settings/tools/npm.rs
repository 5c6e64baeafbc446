//! Parses the system's and a user's `npmrc`, as npm does. A project's own file is not read.
//!
//! ```text
//! https-proxy=http://proxy.example:3128 ; a comment
//! ```

use proxytrace_core::{
    event::Syntax,
    proxy::{Tool, value::HIDDEN_PIECE},
    trust::Runtime,
};

use super::parser::ToolParser;
use crate::settings::{BOM, RawAssignment, SettingsBuilder};

pub(super) const PARSER: ToolParser = ToolParser { tool: Tool::Npm, read };

/// The system's file lies under Node's prefix, or where Debian puts it.
const SYSTEM_FILES: [&str; 3] = ["/etc/npmrc", "/usr/etc/npmrc", "/usr/local/etc/npmrc"];

fn read(builder: &mut SettingsBuilder, home: &str) {
    for path in SYSTEM_FILES.into_iter().chain([format!("{home}/.npmrc").as_str()]) {
        let Some(file) = builder.read(path) else { continue };
        let lines = file.text.lines().zip(1..).take_while(|(whole, _)| !whole.starts_with('['));
        for (whole, line) in lines {
            let Some((key, written)) = whole.split_once('=') else { continue };
            if key.trim_start().starts_with(['#', ';']) {
                continue;
            }
            let written = written.trim();
            let mut found =
                RawAssignment::in_line(key.trim_start_matches(BOM).trim(), value(written), whole, written, line);
            // npm fills in variables, and takes each `key[]` for one more item.
            if found.value.contains("${") || found.name.ends_with("[]") {
                found.name = found.name.replace("[]", "");
                found.value = HIDDEN_PIECE.to_owned();
                found.uncertain = true;
            }
            builder.add_trust_key(&file, Syntax::KeyValue, Runtime::Npm, &found.name, &found);
            builder.add_key(&file, Syntax::KeyValue, Tool::Npm, None, found);
        }
    }
}

fn value(written: &str) -> String {
    if let Some(inner) = written.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        return inner.to_owned();
    }
    if let Ok(inner) = serde_json::from_str(written) {
        return inner;
    }
    let mut value = String::new();
    let mut chars = written.chars().peekable();
    while let Some(c) = chars.next().filter(|c| !matches!(c, ';' | '#')) {
        if c == '\\'
            && let Some(escaped) = chars.next_if(|next| matches!(next, '\\' | ';' | '#'))
        {
            value.push(escaped);
        } else {
            value.push(c);
        }
    }
    value.trim().to_owned()
}
