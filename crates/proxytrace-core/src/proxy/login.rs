//! Finds the login in a proxy's URL, also where a raw delimiter in the password has split it. No piece of a login may
//! pass for a host.

use std::borrow::Cow;

use ipnet::IpNet;

use crate::target::Target;
pub use crate::target::{after_login, split_login};

/// Stands for whatever could be a secret.
pub const MASK: &str = "***";

/// The variable from which `fix` takes a password, so that it need not ask for one.
pub const PASSWORD_VARIABLE: &str = "PROXYTRACE_PASSWORD";

/// The host and port that a value ends in, if it has them.
fn address_of(value: &str) -> Option<Target> {
    let rest = after_login(value.rsplit_once("://").map_or(value, |(_, rest)| rest));
    Target::from_authority(rest.split(|c: char| c.is_whitespace() || "/\"';,".contains(c)).next()?)
}

/// What stands between a URL's scheme and its last `@`.
pub fn in_url(url: &str) -> Option<&str> {
    let (before, _) = url.rsplit_once('@')?;
    Some(before.split_once("://").map_or(before, |(_, login)| login))
}

/// Whether the target has a port, and a host that is not a bare word. A user name and the start of a password seldom
/// look like that.
fn is_full_address(target: &Target) -> bool {
    target.port.is_some() && target.host.is_plain() && !is_bare_word(target)
}

fn is_bare_word(target: &Target) -> bool {
    !target.host.is_loopback() && target.host.is_single_label()
}

/// Whether this URL could be the start of one that was cut inside its password.
pub fn may_be_cut(value: &str) -> bool {
    let rest = value.split_once("://").map_or(value, |(_, rest)| rest);
    rest.contains([':', '@']) && !address_of(value).is_some_and(|target| is_full_address(&target))
}

/// Whether a reader that kept only `value` stopped inside its password. `rest` is the text that follows the last `@`
/// that the reader kept.
pub fn is_cut(value: &str, rest: &str) -> bool {
    // The next URL or proxy variable has a login of its own.
    let lower = rest.to_ascii_lowercase();
    let end = ["_proxy=", "http://", "https://"].iter().filter_map(|start| lower.find(start)).min();
    let Some((before_at, after_at)) = rest[..end.unwrap_or(rest.len())].rsplit_once('@') else { return false };
    let ends_value = |c: char| c.is_whitespace() || c == ';';
    let value_ends_before_at = before_at.contains(ends_value) || before_at.contains("\",") || before_at.contains("\"}");
    match address_of(value) {
        Some(target) if is_full_address(&target) => !value_ends_before_at,
        // A proxy may have a bare word for a name, and a mail address after it.
        Some(Target { port: Some(_), .. }) => {
            let next = before_at.split_once(ends_value).map_or("", |(_, next)| next.trim_start());
            let proxy_follows = address_of(after_at).is_some_and(|address| address.port.is_some());
            proxy_follows || !starts_comment_or_assignment(next)
        }
        _ => !value_ends_before_at || may_be_cut(value),
    }
}

fn starts_comment_or_assignment(text: &str) -> bool {
    let is_name = |name: &str| name.len() > 1 && name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    text.starts_with("# ") || text.split_once('=').is_some_and(|(name, _)| is_name(name))
}

/// The offset of the first entry of a list that could be the start of a login.
pub fn start_in_list(list: &str) -> Option<usize> {
    let mut start = 0;
    for entry in list.split(',') {
        let word = entry.split_whitespace().next().unwrap_or_default();
        let is_host = |target: Target| target.host.is_plain() && !is_bare_word(&target);
        let is_entry = word.parse::<IpNet>().is_ok() || Target::from_authority(word).is_some_and(is_host);
        if word.contains(':') && (word.contains('@') || !is_entry) {
            return Some(start);
        }
        start += entry.len() + 1;
    }
    None
}

/// Masks everything from the start of the list's first login to the last `@`, including commas.
pub fn mask_in_list(list: &str) -> Cow<'_, str> {
    let Some(end) = list.rfind('@') else { return list.into() };
    let Some(mut start) = start_in_list(&list[..=end]) else { return list.into() };
    if let Some((scheme, _)) = list[start..end].split_once("://")
        && scheme.trim_start().chars().all(|c| c.is_ascii_alphanumeric() || "\"'".contains(c))
    {
        start += scheme.len() + "://".len();
    }
    format!("{}{MASK}{}", &list[..start], &list[end..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_after_a_whole_url_is_no_part_of_its_login() {
        assert!(!is_cut("http://proxy.corp:3128", " # ask admin@corp.example"));
        assert!(!is_cut("http://proxy:3128", " MAILTO=admin@corp.example"));
        assert!(!is_cut("http://proxy:3128", " http_proxy=http://u:p@proxy:3128"));
        assert!(is_cut("http://svc:P@ss.word", "ss.word&1@proxy:3129"));
        assert!(is_cut("http://svc:12", " #3@proxy:3129"));
    }

    #[test]
    fn a_login_in_a_list_may_hold_commas() {
        assert_eq!(mask_in_list("a,[::1]:80,http://u:p,q,r@host,b"), "a,[::1]:80,http://***@host,b");
        assert_eq!(mask_in_list("a,b.example:443 # ask admin@corp"), "a,b.example:443 # ask admin@corp");
    }
}
