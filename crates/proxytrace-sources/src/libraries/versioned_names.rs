//! Finds `NAME-VERSION` in the paths that a file mentions, as in `/kube-client-0.98.0/src/` or `lib/okhttp-4.12.0.jar`.

use memchr::memmem;
use proxytrace_core::dialect::{Library, PackageKind, Version};

const LONGEST_VERSION: usize = 20;

/// The first release of each known package of this kind.
pub fn find(kind: PackageKind, bytes: &[u8]) -> Vec<Library> {
    let mut libraries = Vec::new();
    for name in kind.names() {
        let needle = format!("{name}-");
        let starts =
            memmem::find_iter(bytes, &needle).filter(|start| matches!(bytes[..*start].last(), Some(b'/' | b'.')));
        if let Some(version) = starts.into_iter().find_map(|start| version_at(&bytes[start + needle.len()..])) {
            libraries.extend(Library::in_package(kind, name, Some(version)));
        }
    }
    libraries
}

fn version_at(bytes: &[u8]) -> Option<Version> {
    String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_VERSION)]).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_name_with_a_version_counts() {
        let bytes = b"/my-reqwest-1.0.0/\0/reqwest-retry-0.7.0/\0/reqwest-0.12.9/src/proxy.rs";
        let found: Vec<String> = find(PackageKind::Crate, bytes).iter().map(Library::to_string).collect();
        assert_eq!(found, ["reqwest 0.12.9"]);
    }
}
