//! Sets one of Java's `-D` options, in the variable or the list of arguments that has the proxy's.

use proxytrace_core::{dialect::java::for_script, event::Assignment, objects::SourceChange};

use super::source_text::{QUOTES, SourceText};
use crate::settings::{edit::Splice, java};

/// The options of one value stand within this many bytes of its start.
const MAX_DISTANCE: usize = 8 << 10;

/// `line` is that of the option itself or, for a new one, that of the proxy.
pub fn set(file: &SourceText, line: &Assignment, change: &SourceChange) -> Option<Splice> {
    // A proxy's host and port are two options, which only a person can be sure to change together.
    if change.name.contains("proxyHost") || change.name.contains("proxyPort") {
        return None;
    }
    let from = file.line_at(file.offset(line.line, line.column)?).start;
    let name = format!("-D{}=", line.variable.name());
    let start = from + file.text[from..].find(&name).filter(|distance| *distance < MAX_DISTANCE)?;
    let value = start + name.len();
    let is_quoted =
        file.text[value..].starts_with(QUOTES) && file.open_quote(value) != file.text[value..].chars().next();
    let value = value + usize::from(is_quoted);
    let is_in_flow = file.open_quote(value).is_none() && file.is_in_flow(value);
    let ends = |c: char| c.is_whitespace() || "\"'\\".contains(c) || (is_in_flow && ",]}".contains(c));
    let end = value + file.text[value..].find(ends).unwrap_or(file.text.len() - value);
    let has_bar = change.old.is_some() && file.text[value..end].contains('|');
    let list = if is_quoted && change.old.is_some() || has_bar || !may_reach_shell(file, start, end) {
        change.value.to_string()
    } else {
        for_script(&change.value, if file.open_quote(start) == Some('"') { '\'' } else { '"' })
    };
    if change.old.is_some() {
        return Some(Splice { range: value..end, text: list });
    }
    let option = format!("-D{}={list}", change.name);
    let before = file.before(start);
    let quote = before.chars().next_back().filter(|c| QUOTES.contains(c) && file.text[end..].starts_with(*c));
    let unquoted = if quote.is_some() { &before[..before.len() - 1] } else { before };
    let rest = file.text[end..file.line_at(end).end].trim_matches(QUOTES).trim_start();
    if unquoted.trim() == "-" && (rest.is_empty() || rest.starts_with('#')) {
        return Some(Splice::insertion(file.line_at(end).end, format!("{}{unquoted}\"{option}\"", file.line_end)));
    }
    if unquoted.trim_end().ends_with(['[', ',']) {
        return Some(Splice::insertion(end + usize::from(quote.is_some()), format!(", \"{option}\"")));
    }
    Some(Splice::insertion(end + usize::from(is_quoted), format!(" {option}")))
}

/// Whether the option between these offsets is neither an argument of its own, nor in a variable that the JVM reads.
fn may_reach_shell(file: &SourceText, start: usize, end: usize) -> bool {
    let starts_item = file.before(start).trim_end_matches(QUOTES).trim_end().ends_with(['-', '[', ',']);
    let rest = file.text[end..file.line_at(end).end].trim_start_matches(QUOTES).trim_start();
    if starts_item && (rest.is_empty() || rest.starts_with([',', ']', '#'])) {
        return false;
    }
    let mut words = file.text[..start].rsplit(|c: char| !c.is_alphanumeric() && c != '_');
    let holder = words.find(|word| ["command", "args"].contains(word) || word.to_ascii_lowercase().contains("opt"));
    !holder.is_some_and(java::is_read_by_jvm)
}
