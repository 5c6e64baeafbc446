//! What a diff may show of a line of a manifest. Any value that is not known to be harmless may be a secret.

use proxytrace_core::{
    catalog::objects::KIND,
    proxy::{Purpose, login::MASK},
};

/// The keys whose values are names and choices, in lower case.
const HARMLESS_KEYS: [&str; 26] = [
    "apiversion",
    KIND,
    "name",
    "namespace",
    "image",
    "imagepullpolicy",
    "repository",
    "tag",
    "version",
    "type",
    "path",
    "mountpath",
    "protocol",
    "role",
    "app",
    "cpu",
    "memory",
    "behavior",
    "restartpolicy",
    "serviceaccountname",
    "chart",
    "kube_service_addresses",
    "kube_pods_subnet",
    "permissions",
    "owner",
    "encoding",
];
const SYNTAX: [&str; 9] = ["-", "---", "|", "|-", ">", ">-", "export", "true", "false"];
const SECRET_WORDS: [&str; 7] = ["pass", "pwd", "secret", "token", "login", "key", "cred"];

pub fn is_harmless(line: &str, is_entry: &dyn Fn(&str) -> bool) -> bool {
    masked(line, is_entry) == line
}

/// The line with a mask for each word that is neither syntax, a key, a proxy without a login, nor a known entry.
pub fn masked(line: &str, is_entry: &dyn Fn(&str) -> bool) -> String {
    let is_punctuation = |c: char| c.is_whitespace() || "\"'{}[],;=\u{feff}".contains(c);
    let (code, comment) = line.split_at(line.find(" #").or(line.starts_with('#').then_some(0)).unwrap_or(line.len()));
    let mut text = String::new();
    let mut key = String::new();
    let mut is_hiding = false;
    let mut offset = 0;
    for piece in code.split_inclusive(is_punctuation) {
        let word = piece.trim_end_matches(is_punctuation);
        let rest = &code[offset + word.len()..];
        offset += piece.len();
        let is_name = word.trim_end_matches(':').chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
        let has_colon = word.ends_with(':') || rest.trim_start_matches(['"', '\'']).starts_with(':');
        // Within a value that is hidden, only a proxy's name is sure to start the next.
        let is_key = is_name
            && !word.is_empty()
            && (has_colon
                || (rest.starts_with('=')
                    && !rest.starts_with("==")
                    && (word.contains(['_', '.']) || word == "Environment")));
        // An `&` with nothing after its word is more likely a password that lacks its quotes.
        let lacks_value = word.starts_with('&') && rest.trim().is_empty() && key == "value";
        let is_anchor = text.ends_with(": ") && !lacks_value && is_plain_anchor(word, &key);
        if is_key && (!is_hiding || word.to_ascii_lowercase().contains("proxy")) {
            is_hiding = false;
            if word != ":" {
                key = word.trim_end_matches(':').to_ascii_lowercase();
            }
            text += piece;
        } else if !is_hiding && (word.is_empty() || is_anchor || is_harmless_value(word, &key, is_entry)) {
            text += piece;
        } else if !is_hiding || !word.is_empty() {
            text += if is_hiding { "" } else { MASK };
            is_hiding = true;
        } else if !text.ends_with(' ') {
            text.push(' ');
        }
        if is_hiding && piece.ends_with(' ') && !text.ends_with(' ') {
            text.push(' ');
        }
    }
    let lower = comment.to_ascii_lowercase();
    let may_be_secret =
        is_hiding || comment.contains(['=', '@', ':']) || SECRET_WORDS.iter().any(|word| lower.contains(word));
    if may_be_secret && !comment.is_empty() { format!("{text} # {MASK}") } else { text + comment }
}

/// Whether the word is a YAML anchor or alias of a proxy setting, as in `no_proxy: *list`.
fn is_plain_anchor(word: &str, key: &str) -> bool {
    let Some(name) = word.strip_prefix(['&', '*']) else { return false };
    (key.ends_with("proxy") || key == "value") && name.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c))
}

fn is_harmless_value(word: &str, key: &str, is_entry: &dyn Fn(&str) -> bool) -> bool {
    if word.contains('@') || SECRET_WORDS.iter().any(|secret| key.contains(secret)) {
        return false;
    }
    let is_number = word.len() <= 5 && word.chars().all(|c| c.is_ascii_digit());
    let is_section = word == "Service";
    let is_memory = word.starts_with("-Xm");
    let is_known =
        is_memory || word.split('|').all(|entry| entry.is_empty() || is_entry(entry)) || Purpose::of(word).is_some();
    is_number || is_section || is_known || SYNTAX.contains(&word) || HARMLESS_KEYS.contains(&key)
}
