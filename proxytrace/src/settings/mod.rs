//! Reads the files that set proxy variables, each as its real consumer does. None is ever run.

pub(crate) mod cron;
pub(crate) mod docker;
pub(crate) mod dotenv;
pub(crate) mod edit;
pub mod env_file;
pub(crate) mod glob;
pub(crate) mod java;
mod json;
pub(crate) mod managed;
pub mod manifest;
pub mod pam;
pub mod profile;
pub mod shell;
mod sysconfig;
pub mod systemd;
#[cfg(test)]
pub(crate) mod testing;
pub(crate) mod tools;
pub mod unit_file;
pub mod yaml;

use crate::{
    event::{Assignment, Problem, Settings, Syntax, UnixMillis},
    proxy::{Purpose, Variable, Variables, login},
};

/// More than any real file has, and few enough that a trace line stays small.
const MAX_ASSIGNMENTS: usize = 128;
const MAX_VALUE_BYTES: usize = 1 << 20;

pub struct File {
    /// As it is shown to the user.
    pub path: String,
    pub text: String,
    pub modified: UnixMillis,
}

impl File {
    /// The value that was read from this line and column, masked if its reader stopped inside a password.
    fn without_cut_login(&self, is_list: bool, value: &str, (line, column): (u32, u32)) -> String {
        let start = if is_list { login::start_in_list(value) } else { Some(0) };
        let Some(start) = start.filter(|_| value.contains(':')) else { return value.to_owned() };
        let line = self.text.split('\n').nth((line as usize).saturating_sub(1)).unwrap_or_default();
        let written = line.char_indices().nth((column as usize).saturating_sub(1)).map_or("", |(at, _)| &line[at..]);
        let rest = match value.matches('@').count() {
            0 => written.split_once("://").map_or(written, |(_, rest)| rest),
            kept => written.splitn(kept + 1, '@').nth(kept).unwrap_or_default(),
        };
        if login::is_cut(&value[start..], rest) {
            format!("{}{}", &value[..start], login::MASK)
        } else {
            value.to_owned()
        }
    }
}

/// A node's file system.
pub trait Files {
    /// `Ok(None)` if there is no such file.
    fn read(&self, path: &str) -> Result<Option<File>, Problem>;
    /// The names in a directory, sorted.
    fn list(&self, directory: &str) -> Vec<String>;

    /// Is told each value that has a login, before that is masked. Only `fix` and `probe` listen.
    #[doc(hidden)]
    fn notice_login(&self, _line: &Assignment, _value: &str) {}
}

/// An assignment as a parser finds it, before it is masked.
#[derive(Debug, Default, PartialEq)]
pub struct Found {
    pub name: String,
    pub value: String,
    pub line: u32,
    pub column: u32,
    pub dropped: Option<&'static str>,
    pub uncertain: bool,
    pub derived: bool,
}

impl Found {
    /// `written` is the slice of the line `whole` at which the value starts.
    fn at(name: &str, value: String, whole: &str, written: &str, line: u32) -> Self {
        let before = &whole[..written.as_ptr().addr() - whole.as_ptr().addr()];
        Self { name: name.to_owned(), value, line, column: before.chars().count() as u32 + 1, ..Self::default() }
    }

    fn copy(&self) -> Self {
        Self { name: self.name.clone(), value: self.value.clone(), ..*self }
    }

    /// The value as its writer meant it, when a space split `following` off it.
    fn rejoin(&mut self, following: &[&str], reason: &'static str) -> Option<Self> {
        let mut whole = self.value.clone();
        match Purpose::of(&self.name)? {
            Purpose::Exemptions => {
                for word in following.iter().take_while(|word| !word.contains('=')) {
                    if !whole.ends_with(',') && !word.starts_with(',') {
                        break;
                    }
                    whole = format!("{whole} {word}");
                }
            }
            _ => {
                let is_assignment =
                    |word: &&&str| word.split_once('=').is_some_and(|(name, _)| Purpose::of(name).is_some());
                let last = following
                    .iter()
                    .take_while(|word| !is_assignment(word))
                    .position(|word| word.contains('@') && !word.contains('='))?;
                whole = format!("{whole} {}", following[..=last].join(" "));
                // What the reader keeps ends in a piece of the password.
                self.value = "***".to_owned();
            }
        }
        (whole != self.value).then(|| Self { name: self.name.clone(), value: whole, dropped: Some(reason), ..*self })
    }
}

/// Gathers one consumer's settings.
struct Reader<'a> {
    files: &'a dyn Files,
    settings: Settings,
    value_bytes: usize,
}

impl<'a> Reader<'a> {
    fn new(files: &'a dyn Files, settings: Settings) -> Self {
        Self { files, settings, value_bytes: 0 }
    }

    fn read(&mut self, path: &str) -> Option<File> {
        self.files.read(path).unwrap_or_else(|problem| {
            self.complain(&problem.path, &problem.reason);
            None
        })
    }

    fn complain(&mut self, path: &str, reason: &str) {
        let problem = Problem::new(path, reason);
        if self.settings.problems.len() < MAX_ASSIGNMENTS && !self.settings.problems.contains(&problem) {
            self.settings.problems.push(problem);
        }
    }

    /// Keeps the proxy variables among these, and the proxy's part of any options for Java.
    fn add(&mut self, file: &File, syntax: Syntax, found: impl IntoIterator<Item = Found>) {
        for found in found {
            if self.is_full(file) {
                return;
            }
            if java::holds_options(&found.name) && found.dropped.is_none() {
                self.add_options(file, &java::keys_in(&found.value), &found);
            }
            let Some(purpose) = Purpose::of(&found.name).filter(|purpose| *purpose != Purpose::ApiServer) else {
                continue;
            };
            let value =
                file.without_cut_login(purpose == Purpose::Exemptions, &found.value, (found.line, found.column));
            if let Some(variable) = Variable::new(&found.name, &value) {
                self.push(file, syntax, variable, &found);
            }
        }
    }

    fn add_options(&mut self, file: &File, keys: &Variables, found: &Found) {
        for key in keys.iter() {
            let found =
                Found { uncertain: found.uncertain, line: found.line, column: found.column, ..Found::default() };
            self.push(file, Syntax::JavaOption, key.clone(), &found);
        }
    }

    /// Keeps it if it is one of this tool's keys. `scope` is the host or URL that it is for.
    fn add_key(&mut self, file: &File, syntax: Syntax, tool: crate::proxy::Tool, scope: Option<&str>, found: Found) {
        let Some(blank) = Variable::key(tool, &found.name, "").filter(|_| !self.is_full(file)) else { return };
        let is_list = blank.purpose() == Purpose::Exemptions;
        let key = blank.rewritten(&file.without_cut_login(is_list, &found.value, (found.line, found.column)));
        let key = match scope {
            Some(scope) => key.scoped(scope),
            None => Some(key),
        };
        if let Some(key) = key {
            self.push(file, syntax, key, &found);
        }
    }

    fn is_full(&mut self, file: &File) -> bool {
        let is_full = self.settings.assignments.len() >= MAX_ASSIGNMENTS || self.value_bytes > MAX_VALUE_BYTES;
        if is_full {
            self.complain(&file.path, "it sets more proxy variables than proxytrace keeps");
        }
        is_full
    }

    fn push(&mut self, file: &File, syntax: Syntax, variable: Variable, found: &Found) {
        self.value_bytes += variable.value().len();
        if self.is_full(file) {
            return;
        }
        if let Some(manager) = managed::manager_of(&file.path, &file.text) {
            self.settings.managed_by = Some(manager.to_owned());
        }
        let line = Assignment {
            variable,
            path: file.path.clone(),
            line: found.line,
            column: found.column,
            syntax,
            modified: file.modified,
            dropped: found.dropped.map(str::to_owned),
            cancelled: false,
            uncertain: found.uncertain,
            derived: found.derived,
        };
        if found.value.contains('@') {
            self.files.notice_login(&line, &found.value);
        }
        self.settings.assignments.push(line);
    }
}

/// Whether a variable with this name may have a part in a route.
fn is_of_interest(name: &str) -> bool {
    Purpose::of(name).is_some() || java::holds_options(name)
}

/// Whether the name says that someone switched the file off on purpose, as `proxy.conf.disabled` does.
fn is_set_aside(path: &str) -> bool {
    let name = crate::text::file_name(path);
    let endings = ["~", ".bak", ".backup", ".disabled", ".off", ".old", ".orig", ".save"];
    if endings.iter().any(|ending| name.ends_with(ending)) || name.contains(".dpkg-") || name.contains(".ucf-") {
        return true;
    }
    // An editor on Windows adds `.txt` unasked.
    name.split_once(".conf").is_some_and(|(_, rest)| rest.starts_with(['.', '-', '_']) && rest != ".txt")
}

/// Characters with their line and column.
#[derive(Clone)]
struct Cursor<'a> {
    rest: &'a str,
    line: u32,
    column: u32,
}

impl<'a> Cursor<'a> {
    fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1, column: 1 }
    }

    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn take(&mut self) -> Option<char> {
        let c = self.peek()?;
        self.rest = &self.rest[c.len_utf8()..];
        (self.line, self.column) = if c == '\n' { (self.line + 1, 1) } else { (self.line, self.column + 1) };
        Some(c)
    }

    fn eat(&mut self, expected: char) -> bool {
        self.peek() == Some(expected) && self.take().is_some()
    }

    fn eat_text(&mut self, expected: &str) -> bool {
        self.rest.starts_with(expected) && expected.chars().all(|c| self.eat(c))
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let start = self.rest;
        while self.peek().is_some_and(&wanted) {
            self.take();
        }
        &start[..start.len() - self.rest.len()]
    }
}

const BOM: char = '\u{feff}';
const BOM_REASON: &str = "the file starts with a byte order mark, which spoils its first line";
