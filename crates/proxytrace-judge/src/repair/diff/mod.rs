//! A change to a file as a unified diff. It has no context, and its own lines are masked: a file holds other secrets.

mod git;
mod hunks;
mod manifest_lines;
mod secrets;

pub use git::for_git;
use hunks::{ADDED, REMOVED, marked, span};
use proxytrace_core::{
    proxy::{Purpose, login::MASK},
    text::printable,
};
use secrets::without_secrets;
use similar::{Algorithm, capture_diff_slices, group_diff_ops};

use crate::report::layout::BOLD;

/// `None` is no file. `patch -p1` at the node's root takes it, unless something was masked.
pub fn unified(path: &str, old: Option<&str>, new: Option<&str>) -> String {
    // Nothing in a file of certificates alone is secret.
    let is_public = [old, new].into_iter().flatten().all(has_only_certificates);
    let mask = |line: &str| if is_public { line.to_owned() } else { without_secrets(line) };
    let path = printable(path);
    let source = if old.is_some() { format!("a{path}") } else { "/dev/null".to_owned() };
    let result = if new.is_some() { format!("b{path}") } else { "/dev/null".to_owned() };
    let mut text = format!("{BOLD}--- {source}{BOLD:#}\n{BOLD}+++ {result}{BOLD:#}\n");
    let old: Vec<&str> = old.unwrap_or_default().split_inclusive('\n').collect();
    let new: Vec<&str> = new.unwrap_or_default().split_inclusive('\n').collect();
    for hunk in group_diff_ops(capture_diff_slices(Algorithm::Myers, &old, &new), 0) {
        let first = hunk[0];
        let last = hunk[hunk.len() - 1];
        let removed = first.old_range().start..last.old_range().end;
        let added = first.new_range().start..last.new_range().end;
        let heading = if removed.is_empty() { String::new() } else { heading(&old[..removed.start]) };
        text += &format!("@@ -{} +{} @@{heading}\n", span(&removed), span(&added));
        let (removed, added) = (&old[removed], &new[added]);
        // A comment that moves to or from a line of its own is as hidden there as behind its value.
        let mask_changed = |line: &str| {
            let mut changed = removed.iter().chain(added).map(|other| other.trim_end());
            let is_hidden = line.starts_with('#')
                && changed.any(|other| other != line && other.ends_with(line) && !mask(other).ends_with(line));
            if is_hidden { format!("# {MASK}") } else { mask(line) }
        };
        text.extend(removed.iter().map(|line| marked('-', REMOVED, line, mask_changed)));
        text.extend(added.iter().map(|line| marked('+', ADDED, line, mask_changed)));
    }
    text
}

pub fn has_only_certificates(text: &str) -> bool {
    text.split_inclusive("-----END CERTIFICATE-----\n").all(|block| {
        let body = block.strip_prefix("-----BEGIN CERTIFICATE-----\n");
        let body = body.and_then(|rest| rest.strip_suffix("-----END CERTIFICATE-----\n"));
        body.is_some_and(|body| body.chars().all(|c| c.is_ascii_alphanumeric() || "+/=\n".contains(c)))
    })
}

/// In a manifest, the variable's name is on the line above its value.
fn heading(before: &[&str]) -> String {
    match before.last().and_then(|line| line.trim().strip_prefix("- name: ")) {
        Some(name) if Purpose::of(name).is_some() => format!(" {name}"),
        _ => String::new(),
    }
}
