//! A YAML tree that remembers positions. Aliases share their anchor's node and never expand.

mod indent;
pub mod mentions;

use std::{borrow::Cow, collections::HashMap, rc::Rc};

use indent::Indented;
use proxytrace_core::proxy::value::HIDDEN_PIECE;
use saphyr_parser::{Event, Parser, ScalarStyle, ScanError};

const MAX_DEPTH: usize = 128;
/// How many values one of a node's files may have, and one object of a stream, with their aliases expanded.
const MAX_IN_FILE: usize = 100_000;
const MAX_IN_OBJECT: usize = 500_000;
/// So much text counts as one more value.
const BYTES_PER_VALUE: usize = 256;
/// The key whose map, or list of maps, a map takes the rest of its entries from.
const MERGE: &str = "<<";

pub struct Node {
    pub line: u32,
    pub column: u32,
    /// The line and column after a scalar.
    pub(super) end: (u32, u32),
    value: Value,
    /// How many values and levels it has, with its aliases expanded.
    size: usize,
    depth: usize,
    is_null: bool,
    /// It is written with `|` or `>`, so its text starts on the next line.
    is_block: bool,
    /// A tool puts another value in its place, as a tag such as `!Ref` or ytt's `#@` asks.
    is_filled_in: bool,
}

enum Value {
    Text(String),
    List(Vec<Rc<Node>>),
    /// Keys and values in turn.
    Map(Vec<Rc<Node>>),
}

impl Node {
    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn items(&self) -> &[Rc<Self>] {
        if let Value::List(items) = &self.value { items } else { &[] }
    }

    /// A scalar, or the scalars of a list.
    pub fn texts(&self) -> Vec<&str> {
        self.text().into_iter().chain(self.items().iter().filter_map(|item| item.text())).collect()
    }

    pub fn at(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |node, key| node.own(key).or_else(|| node.merged().find_map(|map| map.at(&[key]))))
    }

    fn own(&self, key: &str) -> Option<&Self> {
        self.own_members().rfind(|(own, _)| *own == key).map(|(_, value)| value)
    }

    fn own_members(&self) -> impl DoubleEndedIterator<Item = (&str, &Self)> {
        self.entries().filter_map(|(key, value)| Some((key.text()?, value)))
    }

    /// A map as it is written: also with repeated keys, merges, and keys that are no text.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (&Self, &Self)> {
        let entries = if let Value::Map(entries) = &self.value { &entries[..] } else { &[] };
        entries.chunks_exact(2).map(|entry| (&*entry[0], &*entry[1]))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    /// Whether it is a template's `{{ … }}` without quotes, which YAML reads as a map within a map's key.
    pub fn is_template(&self) -> bool {
        self.entries().any(|(key, _)| key.is_map())
    }

    /// Whether it is null, an empty text, an empty list or an empty map.
    pub fn is_empty(&self) -> bool {
        match &self.value {
            Value::Text(text) => self.is_null || (text.trim().is_empty() && !self.is_filled_in),
            Value::List(children) | Value::Map(children) => children.is_empty(),
        }
    }

    /// The first has the last word.
    fn merged(&self) -> impl DoubleEndedIterator<Item = &Self> {
        let merged = self.own(MERGE);
        merged.into_iter().chain(merged.into_iter().flat_map(|list| list.items()).map(|map| &**map))
    }

    /// A map's keys and values. Of two with one key, the later counts.
    pub fn members(&self) -> impl Iterator<Item = (&str, &Self)> {
        let merged: Vec<_> = self.merged().rev().flat_map(|map| map.members().collect::<Vec<_>>()).collect();
        merged.into_iter().chain(self.own_members().filter(|(key, _)| *key != MERGE))
    }

    pub fn is_null(&self) -> bool {
        self.is_null
    }

    pub fn is_filled_in(&self) -> bool {
        self.is_filled_in
    }

    /// The keys of a map.
    pub fn keys(&self) -> impl Iterator<Item = &Self> {
        self.entries().map(|(key, _)| key)
    }

    /// The scalar that starts here.
    pub(super) fn scalar_at(&self, line: u32, column: u32) -> Option<&Self> {
        let mut seen = foldhash::HashSet::default();
        let mut open = vec![self];
        while let Some(node) = open.pop() {
            match &node.value {
                Value::Text(_) if (node.line, node.column) == (line, column) => return Some(node),
                // An alias leads to a node again.
                Value::List(children) | Value::Map(children) if seen.insert(std::ptr::from_ref(node)) => {
                    open.extend(children.iter().map(|child| &**child));
                }
                _ => {}
            }
        }
        None
    }

    pub fn text_at(&self, path: &[&str]) -> Option<&str> {
        self.at(path)?.text()
    }
}

/// The documents, or why there are none. The reason never quotes the file.
pub fn parse(text: &str) -> Result<Vec<Rc<Node>>, String> {
    let (mut documents, mut allowance) = (Vec::new(), MAX_IN_FILE);
    let mut builder =
        Builder { lines_before: 0, is_of_objects: false, max_size: MAX_IN_FILE, allowance: &mut allowance };
    match builder.build(text, &mut |document| documents.push(document)) {
        Ok(()) => Ok(documents),
        Err(Fault::Syntax(line)) => Err(format!("line {line} is not valid YAML")),
        Err(Fault::TooLarge) => Err("it is larger or deeper than proxytrace reads".to_owned()),
    }
}

pub enum Fault {
    /// At this line.
    Syntax(u32),
    TooLarge,
}

/// Reads Kubernetes objects, and keeps only one in memory. Aliases may add only so much to all of them together.
pub struct Stream {
    allowance: usize,
}

impl Default for Stream {
    fn default() -> Self {
        Self { allowance: MAX_IN_OBJECT }
    }
}

impl Stream {
    /// Hands `visit` each document, and before a list each of its `items`.
    pub fn read(&mut self, text: &str, lines_before: u32, visit: &mut dyn FnMut(&Node)) -> Result<(), Fault> {
        self.allowance += text.len();
        let mut builder =
            Builder { lines_before, is_of_objects: true, max_size: MAX_IN_OBJECT, allowance: &mut self.allowance };
        builder.build(text, &mut |object| visit(&object))
    }
}

struct Builder<'a> {
    lines_before: u32,
    /// It reads objects that are still to be applied, and not a file of a node.
    is_of_objects: bool,
    max_size: usize,
    /// How many more values there may be.
    allowance: &'a mut usize,
}

/// Why one pass over a text ended early.
enum Stop {
    Scanner(ScanError),
    Fault(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

impl Builder<'_> {
    /// Reads the text again whenever a line had to be indented further, and visits each node once.
    fn build(&mut self, text: &str, visit: &mut dyn FnMut(Rc<Node>)) -> Result<(), Fault> {
        // The parser would take it for the end of the text.
        if let Some((before, _)) = text.split_once('\0') {
            return Err(Fault::Syntax(before.matches('\n').count() as u32 + 1 + self.lines_before));
        }
        let mut text = Indented::new(without_surrogates(text.trim_start_matches(super::BOM)));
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
            match self.pass(&text, &mut visit_new) {
                Ok(()) => return Ok(()),
                Err(Stop::Fault(fault)) => return Err(fault),
                Err(Stop::Scanner(error)) if text.mend(&error) => *self.allowance = allowance,
                Err(Stop::Scanner(error)) => {
                    return Err(Fault::Syntax(error.marker().line() as u32 + self.lines_before));
                }
            }
        }
    }

    /// The lines on which a template's expression stands for a value, and YAML sees only a comment.
    fn lines_with_template_comment(&self, text: &str) -> foldhash::HashSet<u32> {
        let mut found = foldhash::HashSet::default();
        // The kubelet runs no template.
        if !self.is_of_objects {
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

    fn pass(&mut self, text: &Indented, visit: &mut dyn FnMut(Rc<Node>)) -> Result<(), Stop> {
        let (mut open, mut anchors) = (Vec::<(Node, usize)>::new(), HashMap::<usize, Rc<Node>>::new());
        // The values of the object in hand, and those that anchors keep from earlier ones.
        let (mut held, mut anchored) = (0, 0);
        let template_lines = self.lines_with_template_comment(text.as_str());
        for event in Parser::new_from_str(text.as_str()) {
            let (event, span) = event.map_err(Stop::Scanner)?;
            let position =
                |marker: saphyr_parser::Marker| (marker.line() as u32 + self.lines_before, text.column(marker));
            let ((line, column), end) = (position(span.start), position(span.end));
            let node = |value| Node {
                line,
                column,
                end,
                value,
                size: 1,
                depth: 1,
                is_null: false,
                is_block: false,
                is_filled_in: false,
            };
            let (done, anchor, added) = match event {
                Event::Scalar(text, ScalarStyle::Plain, anchor, None)
                    if text.is_empty()
                        && let Some(key) = open_key(&open)
                        && template_lines.contains(&key.line) =>
                {
                    let (line, column) = (key.line, key.end.1 + ": ".len() as u32);
                    let unknown = node(Value::Text(HIDDEN_PIECE.to_owned()));
                    (Rc::new(Node { line, column, end: (line, column), is_filled_in: true, ..unknown }), anchor, 1)
                }
                Event::Scalar(text, style, anchor, tag) => {
                    let has_own_tag = tag.is_some_and(|tag| !tag.is_yaml_core_schema() || tag.suffix == "binary");
                    let is_filled_in = has_own_tag && self.is_of_objects;
                    let is_null = !is_filled_in && style == ScalarStyle::Plain && ["", "~", "null"].contains(&&*text);
                    let is_block = matches!(style, ScalarStyle::Literal | ScalarStyle::Folded);
                    let size = 1 + text.len() / BYTES_PER_VALUE;
                    (
                        Rc::new(Node { size, is_null, is_block, is_filled_in, ..node(Value::Text(text.into_owned())) }),
                        anchor,
                        size,
                    )
                }
                Event::Alias(anchor) => {
                    let anchored = anchors.get(&anchor).ok_or(Fault::Syntax(line))?;
                    (anchored.clone(), 0, anchored.size)
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    let (node, anchor) = open.pop().ok_or(Fault::Syntax(line))?;
                    (Rc::new(node), anchor, 1)
                }
                Event::SequenceStart(..) | Event::MappingStart(..) if open.len() == MAX_DEPTH => {
                    return Err(Fault::TooLarge.into());
                }
                Event::SequenceStart(anchor, _) => {
                    open.push((node(Value::List(Vec::new())), anchor));
                    continue;
                }
                Event::MappingStart(anchor, _) => {
                    open.push((node(Value::Map(Vec::new())), anchor));
                    continue;
                }
                _ => continue,
            };
            held += added;
            *self.allowance = self.allowance.checked_sub(added).ok_or(Fault::TooLarge)?;
            if anchor != 0 {
                anchored += done.size;
                anchors.insert(anchor, Rc::clone(&done));
            }
            // A tree is dropped by recursion.
            if held > self.max_size || anchored > self.max_size || done.depth > MAX_DEPTH {
                return Err(Fault::TooLarge.into());
            }
            let is_item = self.is_of_objects && is_in_items(&open);
            match open.last_mut().filter(|_| !is_item) {
                Some((parent, _)) => parent.push(done),
                None => {
                    held = held.saturating_sub(done.size);
                    visit(done);
                }
            }
        }
        Ok(())
    }
}

impl Node {
    fn push(&mut self, child: Rc<Self>) {
        self.size += child.size;
        self.depth = self.depth.max(child.depth + 1);
        if let Value::List(children) | Value::Map(children) = &mut self.value {
            children.push(child);
        }
    }
}

/// The key whose value comes next.
fn open_key(open: &[(Node, usize)]) -> Option<&Node> {
    match &open.last()?.0.value {
        Value::Map(entries) if !entries.len().is_multiple_of(2) => entries.last().map(|key| &**key),
        _ => None,
    }
}

/// Whether the innermost of these is a list of objects: the document itself, or its `items`.
fn is_in_items(open: &[(Node, usize)]) -> bool {
    match open {
        [(Node { value: Value::List(_), .. }, _)] => true,
        [(Node { value: Value::Map(entries), .. }, _), (Node { value: Value::List(_), .. }, _)] => {
            entries.last().is_some_and(|key| key.text() == Some("items"))
        }
        _ => false,
    }
}

/// JSON writes an emoji as two escapes, which YAML has not. Nothing that is judged has one.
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
