//! The few files of a node that a vendor's collector has kept, each at its path on the node.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind},
};

use proxytrace_core::{event::UnixMillis, text::distinct};

use crate::node::root::{Names, ResolvedPath, Store};

/// The bytes of each file, by its absolute path.
#[derive(Default)]
pub struct MappedFiles(BTreeMap<String, Vec<u8>>);

impl MappedFiles {
    pub fn add(&mut self, path: String, bytes: Vec<u8>) {
        self.0.insert(path, bytes);
    }

    /// Adds the files in the output of `systemctl cat`, which has a line `# PATH` before each.
    pub fn add_unit_listing(&mut self, text: &str) {
        let mut current = None;
        let mut follows_blank = true;
        for line in text.lines() {
            let is_unit_file = |path: &&str| path.starts_with('/') && path.contains("/systemd/") && !path.contains(' ');
            if let Some(path) = line.strip_prefix("# ").filter(|path| follows_blank && is_unit_file(path)) {
                self.add(path.to_owned(), Vec::new());
                current = Some(path);
            } else if let Some(bytes) = current.and_then(|path| self.0.get_mut(path)) {
                bytes.extend(line.bytes().chain([b'\n']));
            }
            follows_blank = line.is_empty() || current.is_none();
        }
    }

    fn below(&self, directory: &str) -> impl Iterator<Item = &str> {
        let start = format!("{}/", directory.trim_end_matches('/'));
        self.0.range(start.clone()..).map_while(move |(path, _)| path.strip_prefix(&start))
    }
}

impl Store for MappedFiles {
    fn exists(&self, path: &str) -> bool {
        self.0.contains_key(path) || self.below(path).next().is_some()
    }

    fn resolve_path(&self, path: &str) -> io::Result<ResolvedPath> {
        Ok(ResolvedPath::in_bundle(path.to_owned(), self.exists(path)))
    }

    fn read(&self, path: &str, limit: u64) -> io::Result<Option<(Vec<u8>, UnixMillis)>> {
        match self.0.get(path) {
            Some(bytes) if bytes.len() as u64 > limit => {
                Err(io::Error::other(format!("it is larger than {} MiB", limit >> 20)))
            }
            Some(bytes) => Ok(Some((bytes.clone(), 0))),
            None if self.exists(path) => Ok(None),
            None => Err(ErrorKind::NotFound.into()),
        }
    }

    fn names(&self, directory: &str) -> io::Result<Names<'_>> {
        let names = distinct(self.below(directory).filter_map(|rest| rest.split('/').next()));
        Ok(Box::new(names.into_iter().map(|name| Ok(name.into())).collect::<Vec<_>>().into_iter()))
    }

    fn is_bundle(&self) -> bool {
        true
    }

    fn lacks_most_files(&self) -> bool {
        true
    }
}
