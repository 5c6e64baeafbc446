//! The live node's files, as the code that writes them needs to see them.

use std::io;

use proxytrace_linux::node::{live::Live, walk::Location};
use proxytrace_sources::node::Root;

pub struct NodeFiles {
    live: Live,
    /// The same directory, for reading.
    pub(super) root: Root,
}

impl NodeFiles {
    pub fn open() -> io::Result<Self> {
        Self::new(Live::of_node()?)
    }

    pub(super) fn new(live: Live) -> io::Result<Self> {
        Ok(Self { root: Root::new(live.try_clone()?, ""), live })
    }

    pub(super) fn walk(&self, path: &str) -> io::Result<Location> {
        self.live.walk(path)
    }
}
