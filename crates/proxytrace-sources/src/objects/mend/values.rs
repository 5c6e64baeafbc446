//! Gives a value that is written in a file its new text. A template may add to that value, and what it adds stays out.

use std::ops::Range;

use base64::{Engine, engine::general_purpose::STANDARD};
use proxytrace_core::{
    event::Assignment,
    objects::SourceChange,
    proxy::{NoProxyList, Purpose, list, login},
};

use super::{lists, source_text::SourceText};
use crate::settings::edit::Splice;

const NULLS: [&str; 2] = ["null", "~"];

pub fn replace(file: &SourceText, old: &Assignment, change: &SourceChange) -> Option<Splice> {
    let start = file.offset(old.line, old.column)?;
    if old.variable.purpose() == Purpose::Exemptions {
        return replace_list(file, start, old.variable.value(), &change.value);
    }
    let range = file.value_at(start, old.variable.value());
    let written = &file.text[range.clone()];
    // A piece of the URL may come from elsewhere, or the text may be encoded.
    if old.variable.url().is_some()
        && old.variable.rewritten(written) != old.variable.rewritten(old.variable.value().trim())
        && !written.contains('@')
    {
        return None;
    }
    let value = match change.value.split_once("USER:PASSWORD") {
        Some((scheme, address)) => format!("{scheme}{}{address}", login::in_url(written)?),
        None if written.is_empty() && old.variable.url().is_some() => return None,
        None => change.value.to_string(),
    };
    Some(file.replacing(range, &value))
}

/// `old` is the whole list that the process gets, of which the text at `start` is all or a part.
pub fn replace_list(file: &SourceText, start: usize, old: &str, new: &str) -> Option<Splice> {
    let new_list = NoProxyList::parse(new);
    let keeps = |item: &str| {
        item.contains(['$', '{'])
            || (list::problem(item).is_none() && item.split(',').all(|entry| new_list.has(entry.trim())))
    };
    let is_kept_whole = keeps(old) || old.is_empty();
    let added = |kept: &[&str]| {
        let present = NoProxyList::parse(&if is_kept_whole { old.to_owned() } else { kept.join(",") });
        list::intended(new).into_iter().filter(|entry| !present.has(entry)).collect()
    };
    if let Some(splice) = lists::edit(file, start, keeps, added) {
        return Some(splice);
    }
    let range = block_text(file, start).unwrap_or_else(|| file.value_at(start, old));
    let written = &file.text[range.clone()];
    if !old.is_empty() && STANDARD.decode(written).is_ok_and(|bytes| bytes == old.as_bytes()) {
        return Some(file.replacing(range, &STANDARD.encode(new)));
    }
    let written = if NULLS.contains(&written) { "" } else { written };
    Some(file.replacing(range, &own_list(written, old, new)?))
}

/// The new text for a part of a list. `None` if it would have to be rewritten, and has a piece that is not known.
pub fn own_list(written: &str, old: &str, new: &str) -> Option<String> {
    let (old_list, new_list, own) = (NoProxyList::parse(old), NoProxyList::parse(new), NoProxyList::parse(written));
    let is_kept = |entry: &str| entry.contains('$') || new_list.has(entry.trim());
    // Where nothing is added, the new value differs in its form.
    let is_same_list = list::intended(new).iter().all(|entry| old_list.has(entry));
    let only_grows = old.is_empty() || (old.split(',').all(is_kept) && !is_same_list);
    let entries = list::intended(new).into_iter();
    if only_grows {
        let kept = Some(written.trim_end_matches(',').to_owned()).filter(|kept| !kept.is_empty());
        return Some(
            kept.into_iter().chain(entries.filter(|entry| !old_list.has(entry))).collect::<Vec<_>>().join(","),
        );
    }
    if written.contains(['$', '{']) {
        return None;
    }
    Some(entries.filter(|entry| own.has(entry) || !old_list.has(entry)).collect::<Vec<_>>().join(","))
}

/// The lines of a block, if the value at this offset is written with `|` or `>`, or is the first line of such a block.
fn block_text(file: &SourceText, start: usize) -> Option<Range<usize>> {
    let is_header = file.text[start..].starts_with(['|', '>']);
    if !is_header && !file.before(start).trim().is_empty() {
        return None;
    }
    let first = if is_header { file.lines_after(start).next()? } else { file.line_at(start) };
    let indentation = |line: &Range<usize>| line.len() - file.text[line.clone()].trim_start().len();
    let is_inside = |line: &Range<usize>| indentation(line) >= indentation(&first) && indentation(line) < line.len();
    let last = file.lines_after(first.start).take_while(is_inside).last().unwrap_or(first.clone());
    if indentation(&first) == 0 { None } else { Some(first.start + indentation(&first)..last.end) }
}
