//! Follows a kustomization to every file that it is built from, and finds whatever kustomize would download.
//!
//! No flag keeps kustomize from fetching a URL, wherever a path may stand.

use std::path::{Path, PathBuf};

use foldhash::HashSet;
use proxytrace_core::catalog::objects::KIND;

use super::package::{Drafts, SourceFile, cleaned};
use crate::settings::yaml::{self, Node};

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The keys whose values are paths, in lower case. kustomize reads keys in any case.
const PATH_KEYS: [&str; 12] = [
    "resources",
    "bases",
    "components",
    "crds",
    "configurations",
    "path",
    "paths",
    "patchesstrategicmerge",
    "files",
    "envs",
    "env",
    "targetfilepath",
];
/// The keys whose files and texts are configurations, which may name further paths.
const PLUGIN_KEYS: [&str; 3] = ["generators", "transformers", "validators"];
const HELM_KEYS: [&str; 2] = ["helmcharts", "helmchartinflationgenerator"];
/// Links may lead in a circle.
const MAX_FOLDERS: usize = 512;

/// Why an overlay is not built here.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Download,
    Helm,
    /// A file that decides that could not be read.
    Unknown,
}

/// What one overlay is built from.
pub struct Closure<'a> {
    drafts: &'a Drafts,
    is_relative: bool,
    /// The bases come before what changes them.
    pub files: Vec<SourceFile>,
    /// The folders that have a kustomization, this one first.
    pub folders: Vec<PathBuf>,
    seen: HashSet<PathBuf>,
    pub need: Option<Need>,
    /// It is only a part of others.
    pub is_component: bool,
}

impl<'a> Closure<'a> {
    pub fn of(root: &Path, is_relative: bool, drafts: &'a Drafts) -> Self {
        let mut closure = Self {
            drafts,
            is_relative,
            files: Vec::new(),
            folders: Vec::new(),
            seen: HashSet::default(),
            need: None,
            is_component: false,
        };
        closure.add_folder(root, false);
        closure
    }

    fn add_folder(&mut self, folder: &Path, is_plugin: bool) {
        if self.folders.len() == MAX_FOLDERS {
            self.need = Some(Need::Unknown);
            return;
        }
        let mut paths = FILE_NAMES.iter().map(|name| folder.join(name));
        let Some(file) = paths.find_map(|path| SourceFile::new(path, self.is_relative).ok()) else { return };
        self.folders.push(folder.to_owned());
        self.follow_file(&file, folder, is_plugin);
        self.files.push(file);
    }

    /// `folder` is what the file's paths start from.
    fn follow_file(&mut self, file: &SourceFile, folder: &Path, is_plugin: bool) {
        let Some(Ok(documents)) = file.text(self.drafts).map(|text| yaml::parse(&text)) else {
            self.need.get_or_insert(Need::Unknown);
            return;
        };
        for document in documents {
            self.is_component |= self.folders.len() == 1 && document.text_at(&[KIND]) == Some("Component");
            self.follow(&document, "", folder, is_plugin);
        }
    }

    fn follow(&mut self, node: &Node, key: &str, folder: &Path, is_plugin: bool) {
        if HELM_KEYS.contains(&key) && !node.is_empty() {
            self.need.get_or_insert(Need::Helm);
        }
        for (key, member) in node.members() {
            self.follow(member, &key.to_ascii_lowercase(), folder, is_plugin);
        }
        for item in node.items() {
            self.follow(item, key, folder, is_plugin);
        }
        let Some(text) = node.text() else { return };
        if PLUGIN_KEYS.contains(&key) && text.contains('\n') {
            yaml::parse(text).into_iter().flatten().for_each(|inline| self.follow(&inline, "", folder, true));
        } else if (PATH_KEYS.contains(&key) || PLUGIN_KEYS.contains(&key)) && !text.contains('\n') {
            // A generator's file may have a key before it.
            let path = if key == "files" { text.split_once('=').map_or(text, |(_, path)| path) } else { text };
            self.add_path(path, folder, is_plugin || PLUGIN_KEYS.contains(&key));
        }
    }

    fn add_path(&mut self, written: &str, folder: &Path, is_plugin: bool) {
        if is_remote(written) {
            self.need = Some(Need::Download);
            return;
        }
        let path = cleaned(&folder.join(written));
        if !self.seen.insert(path.clone()) {
            return;
        }
        if path.is_dir() {
            return self.add_folder(&path, is_plugin);
        }
        let Some(file) = SourceFile::new(path, self.is_relative).ok().filter(|file| file.real.is_file()) else {
            return;
        };
        if is_plugin && (written.ends_with(".yaml") || written.ends_with(".yml")) {
            self.follow_file(&file, folder, true);
        }
        self.files.push(file);
    }
}

/// Whether kustomize takes this for a URL or a Git repository, even if a folder has that name.
fn is_remote(path: &str) -> bool {
    let lower = path.trim().to_ascii_lowercase();
    let has_user = lower.split_once('@').is_some_and(|(user, _)| !user.contains(['/', '.']));
    has_user
        || lower.contains("://")
        || ["git::", "github.com", "http:", "https:"].iter().any(|start| lower.starts_with(start))
}
