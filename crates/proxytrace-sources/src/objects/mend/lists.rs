//! Edits a list of exemptions that is written as a list of YAML, with one entry in each item.

use std::ops::Range;

use super::source_text::{QUOTES, SourceText};
use crate::settings::edit::Splice;

/// Edits the list, if the value at this offset is its first item, or is the `[` of an empty one.
///
/// `keeps` says whether an item stays as it is, and `added` gives the entries that then have to be added.
pub fn edit(
    file: &SourceText,
    start: usize,
    keeps: impl Fn(&str) -> bool,
    added: impl Fn(&[&str]) -> Vec<String>,
) -> Option<Splice> {
    let before = file.before(start).trim_end_matches(QUOTES);
    let items = if before.trim() == "-" {
        block_items(file, start, before)
    } else if file.text[start..].starts_with('[') {
        flow_items(file, start + 1)?
    } else if file.text[..start].trim_end_matches(QUOTES).trim_end().ends_with('[') {
        flow_items(file, file.text[..start].rfind('[')? + 1)?
    } else {
        return None;
    };
    let text_of = |item: &Range<usize>| file.text[item.clone()].trim_matches(QUOTES);
    let kept: Vec<&str> = items.iter().map(text_of).filter(|text| keeps(text)).collect();
    let is_block = before.trim() == "-";
    // JSON, which takes only double quotes, is read as YAML too.
    let has_quotes = items.iter().any(|item| file.text[item.clone()].starts_with(QUOTES));
    let quoted = |entry: &String| {
        let is_plain = entry.starts_with(|c: char| c.is_alphanumeric() || c == '.') && !entry.contains(':');
        if is_block && is_plain && !has_quotes { entry.clone() } else { format!("\"{entry}\"") }
    };
    let mut added = added(&kept).into_iter().map(|entry| quoted(&entry));

    let first = items.first().map_or(start + 1, |item| item.start);
    let mut text = String::new();
    let mut copied = first;
    for item in items.iter().filter(|item| !keeps(text_of(item))) {
        text += &file.text[copied..item.start];
        text += &added.next()?;
        copied = item.end;
    }
    let end = items.last().map_or(first, |item| if is_block { file.line_at(item.end).end } else { item.end });
    text += &file.text[copied..end];
    let dash = format!("{}{before}", file.line_end);
    for (index, entry) in added.enumerate() {
        text += if is_block {
            &dash
        } else if index == 0 && items.is_empty() {
            ""
        } else {
            ", "
        };
        text += &entry;
    }
    Some(Splice { range: first..end, text })
}

/// Each item with its quotes. `dash` is what precedes the first on its line.
fn block_items(file: &SourceText, start: usize, dash: &str) -> Vec<Range<usize>> {
    let lines = [file.line_at(start)].into_iter().chain(file.lines_after(start));
    let with_content = lines.filter(|line| !file.text[line.clone()].trim_start().starts_with('#') && !line.is_empty());
    let item = |line: Range<usize>| {
        let written = file.text[line.start + dash.len()..line.end].split(" #").next().unwrap_or_default().trim_end();
        line.start + dash.len()..line.start + dash.len() + written.len()
    };
    with_content.take_while(|line| file.text[line.clone()].starts_with(dash)).map(item).collect()
}

/// `inside` is the offset after the `[`. `None` for a list with a comment in it.
fn flow_items(file: &SourceText, inside: usize) -> Option<Vec<Range<usize>>> {
    let mut items = Vec::new();
    let mut start = inside;
    let mut quote = None;
    for (index, c) in file.text[inside..].char_indices().map(|(index, c)| (inside + index, c)) {
        match c {
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => {}
            '"' | '\'' => quote = Some(c),
            '#' => return None,
            ',' | ']' => {
                let written = &file.text[start..index];
                let first = index - written.trim_start().len();
                items.extend(Some(first..first + written.trim().len()).filter(|item| !item.is_empty()));
                if c == ']' {
                    return Some(items);
                }
                start = index + 1;
            }
            _ => {}
        }
    }
    None
}
