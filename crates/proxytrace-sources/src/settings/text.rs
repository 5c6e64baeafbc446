//! Helpers for the parsers that work on slices of a file's text.

/// The byte offset of `part`, which must be a slice of `whole`.
pub fn offset_in(whole: &str, part: &str) -> usize {
    part.as_ptr().addr() - whole.as_ptr().addr()
}

/// How many bytes of white space the line starts with.
pub fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// The value without one pair of single or double quotes around all of it.
pub fn unquoted(value: &str) -> &str {
    let inner = ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
    inner.unwrap_or(value)
}
