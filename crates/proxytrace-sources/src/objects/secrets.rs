//! Which values of a Secret may be shown. A reference with the wrong key brings a password in place of a proxy.

use ipnet::IpNet;
use proxytrace_core::{
    catalog::mirrors::INNER_LABELS,
    proxy::{Purpose, login::after_login},
    target::{Host, Target},
};

use super::shapes::without_references;

const SCHEMES: [&str; 7] = ["http", "https", "socks", "socks4", "socks4a", "socks5", "socks5h"];
/// Names end in these too, though the internet has no such domains.
const PRIVATE_DOMAINS: [&str; 6] = ["svc", "local", "localhost", "localdomain", "example", "test"];

/// Whether this text is plainly a variable's value, or a piece of one.
pub fn may_be_shown(text: &str, purpose: Purpose) -> bool {
    let text = without_references(text);
    let text = without_padding(&text);
    if text.is_empty() {
        return true;
    }
    if purpose == Purpose::Exemptions {
        return is_list(text);
    }
    is_url(text) || is_host(text) || text.parse::<u16>().is_ok()
}

/// Whether it is plainly a proxy's URL. Its login is masked later.
pub fn is_url(text: &str) -> bool {
    let text = without_references(text);
    let text = without_padding(&text);
    let (scheme, rest) = text.split_once("://").unwrap_or(("", text));
    let address = after_login(rest).trim_end_matches('/');
    if address.contains(['/', '?', '#']) {
        return false;
    }
    let Some(target) = Target::from_authority(address) else { return false };
    if scheme.is_empty() {
        return target.port.is_some() && is_host(address);
    }
    let is_name = address.chars().all(is_in_lower_case_entry);
    SCHEMES.contains(&&*scheme.to_ascii_lowercase()) && (is_name || is_host(address))
}

/// A stray quote or line break is a fault to report, and makes no secret of a URL.
fn without_padding(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || "\"'".contains(c))
}

/// A short name passes only beside an entry that can be nothing else.
fn is_list(text: &str) -> bool {
    let has_only_hosts = |entry: &str| entry.split([' ', ';']).all(is_host);
    let entries = || text.split(',').map(str::trim);
    entries().any(has_only_hosts)
        && entries().all(|entry| entry.chars().all(is_in_lower_case_entry) || has_only_hosts(entry))
}

fn is_in_lower_case_entry(c: char) -> bool {
    c.is_ascii_lowercase() || c.is_ascii_digit() || ".-*:/[]".contains(c)
}

/// Whether it is an address, a range, or a name in a known domain.
fn is_host(word: &str) -> bool {
    if word == "*" || word == "localhost" || word.parse::<IpNet>().is_ok() {
        return true;
    }
    let Some(target) = Target::from_authority(word.trim_start_matches(['*', '.'])) else { return false };
    if matches!(target.host, Host::Address(_)) {
        return true;
    }
    let Some(name) = target.host.name() else { return false };
    let last_label = name.rsplit('.').next().unwrap_or(name);
    let is_private = PRIVATE_DOMAINS.contains(&last_label) || INNER_LABELS.contains(&last_label);
    let is_public = psl::suffix(name.as_bytes()).is_some_and(|suffix| suffix.is_known());
    // A password has capitals more often than a name has.
    let is_one_case = !word.contains(char::is_uppercase) || !word.contains(char::is_lowercase);
    word.contains('.') && target.host.is_plain() && is_one_case && (is_private || is_public)
}
