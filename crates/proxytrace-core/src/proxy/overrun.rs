//! Finds where a value has run over into other text of its file.
//!
//! An unclosed quote, or a reader that knows no comments, takes a comment, another assignment or the next line into a
//! value. That text is the *overrun*.

/// The value without its overrun.
pub(super) fn before_overrun(raw: &str) -> &str {
    for (index, c) in raw.char_indices() {
        let before = &raw[..index];
        let after = &raw[index + c.len_utf8()..];
        // A list that is folded after a comma goes on. After anything else, the next line is not the list.
        if c == '\n' && !after.is_empty() && !before.ends_with(',') {
            return before;
        }
        let ends_word = c.is_whitespace() || c == ';';
        if ends_word && (after.starts_with('#') || starts_with_assignment(after)) {
            return before;
        }
    }
    raw
}

fn starts_with_assignment(text: &str) -> bool {
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let name_length = text.bytes().take(256).take_while(is_in_name).count();
    name_length > 0 && text[name_length..].starts_with('=')
}
