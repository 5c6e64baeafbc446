//! The files that a pattern names.

use ::glob::{MatchOptions, Pattern};
use proxytrace_core::{event::Problem, text::shorten};

use super::files::{Files, at_most, report};

const MAX_MATCHES: usize = 2048;
/// Many wildcards in one name take long to match.
const MAX_WILDCARDS: usize = 4;
const LONGEST_PATTERN: usize = 4096;

/// The matching paths, sorted. A pattern without a wildcard stands for itself, whether or not it exists.
pub fn matching(files: &dyn Files, pattern: &str, problems: &mut Vec<Problem>) -> Vec<String> {
    let wildcards = |part: &str| part.matches(['*', '?', '[']).count();
    if pattern.len() > LONGEST_PATTERN || pattern.split('/').any(|part| wildcards(part) > MAX_WILDCARDS) {
        report(problems, Problem::new(shorten(pattern, 200), "this pattern is too intricate to follow"));
        return Vec::new();
    }
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut paths = vec![String::new()];
    for part in pattern.trim_start_matches('/').split('/') {
        let wanted = match Pattern::new(part) {
            Ok(wanted) if wildcards(part) > 0 => wanted,
            // As in a shell, what is no valid pattern is a name.
            _ => {
                for path in &mut paths {
                    *path += &format!("/{part}");
                }
                continue;
            }
        };
        let mut children = Vec::new();
        for directory in &paths {
            let names = files.list(directory).names(problems).into_iter();
            let matches = names.filter(|name| wanted.matches_with(name, options));
            children.extend(matches.map(|name| format!("{directory}/{name}")));
            if children.len() > MAX_MATCHES {
                break;
            }
        }
        paths = at_most(children, MAX_MATCHES, pattern, "matches", problems);
    }
    paths
}
