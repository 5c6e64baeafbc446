//! The templates of a Helm chart, which set a proxy only if the chart's values do.

use std::path::Path;

use crate::settings::mention;

/// How many lines before a setting may say where its value is from, as `{{- with .Values.proxy }}` does.
const LINES_BEFORE: usize = 3;
const LINES_AFTER: usize = 2;

/// Whether this is a chart's template whose proxy settings all come from proxy values. Those are searched themselves.
pub fn only_passes_values_on(path: &Path, text: &str) -> bool {
    let is_of_chart = |folder: &Path| folder.ends_with("templates") && folder.with_file_name("Chart.yaml").is_file();
    if !text.contains("{{") || !path.ancestors().any(is_of_chart) {
        return false;
    }
    let settings = mention::lines(text);
    if settings.is_empty() || mention::is_in(&without_actions(text)) {
        return false;
    }
    let lines: Vec<&str> = text.lines().collect();
    settings.into_iter().all(|number| {
        let index = number as usize - 1;
        let nearby = &lines[index.saturating_sub(LINES_BEFORE)..lines.len().min(index + 1 + LINES_AFTER)];
        nearby.iter().any(|line| names_proxy_value(line))
    })
}

/// The text that a template always prints, and the defaults that it may.
fn without_actions(text: &str) -> String {
    let mut literal = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("{{") {
        let (action, after) = after.split_once("}}").unwrap_or((after, ""));
        literal += before;
        if let Some((_, default)) = action.split_once("default \"") {
            literal.extend(default.split('"').next());
        }
        rest = after;
    }
    literal + rest
}

fn names_proxy_value(line: &str) -> bool {
    let mut paths = line.split(".Values.").skip(1).filter_map(|rest| rest.split([' ', '}', ')']).next());
    paths.any(|path| path.to_ascii_lowercase().contains("proxy"))
}
