//! Values that are encrypted, redacted or filled in later. They are unknown, and accuse nothing.

use crate::{proxy::value::HIDDEN_PIECE, settings::manifest::expansion::Expanded};

/// A value that starts so is replaced whole: by sops, vals, 1Password, Berglas, Ansible and the clouds' injectors.
const SECRET_REFERENCES: [&str; 8] =
    ["ENC[", "ref+", "op://", "berglas://", "sm://", "$ANSIBLE_VAULT", "arn:aws:", "gcp:secretmanager:"];
/// What stands around a piece that a tool fills in: Flux, OpenShift, Helm, Argo, Jinja, ERB, argocd-vault-plugin,
/// Concourse, and the token replacers of pipelines.
const BRACKETS: [(&str, &str); 10] = [
    ("${", "}"),
    ("{{", "}}"),
    ("{%", "%}"),
    ("<", ">"),
    ("((", "))"),
    ("#{", "}#"),
    ("#{", "}"),
    ("%{", "}"),
    ("__", "__"),
    ("@@", "@@"),
];
/// What people and tools write in place of a value.
const REDACTIONS: [&str; 9] =
    ["redacted", "***", "xxxx", "changeme", "change_me", "replaceme", "replace_me", "placeholder", "@azurekeyvault"];

/// Whether the whole value only says where a secret is kept, or is encrypted.
pub fn is_secret_reference(text: &str) -> bool {
    // `vault:8200` is a host and a port.
    let is_of_vault = text.strip_prefix("vault:").is_some_and(|rest| rest.contains('#') || rest.starts_with("v1:"));
    is_of_vault || SECRET_REFERENCES.iter().any(|start| text.starts_with(start))
}

/// The text with [`HIDDEN_PIECE`] for each placeholder, and for each entry that is redacted.
pub fn hide(text: &str) -> Expanded {
    let mut hidden = String::new();
    let mut rest = text;
    // After a bracket that is never closed, none of its kind is looked for again.
    let mut brackets = BRACKETS.to_vec();
    while let Some(c) = rest.chars().next() {
        if let Some(length) = placeholder_length(rest, &mut brackets) {
            hidden += HIDDEN_PIECE;
            rest = &rest[length..];
            continue;
        }
        // The kubelet's escape for one `$` starts no placeholder.
        let length = if rest.starts_with("$$") { 2 } else { c.len_utf8() };
        hidden += &rest[..length];
        rest = &rest[length..];
    }
    let entries: Vec<String> = hidden.split(',').map(without_redaction).collect();
    let hidden = entries.join(",");
    Expanded { is_certain: hidden == text, text: hidden }
}

/// The length of the placeholder that the text starts with.
fn placeholder_length(text: &str, brackets: &mut Vec<(&str, &str)>) -> Option<usize> {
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

/// A redacted login leaves the proxy's address known.
fn without_redaction(entry: &str) -> String {
    let is_redacted = |text: &str| {
        let lower = text.to_ascii_lowercase();
        REDACTIONS.iter().any(|word| lower.contains(word))
    };
    match entry.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1))) {
        _ if !is_redacted(entry) => entry.to_owned(),
        Some((scheme, address)) if !is_redacted(address) => format!("{scheme}://{HIDDEN_PIECE}@{address}"),
        _ => HIDDEN_PIECE.to_owned(),
    }
}
