//! Reads the output of each chart and overlay in place of its files.

use std::{path::PathBuf, rc::Rc};

use proxytrace_core::event::Problem;

use super::{
    document::Document,
    input,
    origins::{self, Template},
    render::{Drafts, Package, Rendered, SourceFile, Tool},
};
use crate::settings::mention;

/// Each document of the output, with the number of lines before it and the template that wrote it.
pub fn documents<'a>(
    package: &Package,
    output: &'a str,
    base: &Document,
    drafts: &Drafts,
) -> Vec<(Document, &'a str, u32)> {
    let mut templates = foldhash::HashMap::default();
    let mut documents = Vec::new();
    for (text, lines_before) in input::documents(output) {
        let source = origins::helm_source(text).filter(|_| package.tool == Tool::Helm);
        let mut document = base.clone();
        document.template =
            Some(Rc::clone(templates.entry(source).or_insert_with(|| Rc::new(template(package, source, drafts)))));
        documents.push((document, text, lines_before));
    }
    documents
}

/// `source` is the path that Helm gives, which starts with the chart's name.
fn template(package: &Package, source: Option<&str>, drafts: &Drafts) -> Template {
    let inside = source.and_then(|path| path.split_once('/')).map(|(_, inside)| inside);
    let file = match inside {
        Some(inside) => package.files.iter().find(|file| file.path == package.root.join(inside)),
        None => package.files.last(),
    };
    match file {
        Some(file) => Template::new(&file.name, &package.name, &file.text(drafts).unwrap_or_default()),
        None => Template::new(&format!("{}/{}", package.name, inside.unwrap_or_default()), &package.name, ""),
    }
}

/// The real paths of the files that the output stands for. A chart's other values files are judged by themselves, unless
/// the user has chosen some.
pub fn replaced_files(package: &Package) -> impl Iterator<Item = PathBuf> {
    let is_other_values = |file: &&SourceFile| {
        let name = file.path.file_name().unwrap_or_default().to_string_lossy();
        let is_at_top = file.path.parent() == Some(&package.root);
        package.tool == Tool::Helm
            && package.values.is_empty()
            && is_at_top
            && name != "values.yaml"
            && input::may_be_values(&file.path)
    };
    package.sources().filter(move |file| !is_other_values(file)).map(|file| file.real.clone())
}

/// The problem if the user's own files name a proxy, and the output has none. A misspelt key does that.
pub fn unused_proxy(package: &Package, rendered: &Rendered, drafts: &Drafts) -> Option<Problem> {
    let own: Vec<&SourceFile> = match package.tool {
        Tool::Helm if package.values.is_empty() => {
            package.files.iter().filter(|file| file.path == package.root.join("values.yaml")).collect()
        }
        Tool::Helm => package.values.iter().collect(),
        Tool::Kustomize => package.files.iter().filter(|file| file.path.parent() == Some(&package.root)).collect(),
    };
    let (file, line) = own.into_iter().find_map(|file| Some((file, line_with_proxy(&file.text(drafts)?)?)))?;
    if rendered.origins.sources.values().any(|source| source.path == file.name)
        || line_with_proxy(&rendered.text).is_some()
    {
        return None;
    }
    let reason =
        format!("it names a proxy, and the output of {} has none: check the key, and what it applies to", package.name);
    Some(Problem::new(&file.name, reason).at(line))
}

/// The first line that sets a proxy with a URL on it, or on the next.
fn line_with_proxy(text: &str) -> Option<u32> {
    let lines: Vec<&str> = text.lines().collect();
    let has_url = |number: &u32| lines[*number as usize - 1..].iter().zip(0..2).any(|(line, _)| line.contains("://"));
    mention::lines(text).into_iter().find(has_url)
}
