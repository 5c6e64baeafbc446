//! A chart or an overlay, with every file that its output is made from.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Component, Path, PathBuf},
};

use proxytrace_core::text::shell_word;

/// The name that Helm gives a release when it has none.
pub const DEFAULT_RELEASE: &str = "release-name";

/// New texts for some files, by their real paths.
pub type Drafts = BTreeMap<PathBuf, String>;

/// What the user says about rendering.
#[derive(Clone, Default)]
pub struct RenderOptions {
    /// A chart's values files. A later one wins.
    pub values: Vec<PathBuf>,
    pub release: Option<String>,
    /// The input is read as if its files had these texts.
    pub drafts: Drafts,
    /// The values that are no proxy's are counted too, so that two readings can be compared.
    pub counts_other_values: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Helm,
    Kustomize,
}

pub struct Package {
    pub tool: Tool,
    /// The folder as reports show it.
    pub name: String,
    /// The folder's real path.
    pub root: PathBuf,
    /// The files that the tool reads in or near the folder.
    pub files: Vec<SourceFile>,
    /// The user's own values for a chart.
    pub values: Vec<SourceFile>,
    pub release: Option<String>,
    /// Why it must not be rendered here, and what to run by hand.
    pub obstacle: Option<String>,
}

#[derive(Clone)]
pub struct SourceFile {
    /// The absolute path at which the tool looks for it.
    pub path: PathBuf,
    pub real: PathBuf,
    /// The path as reports show it.
    pub name: String,
}

impl SourceFile {
    /// A relative name is shown if `is_relative`, as the user gave one.
    pub fn new(path: PathBuf, is_relative: bool) -> io::Result<Self> {
        let real = fs::canonicalize(&path)?;
        Ok(Self { name: shown(&real, is_relative), path, real })
    }

    /// `None` for a file that is no text.
    pub fn text(&self, drafts: &Drafts) -> Option<String> {
        drafts.get(&self.real).cloned().or_else(|| fs::read_to_string(&self.real).ok())
    }
}

impl Package {
    /// The command that renders it by hand.
    pub fn command(&self) -> String {
        if self.tool == Tool::Kustomize {
            return format!("kustomize build {}", shell_word(&self.name));
        }
        let values: String = self.values.iter().map(|file| format!(" --values {}", shell_word(&file.name))).collect();
        format!("helm template {}{values}", shell_word(&self.name))
    }

    /// Every file. Of two that give one value, the later counts.
    pub fn sources(&self) -> impl DoubleEndedIterator<Item = &SourceFile> {
        self.files.iter().chain(&self.values)
    }
}

/// A real path as reports show it.
pub fn shown(real: &Path, is_relative: bool) -> String {
    let here = std::env::current_dir().and_then(fs::canonicalize).ok().filter(|_| is_relative);
    let Some(here) = here else { return real.to_string_lossy().into_owned() };
    let shared = here.components().zip(real.components()).take_while(|(first, second)| first == second).count();
    let up = here.components().skip(shared).map(|_| Component::ParentDir);
    let relative: PathBuf = up.chain(real.components().skip(shared)).collect();
    if relative.as_os_str().is_empty() { ".".to_owned() } else { relative.to_string_lossy().into_owned() }
}

/// The path without `.` and `..`, as kustomize makes it before it follows any link.
pub fn cleaned(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            clean.pop();
        } else {
            clean.push(component);
        }
    }
    clean
}
