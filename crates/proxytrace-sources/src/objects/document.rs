//! Where a value is written, and how much of it is known.

use std::rc::Rc;

use proxytrace_core::{event::Problem, proxy::placeholder::is_secret_reference};

use super::placeholders;
use crate::settings::{manifest::container::expansion::Expanded, yaml::Node};

/// A longer value is a file, and no variable.
const LONGEST_VALUE: usize = 128 << 10;

/// One file, or one object of a live cluster.
#[derive(Clone)]
pub struct Document {
    /// Unique among the documents of one input.
    pub number: usize,
    /// For a live object, its name.
    pub path: Rc<str>,
    /// A live object has no lines that a person could edit, and no tool fills anything in before it is applied.
    pub is_live: bool,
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
        let (line, column) = if self.is_live { (0, 0) } else { (line, column) };
        Position { path: self.path.clone(), line, column }
    }

    pub fn position(&self, node: &Node) -> Position {
        self.position_at(node.line, node.column)
    }

    /// The node's own text.
    pub fn text(&self, node: &Node) -> WrittenValue {
        self.text_of(node, if node.is_null() { Some("") } else { node.text() })
    }

    /// The value that this node stands for. `None` means that the value is unknown.
    pub fn text_of(&self, node: &Node, value: Option<&str>) -> WrittenValue {
        let value = if node.is_filled_in() { Expanded::unknown() } else { self.value(value) };
        WrittenValue { value, position: self.position(node), id: self.id(node) }
    }

    pub fn value(&self, written: Option<&str>) -> Expanded {
        match written {
            Some(text) if text.len() > LONGEST_VALUE || is_secret_reference(text) => Expanded::unknown(),
            Some(text) if self.is_live => Expanded::known(text),
            Some(text) => placeholders::hide(text),
            None => Expanded::unknown(),
        }
    }
}
