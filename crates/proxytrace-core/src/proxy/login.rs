//! Finds a login that a raw delimiter in its password has split, so that no piece of it passes for a host.

use std::borrow::Cow;

use ipnet::IpNet;

use crate::target::Target;

/// Stands for whatever could be a secret.
pub const MASK: &str = "***";

/// Where `fix` takes a password from, if it is not to ask.
pub const PASSWORD_VARIABLE: &str = "PROXYTRACE_PASSWORD";

/// The host and port that a value ends in, as far as it has one.
fn address_of(value: &str) -> Option<Target> {
    let rest = value.rsplit_once("://").map_or(value, |(_, rest)| rest).rsplit('@').next()?;
    Target::from_authority(rest.split(|c: char| c.is_whitespace() || "/\"';,".contains(c)).next()?)
}

/// What stands between a URL's scheme and its last `@`.
pub fn in_url(url: &str) -> Option<&str> {
    let (before, _) = url.rsplit_once('@')?;
    Some(before.split_once("://").map_or(before, |(_, login)| login))
}

/// Whether it has a port, and a host that is no bare word. A user and the start of a password seldom look so.
fn is_whole(target: &Target) -> bool {
    target.port.is_some() && target.host.is_plain() && !is_bare_word(target)
}

fn is_bare_word(target: &Target) -> bool {
    !target.host.is_loopback() && target.host.name().is_some_and(|name| !name.contains('.'))
}

/// Whether this URL could be the start of one that was cut inside its password.
pub fn may_be_cut(value: &str) -> bool {
    let rest = value.split_once("://").map_or(value, |(_, rest)| rest);
    rest.contains([':', '@']) && !address_of(value).is_some_and(|target| is_whole(&target))
}

/// Whether a reader that kept `value` stopped inside its password. `rest` is the text after the last `@` that it kept.
pub fn is_cut(value: &str, rest: &str) -> bool {
    // The next URL or proxy variable has a login of its own.
    let lower = rest.to_ascii_lowercase();
    let end = ["_proxy=", "http://", "https://"].iter().filter_map(|start| lower.find(start)).min();
    let Some((gap, after)) = rest[..end.unwrap_or(rest.len())].rsplit_once('@') else { return false };
    let ends_value = |c: char| c.is_whitespace() || c == ';';
    let is_apart = gap.contains(ends_value) || gap.contains("\",") || gap.contains("\"}");
    match address_of(value) {
        Some(target) if is_whole(&target) => !is_apart,
        // A proxy may have a bare word for a name, and a mail address after it.
        Some(Target { port: Some(_), .. }) => {
            let next = gap.split_once(ends_value).map_or("", |(_, next)| next.trim_start());
            let is_name = |name: &str| name.len() > 1 && name.chars().all(|c| c.is_ascii_uppercase() || c == '_');
            let is_other_text = next.starts_with("# ") || next.split_once('=').is_some_and(|(name, _)| is_name(name));
            !is_other_text || address_of(after).is_some_and(|next| next.port.is_some())
        }
        _ => !is_apart || may_be_cut(value),
    }
}

/// Where the first entry of a list starts that could be the start of a login.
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

/// The list with everything masked from the start of its first login to the last `@`, commas too.
pub fn mask_in_list(list: &str) -> Cow<'_, str> {
    let Some(end) = list.rfind('@') else { return list.into() };
    let Some(start) = start_in_list(&list[..=end]) else { return list.into() };
    let is_scheme = |scheme: &str| scheme.trim_start().chars().all(|c| c.is_ascii_alphanumeric() || "\"'".contains(c));
    let scheme = list[start..end].split_once("://").filter(|(scheme, _)| is_scheme(scheme));
    let start = start + scheme.map_or(0, |(scheme, _)| scheme.len() + "://".len());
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
