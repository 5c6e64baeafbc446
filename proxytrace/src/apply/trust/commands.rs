//! Finds a system's command among the node's files, where only root can have put it.

use proxytrace_sources::node::{Root, overlay::WritableBy};

const FOLDERS: [&str; 6] = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/// The folders of programs that only root can change.
pub fn command_path(root: &Root) -> Vec<&'static str> {
    FOLDERS.into_iter().filter(|folder| is_roots(root, folder)).collect()
}

pub fn find_command(root: &Root, name: &str) -> Option<String> {
    command_path(root).iter().map(|folder| format!("{folder}/{name}")).find(|path| is_roots(root, path))
}

fn is_roots(root: &Root, path: &str) -> bool {
    root.resolve_path(path).is_ok_and(|place| place.exists && place.writable_by == WritableBy::RootOnly)
}
