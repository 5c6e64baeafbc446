//! Adds a variable beside the proxy's, and in the same form: that entry is copied with another name and value.
//!
//! ```text
//! - {name: HTTPS_PROXY, value: "http://proxy.example:3128"}
//! - {name: NO_PROXY, value: "localhost,.svc"}
//! ```

use std::ops::Range;

use proxytrace_core::{objects::SourceChange, proxy::Purpose};

use super::source_text::{QUOTES, SourceText};
use crate::settings::edit::Splice;

/// A name stands at most this far before its value.
const MAX_DISTANCE: usize = 256;
/// The words that may stand on the lines of one entry, beside its name and its value.
const SYNTAX: [&str; 4] = ["name", "value", "export", "Environment"];

pub fn add(file: &SourceText, change: &SourceChange) -> Option<Splice> {
    let value = file.value_of(&change.proxy)?;
    let name = name_before(file, value.start)?;
    let new_name = in_style_of(&file.text[name.clone()], &change.name);
    let is_list = Purpose::of(&change.name) == Some(Purpose::Exemptions);
    // A second proxy gets the text of the first, and so its login.
    let new_value = if is_list { &change.value } else { &file.text[value.clone()] };
    let written = file.replacing(value.clone(), new_value);
    let copy = |range: Range<usize>| {
        if written.range.start < name.end {
            return format!("\"{new_name}={new_value}\"");
        }
        let between = &file.text[name.end..written.range.start];
        format!(
            "{}{new_name}{between}{}{}",
            &file.text[range.start..name.start],
            written.text,
            &file.text[value.end..range.end]
        )
    };

    let lines = file.line_at(name.start).start..file.line_at(value.end).end;
    let after = file.text[value.end..lines.end].split(" #").next().unwrap_or_default().trim_end();
    let rest = [&file.text[lines.start..name.start], &file.text[name.end..value.start], after].join(" ");
    let is_alone = rest.split(|c: char| !c.is_alphanumeric()).all(|word| word.is_empty() || SYNTAX.contains(&word));
    let is_balanced = rest.matches('{').count() == rest.matches('}').count() && !rest.contains(['[', ']']);
    if is_alone && is_balanced && !file.is_in_flow(lines.start) && !after.ends_with(['\\', ',']) {
        let mut entry = copy(lines.start..value.end + after.len());
        // A map's first key may share its line with the dash of its item.
        if file.text[name.end..].starts_with(':') && !rest.contains('{') {
            entry = entry.replacen("- ", "  ", usize::from(entry.trim_start().starts_with("- ")));
        }
        return Some(Splice::insertion(lines.end, format!("{}{entry}", file.line_end)));
    }
    let (range, separator) = inline_entry(file, &name, &value)?;
    Some(Splice::insertion(range.end, format!("{separator}{}", copy(range))))
}

/// The entry that shares its line with others, and what separates it from the next.
fn inline_entry(file: &SourceText, name: &Range<usize>, value: &Range<usize>) -> Option<(Range<usize>, &'static str)> {
    let between = &file.text[name.end..value.start];
    if between.contains("value") {
        return Some((file.text[..name.start].rfind('{')?..value.end + file.text[value.end..].find('}')? + 1, ", "));
    }
    let opens_before_name = file.text[..name.start].ends_with(QUOTES);
    let closes_after_value = file.text[value.end..].starts_with(QUOTES);
    let has_own_quotes = closes_after_value && (opens_before_name || between.ends_with(QUOTES));
    let start = name.start - usize::from(opens_before_name && (has_own_quotes || !between.contains('=')));
    let is_item = file.text[..start].trim_end().ends_with(['[', ',']) && file.is_in_flow(start);
    let separator = if is_item || !between.contains('=') { ", " } else { " " };
    Some((start..value.end + usize::from(has_own_quotes), separator))
}

/// The name of a proxy that stands last before this offset.
fn name_before(file: &SourceText, offset: usize) -> Option<Range<usize>> {
    let from = file.text.floor_char_boundary(offset.saturating_sub(MAX_DISTANCE));
    let before = file.text[from..offset].to_ascii_lowercase();
    let names = ["https_proxy", "http_proxy", "all_proxy", "httpsproxy", "httpproxy", "https-proxy", "http-proxy"];
    let (start, length) = names.iter().filter_map(|name| Some((before.rfind(name)?, name.len()))).max()?;
    // Another key may stand between that name and the value.
    let mut between = before[start + length..].split(|c: char| !c.is_alphanumeric());
    if between.all(|word| word.is_empty() || word == "value") {
        Some(from + start..from + start + length)
    } else {
        None
    }
}

/// The key for a variable, written as its neighbour is: `NO_PROXY`, `no_proxy`, `noProxy` or `no-proxy`.
pub fn in_style_of(neighbour: &str, variable: &str) -> String {
    let lower = variable.to_ascii_lowercase();
    if neighbour.contains('_') {
        return if neighbour.starts_with(char::is_uppercase) { variable.to_ascii_uppercase() } else { lower };
    }
    if neighbour.contains('-') { lower.replace('_', "-") } else { lower.replace("_p", "P") }
}
