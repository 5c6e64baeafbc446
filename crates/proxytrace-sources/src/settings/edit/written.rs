//! Finds where a value ends in its file, and which quotes stand around it.

use std::ops::Range;

use proxytrace_core::{
    event::{Assignment, Syntax},
    proxy::Tool,
};

use super::splice::{Splice, line_end, offset, offset_after_bom};
use crate::settings::{Cursor, env_file, shell, yaml};

const QUOTES: &str = "\"'";

/// A value as it stands in its file.
#[derive(Default)]
pub struct Written {
    /// Without the quotes around all of it.
    pub range: Range<usize>,
    is_quoted: bool,
    /// What a new value needs on each side, where the range took more than the old one.
    before: String,
    after: String,
    /// In YAML's flow style, where a comma ends a plain value.
    is_in_flow: bool,
}

pub fn at(text: &str, line: &Assignment) -> Option<Written> {
    let skips_bom =
        matches!(line.syntax, Syntax::Unit | Syntax::Manager | Syntax::Manifest | Syntax::Kubeconfig | Syntax::Git);
    let start =
        if skips_bom { offset_after_bom(text, line.line, line.column)? } else { offset(text, line.line, line.column)? };
    let rest = &text[start..];
    let token = |length: usize, quotes| Written::token(text, start..start + length, quotes);
    let whole_line = |length: usize, quotes| Written::up_to_comment(text, start..start + length, quotes);
    Some(match (line.syntax, line.variable.tool()) {
        (Syntax::Unit | Syntax::Manager, _) => {
            word(text, start, |rest| length_until(rest, QUOTES, char::is_whitespace))
        }
        (Syntax::Shell, _) => word(text, start, shell::word_length),
        (Syntax::Crontab, _) if is_in_job(text, start) => word(text, start, shell::word_length),
        (Syntax::Sysconfig, _) => token(shell::word_length(rest.lines().next().unwrap_or_default()), QUOTES),
        (Syntax::EnvironmentFile, _) => whole_line(environment_value_length(rest), QUOTES),
        (Syntax::Pam, _) => whole_line(pam_value_length(rest), QUOTES),
        (Syntax::Crontab, _) | (Syntax::KeyValue, Some(Tool::Dnf)) => whole_line(line_length(rest), QUOTES),
        (Syntax::KeyValue, Some(Tool::Curl)) => token(length_until(rest, "\"", char::is_whitespace), "\""),
        (Syntax::KeyValue, Some(Tool::Npm)) => token(length_until(rest, QUOTES, |c| c == '#' || c == ';'), QUOTES),
        (Syntax::KeyValue, _) => whole_line(line_length(rest), ""),
        (Syntax::Git, _) => token(length_until(rest, "\"", |c| c == '#' || c == ';'), "\""),
        (Syntax::Apt, _) => token(length_until(rest, "\"", |c| c.is_whitespace() || "{;}".contains(c)), "\""),
        (Syntax::DockerJson | Syntax::DockerClient, _) => token(length_until(rest, "\"", |_| true), "\""),
        (Syntax::Manifest | Syntax::Kubeconfig, _) => scalar(text, start, line)?,
        (Syntax::SnapState | Syntax::JavaOption, _) => return None,
    })
}

impl Written {
    fn token(text: &str, range: Range<usize>, quotes: &str) -> Self {
        let token = &text[range.clone()];
        let is_quoted =
            token.len() >= 2 && quotes.chars().any(|quote| token.starts_with(quote) && token.ends_with(quote));
        let range = if is_quoted { range.start + 1..range.end - 1 } else { range };
        Self { range, is_quoted, ..Self::default() }
    }

    /// For a reader that takes a comment into the value. The comment moves to a line of its own.
    fn up_to_comment(text: &str, range: Range<usize>, quotes: &str) -> Self {
        let whole = &text[range.clone()];
        let value_length = length_until(whole, quotes, |c| c == '#');
        let comment = whole.len() - whole[value_length..].trim_start_matches([' ', '\t']).len();
        let has_comment =
            comment > value_length && whole[comment..].starts_with('#') && !whole[comment..].contains('@');
        if !has_comment && !whole.ends_with(char::is_whitespace) {
            return Self::token(text, range, quotes);
        }
        let value_length = if has_comment { value_length } else { whole.trim_end().len() };
        let value = Self::token(text, range.start..range.start + value_length, quotes);
        let quote = &text[range.start..value.range.start];
        if !has_comment {
            return Self { range, before: quote.to_owned(), after: quote.to_owned(), ..value };
        }
        let after = format!("{quote}{}", line_end(text));
        Self { range: range.start..range.start + comment, before: quote.to_owned(), after, ..value }
    }

    pub fn replaced_by(self, value: &str, syntax: Syntax) -> Splice {
        let quote = if !self.is_quoted && self.needs_quotes(value, syntax) { "\"" } else { "" };
        Splice { text: format!("{}{quote}{value}{quote}{}", self.before, self.after), range: self.range }
    }

    fn needs_quotes(&self, value: &str, syntax: Syntax) -> bool {
        match syntax {
            Syntax::Shell | Syntax::Sysconfig => value.contains(['*', '[', ' ', '~']) && !value.contains('"'),
            Syntax::Manifest | Syntax::Kubeconfig => {
                self.is_in_flow || !value.starts_with(char::is_alphanumeric) || value.ends_with(':')
            }
            Syntax::Apt => true,
            Syntax::Git => value.is_empty(),
            _ => false,
        }
    }
}

/// The length up to the line's end or, outside quotes, up to a character that `ends` the value.
/// Blanks at the end do not count.
fn length_until(rest: &str, quotes: &str, ends: impl Fn(char) -> bool) -> usize {
    let mut cursor = Cursor::new(rest);
    let mut open = None;
    let mut length = 0;
    while let Some(c) = cursor.take().filter(|c| *c != '\n') {
        match c {
            '\\' if cursor.eat('\n') || cursor.eat_text("\r\n") => {
                // systemd puts a space in the place of a joined line end.
                if open.is_none() && ends(' ') {
                    break;
                }
                continue;
            }
            '\\' => _ = cursor.take(),
            _ if open == Some(c) => open = None,
            _ if open.is_some() => {}
            _ if quotes.contains(c) => open = Some(c),
            _ if ends(c) => break,
            _ => {}
        }
        if !c.is_ascii_whitespace() {
            length = rest.len() - cursor.rest.len();
        }
    }
    length
}

/// The value in a word `NAME=value`, whose quote may open before the name.
fn word(text: &str, start: usize, length_of: impl Fn(&str) -> usize) -> Written {
    // The shell parser points at the whole word if single quotes hold its `=`.
    let start = match text[start..].find('=') {
        Some(equals) if !text[..start].ends_with('=') => start + equals + 1,
        _ => start,
    };
    let before_name = text[..start].trim_end_matches('=').trim_end_matches(|c| shell::is_name(c) || "${}".contains(c));
    let Some(quote) = before_name.chars().next_back().filter(|c| QUOTES.contains(*c) && opens_word(before_name)) else {
        let end = with_split_entries(text, start + length_of(&text[start..]), length_of);
        return Written::token(text, start..end, QUOTES);
    };
    let opening = before_name.len() - 1;
    let end = (opening + length_of(&text[opening..])).max(start);
    if text[start..end].ends_with(quote) {
        return Written { range: start..end - 1, is_quoted: true, ..Written::default() };
    }
    Written { range: start..end, is_quoted: true, after: quote.to_string(), ..Written::default() }
}

/// Whether the quote that ends this text starts a word.
fn opens_word(text: &str) -> bool {
    text[..text.len() - 1].ends_with(|c: char| c.is_whitespace() || c == '=')
}

/// The end of a list that spaces after its commas have split into several words.
fn with_split_entries(text: &str, mut end: usize, length_of: impl Fn(&str) -> usize) -> usize {
    loop {
        let next = text.len() - text[end..].trim_start_matches([' ', '\t']).len();
        let following = &text[next..next + length_of(&text[next..])];
        let goes_on = text[..end].ends_with(',') || following.starts_with(',');
        if !goes_on || following.is_empty() || following.contains('=') || following.starts_with('#') {
            return end;
        }
        end = next + following.len();
    }
}

fn is_in_job(text: &str, start: usize) -> bool {
    let line = text[..start].rsplit('\n').next().unwrap_or_default();
    crate::settings::cron::is_job(line)
}

fn line_length(rest: &str) -> usize {
    rest.split('\n').next().unwrap_or_default().trim_ascii_end().len()
}

fn environment_value_length(rest: &str) -> usize {
    let mut cursor = Cursor::new(rest);
    env_file::value(&mut cursor);
    rest[..rest.len() - cursor.rest.len()].trim_ascii_end().len()
}

/// Blanks and a carriage return at the end are a part of the value.
fn pam_value_length(rest: &str) -> usize {
    let mut length = 0;
    for line in rest.split('\n') {
        length += line.len();
        if !line.trim_end_matches([' ', '\t']).ends_with('\\') || line.contains('#') {
            break;
        }
        length += 1;
    }
    length.min(rest.len())
}

fn scalar(text: &str, start: usize, line: &Assignment) -> Option<Written> {
    let documents = yaml::parse(text).ok()?;
    let end = documents.first()?.scalar_at(line.line, line.column)?.end;
    let rest = &text[start..];
    let length = match quoted_length(rest) {
        Some(length) => length,
        None => text.get(start..offset_after_bom(text, end.line, end.column)?)?.trim_end().len(),
    };
    let follows = rest[length..].trim_start();
    let is_in_flow = follows.starts_with([',', '}']);
    Some(Written { is_in_flow, ..Written::token(text, start..start + length, QUOTES) })
}

/// The length of the quoted string that the text starts with. `None` if it starts with none that ends on its line.
fn quoted_length(text: &str) -> Option<usize> {
    if !text.starts_with(['"', '\'']) {
        return None;
    }
    let length = length_until(text, QUOTES, |_| true);
    if length >= 2 && text[..length].ends_with(['"', '\'']) { Some(length) } else { None }
}
