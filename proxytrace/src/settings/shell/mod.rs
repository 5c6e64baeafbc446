//! Follows the assignments of shell profiles without running anything.
//!
//! What depends on a condition or a command is kept, and marked as uncertain.

mod words;

use std::collections::{HashMap, HashSet};

use words::{Binding, Lexer, Word};

use super::{BOM, BOM_REASON, File, Found, Reader};
use crate::{
    event::Syntax,
    proxy::{Purpose, login},
};

const MAX_FILES: usize = 128;
/// Checking a URL means finding its line, which takes long in a huge file.
const MAX_URLS: usize = 256;
const PROFILE_DIRECTORY: &str = "/etc/profile.d";

#[derive(Default)]
pub(super) struct Shell {
    bindings: HashMap<String, Binding>,
    exports_all: bool,
    sourced: HashSet<String>,
    urls: usize,
}

impl Shell {
    /// As under `set -a`.
    pub fn exporting_all() -> Self {
        Self { exports_all: true, ..Self::default() }
    }

    pub fn inherit(&mut self, name: &str, value: &str) {
        self.bindings.insert(name.to_owned(), Binding { value: value.to_owned(), uncertain: false, exported: true });
    }

    pub fn source_profile_directory(&mut self, reader: &mut Reader) {
        for name in reader.files.list(PROFILE_DIRECTORY).iter().filter(|name| name.ends_with(".sh")) {
            self.source(reader, &format!("{PROFILE_DIRECTORY}/{name}"));
        }
    }

    /// Reads each file once, which also ends any loop of files that source each other.
    pub fn source(&mut self, reader: &mut Reader, path: &str) {
        if self.sourced.len() >= MAX_FILES || !self.sourced.insert(path.to_owned()) {
            return;
        }
        let Some(file) = reader.read(path) else { return };
        let mut lexer = Lexer::new(&file.text);
        let (mut conditions, mut functions) = (0_usize, 0_usize);
        while let Some(command) = lexer.command(&self.bindings) {
            let mut words = &command.words[..];
            let keyword =
                |words: &[Word]| words.first().map(|word| word.text.trim_end().to_owned()).unwrap_or_default();
            while matches!(keyword(words).as_str(), "then" | "else" | "do") {
                words = &words[1..];
            }
            functions += words
                .iter()
                .filter(|word| word.text.trim_end() == "{" || word.text.trim_end().ends_with("(){"))
                .count();
            match keyword(words).as_str() {
                "if" | "case" | "for" | "while" | "until" => conditions += 1,
                "fi" | "esac" | "done" => conditions = conditions.saturating_sub(1),
                "}" => functions = functions.saturating_sub(1),
                // A function such as `proxy_on` runs only when it is called.
                _ if functions > 0 => {}
                _ => self.run(reader, &file, words, conditions > 0 || command.conditional),
            }
            if keyword(words) == "for" && words.iter().any(|word| word.text.contains(PROFILE_DIRECTORY)) {
                self.source_profile_directory(reader);
            }
        }
    }

    /// Marks what was set and never exported.
    pub fn finish(self, reader: &mut Reader) {
        for assignment in reader.settings.assignments.iter_mut().filter(|assignment| assignment.syntax == Syntax::Shell)
        {
            if self.bindings.get(assignment.variable.name()).is_some_and(|binding| !binding.exported) {
                assignment.dropped.get_or_insert_with(|| "it is never exported, so no program sees it".to_owned());
            }
        }
    }

    fn run(&mut self, reader: &mut Reader, file: &File, words: &[Word], conditional: bool) {
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        let Some(first) = texts.first() else { return };
        let dropped = first.starts_with(BOM).then_some(BOM_REASON);
        match (first.trim_start_matches(BOM), &texts[1..]) {
            ("export", _) | ("declare" | "typeset", ["-x" | "-gx" | "-xg", ..]) => {
                self.assign(reader, file, &words[1..], Context { exported: true, conditional, dropped });
            }
            ("set", ["-a"] | ["-o", "allexport"]) => self.exports_all = true,
            ("set", ["+a"] | ["+o", "allexport"]) => self.exports_all = false,
            ("." | "source", [path, ..]) if !words[1].uncertain => {
                let home = self.bindings.get("HOME").map_or("/root", |home| &home.value);
                let path = path.strip_prefix('~').map_or((*path).to_owned(), |rest| format!("{home}{rest}"));
                if path.starts_with('/') {
                    self.source(reader, &path);
                }
            }
            ("unset", names) => {
                for assignment in &mut reader.settings.assignments {
                    if !names.contains(&assignment.variable.name()) {
                        continue;
                    }
                    if conditional {
                        assignment.uncertain = true;
                    } else {
                        assignment.cancel("a later `unset` removes it");
                        self.bindings.remove(assignment.variable.name());
                    }
                }
            }
            // With a command after them, assignments hold for that command only.
            _ if texts.iter().all(|text| text.contains('=')) => {
                self.assign(reader, file, words, Context { exported: self.exports_all, conditional, dropped });
            }
            _ => {}
        }
    }

    fn without_cut_login(&mut self, file: &File, name: &str, value: String, word: &Word) -> String {
        if !login::may_be_cut(&value) {
            return value;
        }
        self.urls += 1;
        if self.urls > MAX_URLS { value } else { file.without_cut_login(name, &value, word.value_at) }
    }

    fn assign(&mut self, reader: &mut Reader, file: &File, words: &[Word], context: Context) {
        for (index, word) in words.iter().enumerate() {
            let Some((names, value)) = word.text.trim_start_matches(BOM).split_once('=') else {
                self.bindings.entry(word.text.clone()).or_default().exported = true;
                continue;
            };
            let dropped = context.dropped.or(word.unclosed.then_some("a quote is never closed"));
            let is_copy = |name: &String| self.bindings.get(name).is_some_and(|binding| binding.value == value);
            let copied_from = word.copied_from.clone().filter(is_copy);
            for name in expand_braces(names) {
                let (name, value) = match name.strip_suffix('+') {
                    Some(name) => (
                        name,
                        format!("{:.65535}{value}", self.bindings.get(name).map_or("", |binding| &binding.value)),
                    ),
                    None => (name.as_str(), value.to_owned()),
                };
                let uncertain = word.uncertain || context.conditional;
                if Purpose::of(name).is_some() {
                    let ((line, column), derived) =
                        (word.value_at, copied_from.as_ref().is_some_and(|source| source != name));
                    let mut found = Found {
                        name: name.to_owned(),
                        value: value.clone(),
                        line,
                        column,
                        dropped,
                        uncertain,
                        derived,
                    };
                    let following: Vec<&str> =
                        words[index + 1..].iter().take(512).map(|word| word.text.as_str()).collect();
                    let whole = found.rejoin(&following, "the shell ends the value at the space: put it in quotes");
                    reader.add(file, Syntax::Shell, whole.into_iter().chain([found]));
                }
                if dropped.is_none() {
                    // Any variable may be copied into a proxy's, so it is masked as theirs are.
                    let value = self.without_cut_login(file, name, value, word);
                    let binding = self.bindings.entry(name.to_owned()).or_default();
                    *binding = Binding { value, uncertain, exported: binding.exported || context.exported };
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Context {
    exported: bool,
    conditional: bool,
    dropped: Option<&'static str>,
}

/// `{http,https}_proxy` names two variables.
fn expand_braces(names: &str) -> Vec<String> {
    let parts = names.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
    match parts {
        Some((before, (choices, after))) => {
            choices.split(',').take(8).map(|choice| format!("{before}{choice}{after}")).collect()
        }
        None => vec![names.to_owned()],
    }
}
