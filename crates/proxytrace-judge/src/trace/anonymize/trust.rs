//! Replaces the names in trust stores. A company names its authority's file after itself.

use proxytrace_core::{
    catalog::trust_rules::JAVA_STORE,
    event::{Problem, TrustSettings, TrustStore},
    text::distinct,
};

use super::words::{Unknown, Words};

/// The folders of a system's own stores name nobody, and the advice rests on them.
const SYSTEM_WORDS: &str = "ssl certs cert pki tls ca trust certificates crt pem bundle extracted java cacerts \
    jssecacerts security jvm share site dist packages certifi cacert pip vendor opt tmp bin jks p12 curl wget git node npm python python3 apt get dnf";

pub fn path(words: &mut Words, path: &str) -> String {
    let is_word = |c: char| c.is_alphanumeric();
    let is_system_word = |word: &str| SYSTEM_WORDS.split_whitespace().any(|own| own == word);
    for word in distinct(path.split(|c| !is_word(c)).filter(|word| !word.is_empty() && !is_system_word(word))) {
        words.text(word, Unknown::Replace);
    }
    words.text(path, Unknown::Keep)
}

/// The value of a variable, which is a path, a switch, or options of which only Java's has a path.
pub fn value(words: &mut Words, value: &str) -> String {
    match value.split_once(JAVA_STORE) {
        Some((before, rest)) => format!("{before}{JAVA_STORE}{}", path(words, rest)),
        None if value.starts_with("--use-") || value.len() == 1 => value.to_owned(),
        None => path(words, value),
    }
}

pub fn settings(words: &mut Words, settings: &mut TrustSettings) {
    *settings = settings.map(|text| value(words, text));
}

pub fn store(words: &mut Words, store: &mut TrustStore) {
    for source in &mut store.sources {
        source.path = path(words, &source.path);
    }
    if let Some(folder) = &mut store.registry_folder {
        *folder = path(words, folder);
    }
    problems(words, &mut store.problems);
    problems(words, &mut store.defects);
}

pub fn problems(words: &mut Words, problems: &mut [Problem]) {
    for problem in problems {
        let is_path = problem.path.starts_with('/');
        problem.path = if is_path { path(words, &problem.path) } else { words.text(&problem.path, Unknown::Keep) };
        problem.reason = words.text(&problem.reason, Unknown::Keep);
    }
}
