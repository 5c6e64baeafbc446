//! One value of a document, with its position, and the ways to look into it.

use std::{cell::Cell, rc::Rc};

use crate::settings::Position;

/// The key whose map, or list of maps, a map takes the rest of its entries from.
const MERGE: &str = "<<";

pub struct Node {
    pub line: u32,
    pub column: u32,
    /// The position after a scalar.
    pub end: Position,
    pub(super) value: Value,
    /// How many values the node has, with its aliases expanded.
    pub(super) size: usize,
    /// How many levels the node has, with its aliases expanded.
    pub(super) depth: usize,
    pub(super) is_null: bool,
    /// The scalar is written with `|` or `>`, so its text starts on the next line.
    pub(super) is_block: bool,
    /// Where a scalar's text starts, if its characters stand in the file as they are. Each line of a block starts there.
    pub(super) text_start: Option<Position>,
    /// A tool puts another value in its place, as a tag such as `!Ref` or ytt's `#@` asks.
    pub(super) is_filled_in: bool,
    /// An alias repeats the node, so an edit of it changes more than one value.
    pub is_aliased: Cell<bool>,
}

pub(super) enum Value {
    Text(String),
    List(Vec<Rc<Node>>),
    /// Keys and values in turn.
    Map(Vec<Rc<Node>>),
}

/// Where the text of a scalar starts. That text may be a file of its own.
#[derive(Clone, Copy)]
pub struct TextPlace {
    line: u32,
    column: u32,
    /// Otherwise the text is escaped or folded, and only its start is known.
    is_exact: bool,
}

impl TextPlace {
    /// For a text that is encoded.
    pub fn only_start(self) -> Self {
        Self { is_exact: false, ..self }
    }

    /// The line and column in the file of this line and column of the text.
    pub fn outer(self, line: u32, column: u32) -> (u32, u32) {
        if !self.is_exact {
            return (self.line, self.column);
        }
        (self.line + line.saturating_sub(1), self.column + column.saturating_sub(1))
    }
}

pub fn join_keys(first: &str, second: &str) -> String {
    if first.is_empty() || second.is_empty() || second.starts_with('[') {
        format!("{first}{second}")
    } else {
        format!("{first}.{second}")
    }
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
        path.iter()
            .try_fold(self, |node, key| node.own_member(key).or_else(|| node.merged().find_map(|map| map.at(&[key]))))
    }

    /// Each node at a dotted path, with the keys that lead to it. `*` is each item of a list, or each value of a map.
    pub fn all_at(&self, path: &str) -> Vec<(String, &Self)> {
        let mut found = vec![(String::new(), self)];
        for step in path.split('.').filter(|step| !step.is_empty()) {
            let mut next = Vec::new();
            for (keys, node) in found {
                if step != "*" {
                    next.extend(node.at(&[step]).map(|member| (join_keys(&keys, step), member)));
                    continue;
                }
                next.extend(node.items().iter().enumerate().map(|(index, item)| (format!("{keys}[{index}]"), &**item)));
                next.extend(node.members().map(|(key, member)| (join_keys(&keys, key), member)));
            }
            found = next;
        }
        found
    }

    /// Where a scalar's text stands in the file.
    pub fn text_place(&self) -> TextPlace {
        let start = self.text_start.unwrap_or(Position { line: self.line, column: self.column });
        TextPlace { line: start.line, column: start.column, is_exact: self.text_start.is_some() }
    }

    /// The last line that the node has text on.
    pub fn last_line(&self) -> u32 {
        match &self.value {
            Value::Text(text) if self.is_block => self.line + text.trim_end().lines().count() as u32,
            Value::Text(text) if text.is_empty() && self.is_null => 0,
            Value::Text(_) => self.end.line,
            Value::List(children) | Value::Map(children) => {
                children.iter().map(|child| child.last_line()).max().unwrap_or(0).max(self.line)
            }
        }
    }

    pub fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    /// The value of a key that is written in this map, and not merged in.
    fn own_member(&self, key: &str) -> Option<&Self> {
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

    /// The maps that this map merges in. Of two with the same key, the first wins.
    fn merged(&self) -> impl DoubleEndedIterator<Item = &Self> {
        let merged = self.own_member(MERGE);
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
    pub fn scalar_at(&self, line: u32, column: u32) -> Option<&Self> {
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
