//! Hands the files and the commands that a definition holds to the readers of a node's files.

use std::{cell::RefCell, collections::BTreeMap, io::Read};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::read::MultiGzDecoder;
use proxytrace_core::{
    catalog::{self, formats::USUAL_UNITS},
    event::{Assignment, Consumer, ConsumerKind, Problem, Settings, Syntax},
    proxy::{Purpose, value::HIDDEN_PIECE},
    text::distinct,
};

use super::{
    document::{Document, ValueId},
    placeholders,
};
use crate::settings::{File, Files, Listing, profile, shell, systemd, tools, yaml::Node};

const MAX_UNPACKED_BYTES: u64 = 1 << 20;
const SCRIPT: &str = "/commands";
const HOME: &str = "/root";

/// A file, which may be put together from several values.
#[derive(Default)]
struct EmbeddedFile {
    text: String,
    pieces: Vec<Piece>,
}

struct Piece {
    lines_before: u32,
    document: Document,
    id: ValueId,
}

/// The files that a definition would write on a node.
#[derive(Default)]
pub struct EmbeddedFiles {
    files: BTreeMap<String, EmbeddedFile>,
    /// The paths that a reader has asked for.
    opened: RefCell<Vec<String>>,
}

impl EmbeddedFiles {
    /// Adds each item that has a `path` and a `content` which can be decoded.
    pub fn add_files(&mut self, document: &Document, list: &Node) {
        for item in list.items() {
            let (Some(path), Some(content)) = (item.text_at(&["path"]), item.at(&["content"])) else { continue };
            let encoding = item.text_at(&["encoding"]).unwrap_or_default();
            let Some(text) = content.text().filter(|_| !content.is_filled_in()).and_then(|text| decode(text, encoding))
            else {
                continue;
            };
            if item.text_at(&["append"]) != Some("true") {
                self.files.remove(path);
            }
            self.append(path, document, content, &text);
        }
    }

    fn append(&mut self, path: &str, document: &Document, node: &Node, text: &str) {
        let place = if node.text() == Some(text) { node.text_place() } else { node.text_place().only_start() };
        let file = self.files.entry(path.to_owned()).or_default();
        let lines_before = file.text.matches('\n').count() as u32;
        file.pieces.push(Piece { lines_before, document: document.embedded(place), id: document.id(node) });
        file.text += text;
        if !text.ends_with('\n') {
            file.text.push('\n');
        }
    }

    /// The variables that a script of these lines ends with.
    pub fn read_script(&mut self, document: &Document, lines: &Node) -> Settings {
        self.files.remove(SCRIPT);
        for line in lines.items().iter().filter(|line| !line.is_filled_in()) {
            if let Some(text) = line.text() {
                self.append(SCRIPT, document, line, text);
            }
        }
        let consumer = Consumer { kind: ConsumerKind::Shell, name: SCRIPT.to_owned(), root: None };
        self.located(shell::read_script(self, SCRIPT, consumer))
    }

    /// The settings of the login, and of each unit and tool that has some.
    pub fn read_node(&self) -> Vec<Settings> {
        let mut all = vec![profile::read(self, HOME)];
        let named = systemd::names(self, &mut Vec::new());
        for name in distinct(catalog::units().map(|unit| unit.name).chain(named.iter().map(String::as_str))) {
            let settings = systemd::read(self, name, None).settings;
            let has_own_line = settings.assignments.iter().any(|line| line.syntax != Syntax::Manager);
            if has_own_line || named.contains(name) || USUAL_UNITS.contains(&name) {
                all.push(settings);
            }
        }
        all.extend(tools::all().map(|tool| tools::read(self, tool, 0, HOME)));
        all.into_iter().map(|settings| self.located(settings)).collect()
    }

    /// The YAML files that no reader has asked for, such as kubeadm's configuration.
    pub fn manifests(&self) -> impl Iterator<Item = (&Document, ValueId, &str)> {
        let is_manifest = |path: &&String| {
            (path.ends_with(".yaml") || path.ends_with(".yml")) && !self.opened.borrow().contains(path)
        };
        let files = self.files.iter().filter(move |(path, file)| is_manifest(path) && file.pieces.len() == 1);
        files.map(|(_, file)| (&file.pieces[0].document, file.pieces[0].id, file.text.as_str()))
    }

    /// The values that a reader has read. It reports itself what it did not understand in them.
    pub fn opened_values(&self) -> Vec<ValueId> {
        let opened = self.opened.borrow();
        opened
            .iter()
            .filter_map(|path| self.files.get(path))
            .flat_map(|file| &file.pieces)
            .map(|piece| piece.id)
            .collect()
    }

    /// The settings, with each line at its place in the definition.
    fn located(&self, mut settings: Settings) -> Settings {
        let lines = std::mem::take(&mut settings.assignments);
        settings.assignments = lines.into_iter().filter_map(|line| self.locate(line)).collect();
        for problem in &mut settings.problems {
            let line = problem.line.unwrap_or(1);
            if let Some(piece) = self.piece_at(&problem.path, line) {
                *problem = piece.document.position_at(line - piece.lines_before, 1).problem(&problem.reason);
            }
        }
        settings
    }

    fn piece_at(&self, path: &str, line: u32) -> Option<&Piece> {
        self.files.get(path)?.pieces.iter().rfind(|piece| piece.lines_before < line)
    }

    fn locate(&self, mut line: Assignment) -> Option<Assignment> {
        let piece = self.piece_at(&line.path, line.line)?;
        let written = self.files[&line.path].text.lines().nth(line.line as usize - 1)?;
        let written: String = written.chars().skip((line.column as usize).saturating_sub(1)).collect();
        // The tool that applies the definition fills these in, so the file's reader never meets them.
        let value = written.trim_start_matches(['"', '\'']).split(['"', '\'']).next().unwrap_or_default();
        let has_placeholder =
            value.contains("{{") || (line.syntax != Syntax::Shell && !placeholders::hide(value).is_certain);
        if has_placeholder {
            if line.dropped.is_some() {
                return None;
            }
            let is_list = line.variable.purpose() == Purpose::Exemptions;
            let known = if is_list { placeholders::hide(value).text } else { HIDDEN_PIECE.to_owned() };
            line.variable = line.variable.rewritten(known.split(' ').next().unwrap_or_default());
            line.uncertain = true;
        }
        let position = piece.document.position_at(line.line - piece.lines_before, line.column);
        Some(Assignment { path: position.path.to_string(), line: position.line, column: position.column, ..line })
    }
}

impl Files for EmbeddedFiles {
    fn read(&self, path: &str) -> Result<Option<File>, Problem> {
        let Some(file) = self.files.get(path) else { return Ok(None) };
        self.opened.borrow_mut().push(path.to_owned());
        Ok(Some(File::new(path, &file.text, 0)))
    }

    fn list(&self, directory: &str) -> Listing {
        let below = self.files.keys().filter_map(|path| path.strip_prefix(directory)?.strip_prefix('/'));
        Listing::new(below.filter_map(|rest| rest.split('/').next()).map(str::to_owned).collect(), None)
    }
}

/// `None` if the text is not what its encoding says.
fn decode(text: &str, encoding: &str) -> Option<String> {
    let encoding = encoding.to_ascii_lowercase();
    if !encoding.ends_with("64") {
        return if encoding.starts_with("gz") { None } else { Some(text.to_owned()) };
    }
    let mut bytes = STANDARD.decode(text.split_whitespace().collect::<String>()).ok()?;
    if encoding.starts_with("gz") {
        let packed = std::mem::take(&mut bytes);
        MultiGzDecoder::new(&packed[..]).take(MAX_UNPACKED_BYTES + 1).read_to_end(&mut bytes).ok()?;
    }
    String::from_utf8(bytes).ok().filter(|text| text.len() as u64 <= MAX_UNPACKED_BYTES)
}
