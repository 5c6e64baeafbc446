//! Reads each file of the input as objects or as variables. Any other file is searched for proxy settings.

use std::{
    fs,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result, bail};
use foldhash::HashSet;
use proxytrace_core::text::file_name;

use super::{
    charts, compose,
    document::{Document, WrittenValue},
    folder,
    gathering::Objects,
    input::{self, Content, Format},
    origins::{self, Template},
    packages,
    render::{self, Drafts, Package, RenderOptions, Rendered, Tool},
    stores::Store,
    unjudged::FoundIn,
    workloads::{Container, Workload, display_name},
};
use crate::settings::{BOM, dotenv, manifest::container::expansion::Expanded, mention, yaml};

/// Past this many, the broken documents of a file are only counted.
const MAX_BROKEN: usize = 100;
const TOO_LARGE: &str = "past the limit: with its aliases expanded, an object may have 500,000 values, 128 levels deep";

/// Why a file is read.
#[derive(Clone, Copy, PartialEq)]
enum WhyRead {
    /// The user named it, so it is meant to hold objects or variables.
    Named,
    /// A folder has other files too, which matter only if they set a proxy.
    InFolder,
}

impl Objects {
    /// Says how the charts and overlays that follow are rendered.
    pub fn render_with(&mut self, options: RenderOptions) {
        self.options = options;
    }

    /// Reads a file, a folder, or standard input.
    pub fn add_path(&mut self, path: &Path) -> Result<()> {
        self.named = path.strip_prefix(".").unwrap_or(path).to_owned();
        let result = if path.is_dir() { self.add_folder(path) } else { self.add_named_file(path) };
        result.with_context(|| format!("cannot use {}", path.display()))
    }

    /// Keeps a file of the folders that follow from being read, such as an earlier report.
    pub fn leave_out(&mut self, path: &Path) {
        self.visited.insert(path);
    }

    fn add_folder(&mut self, path: &Path) -> Result<()> {
        let mut files = Vec::new();
        for file in folder::files(path, &mut self.visited)? {
            self.has_input = true;
            match file {
                Ok(file) => files.push(file),
                Err(problem) => self.input.problems.push(problem),
            }
        }
        for chart in files.iter().filter(|file| file.ends_with(render::CHART_FILE)) {
            let values = fs::read_to_string(chart.with_file_name("values.yaml")).unwrap_or_default();
            for root in yaml::parse(&values).into_iter().flatten() {
                self.keys_of_charts.extend(root.members().map(|(key, _)| key.to_owned()));
            }
        }
        let replaced = self.add_packages(path, &files)?;
        for file in files
            .iter()
            .filter(|file| replaced.is_empty() || !fs::canonicalize(file).is_ok_and(|real| replaced.contains(&real)))
        {
            if let Err(error) = self.add_file(file, WhyRead::InFolder) {
                self.note_unread(&input::name_of(file), &error.to_string());
            }
        }
        Ok(())
    }

    /// Reads the output of each chart and overlay among the files. Returns the real paths that need no reading then.
    fn add_packages(&mut self, folder: &Path, files: &[PathBuf]) -> Result<HashSet<PathBuf>> {
        let options = self.options.clone();
        let mut replaced = HashSet::default();
        let mut unrendered_values = Vec::new();
        render::all(&render::packages(folder, files, &options)?, &options.drafts, |package, rendered| {
            self.has_input = true;
            self.has_chart |= package.tool == Tool::Helm;
            match rendered {
                Ok(rendered) => {
                    replaced.extend(packages::replaced_files(package));
                    self.add_output(package, rendered, &options.drafts);
                }
                Err(reason) => {
                    self.note_unread(&package.name, &reason);
                    unrendered_values.extend(package.values.iter().map(|file| PathBuf::from(&file.name)));
                }
            }
        });
        for path in unrendered_values {
            self.add_named_file(&path)?;
        }
        // A base or a values file may lie in a folder that comes later.
        for path in &replaced {
            self.visited.insert(path);
        }
        Ok(replaced)
    }

    fn add_output(&mut self, package: &Package, rendered: Rendered, drafts: &Drafts) {
        self.input.problems.extend(packages::unused_proxy(package, &rendered, drafts));
        self.input.rendered.entry(rendered.command).or_default().push(package.name.clone());
        let mut base = self.new_file_document(&package.name);
        base.origins = Some(Rc::new(rendered.origins));
        for (document, text, lines_before) in packages::documents(package, &rendered.text, &base, drafts) {
            if self.add_yaml(&document, text, lines_before, "").is_err() {
                self.input
                    .problems
                    .push(document.position_at(lines_before + 1, 1).problem("its output is no YAML that can be read"));
            }
        }
    }

    fn add_named_file(&mut self, path: &Path) -> Result<()> {
        if path.is_file() && !self.visited.insert(path) {
            return Ok(());
        }
        if render::marks_package(path) && !self.add_packages(&path.with_file_name("."), &[path.to_owned()])?.is_empty()
        {
            return Ok(());
        }
        let had_input = std::mem::take(&mut self.has_input);
        let problems_before = self.input.problems.len();
        self.add_file(path, WhyRead::Named)?;
        // A command that failed before a pipe leaves such an input.
        if !self.has_input && self.input.problems.len() == problems_before {
            self.note_unread(&input::name_of(path), "it holds no Kubernetes object and no variable");
        }
        self.has_input |= had_input;
        Ok(())
    }

    fn add_file(&mut self, path: &Path, why_read: WhyRead) -> Result<()> {
        let document = self.new_file_document(&input::name_of(path));
        let format = Format::of_name(path);
        let should_parse = why_read == WhyRead::Named || format != Format::Other;
        let drafts = &self.options.drafts;
        let draft =
            if drafts.is_empty() { None } else { fs::canonicalize(path).ok().and_then(|real| drafts.get(&real)) };
        let content = match draft {
            Some(text) => Content::Text(text.trim_start_matches(BOM).to_owned()),
            None => input::read(path)?,
        };
        let text = match content {
            Content::Text(text) => text,
            Content::Binary | Content::Packed { .. } if should_parse => bail!("it is no text"),
            Content::Packed { has_setting: true } => bail!("it is packed, and may hold a proxy setting"),
            Content::Packed { has_setting: false } => return Ok(()),
            Content::Binary => {
                self.input.binary_files.push(document.path.to_string());
                return Ok(());
            }
        };
        if why_read == WhyRead::InFolder && charts::only_passes_values_on(path, &text) {
            return Ok(());
        }
        if format == Format::EnvFile || (should_parse && input::is_env_file(&text)) {
            self.add_env_file(&document, &text);
        } else if should_parse {
            self.takes_values = why_read == WhyRead::Named || input::may_be_values(path);
            self.add_documents(&document, &text, why_read)?;
            self.takes_values = false;
        } else {
            self.search_text(&document, &text, 0);
        }
        Ok(())
    }

    fn add_documents(&mut self, document: &Document, text: &str, why_read: WhyRead) -> Result<()> {
        let mut broken = 0;
        for (part, lines_before) in input::documents(text) {
            let mut own = document.clone();
            own.template = origins::helm_source(part)
                .map(|path| Rc::new(Template::new(path, path.split('/').next().unwrap_or(path), "")));
            let reason = match self.add_yaml(&own, part, lines_before, "") {
                Ok(()) => continue,
                Err(yaml::ParseError::TooLarge) if why_read == WhyRead::Named => {
                    bail!("the document at line {} is {TOO_LARGE}", lines_before + 1)
                }
                Err(yaml::ParseError::TooLarge) => format!("the document is {TOO_LARGE}"),
                Err(yaml::ParseError::Syntax(line)) if part.contains("{{") => format!(
                    "line {line} is not valid YAML: if it is a chart's template, give the output of `helm template`"
                ),
                Err(yaml::ParseError::Syntax(line)) => format!("line {line} is not valid YAML"),
            };
            let has_setting = self.search_text(document, part, lines_before);
            // A setting that the search has found is reported as a gap already.
            let would_go_unreported = why_read == WhyRead::Named && !has_setting;
            if !would_go_unreported && !is_broken_object(part) {
                continue;
            }
            broken += 1;
            if broken <= MAX_BROKEN {
                self.input.problems.push(document.position_at(lines_before + 1, 1).problem(reason));
            }
        }
        if broken > MAX_BROKEN {
            self.note_unread(&document.path, &format!("{} more of its documents are broken", broken - MAX_BROKEN));
        }
        Ok(())
    }

    /// Notes the proxy settings of a text that is not understood, and returns whether it has any.
    fn search_text(&mut self, document: &Document, text: &str, lines_before: u32) -> bool {
        let found_in = if text.contains("{{") { FoundIn::Template } else { FoundIn::OtherFile };
        let lines = mention::lines(text);
        for line in lines.iter().map(|line| line + lines_before) {
            self.input.unjudged.add(document.id_at(line, 0), document.position_at(line, 1), found_in);
            self.has_input = true;
        }
        !lines.is_empty()
    }

    fn add_env_file(&mut self, document: &Document, text: &str) {
        self.has_input |= text.contains('=');
        self.search_text(document, text, 0);
        let mut container = Container { name: display_name(file_name(&document.path)), ..Container::default() };
        let mut store = Store::empty(&document.path);
        for found in dotenv::parse(text) {
            let id = document.id_at(found.line, 0);
            let value = document.value(if found.uncertain { None } else { Some(&found.value) });
            let text = WrittenValue { value, position: document.position_at(found.line, found.column), id };
            let value = if text.value.text.contains('$') { Expanded::unknown() } else { text.value.clone() };
            store.values.insert(found.name.clone(), WrittenValue { value, ..text.clone() });
            container.add_variable(&found.name, text);
        }
        self.input.stores.add("", compose::store_name(&document.path), store);
        self.input.workloads.push(Workload::new("", "", document, document.position_at(1, 1), vec![container]));
    }
}

/// Whether a document that does not parse was meant as an object. A template is not meant to parse.
fn is_broken_object(text: &str) -> bool {
    let names_kind = |line: &str| line.starts_with("kind:") || line.contains("\"apiVersion\":");
    text.lines().any(names_kind) && !text.contains("{{") && !text.contains("{%")
}
