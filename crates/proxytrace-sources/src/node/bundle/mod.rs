//! A node's files in a folder or an archive. No link leads out of them, and nothing is unpacked to disk.

mod archive;
mod files;
mod path_kind;
mod store;

pub use files::Bundle;
