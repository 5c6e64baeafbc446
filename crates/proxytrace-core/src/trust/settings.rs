//! The variables that choose a trust store. Their values are paths, and anything else in them is left out.

use std::sync::Arc;

use super::path::can_be_path;
use crate::{
    catalog::trust_redirects::{Redirect, SettingKind},
    catalog::trust_rules::{
        JAVA_OPTION_FILES, JAVA_OPTION_ORDER, JAVA_STORE, NODE_BUILT_IN_STORE, NODE_OPENSSL_STORE, NODE_OPTIONS,
        NODE_SYSTEM_STORE,
    },
    event::TrustSettings,
    proxy::login::MASK,
};

/// The variables that choose a program's trust store. Only these exact spellings count.
pub const VARIABLES: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_SYSTEM_CA",
    "NODE_OPTIONS",
    "NODE_TLS_REJECT_UNAUTHORIZED",
    "NPM_CONFIG_CAFILE",
    "npm_config_cafile",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "GIT_SSL_NO_VERIFY",
    "JAVA_TOOL_OPTIONS",
    "JDK_JAVA_OPTIONS",
    "_JAVA_OPTIONS",
    // The kernel has room for few names, so the other redirects are seen only in `/proc` and in files.
    "GIT_CONFIG_PARAMETERS",
    "GIT_CONFIG_COUNT",
    "PIP_CONFIG_FILE",
    "NPM_CONFIG_USERCONFIG",
];

/// All the values of one process together. A value that does not fit is masked.
const MAX_BYTES: usize = 1024;

pub fn is_variable(setting: &str) -> bool {
    VARIABLES.contains(&setting) || Redirect::named(setting).is_some_and(|row| row.kind == SettingKind::Variable)
}

/// The part of a setting's value that chooses a store. `None` if it has no such part.
pub fn without_secrets(name: &str, raw: &str) -> Option<String> {
    if let Some(redirect) = Redirect::named(name) {
        return if redirect.counts(raw) { Some(MASK.to_owned()) } else { None };
    }
    let holds_options = name == NODE_OPTIONS || (is_variable(name) && JAVA_OPTION_ORDER.contains(&name));
    if !holds_options {
        return Some(masked_path(raw));
    }
    let mut kept = Vec::new();
    for word in words(raw) {
        if let Some(start) = JAVA_OPTION_FILES.into_iter().find(|start| word.starts_with(start)) {
            kept.push(format!("{start}{MASK}"));
        }
        match word.split_once('=') {
            Some((JAVA_STORE, path)) => kept.push(format!("{JAVA_STORE}={}", without_secrets(JAVA_STORE, path)?)),
            None if [NODE_OPENSSL_STORE, NODE_BUILT_IN_STORE, NODE_SYSTEM_STORE].contains(&&*word) => kept.push(word),
            _ => {}
        }
    }
    let quoted = |word: String| if word.contains([' ', '\t', '\'']) { format!("\"{word}\"") } else { word };
    if kept.is_empty() { None } else { Some(kept.into_iter().map(quoted).collect::<Vec<_>>().join(" ")) }
}

/// Whether these options of a JVM name a file of further options.
pub fn names_option_file(options: &str) -> bool {
    words(options).iter().any(|word| JAVA_OPTION_FILES.iter().any(|start| word.starts_with(start)))
}

fn masked_path(raw: &str) -> String {
    if raw.len() > MAX_BYTES || !can_be_path(raw) {
        return MASK.to_owned();
    }
    // Some readers take a trailing comment into the value.
    match raw.split_once('#') {
        Some((path, comment)) if path.ends_with(' ') || comment.contains(' ') => format!("{path}# {MASK}"),
        _ => raw.to_owned(),
    }
}

/// The last value of an option among those that a variable holds. It is empty for an option without a value.
pub fn option_in(options: &str, name: &str) -> Option<String> {
    words(options).into_iter().rev().find_map(|word| match word.strip_prefix(name)? {
        "" => Some(String::new()),
        rest => rest.strip_prefix('=').map(str::to_owned),
    })
}

/// As a JVM splits its variables: quotes keep spaces, and neither a backslash nor `#` means anything.
fn words(value: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut quote = None;
    for c in value.chars() {
        match quote {
            Some(open) if c == open => quote = None,
            None if c == '"' || c == '\'' => quote = Some(c),
            None if c.is_ascii_whitespace() => words.push(String::new()),
            _ => words.last_mut().into_iter().for_each(|word| word.push(c)),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

impl TrustSettings {
    /// Reads NUL-separated `NAME=value` strings. As with `getenv`, a name's first value counts.
    pub fn from_block(block: &[u8]) -> Self {
        let mut settings = Self::default();
        for entry in block.rsplit(|byte| *byte == 0) {
            for name in VARIABLES {
                if let Some(value) = entry.strip_prefix(name.as_bytes()).and_then(|rest| rest.strip_prefix(b"=")) {
                    settings.set(name, &String::from_utf8_lossy(value));
                }
            }
        }
        settings
    }

    /// Takes the trust variables among these.
    pub fn from_pairs<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut settings = Self::default();
        for (name, value) in pairs.into_iter().filter(|(name, _)| is_variable(name)) {
            settings.set(name, value);
        }
        settings
    }

    /// Sets a variable, an option or a key, without any secret in its value.
    pub fn set(&mut self, name: &str, raw: &str) {
        let values = Arc::make_mut(&mut self.0);
        values.remove(name);
        let Some(value) = without_secrets(name, raw) else { return };
        let fits = values.values().map(String::len).sum::<usize>() + value.len() <= MAX_BYTES;
        values.insert(name.to_owned(), if fits { value } else { MASK.to_owned() });
    }

    pub fn remove(&mut self, name: &str) {
        Arc::make_mut(&mut self.0).remove(name);
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The same settings with other values.
    pub fn map(&self, mut change: impl FnMut(&str) -> String) -> Self {
        Self(Arc::new(self.0.iter().map(|(name, value)| (name.clone(), change(value))).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{catalog::trust_rules::TRUST_RULES, proxy::Variables};

    #[test]
    fn only_paths_and_the_options_that_choose_a_store_are_kept() {
        let block = [
            "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStorePassword='se cret' -Djavax.net.ssl.trustStore=\"/a b\" -Dk=secret",
            "_JAVA_OPTIONS=-Dtoken=secret",
            "NODE_OPTIONS=--require /secret.js --use-openssl-ca",
            "NODE_EXTRA_CA_CERTS=-----BEGIN PRIVATE KEY----- secret",
            "PIP_CERT=https://user:secret@host/ca.pem",
            "GIT_CONFIG_PARAMETERS='http.extraHeader'='secret' 'http.sslCAInfo'='/a'",
            "SSL_CERT_FILE=/first",
            "SSL_CERT_FILE=/second",
            "SSL_CERT_FILES=secret",
        ]
        .join("\0");
        let settings = TrustSettings::from_block(block.as_bytes());
        let kept: Vec<String> = settings.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let expected = [
            "GIT_CONFIG_PARAMETERS=***",
            "JAVA_TOOL_OPTIONS=\"-Djavax.net.ssl.trustStore=/a b\"",
            "NODE_EXTRA_CA_CERTS=***",
            "NODE_OPTIONS=--use-openssl-ca",
            "PIP_CERT=***",
            "SSL_CERT_FILE=/first",
        ];
        assert_eq!(kept, expected);
        assert_eq!(option_in(settings.get("JAVA_TOOL_OPTIONS").unwrap(), JAVA_STORE).unwrap(), "/a b");
        assert_eq!(Variables::from_block(block.as_bytes()), Variables::default());
    }

    #[test]
    fn each_variable_that_a_runtime_reads_is_kept() {
        for setting in TRUST_RULES.iter().flat_map(|rules| rules.settings()) {
            let looks_like_variable = setting.chars().all(|c| c.is_ascii_uppercase() || c == '_');
            assert!(!looks_like_variable || is_variable(setting), "{setting}");
        }
    }
}
