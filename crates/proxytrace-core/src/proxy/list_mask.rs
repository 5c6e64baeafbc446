//! Masks whatever in the value of a list could be a secret.

use std::net::IpAddr;

use super::{
    list::is_separator,
    login::{self, MASK, split_login},
    overrun::before_overrun,
};
use crate::target::Target;

/// Masks what cannot be a part of a list: the logins and paths of URLs, other assignments, and comments.
pub(super) fn mask(raw: &str) -> String {
    let raw = login::mask_in_list(raw);
    let kept = before_overrun(&raw);
    let kept = kept.split_once('#').map_or(kept, |(before_comment, _)| before_comment);
    let mut text = kept.split(',').map(mask_entry).collect::<Vec<_>>().join(",");
    if kept.len() < raw.len() {
        text += " ***";
    }
    text
}

fn mask_entry(entry: &str) -> String {
    let (scheme, rest) = entry.split_once("://").filter(|(scheme, _)| !scheme.contains(':')).unwrap_or(("", entry));
    let is_url = !scheme.is_empty();
    let prefix = &entry[..entry.len() - rest.len()];
    let (login, address) = split_login(rest);
    let login = if login.is_some() { "***@" } else { "" };

    let ends_host = |(index, c): &(usize, char)| match c {
        '/' => is_url || !ends_range(&address[..*index], &address[index + 1..]),
        _ => matches!(c, '=' | '?'),
    };
    let end = address.char_indices().find(ends_host).map_or(address.len(), |(index, _)| index);
    // A URL without a valid host may have been cut inside its password.
    if is_url && Target::from_authority(address[..end].trim()).is_none() {
        return format!("{prefix}{MASK}");
    }
    if end + 1 < address.len() {
        return format!("{prefix}{login}{}{MASK}", &address[..=end]);
    }
    format!("{prefix}{login}{address}")
}

/// Whether the slash between `before` and `after` starts a prefix length or a netmask, and not a path.
fn ends_range(before: &str, after: &str) -> bool {
    let word = after.split(|c: char| is_separator(c) || ":]".contains(c)).next().unwrap_or_default();
    let is_length = word.len() <= 3 && word.chars().all(|c| c.is_ascii_digit());
    let is_netmask = word.starts_with("255.") && word.parse::<IpAddr>().is_ok();
    let is_expanded_later = word.starts_with('$') && before.ends_with(|c: char| c.is_ascii_digit() || "})".contains(c));
    let rest = after[word.len()..].split(is_separator).next().unwrap_or_default();
    let has_only_port = rest.len() <= 6 && rest.chars().all(|c| c.is_ascii_digit() || ":]".contains(c));
    (is_length || is_netmask || is_expanded_later) && has_only_port
}
