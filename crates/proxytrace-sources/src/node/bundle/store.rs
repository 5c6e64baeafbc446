//! A bundle as the store of a node's files.

use std::{
    fs,
    io::{self, ErrorKind},
};

use proxytrace_core::event::UnixMillis;

use super::files::Bundle;
use crate::node::{
    overlay::WritableBy,
    root::{Names, ResolvedPath, Root, Store},
};

impl Store for Bundle {
    fn exists(&self, path: &str) -> bool {
        self.real_path(path).is_ok()
    }

    fn resolve_path(&self, path: &str) -> io::Result<ResolvedPath> {
        let real_path = self.real_path(path).ok();
        let exists = real_path.is_some();
        // Nothing is written to a bundle, so no user can redirect a write.
        Ok(ResolvedPath {
            real_path: real_path.unwrap_or(path.to_owned()),
            exists,
            writable_by: WritableBy::RootOnly,
            follows_untrusted_link: false,
        })
    }

    fn read(&self, path: &str, limit: u64) -> io::Result<Option<(Vec<u8>, UnixMillis)>> {
        Bundle::read(self, path, limit)
    }

    fn names(&self, directory: &str) -> io::Result<Names<'_>> {
        Bundle::names(self, directory)
    }

    fn open_file(&self, _: &str) -> io::Result<fs::File> {
        Err(ErrorKind::Unsupported.into())
    }

    /// A bundle does not keep the owners and modes of the node's files.
    fn is_private(&self, _: &str) -> bool {
        false
    }

    fn nested(&self, _: u32) -> Option<Root> {
        None
    }

    fn is_bundle(&self) -> bool {
        true
    }
}
