//! A YAML tree that remembers positions. Aliases share their anchor's node and never expand.

use std::{collections::HashMap, rc::Rc};

use saphyr_parser::{Event, Parser};

const MAX_DEPTH: usize = 64;
const MAX_NODES: usize = 100_000;

pub struct Node {
    pub line: u32,
    pub column: u32,
    /// The line and column after a scalar.
    pub(super) end: (u32, u32),
    value: Value,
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
        path.iter().try_fold(self, |node, key| {
            let Value::Map(entries) = &node.value else { return None };
            entries.chunks_exact(2).rfind(|entry| entry[0].text() == Some(key)).map(|entry| &*entry[1])
        })
    }

    /// The keys of a map.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &Self> {
        let entries = if let Value::Map(entries) = &self.value { &entries[..] } else { &[] };
        entries.iter().step_by(2).map(|key| &**key)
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
    let (mut documents, mut open, mut anchors) = (Vec::new(), Vec::<(Node, usize)>::new(), HashMap::new());
    for (count, event) in Parser::new_from_str(text.trim_start_matches(super::BOM)).enumerate() {
        let (event, span) = event.map_err(|error| format!("line {} is not valid YAML", error.marker().line()))?;
        if count > MAX_NODES || open.len() > MAX_DEPTH {
            return Err("it is larger or deeper than proxytrace reads".to_owned());
        }
        let end = (span.end.line() as u32, span.end.col() as u32 + 1);
        let node = |value| Node { line: span.start.line() as u32, column: span.start.col() as u32 + 1, end, value };
        let done = match event {
            Event::Scalar(text, _, anchor, _) => Some((Rc::new(node(Value::Text(text.into_owned()))), anchor)),
            Event::Alias(anchor) => {
                Some((anchors.get(&anchor).cloned().unwrap_or_else(|| Rc::new(node(Value::List(Vec::new())))), 0))
            }
            Event::SequenceEnd | Event::MappingEnd => open.pop().map(|(node, anchor)| (Rc::new(node), anchor)),
            Event::SequenceStart(anchor, _) => {
                open.push((node(Value::List(Vec::new())), anchor));
                None
            }
            Event::MappingStart(anchor, _) => {
                open.push((node(Value::Map(Vec::new())), anchor));
                None
            }
            _ => None,
        };
        let Some((done, anchor)) = done else { continue };
        // A chain of anchors is as deep as it is long, and is dropped by recursion.
        if anchor != 0 && anchors.len() < MAX_DEPTH {
            anchors.insert(anchor, Rc::clone(&done));
        }
        match open.last_mut() {
            Some((Node { value: Value::List(children) | Value::Map(children), .. }, _)) => children.push(done),
            _ => documents.push(done),
        }
    }
    Ok(documents)
}
