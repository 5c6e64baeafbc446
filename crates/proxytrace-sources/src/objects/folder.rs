//! Lists the files below a folder. Whatever cannot be listed is a problem, and nothing is listed twice.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use foldhash::HashSet;
use proxytrace_core::event::Problem;
use walkdir::WalkDir;

use super::input;

const MAX_ENTRIES: usize = 1_000_000;
/// These hold a repository's history, and nothing that is applied.
const HISTORIES: [&str; 4] = [".git", ".hg", ".svn", ".jj"];

/// The files and folders that were listed, by their real paths. Links may lead to one several times.
#[derive(Default)]
pub struct Visited(HashSet<PathBuf>);

impl Visited {
    /// Returns whether it is new. A pipe has no real path, and always is.
    pub fn insert(&mut self, path: &Path) -> bool {
        match fs::canonicalize(path) {
            Ok(real) => self.0.insert(real),
            Err(_) => true,
        }
    }
}

/// Each file below the folder, also behind links, or why a part of it was not listed.
pub fn files(folder: &Path, visited: &mut Visited) -> Result<Vec<Result<PathBuf, Problem>>> {
    let mut files = Vec::new();
    let mut entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        ensure!(visited.0.len() <= MAX_ENTRIES, "it has more than {MAX_ENTRIES} files, which is past the limit");
        let entry = match entry {
            Ok(entry) => entry,
            // The folder that the link leads back to is being listed.
            Err(error) if error.loop_ancestor().is_some() => continue,
            Err(error) => {
                let reason = error.io_error().map_or(error.to_string(), ToString::to_string);
                files.push(Err(Problem::new(input::name_of(error.path().unwrap_or(folder)), reason)));
                continue;
            }
        };
        let is_history = entry.depth() > 0 && HISTORIES.iter().any(|name| entry.file_name() == *name);
        let is_wanted = !is_history && visited.insert(entry.path());
        if entry.file_type().is_dir() {
            if !is_wanted {
                entries.skip_current_dir();
            }
        } else if is_wanted && entry.file_type().is_file() {
            files.push(Ok(entry.into_path()));
        } else if is_wanted && input::Format::of_name(entry.path()) != input::Format::Other {
            files.push(Err(Problem::new(input::name_of(entry.path()), "it is no regular file")));
        }
    }
    Ok(files)
}
