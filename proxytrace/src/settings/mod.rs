//! Reads the files that set proxy variables, each as its real consumer does. None is ever run.

mod docker;
pub mod env_file;
pub mod manifest;
pub mod pam;
pub mod profile;
pub mod shell;
pub mod systemd;
pub mod unit_file;
pub mod yaml;

use crate::{
    catalog::managers,
    event::{Assignment, Problem, Settings, Syntax, UnixMillis},
    proxy::{Purpose, Variable, login},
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
    fn without_cut_login(&self, name: &str, value: &str, (line, column): (u32, u32)) -> String {
        let is_list = Purpose::of(name) == Some(Purpose::Exemptions);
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
        let problem = Problem { path: path.to_owned(), reason: reason.to_owned() };
        if self.settings.problems.len() < MAX_ASSIGNMENTS && !self.settings.problems.contains(&problem) {
            self.settings.problems.push(problem);
        }
    }

    fn add(&mut self, file: &File, syntax: Syntax, found: impl IntoIterator<Item = Found>) {
        for found in found {
            if Purpose::of(&found.name).is_none() {
                continue;
            }
            let value = file.without_cut_login(&found.name, &found.value, (found.line, found.column));
            let Some(variable) = Variable::new(&found.name, &value) else { continue };
            if variable.purpose() == Purpose::ApiServer {
                continue;
            }
            self.value_bytes += variable.value().len();
            if self.settings.assignments.len() == MAX_ASSIGNMENTS || self.value_bytes > MAX_VALUE_BYTES {
                return self.complain(&file.path, "it sets more proxy variables than proxytrace keeps");
            }
            if let Some(manager) = manager_of(file) {
                self.settings.managed_by = Some(manager.to_owned());
            }
            self.settings.assignments.push(Assignment {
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
            });
        }
    }
}

/// The tool that writes this file, and would undo an edit.
fn manager_of(file: &File) -> Option<&'static str> {
    if let Some(manager) = managers().find(|manager| file.path.ends_with(manager.file)) {
        return Some(manager.name);
    }
    let head = file.text[..file.text.floor_char_boundary(400)].to_ascii_lowercase();
    let is_notice =
        |line: &str| line.trim_start_matches([BOM, ' ']).starts_with(['#', ';']) && line.contains("ansible");
    if head.lines().any(is_notice) { Some("Ansible") } else { None }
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
