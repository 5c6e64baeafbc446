//! Where a value is written, and how much of it is known.

use std::rc::Rc;

use proxytrace_core::event::Problem;

use super::placeholders;
use crate::{container::expansion::Expanded, settings::yaml::Node};

/// A longer value is a file, and no variable.
const LONGEST_VALUE: usize = 128 << 10;

/// One file, or one object of a live cluster.
#[derive(Clone)]
pub struct Document {
    /// No two documents of one input have the same.
    pub number: usize,
    /// For a live object, its name.
    pub path: Rc<str>,
    /// It has no lines that a person could edit, and no tool fills anything in before it is applied.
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
pub struct Spot {
    pub path: Rc<str>,
    pub line: u32,
    pub column: u32,
}

impl Spot {
    pub fn problem(&self, reason: impl Into<String>) -> Problem {
        Problem::new(&*self.path, reason).at(self.line)
    }
}

/// A variable's value.
#[derive(Clone)]
pub struct Text {
    pub value: Expanded,
    pub spot: Spot,
    pub id: ValueId,
}

impl Document {
    pub fn id_at(&self, line: u32, column: u32) -> ValueId {
        ValueId { document: self.number, line, column }
    }

    pub fn id(&self, node: &Node) -> ValueId {
        self.id_at(node.line, node.column)
    }

    pub fn spot_at(&self, line: u32, column: u32) -> Spot {
        let (line, column) = if self.is_live { (0, 0) } else { (line, column) };
        Spot { path: self.path.clone(), line, column }
    }

    pub fn spot(&self, node: &Node) -> Spot {
        self.spot_at(node.line, node.column)
    }

    /// The node's own text.
    pub fn text(&self, node: &Node) -> Text {
        self.text_of(node, if node.is_null() { Some("") } else { node.text() })
    }

    /// The value that this node stands for, which `None` says is not known.
    pub fn text_of(&self, node: &Node, value: Option<&str>) -> Text {
        let value = if node.is_filled_in() { Expanded::unknown() } else { self.value(value) };
        Text { value, spot: self.spot(node), id: self.id(node) }
    }

    pub fn value(&self, written: Option<&str>) -> Expanded {
        match written {
            Some(text) if text.len() > LONGEST_VALUE || placeholders::is_secret_reference(text) => Expanded::unknown(),
            Some(text) if self.is_live => Expanded::known(text),
            Some(text) => placeholders::hide(text),
            None => Expanded::unknown(),
        }
    }
}
