//! Tells hosts, ranges, URLs and the usual typos in them from all other text.
//!
//! No list of template languages is complete, so whatever has none of these shapes is unknown.

use std::net::Ipv6Addr;

use proxytrace_core::proxy::{
    login::{MASK, after_login, split_login},
    placeholder::MISSING_VALUES,
    value::HIDDEN_PIECE,
};

use crate::settings::manifest::container::expansion::Expanded;

const LONGEST_LABEL: usize = 63;
const QUOTES: &str = "\"'“”‘’";
/// What templates print for a value that is not set, and clients take for a host.
const WORDS_FOR_NOTHING: [&str; 4] = ["none", "null", "nil", "undefined"];

/// The list, with [`HIDDEN_PIECE`] for each entry that has no known shape.
pub fn known_part_of_list(list: &Expanded) -> Expanded {
    if is_printed_list(&list.text) {
        return list.clone();
    }
    let mut known = Expanded { text: String::new(), is_certain: list.is_certain };
    let mut entries = Vec::new();
    for entry in list.text.split(',') {
        if has_only_known_words(entry) {
            entries.push(entry);
            continue;
        }
        // The next entries may be a part of the same expression.
        if entry.matches(['(', '[', '{', '<']).count() != entry.matches([')', ']', '}', '>']).count() {
            return Expanded::unknown();
        }
        entries.push(HIDDEN_PIECE);
        known.is_certain = false;
    }
    known.text = entries.join(",");
    known
}

/// Whether a template printed a list in place of joining it, as `['a', 'b']` or `[a b]`.
fn is_printed_list(text: &str) -> bool {
    let Some(inside) = text.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) else { return false };
    let has_items = inside.trim().contains([' ', ',', '\'', '"']);
    has_items && inside.split(',').all(has_only_known_words)
}

fn has_only_known_words(entry: &str) -> bool {
    let entry = without_references(without_comment(entry));
    let is_separator = |c: char| c.is_whitespace() || ";|\\".contains(c) || QUOTES.contains(c);
    entry.split(is_separator).all(is_known_word)
}

fn without_comment(text: &str) -> &str {
    text.split_once(" # ").map_or(text, |(before, _)| before)
}

/// Each `$(NAME)` becomes a digit, which fits a name, an address and a port alike.
pub fn without_references(mut text: &str) -> String {
    let mut plain = String::new();
    while let Some((before, after)) = text.split_once("$(")
        && let Some((_, after)) = after.split_once(')')
    {
        plain += before;
        plain.push('0');
        text = after;
    }
    plain + text
}

/// Whether it is a host, a pattern or a range, perhaps with a scheme, a port or a path.
fn is_known_word(word: &str) -> bool {
    if let Some(rest) = word.strip_prefix("http://").or(word.strip_prefix("https://")) {
        let address = after_login(rest);
        return is_host(address.split('/').next().unwrap_or(address));
    }
    let Some((host, tail)) = word.split_once('/') else { return is_host(word) };
    // The path of a secret starts with no dotted name.
    let may_have_path = host.contains('.') && tail.chars().all(|c| is_in_name(c) || "/:".contains(c));
    let is_length = tail.chars().all(|c| c.is_ascii_digit() || c == ']');
    is_host(host) && (may_have_path || is_length)
}

/// Whether it is a name, a pattern or an address, perhaps with a port.
fn is_host(text: &str) -> bool {
    if text.matches(':').count() >= 2 {
        return text.chars().all(|c| c.is_ascii_hexdigit() || ":.*[]".contains(c));
    }
    let (name, port) = text.split_once(':').unwrap_or((text, ""));
    let is_port = port.chars().all(|c| c.is_ascii_digit() || ".*".contains(c));
    is_port && name.chars().all(is_in_name) && !name.split('.').any(is_token)
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || ".-_*".contains(c)
}

/// Whether the label is a cipher text, or a word for `sed` to replace, such as `PROXY_HOST`.
fn is_token(label: &str) -> bool {
    let is_upper_case = label.contains(char::is_uppercase) && !label.contains(char::is_lowercase);
    label.len() > LONGEST_LABEL || (label.contains('_') && is_upper_case)
}

/// Whether it is meant as a proxy's URL, however badly it is written.
pub fn is_meant_as_url(text: &str) -> bool {
    if MISSING_VALUES.iter().any(|missing| text.contains(missing)) {
        return true;
    }
    // Some encode the `@` after the password too.
    let text = without_references(text).replace("%40", "@");
    let text = text.trim_matches(|c: char| c.is_whitespace() || QUOTES.contains(c));
    let (login, address) = split_login(text);
    let login = login.unwrap_or("");
    if text.contains('@') && !login.contains(':') && !address.contains(':') {
        return false;
    }
    let address = without_comment(address);
    let is_in_url = |c: char| is_in_name(c) || c.is_whitespace() || ":/\\,;".contains(c) || QUOTES.contains(c);
    let ipv6 = address.split(['[', ']']).nth(1).filter(|inside| inside.parse::<Ipv6Addr>().is_ok());
    if ipv6.is_none() && !address.chars().all(is_in_url) {
        return false;
    }
    if address.split(['.', ':', '/']).any(is_token) || WORDS_FOR_NOTHING.contains(&&*address.to_lowercase()) {
        return false;
    }
    // Any other word before a colon names a tool, as in `encrypted:…`.
    let Some((first, _)) = text.split_once(':') else { return true };
    let first = first.to_lowercase();
    let has_port = address.trim_end_matches('/').rsplit(':').next().is_some_and(|port| port.parse::<u32>().is_ok());
    has_port || first.starts_with("ht") || first.starts_with("sock") || first.contains('.')
}

/// The URL, with a mask for a login that is filled in later. Such a login has no flaw, and changes no route.
pub fn with_known_login(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let Some((login, address)) = rest.rsplit_once('@') else { return url.to_owned() };
    let is_enclosed = |part: &str| {
        let pairs = [('%', '%'), ('@', '@'), ('#', '#'), ('[', ']'), ('{', '}'), ('(', ')')];
        part.len() > 2 && pairs.iter().any(|(opening, closing)| part.starts_with(*opening) && part.ends_with(*closing))
    };
    if login.contains(HIDDEN_PIECE) || login.split(':').any(is_enclosed) {
        return format!("{scheme}://{MASK}@{address}");
    }
    url.to_owned()
}
