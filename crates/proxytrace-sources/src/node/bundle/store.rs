//! A bundle as the store of a node's files.

use std::io;

use proxytrace_core::event::UnixMillis;

use super::files::Bundle;
use crate::node::root::{Names, ResolvedPath, Store};

impl Store for Bundle {
    fn exists(&self, path: &str) -> bool {
        self.real_path(path).is_ok()
    }

    fn resolve_path(&self, path: &str) -> io::Result<ResolvedPath> {
        let real_path = self.real_path(path).ok();
        let exists = real_path.is_some();
        Ok(ResolvedPath::in_bundle(real_path.unwrap_or(path.to_owned()), exists))
    }

    fn read(&self, path: &str, limit: u64) -> io::Result<Option<(Vec<u8>, UnixMillis)>> {
        Bundle::read(self, path, limit)
    }

    fn names(&self, directory: &str) -> io::Result<Names<'_>> {
        Bundle::names(self, directory)
    }

    fn is_bundle(&self) -> bool {
        true
    }
}
