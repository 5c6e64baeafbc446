//! Gives a line that names a store of authorities another path.

use proxytrace_core::event::{Syntax, TrustLine};

use super::splice::{Splice, line_end, offset};

/// `None` if the old path is not written out at the line's position, as where a variable stands for a part of it.
pub fn replace_path(text: &str, line: &TrustLine, new: &str) -> Option<Splice> {
    let value = &text[offset(text, line.line, line.column)?..];
    let written = value.trim_start_matches(['"', '\'']);
    let start = text.len() - written.len();
    let quote = &value[..value.len() - written.len()];
    if let Some(length) = length_before_comment(written, quote, line) {
        return Some(Splice { range: start..start + length, text: format!("{new}{quote}{}", line_end(text)) });
    }
    if !written.starts_with(&line.value) {
        return None;
    }
    Some(Splice { range: start..start + line.value.len(), text: new.to_owned() })
}

/// The path that a value was meant to be, where its reader has taken a trailing comment into it.
pub fn path_before_comment(value: &str) -> &str {
    value.split('#').next().unwrap_or_default().trim_end()
}

/// Where a comment starts that the line's reader takes for a part of the path. It must move to a line of its own.
fn length_before_comment(written: &str, quote: &str, line: &TrustLine) -> Option<usize> {
    let path = path_before_comment(&line.value);
    if path == line.value || !matches!(line.syntax, Syntax::EnvironmentFile | Syntax::Pam | Syntax::KeyValue) {
        return None;
    }
    let comment = written.strip_prefix(path)?.strip_prefix(quote)?.trim_start_matches([' ', '\t']);
    let length = written.len() - comment.len();
    if comment.starts_with('#') && length > path.len() { Some(length) } else { None }
}
