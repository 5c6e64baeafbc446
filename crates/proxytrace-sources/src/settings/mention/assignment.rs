//! Finds the value that belongs to a name, in text of any syntax: on the same line, or in the block below.

use super::{
    name::{NameKind, VALUE_WORDS, is_setting, is_variable},
    value::{has_port_and_scheme, is_address, is_placeholder, is_set},
};
use crate::settings::indent;

/// How far from the word "proxy" its name and its value are looked for.
const WINDOW: usize = 512;

pub fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || "\"'`<>,;()=".contains(c))
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.".contains(c)
}

/// Whether the name around this position is given a value, on its line or in the block that it opens.
pub fn name_has_value(line: &str, position: usize, following: &[&str]) -> bool {
    let head = &line[line.floor_char_boundary(position.saturating_sub(WINDOW))..position];
    let tail = &line[position..line.floor_char_boundary(position + WINDOW)];
    // apt writes `Acquire::http::Proxy`.
    let before = head.strip_suffix("::").unwrap_or(head).trim_end_matches(is_in_name);
    let rest = tail.trim_start_matches(is_in_name);
    let name = format!("{}{}", &head[before.len()..], &tail[..tail.len() - rest.len()]);
    let kind = NameKind::of(&name);
    if kind == NameKind::Other || before.ends_with("</") || before.ends_with("://") {
        return false;
    }
    // `$NO_PROXY` only reads the variable.
    if before.ends_with('$') && rest.starts_with(" $") {
        return false;
    }
    let AfterName { is_assigned, value } = value_after(rest);
    if is_assigned && is_setting(&name, value) {
        return true;
    }
    // Prose has words after a name too, so without `=` or `:` the value must look like one.
    let is_list = value == "localhost" || value.trim_end_matches(',').contains(',');
    let is_option = name.starts_with("--") && is_placeholder(value);
    let looks_like_value = is_list || value.starts_with('$') || is_option;
    if (is_address(value) && is_setting(&name, value)) || (kind == NameKind::Outbound && looks_like_value) {
        return true;
    }
    // Code gives a variable its value in many ways, such as `setenv("HTTPS_PROXY", url)`.
    if is_variable(&name) && !is_assigned {
        let is_argument = before.trim_end_matches(['"', '\'']).ends_with('(') && rest.starts_with(['"', '\'']);
        let has_second = is_argument && rest[1..].starts_with(',') && is_set(value);
        if has_second || words(rest).any(has_port_and_scheme) {
            return true;
        }
    }
    let opens_section = before.ends_with(['[', '<']) || rest.trim_start().starts_with('{');
    let opens_block = opens_section || (is_assigned && !is_set(value));
    if !opens_block && (is_assigned || kind != NameKind::Outbound) {
        return false;
    }
    let is_nested = is_assigned && !opens_section;
    block_has_value(&name, rest, block_after(line, following, is_nested), opens_block)
}

/// What follows a name on its line.
struct AfterName<'a> {
    /// `=`, `:` or the like stands before the value.
    is_assigned: bool,
    value: &'a str,
}

fn value_after(rest: &str) -> AfterName<'_> {
    let rest = rest.trim_start_matches(['"', '\'', ']']);
    let spaced = rest.trim_start();
    let separator = ["=>", ":=", "?=", "+=", "=", ":", ">"].iter().find_map(|separator| spaced.strip_prefix(separator));
    // A shell's `NAME= command` leaves the variable empty.
    if rest.starts_with("= ") || spaced.starts_with("==") {
        return AfterName { is_assigned: true, value: "" };
    }
    let value = separator.unwrap_or(spaced.trim_start_matches(',')).trim_start();
    let value = value.strip_prefix('[').unwrap_or(value).trim_start();
    let value = match value.strip_prefix(['"', '\'']) {
        Some(quoted) => quoted.split(['"', '\'']).next(),
        None if value.starts_with('{') && !value.starts_with("{{") => None,
        None => value.split(|c: char| c.is_whitespace() || "\"'<;".contains(c)).next(),
    };
    AfterName { is_assigned: separator.is_some(), value: value.unwrap_or_default().trim_end_matches([',', ')', ']']) }
}

/// The lines that belong to this one. Those of a nested block are indented further, or are items of a list.
fn block_after<'a>(line: &str, following: &'a [&'a str], is_nested: bool) -> &'a [&'a str] {
    let belongs = |other: &&&str| {
        let content = other.trim_start();
        if is_nested {
            return indent(other) > indent(line) || (indent(other) == indent(line) && content.starts_with("- "));
        }
        indent(other) >= indent(line) && !content.starts_with(['[', '}', '-'])
    };
    &following[..following.iter().take_while(belongs).count()]
}

/// Whether a key in the rest of the line, or in the block, completes the name to a setting.
fn block_has_value(name: &str, rest: &str, block: &[&str], opens_block: bool) -> bool {
    // A list of hosts, or one long value, may stand on the next line.
    if opens_block && let Some(first) = block.first() {
        let first = first.trim().trim_start_matches("- ").trim_matches(['"', '\'', ',']);
        let is_bare_value = !first.contains([' ', '=', '<', '{']) && !first.ends_with(':');
        if is_bare_value && is_setting(name, first) {
            return true;
        }
    }
    // What is nested deeper belongs to another key.
    let depth = block.first().map_or(0, |line| indent(line));
    let members = block.iter().filter(|line| indent(line) <= depth || line.trim_start().starts_with('<'));
    for line in [rest].iter().chain(members) {
        let mut rest = &line[..line.floor_char_boundary(WINDOW)];
        while let Some(start) = rest.find(is_in_name) {
            let after = rest[start..].trim_start_matches(is_in_name);
            let key = &rest[start..rest.len() - after.len()];
            rest = after;
            let AfterName { is_assigned, value } = value_after(after);
            if !is_assigned {
                continue;
            }
            let is_value_key = VALUE_WORDS.contains(&key.to_ascii_lowercase().as_str());
            if key == "valueFrom" || ((opens_block || is_value_key) && is_setting(&format!("{name}.{key}"), value)) {
                return true;
            }
            // In a list of names and values, the next name starts another variable.
            if !opens_block && (is_value_key || key == "name") {
                return false;
            }
        }
    }
    false
}
