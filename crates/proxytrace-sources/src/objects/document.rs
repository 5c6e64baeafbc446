//! Where a value is written, and how much of it is known.

use std::{cell::Cell, rc::Rc};

use proxytrace_core::proxy::value::is_redacted;
use proxytrace_core::{event::Problem, proxy::placeholder::is_secret_reference};

use super::{
    origins::{Origins, Template},
    placeholders,
};
use crate::settings::{
    manifest::container::expansion::Expanded,
    yaml::{Node, TextPlace},
};

/// A longer value is a file, and no variable.
const LONGEST_VALUE: usize = 128 << 10;

/// One file, or one object of a live cluster.
#[derive(Clone)]
pub struct Document {
    /// Unique among the documents of one input.
    number: usize,
    counter: Counter,
    /// For a live object, its name.
    pub path: Rc<str>,
    /// A live object has no lines that a person could edit, and no tool fills anything in before it is applied.
    pub is_live: bool,
    /// For a text within a value, the document of that value and its place there.
    host: Option<Rc<(Document, TextPlace)>>,
    /// What generated the document, if that is known.
    pub template: Option<Rc<Template>>,
    /// If proxytrace has rendered the document, where its values come from.
    pub origins: Option<Rc<Origins>>,
    /// It changes an object that may have further variables.
    pub is_patch: bool,
}

/// Numbers the documents of one input.
#[derive(Clone, Default)]
pub struct Counter(Rc<Cell<usize>>);

impl Counter {
    pub fn new_document(&self, path: &str) -> Document {
        let number = self.0.replace(self.0.get() + 1);
        Document {
            number,
            counter: self.clone(),
            path: Rc::from(path),
            is_live: false,
            host: None,
            template: None,
            origins: None,
            is_patch: false,
        }
    }
}

/// Tells one value from every other in the input.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId {
    document: usize,
    line: u32,
    column: u32,
}

/// Where something is written. In a live cluster the path names the object, and the line is 0.
#[derive(Clone)]
pub struct Position {
    pub path: Rc<str>,
    pub line: u32,
    pub column: u32,
    /// What generated it, unless this is the place of its source.
    pub template: Option<Rc<Template>>,
    /// A YAML alias repeats what is written here.
    pub is_aliased: bool,
}

impl Position {
    /// Whether this is in an object of a live cluster, which has no lines to edit.
    pub fn is_live(&self) -> bool {
        self.line == 0
    }

    pub fn problem(&self, reason: impl Into<String>) -> Problem {
        Problem::new(&*self.path, reason).at(self.line)
    }
}

/// A variable's value, and where it is written.
#[derive(Clone)]
pub struct WrittenValue {
    pub value: Expanded,
    pub position: Position,
    pub id: ValueId,
}

impl Document {
    pub fn id_at(&self, line: u32, column: u32) -> ValueId {
        ValueId { document: self.number, line, column }
    }

    pub fn id(&self, node: &Node) -> ValueId {
        self.id_at(node.line, node.column)
    }

    pub fn position_at(&self, line: u32, column: u32) -> Position {
        if let Some((host, place)) = self.host.as_deref() {
            let (line, column) = place.outer(line, column);
            return host.position_at(line, column);
        }
        let (line, column) = if self.is_live { (0, 0) } else { (line, column) };
        let here =
            Position { path: self.path.clone(), line, column, template: self.template.clone(), is_aliased: false };
        let Some(origins) = &self.origins else { return here };
        if let Some(source) = origins.source_of(line, column) {
            return Position {
                path: Rc::from(&*source.path),
                line: source.line,
                column: source.column,
                template: None,
                ..here
            };
        }
        // Nobody can open the rendered text, so its template stands for it.
        let (path, line) = self.template.as_ref().map_or((here.path.clone(), 1), |template| template.place_of(""));
        Position { path, line, column: 1, ..here }
    }

    /// The document for a text that stands at this place of this one.
    pub fn embedded(&self, place: TextPlace) -> Self {
        let host = Some(Rc::new((self.clone(), place)));
        Self {
            is_live: self.is_live,
            host,
            template: self.template.clone(),
            origins: self.origins.clone(),
            ..self.counter.new_document(&self.path)
        }
    }

    pub fn position(&self, node: &Node) -> Position {
        Position { is_aliased: node.is_aliased.get(), ..self.position_at(node.line, node.column) }
    }

    /// The node's own text.
    pub fn text(&self, node: &Node) -> WrittenValue {
        self.text_of(node, if node.is_null() { Some("") } else { node.text() })
    }

    /// The value that this node stands for. `None` means that the value is unknown.
    pub fn text_of(&self, node: &Node, value: Option<&str>) -> WrittenValue {
        let mut position = self.position(node);
        if let (Some(template), Some(_), Some(text)) = (&position.template, &self.origins, value) {
            (position.path, position.line) = template.place_of(text);
        }
        let value = if node.is_filled_in() { Expanded::unknown() } else { self.value(value) };
        WrittenValue { value, position, id: self.id(node) }
    }

    pub fn value(&self, written: Option<&str>) -> Expanded {
        match written {
            Some(text) if text.len() > LONGEST_VALUE || is_secret_reference(text) => Expanded::unknown(),
            // A support bundle's collector may have blanked out a part of a live value.
            Some(text) if self.is_live && !is_redacted(text) => Expanded::known(text),
            Some(text) => placeholders::hide(text),
            None => Expanded::unknown(),
        }
    }
}
