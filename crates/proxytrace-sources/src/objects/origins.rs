//! Where the values in the output of a chart or an overlay come from.

use std::rc::Rc;

use foldhash::HashMap;

use crate::settings::mention;

/// A place in a file that the user keeps.
#[derive(Clone)]
pub struct Source {
    pub path: String,
    pub line: u32,
    pub column: u32,
}

/// The sources of the values in one output, by their line and column there.
#[derive(Default)]
pub struct Origins {
    /// The folder that was rendered.
    pub folder: String,
    pub sources: HashMap<(u32, u32), Source>,
}

impl Origins {
    pub fn source_of(&self, line: u32, column: u32) -> Option<&Source> {
        self.sources.get(&(line, column))
    }
}

/// A chart's template, or the file of an overlay.
pub struct Template {
    pub path: Rc<str>,
    /// The chart's name, or the folder that was rendered.
    pub package: String,
    /// Empty if the file is not at hand, or sets no proxy.
    text: String,
    first_setting: u32,
}

impl Template {
    pub fn new(path: &str, package: &str, text: &str) -> Self {
        let first_setting = mention::lines(text).first().copied();
        let text = if first_setting.is_some() { text.to_owned() } else { String::new() };
        Self { path: Rc::from(path), package: package.to_owned(), text, first_setting: first_setting.unwrap_or(1) }
    }

    /// The line that has this value, or else the first that sets a proxy.
    pub fn place_of(&self, value: &str) -> (Rc<str>, u32) {
        let has_value = |line: &str| !value.is_empty() && line.contains(value);
        let mut from_setting = self.text.lines().zip(1..).filter(|(_, number)| *number >= self.first_setting);
        let line = from_setting.find(|(line, _)| has_value(line)).map_or(self.first_setting, |(_, number)| number);
        (self.path.clone(), line)
    }
}

/// The template that Helm names at the top of a document of its output.
pub fn helm_source(document: &str) -> Option<&str> {
    let mut lines = document.lines().map(str::trim_end).skip_while(|line| line.is_empty() || *line == "---");
    lines.next()?.strip_prefix("# Source: ").filter(|path| path.contains("/templates/"))
}
