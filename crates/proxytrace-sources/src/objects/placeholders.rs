//! Recognises values that are encrypted, redacted or filled in later. They are unknown, so they are never blamed.

use proxytrace_core::proxy::{
    placeholder::{BRACKETS, MISSING_VALUES, STAND_INS},
    value::{self, HIDDEN_PIECE},
};

use crate::settings::manifest::container::expansion::Expanded;

/// The text with [`HIDDEN_PIECE`] for each placeholder, and for each entry that is redacted.
pub fn hide(text: &str) -> Expanded {
    let mut hidden = String::new();
    let mut rest = text;
    // After a bracket that is never closed, none of its kind is looked for again.
    let mut brackets = BRACKETS.to_vec();
    while let Some(start) = rest.bytes().position(|byte| b"${<(#%_@".contains(&byte)) {
        hidden += &rest[..start];
        rest = &rest[start..];
        if let Some(length) = placeholder_length(rest, &mut brackets) {
            hidden += HIDDEN_PIECE;
            rest = &rest[length..];
            continue;
        }
        // The kubelet's escape for one `$` starts no placeholder.
        let length = if rest.starts_with("$$") { 2 } else { 1 };
        hidden += &rest[..length];
        rest = &rest[length..];
    }
    hidden += rest;
    if is_redacted(&hidden) {
        hidden = hidden.split(',').map(without_redaction).collect::<Vec<_>>().join(",");
    }
    Expanded { is_certain: hidden == text, text: hidden }
}

/// The length of the placeholder that the text starts with.
fn placeholder_length(text: &str, brackets: &mut Vec<(&str, &str)>) -> Option<usize> {
    if MISSING_VALUES.iter().any(|missing| text.starts_with(missing)) {
        return None;
    }
    while let Some(index) = brackets.iter().position(|(opening, _)| text.starts_with(opening)) {
        let (opening, closing) = brackets[index];
        match text[opening.len()..].find(closing) {
            Some(inside) => return Some(opening.len() + inside + closing.len()),
            None => brackets.remove(index),
        };
    }
    let after = text.strip_prefix('$')?;
    // Tekton fills in `$(params.name)`. The kubelet's own names have no dot.
    if let Some(inside) = after.strip_prefix('(') {
        let name = &inside[..inside.find([')', ' ', '$'])?];
        let is_parameter = name.contains(['.', '[']) && inside[name.len()..].starts_with(')');
        return if is_parameter { Some("$()".len() + name.len()) } else { None };
    }
    // envsubst takes `$NAME`.
    let name_length = after.len() - after.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').len();
    if name_length > 0 { Some(1 + name_length) } else { None }
}

fn is_redacted(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    value::is_redacted(text) || STAND_INS.iter().any(|word| lower.contains(word))
}

/// A redacted login leaves the proxy's address known.
fn without_redaction(entry: &str) -> String {
    if !is_redacted(entry) {
        return entry.to_owned();
    }
    if let Some((scheme, rest)) = entry.split_once("://")
        && let Some((_, address)) = rest.rsplit_once('@')
        && !is_redacted(address)
    {
        return format!("{scheme}://{HIDDEN_PIECE}@{address}");
    }
    HIDDEN_PIECE.to_owned()
}
