//! Walks through a script: its conditions, loops and functions, and the files that it sources.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use proxytrace_core::{
    event::Problem,
    proxy::{Purpose, value::HIDDEN_PIECE},
    text::distinct,
};

use super::{
    conditions::Conditions,
    syntax::{self, Command, Script},
    tokens::RawWord,
    variables::{Manner, Variables},
    words::{Binding, Expander, Word, expand_braces, is_name},
};
use crate::settings::{BOM, BOM_REASON, File, Reader, at_most, glob, is_set_aside, mention, sysconfig};

const MAX_OPEN_FILES: usize = 8;
const MAX_ROUNDS: usize = 2048;
const MAX_DEPTH: usize = 48;
/// How many bytes of commands are followed. Loops and functions multiply them.
const MAX_WORK: usize = 8 << 20;
const PROFILE_DIRECTORY: &str = "/etc/profile.d";
/// Files with these endings in that folder are for other shells.
const OTHER_SHELLS: [&str; 5] = [".csh", ".tcsh", ".zsh", ".fish", "csh.local"];
/// These commands may name a proxy, and give none to a login's programs that is not read from their own files.
const HARMLESS_COMMANDS: [&str; 12] =
    ["alias", "echo", "printf", "[", "test", ":", "unset", "complete", "git", "npm", "gsettings", "logger"];

#[derive(Default)]
pub(in crate::settings) struct Shell {
    variables: Variables,
    conditions: Conditions,
    expander: Expander,
    functions: HashMap<String, Function>,
    exports_all: bool,
    /// The files that have been read, and those that are being read.
    sourced: HashSet<String>,
    open_files: Vec<String>,
    work: usize,
}

#[derive(Clone)]
struct Function {
    file: Rc<File>,
    body: Rc<[Command]>,
    is_conditional: bool,
}

impl Shell {
    /// As under `set -a`.
    pub fn exporting_all() -> Self {
        Self { exports_all: true, ..Self::default() }
    }

    pub fn inherit(&mut self, name: &str, value: &str) {
        let binding = Binding { value: value.to_owned(), exported: true, ..Binding::default() };
        self.variables.bindings.insert(name.to_owned(), binding);
    }

    pub fn source_profile_directory(&mut self, reader: &mut Reader) {
        for name in reader.list(PROFILE_DIRECTORY).iter().filter(|name| name.ends_with(".sh")) {
            self.source(reader, &format!("{PROFILE_DIRECTORY}/{name}"));
        }
    }

    /// Names each file in the profile's folder that sets a proxy, and that no login reads.
    pub fn report_unread_profiles(&self, reader: &mut Reader) {
        for name in reader.list(PROFILE_DIRECTORY) {
            let path = format!("{PROFILE_DIRECTORY}/{name}");
            let is_for_other_shell = OTHER_SHELLS.iter().any(|ending| name.ends_with(ending));
            let is_backup = name.contains(".sh.") && !name.ends_with(".txt") || is_set_aside(&name);
            if self.sourced.contains(&path) || is_backup || is_for_other_shell || name.starts_with('.') {
                continue;
            }
            let Some(file) = reader.read_structured(&path) else { continue };
            if let Some(line) = mention::lines(&file.text).first() {
                let reason = "it sets a proxy, and a login reads only the files here whose names end in .sh";
                reader.report(Problem::new(file.path, reason).at(*line));
            }
        }
    }

    /// Reads a file that every login reads, unless that has happened.
    pub fn source(&mut self, reader: &mut Reader, path: &str) {
        if !self.sourced.contains(path) {
            self.read_unconditionally(reader, path);
        }
    }

    /// Marks what was set and never exported.
    pub fn finish(self, reader: &mut Reader) {
        self.variables.finish(reader);
    }

    fn read_unconditionally(&mut self, reader: &mut Reader, path: &str) {
        let outer = std::mem::take(&mut self.conditions);
        self.read(reader, path);
        self.conditions = outer;
    }

    fn read(&mut self, reader: &mut Reader, path: &str) {
        // A file that sources itself is already being read.
        if self.open_files.iter().any(|open| open == path) {
            return;
        }
        self.sourced.insert(path.to_owned());
        let Some(file) = reader.read(path) else { return };
        if sysconfig::is_read_by(&file) {
            return reader.understood(&file, 0..=u32::MAX);
        }
        self.work += file.text.len();
        if self.work > MAX_WORK || self.open_files.len() == MAX_OPEN_FILES {
            return reader.complain(&file.path, "the files that lead to it do more than proxytrace follows");
        }
        let Script { commands, is_understood } = syntax::parse(&file.text);
        // What does not run, such as a function that nothing calls, sets nothing. What runs is looked at then.
        if is_understood {
            reader.understood(&file, 0..=u32::MAX);
        }
        self.open_files.push(path.to_owned());
        self.conditions.enter(false);
        self.run_all(reader, &Rc::new(file), &commands);
        self.conditions.leave();
        self.open_files.pop();
    }

    fn run_all(&mut self, reader: &mut Reader, file: &Rc<File>, commands: &[Command]) {
        for command in commands {
            self.work += 16;
            if self.work > MAX_WORK || self.conditions.depth() > MAX_DEPTH {
                return reader.complain(&file.path, "it does more than proxytrace follows");
            }
            match command {
                Command::Simple(words) => self.run(reader, file, words, None),
                Command::Dropped(words, reason) => self.run(reader, file, words, Some(reason)),
                Command::Conditional(condition, body) => {
                    self.conditions.open(condition);
                    self.run_all(reader, file, body);
                    self.conditions.close();
                }
                _ if self.conditions.has_returned() => {}
                Command::For { name, items, body } => self.iterate(reader, file, name, items, body),
                Command::Function { name, body } => {
                    let is_conditional = !self.conditions.is_certain();
                    self.functions
                        .insert(name.clone(), Function { file: file.clone(), body: body.clone(), is_conditional });
                }
            }
        }
    }

    fn expand(&mut self, raw: &RawWord) -> Word {
        let word = self.expander.word(raw, &self.variables.bindings);
        self.work += raw.text.len() + word.text.len();
        word
    }

    fn iterate(&mut self, reader: &mut Reader, file: &Rc<File>, name: &str, items: &[RawWord], body: &[Command]) {
        if items.iter().any(|item| item.text.contains(PROFILE_DIRECTORY)) {
            self.source_profile_directory(reader);
        }
        self.conditions.enter(true);
        for item in items {
            let word = self.expand(item);
            // Nobody knows how many rounds such an item makes.
            if word.uncertain || word.text.contains("..") {
                let unknown = Binding { value: HIDDEN_PIECE.to_owned(), uncertain: true, ..Binding::default() };
                self.variables.bindings.insert(name.to_owned(), unknown);
                self.conditions.open(&"".into());
                self.run_all(reader, file, body);
                self.conditions.close();
                continue;
            }
            for value in values_of(reader, file, item, word) {
                self.variables.bindings.insert(name.to_owned(), Binding { value, ..Binding::default() });
                self.run_all(reader, file, body);
            }
        }
        self.conditions.leave();
    }

    fn run(&mut self, reader: &mut Reader, file: &File, raw: &[RawWord], dropped: Option<&'static str>) {
        let Some(first) = raw.first() else { return };
        let dropped = if first.text.starts_with(BOM) { Some(BOM_REASON) } else { dropped };
        let manner = Manner {
            exports: self.exports_all,
            is_local: false,
            is_conditional: !self.conditions.is_certain(),
            dropped,
        };
        if self.conditions.has_returned() {
            return self.run_after_return(reader, file, raw);
        }
        // With a command after them, assignments hold for that command only.
        if raw.iter().all(|word| is_assignment(&word.text)) {
            for word in raw {
                let word = self.expand(word);
                self.variables.assign(reader, file, &[word], manner);
            }
            return;
        }
        let words: Vec<Word> = raw.iter().map(|word| self.expand(word)).collect();
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        match (texts[0].trim_start_matches(BOM), &texts[1..]) {
            ("export" | "declare" | "typeset" | "readonly" | "local", arguments) => {
                // With a space before its `=`, a name gets no value.
                if arguments.iter().any(|word| word.starts_with('=')) {
                    report_if_proxy(reader, file, raw);
                }
                self.declare(reader, file, raw, words, manner)
            }
            _ if dropped.is_some() => {}
            ("set", ["-a"] | ["-o", "allexport"]) => self.exports_all = true,
            ("set", ["+a"] | ["+o", "allexport"]) => self.exports_all = false,
            ("." | "source", [path, ..]) if path.starts_with(['/', '~']) && !words[1].uncertain => {
                self.include(reader, path, &raw[1].text);
            }
            ("unset", names) if names.first() != Some(&"-f") => {
                for name in names.iter().flat_map(|names| expand_braces(names)) {
                    self.variables.unset(reader, &name, manner.is_conditional);
                }
            }
            ("return" | "exit", _) => self.conditions.exit(false),
            ("break" | "continue", _) => self.conditions.exit(true),
            ("printf", ["-v", ..]) | ("." | "source" | "eval" | "read" | "mapfile", _) => {
                self.give_up(reader, file, raw, manner)
            }
            (":", _) if raw.iter().any(|word| word.text.contains(":=")) => self.give_up(reader, file, raw, manner),
            (name, _) if self.functions.contains_key(name) => self.call(reader, name, &words[1..]),
            (name, _) if HARMLESS_COMMANDS.contains(&name) || name.starts_with("[[") => {}
            _ => report_if_proxy(reader, file, raw),
        }
    }

    /// Keeps an export that never runs, so that a report can say why.
    fn run_after_return(&mut self, reader: &mut Reader, file: &File, raw: &[RawWord]) {
        let before = reader.assignments.len();
        let reason = "an earlier `return` ends the file or its function";
        if raw[0].text != "export" {
            return;
        }
        for word in &raw[1..] {
            let word = self.expand(word);
            self.variables.assign(reader, file, &[word], Manner { dropped: Some(reason), ..Manner::default() });
        }
        for line in &mut reader.assignments[before..] {
            line.cancel(reason);
        }
    }

    fn declare(&mut self, reader: &mut Reader, file: &File, raw: &[RawWord], mut words: Vec<Word>, manner: Manner) {
        let command = words[0].text.trim_start_matches(BOM).to_owned();
        let options: String =
            words.iter().map(|word| word.text.as_str()).filter(|text| text.starts_with(['-', '+'])).collect();
        if options.contains(['f', 'F', 'p']) {
            return;
        }
        if options.contains(|c| !"-xgr".contains(c)) {
            return self.give_up(reader, file, raw, Manner { exports: false, ..manner });
        }
        let is_global = options.contains('g') || matches!(command.as_str(), "export" | "readonly");
        let exports = manner.exports || command == "export" || options.contains('x');
        let manner = Manner { exports, is_local: self.variables.is_in_function() && !is_global, ..manner };
        for index in 1..words.len() {
            let word = &mut words[index];
            if word.text.starts_with(HIDDEN_PIECE) {
                self.give_up(reader, file, &raw[index..=index], manner);
                continue;
            }
            // Only a plain assignment is safe from being split at its spaces.
            word.uncertain |= raw[index].text.starts_with('$') && word.text.contains(' ');
            self.variables.assign(reader, file, &words[index..], manner);
        }
    }

    /// For a command that cannot be followed: each proxy variable that it names gets a value that is not known.
    fn give_up(&mut self, reader: &mut Reader, file: &File, raw: &[RawWord], manner: Manner) {
        let mut has_name = false;
        let exports = manner.exports || (raw[0].text == "eval" && raw.iter().any(|word| word.text.contains("export")));
        for word in raw {
            for name in distinct(word.text.split(|c| !is_name(c)).filter(|name| Purpose::of(name).is_some())) {
                let text = format!("{name}={HIDDEN_PIECE}");
                let unknown = Word { text, value_at: (word.line, word.column), uncertain: true, ..Word::default() };
                self.variables.assign(reader, file, &[unknown], Manner { exports, ..manner });
                has_name = true;
            }
        }
        if !has_name && raw.iter().any(|word| word.text.to_ascii_lowercase().contains("proxy")) {
            let reason = "it may set a proxy in a way that only a running shell can tell";
            reader.report(Problem::new(&file.path, reason).at(raw[0].line));
        }
    }

    fn include(&mut self, reader: &mut Reader, path: &str, written: &str) {
        let home = self.variables.bindings.get("HOME").map_or("/root", |home| &home.value);
        let path = path.strip_prefix('~').map_or(path.to_owned(), |rest| format!("{home}{rest}"));
        let is_profile = path.starts_with(PROFILE_DIRECTORY) && path.ends_with(".sh");
        let is_bashrc = ["/etc/bash.bashrc", "/etc/bashrc", &format!("{home}/.bashrc")].contains(&path.as_str());
        reader.expect_in_bundle(&path);
        // Every login reads these, under whatever condition this line stands.
        if is_profile || is_bashrc {
            self.source(reader, &path);
        } else if self.conditions.allow_reading(written) {
            self.read_unconditionally(reader, &path);
        } else {
            self.read(reader, &path);
        }
    }

    fn call(&mut self, reader: &mut Reader, name: &str, arguments: &[Word]) {
        let Some(function) = self.functions.get(name).cloned() else { return };
        self.variables.enter_function();
        for number in 1..=9 {
            let word = arguments.get(number - 1).cloned().unwrap_or_default();
            let binding = Binding { value: word.text, uncertain: word.uncertain, ..Binding::default() };
            self.variables.set_local(&number.to_string(), binding);
        }
        if function.is_conditional {
            self.conditions.open(&"".into());
        }
        self.conditions.enter(false);
        self.run_all(reader, &function.file, &function.body);
        self.conditions.leave();
        if function.is_conditional {
            self.conditions.close();
        }
        self.variables.leave_function();
    }
}

fn is_assignment(word: &str) -> bool {
    let Some((name, _)) = word.trim_start_matches(BOM).split_once('=') else { return false };
    !name.is_empty() && name.trim_end_matches('+').chars().all(is_name)
}

/// Says so if a command that runs, and that is not followed, sets a proxy.
fn report_if_proxy(reader: &mut Reader, file: &File, raw: &[RawWord]) {
    let words: Vec<&str> = raw.iter().map(|word| word.text.as_str()).collect();
    if mention::is_in(&words.join(" ")) {
        let reason = "its command names a proxy, and gives a login no such variable";
        reader.report(Problem::new(&file.path, reason).at(raw[0].line));
    }
}

/// The rounds that one item of a `for` makes.
fn values_of(reader: &mut Reader, file: &File, item: &RawWord, word: Word) -> Vec<String> {
    if word.text.starts_with('/') && word.text.contains(['*', '?', '[']) {
        return glob::matching(reader.files, &word.text, &mut reader.problems);
    }
    if item.text.starts_with(['"', '\'']) {
        return vec![word.text];
    }
    let values = word.text.split_ascii_whitespace().flat_map(expand_braces);
    at_most(values, MAX_ROUNDS, &file.path, "rounds in a loop", &mut reader.problems)
}
