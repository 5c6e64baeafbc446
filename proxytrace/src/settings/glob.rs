//! The files that a pattern names.

use ::glob::{MatchOptions, Pattern};

use super::Files;

const MAX_MATCHES: usize = 128;

/// The paths in sorted order. One without a wildcard stands for itself, whether or not it exists.
pub fn matching(files: &dyn Files, pattern: &str) -> Vec<String> {
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut paths = vec![String::new()];
    for part in pattern.trim_start_matches('/').split('/').take(MAX_MATCHES) {
        // Many wildcards in one name take long to match.
        let wildcards = part.matches(['*', '?', '[']).count();
        let Some(wanted) = Pattern::new(part).ok().filter(|_| (1..=4).contains(&wildcards)) else {
            paths.iter_mut().for_each(|path| *path += &format!("/{part}"));
            continue;
        };
        let children = |directory: &String| {
            let names = files.list(directory).into_iter().filter(|name| wanted.matches_with(name, options));
            names.map(|name| format!("{directory}/{name}")).collect::<Vec<_>>()
        };
        paths = paths.iter().flat_map(children).take(MAX_MATCHES).collect();
    }
    paths
}
