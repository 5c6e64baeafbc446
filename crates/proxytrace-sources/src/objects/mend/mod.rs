//! Finds the edits that could give a variable its new value where that value is kept.
//!
//! An edit may be wrong, so the caller must read the input again with it, and check the result.

#![allow(clippy::disallowed_methods, reason = "an edit counts lines to find its place, and reads no evidence")]

mod chart_keys;
mod lists;
mod new_variable;
mod options;
mod source_text;
mod values;

use std::{fs, path::PathBuf, rc::Rc};

use foldhash::HashMap;
use proxytrace_core::{event::Syntax, objects::SourceChange};
pub use source_text::SourceText;

use super::render::RenderOptions;
pub use crate::settings::edit::Splice;

/// A change to one file.
#[derive(Clone)]
pub struct Edit {
    pub file: Rc<SourceText>,
    pub splice: Splice,
}

/// The files of the input, as the drafts leave them.
pub struct Sources<'a> {
    options: &'a RenderOptions,
    /// By their names in reports. `None` for one that is no UTF-8 text.
    files: HashMap<String, Option<Rc<SourceText>>>,
}

impl<'a> Sources<'a> {
    pub fn new(options: &'a RenderOptions) -> Self {
        Self { options, files: HashMap::default() }
    }

    fn file(&mut self, name: &str) -> Option<Rc<SourceText>> {
        let read = || {
            let real: PathBuf = fs::canonicalize(name).ok().filter(|real| real.is_file())?;
            let text = self.options.drafts.get(&real).cloned().or_else(|| fs::read_to_string(&real).ok())?;
            Some(Rc::new(SourceText::new(name, real, text)))
        };
        self.files.entry(name.to_owned()).or_insert_with(read).clone()
    }

    /// The edits that may make the change, the best first. Each is meant to make it alone.
    pub fn ways(&mut self, change: &SourceChange) -> Vec<Edit> {
        let options = self.options;
        let in_chart = chart_keys::ways(change, options, &mut |name| self.file(name));
        let mut ways: Vec<Edit> = in_chart.into_iter().map(|(file, splice)| Edit { file, splice }).collect();
        // A value in a template has no key, but one beside the proxy may still be passed on.
        let old = change.old.as_ref().filter(|_| change.template.is_none());
        let line = old.unwrap_or(&change.proxy);
        let Some(file) = self.file(&line.path).filter(|file| Some(&file.name) != change.template.as_ref()) else {
            return ways;
        };
        // The output of a chart that is not in the input is no source.
        if change.template.is_some() && change.rendering.is_none() {
            return ways;
        }
        let splice = match old {
            _ if line.syntax == Syntax::JavaOption => options::set(&file, line, change),
            Some(old) => values::replace(&file, old, change),
            None => new_variable::add(&file, change),
        };
        ways.extend(splice.map(|splice| Edit { file, splice }));
        ways
    }
}
