//! Builds the tree from the parser's events, within limits on its size and depth.

use std::{borrow::Cow, cell::Cell, collections::HashMap, rc::Rc};

use proxytrace_core::proxy::value::HIDDEN_PIECE;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, ScanError};

use super::{
    indent::Indented,
    node::{Node, Value},
};
use crate::settings::{BOM, Position};

/// How many values one of a node's files may have, and one object of a stream, with their aliases expanded.
pub const MAX_IN_FILE: usize = 100_000;
pub const MAX_IN_OBJECT: usize = 500_000;
const MAX_DEPTH: usize = 128;
/// So much text counts as one more value.
const BYTES_PER_VALUE: usize = 256;
/// The parser numbers anchors from 1.
const NO_ANCHOR: usize = 0;

pub enum ParseError {
    /// At this line.
    Syntax(u32),
    TooLarge,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Input {
    /// A file of a node, which its reader takes as it is.
    NodeFile,
    /// Objects that are still to be applied, perhaps after a tool has filled in values.
    Objects,
}

/// A list or a map whose end has not been read yet.
struct OpenNode {
    node: Node,
    anchor: usize,
}

/// A node that has been read to its end.
struct FinishedNode {
    node: Rc<Node>,
    anchor: usize,
    /// How many values the node adds to those that are counted already.
    new_values: usize,
}

pub struct Builder<'a> {
    pub input: Input,
    /// How many lines of the file come before the text.
    pub lines_before: u32,
    /// How many more values there may be.
    pub allowance: &'a mut usize,
}

/// Why one pass over a text ended early.
enum PassError {
    Scanner(ScanError),
    ParseError(ParseError),
}

impl From<ParseError> for PassError {
    fn from(fault: ParseError) -> Self {
        Self::ParseError(fault)
    }
}

impl Builder<'_> {
    /// Reads the text again whenever a line had to be indented further, and visits each node once.
    pub fn build(&mut self, text: &str, visit: &mut dyn FnMut(Rc<Node>)) -> Result<(), ParseError> {
        // The parser would take a NUL for the end of the text.
        if let Some((before, _)) = text.split_once('\0') {
            return Err(ParseError::Syntax(before.matches('\n').count() as u32 + 1 + self.lines_before));
        }
        let mut text = Indented::new(without_surrogates(text.trim_start_matches(BOM)));
        let allowance = *self.allowance;
        let mut visited = 0;
        loop {
            let mut built = 0;
            let mut visit_new = |node| {
                built += 1;
                if built > visited {
                    visited = built;
                    visit(node);
                }
            };
            match self.parse_once(&text, &mut visit_new) {
                Ok(()) => return Ok(()),
                Err(PassError::ParseError(fault)) => return Err(fault),
                Err(PassError::Scanner(error)) if text.pad_for(&error) => *self.allowance = allowance,
                Err(PassError::Scanner(error)) => {
                    return Err(ParseError::Syntax(error.marker().line() as u32 + self.lines_before));
                }
            }
        }
    }

    /// The lines on which a template's expression stands for a value, and YAML sees only a comment.
    fn lines_with_template_comment(&self, text: &str) -> foldhash::HashSet<u32> {
        let mut found = foldhash::HashSet::default();
        // The kubelet runs no template.
        if self.input == Input::NodeFile {
            return found;
        }
        for (line, number) in text.lines().zip(self.lines_before + 1..) {
            let Some((before, comment)) = line.split_once('#') else { continue };
            if before.trim_end().ends_with(':') && comment.starts_with(['@', '{', '[', '(', '<', '%', '$']) {
                found.insert(number);
            }
        }
        found
    }

    fn position(&self, text: &Indented, marker: Marker) -> Position {
        Position { line: marker.line() as u32 + self.lines_before, column: text.column(marker) }
    }

    fn parse_once(&mut self, text: &Indented, visit: &mut dyn FnMut(Rc<Node>)) -> Result<(), PassError> {
        let max_size = match self.input {
            Input::NodeFile => MAX_IN_FILE,
            Input::Objects => MAX_IN_OBJECT,
        };
        let mut open: Vec<OpenNode> = Vec::new();
        let mut anchors: HashMap<usize, Rc<Node>> = HashMap::new();
        let mut values_in_object = 0;
        // Anchors keep the values of earlier objects in memory.
        let mut anchored_values = 0;
        let template_lines = self.lines_with_template_comment(text.as_str());
        let source = text.as_str();
        let mut lines: Option<Vec<&str>> = None;
        for event in Parser::new_from_str(source) {
            let (event, span) = event.map_err(PassError::Scanner)?;
            let start = self.position(text, span.start);
            let end = self.position(text, span.end);
            let FinishedNode { node, anchor, new_values } = match event {
                Event::Scalar(text, ScalarStyle::Plain, anchor, None)
                    if text.is_empty()
                        && let Some(key) = open_key(&open)
                        && template_lines.contains(&key.line) =>
                {
                    let after_key = Position { line: key.line, column: key.end.column + ": ".len() as u32 };
                    let unknown = Node::new(Value::Text(HIDDEN_PIECE.to_owned()), after_key, after_key);
                    FinishedNode { node: Rc::new(Node { is_filled_in: true, ..unknown }), anchor, new_values: 1 }
                }
                Event::Scalar(text, style, anchor, tag) => {
                    let has_own_tag = tag.is_some_and(|tag| !tag.is_yaml_core_schema() || tag.suffix == "binary");
                    let is_filled_in = has_own_tag && self.input == Input::Objects;
                    let is_null = !is_filled_in && style == ScalarStyle::Plain && ["", "~", "null"].contains(&&*text);
                    let is_block = matches!(style, ScalarStyle::Literal | ScalarStyle::Folded);
                    let size = 1 + text.len() / BYTES_PER_VALUE;
                    let text_start = match style {
                        ScalarStyle::Literal => {
                            let lines = lines.get_or_insert_with(|| source.lines().collect());
                            block_start(lines.get((start.line - self.lines_before) as usize..), &text, start)
                        }
                        _ => line_start(style, &text, start, end),
                    };
                    let plain = Node::new(Value::Text(text.into_owned()), start, end);
                    let node = Rc::new(Node { size, is_null, is_block, is_filled_in, text_start, ..plain });
                    FinishedNode { node, anchor, new_values: size }
                }
                Event::Alias(anchor) => {
                    let node = anchors.get(&anchor).ok_or(ParseError::Syntax(start.line))?;
                    node.mark_as_aliased();
                    FinishedNode { node: Rc::clone(node), anchor: NO_ANCHOR, new_values: node.size }
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    let OpenNode { node, anchor } = open.pop().ok_or(ParseError::Syntax(start.line))?;
                    FinishedNode { node: Rc::new(node), anchor, new_values: 1 }
                }
                Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                    return Err(ParseError::TooLarge.into());
                }
                Event::SequenceStart(anchor, _) => {
                    open.push(OpenNode { node: Node::new(Value::List(Vec::new()), start, end), anchor });
                    continue;
                }
                Event::MappingStart(anchor, _) => {
                    open.push(OpenNode { node: Node::new(Value::Map(Vec::new()), start, end), anchor });
                    continue;
                }
                _ => continue,
            };
            values_in_object += new_values;
            *self.allowance = self.allowance.checked_sub(new_values).ok_or(ParseError::TooLarge)?;
            if anchor != NO_ANCHOR {
                anchored_values += node.size;
                anchors.insert(anchor, Rc::clone(&node));
            }
            // The depth is limited because a tree is dropped by recursion.
            if values_in_object > max_size || anchored_values > max_size || node.depth > MAX_DEPTH {
                return Err(ParseError::TooLarge.into());
            }
            let is_item = self.input == Input::Objects && is_in_items(&open);
            match open.last_mut() {
                Some(parent) if !is_item => parent.node.push(node),
                _ => {
                    values_in_object = values_in_object.saturating_sub(node.size);
                    visit(node);
                }
            }
        }
        Ok(())
    }
}

impl Node {
    fn new(value: Value, start: Position, end: Position) -> Self {
        Self {
            line: start.line,
            column: start.column,
            end,
            value,
            size: 1,
            depth: 1,
            is_null: false,
            is_block: false,
            text_start: None,
            is_filled_in: false,
            is_aliased: Cell::new(false),
        }
    }

    /// A map's keys keep their meaning wherever it is repeated, except for the `value` beside a `name`.
    fn mark_as_aliased(&self) {
        // The work is done once, however many aliases there are.
        if self.is_aliased.replace(true) {
            return;
        }
        let first_item = self.items().first().map(|item| &**item);
        for part in first_item.into_iter().chain(self.at(&["value"])) {
            part.is_aliased.set(true);
        }
    }

    fn push(&mut self, child: Rc<Self>) {
        self.size += child.size;
        self.depth = self.depth.max(child.depth + 1);
        if let Value::List(children) | Value::Map(children) = &mut self.value {
            children.push(child);
        }
    }
}

/// Where the text of a block starts. `written` are the lines after its `|`.
fn block_start(written: Option<&[&str]>, text: &str, header: Position) -> Option<Position> {
    let (written, own) = written?.iter().zip(text.lines()).find(|(_, own)| !own.trim().is_empty())?;
    let indentation = written.strip_suffix(own)?.len() as u32;
    Some(Position { line: header.line + 1, column: indentation + 1 })
}

/// Where the text of a scalar starts, if it stands on one line and has no escape.
fn line_start(style: ScalarStyle, text: &str, start: Position, end: Position) -> Option<Position> {
    let quote = u32::from(style != ScalarStyle::Plain);
    let is_as_written = end.line == start.line && !text.contains(['\n', '\t']) && style != ScalarStyle::Folded;
    if is_as_written { Some(Position { column: start.column + quote, ..start }) } else { None }
}

/// The key whose value comes next.
fn open_key(open: &[OpenNode]) -> Option<&Node> {
    match &open.last()?.node.value {
        Value::Map(entries) if !entries.len().is_multiple_of(2) => entries.last().map(|key| &**key),
        _ => None,
    }
}

/// Whether the innermost of these is a list of objects: the document itself, or its `items`.
fn is_in_items(open: &[OpenNode]) -> bool {
    match open {
        [document] => matches!(document.node.value, Value::List(_)),
        [document, member] => match (&document.node.value, &member.node.value) {
            (Value::Map(entries), Value::List(_)) => entries.last().is_some_and(|key| key.text() == Some("items")),
            _ => false,
        },
        _ => false,
    }
}

/// JSON writes an emoji as two escaped surrogates, which YAML refuses. No value that is judged has an emoji.
fn without_surrogates(text: &str) -> Cow<'_, str> {
    let is_surrogate = |start: &usize| {
        let digits = text.get(start + 2..start + 6).and_then(|digits| u16::from_str_radix(digits, 16).ok());
        digits.is_some_and(|unit| (0xd800..0xe000).contains(&unit))
    };
    let mut replaced = Cow::Borrowed(text);
    for start in text.match_indices("\\u").map(|(start, _)| start).filter(is_surrogate) {
        replaced.to_mut().replace_range(start + 2..start + 6, "fffd");
    }
    replaced
}
