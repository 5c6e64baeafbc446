//! Parses YAML and JSON as Kubernetes does, into a tree that remembers positions. Aliases share their anchor's node and
//! never expand.
//!
//! ```text
//! env:
//! - {name: HTTPS_PROXY, value: &proxy "http://proxy.example:3128"}
//! - {name: https_proxy, value: *proxy}
//! ```

mod builder;
mod indent;
pub(crate) mod mentions;
pub(crate) mod misspelt;
mod node;

use std::rc::Rc;

pub use builder::ParseError;
use builder::{Builder, Input, MAX_IN_FILE, MAX_IN_OBJECT};
pub use node::{Node, TextPlace, join_keys};

/// The documents, or why there are none. The reason never quotes the file.
pub fn parse(text: &str) -> Result<Vec<Rc<Node>>, String> {
    let mut documents = Vec::new();
    let mut allowance = MAX_IN_FILE;
    let mut builder = Builder { input: Input::NodeFile, lines_before: 0, allowance: &mut allowance };
    match builder.build(text, &mut |document| documents.push(document)) {
        Ok(()) => Ok(documents),
        Err(ParseError::Syntax(line)) => Err(format!("line {line} is not valid YAML")),
        Err(ParseError::TooLarge) => Err("it is larger or deeper than proxytrace reads".to_owned()),
    }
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
    pub fn read(&mut self, text: &str, lines_before: u32, visit: &mut dyn FnMut(&Node)) -> Result<(), ParseError> {
        self.allowance += text.len();
        let mut builder = Builder { input: Input::Objects, lines_before, allowance: &mut self.allowance };
        builder.build(text, &mut |object| visit(&object))
    }
}
