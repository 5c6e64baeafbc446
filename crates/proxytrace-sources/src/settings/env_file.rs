//! Parses a unit's `EnvironmentFile=`, as systemd does: quotes and backslashes, but no `export`, `$` or trailing
//! comments.
//!
//! ```text
//! # /etc/default/kubelet
//! HTTPS_PROXY='http://proxy.example:3128'
//! ```

use super::{BOM, Cursor, RawAssignment, bom_reason, is_blank};

pub fn parse(text: &str) -> Vec<RawAssignment> {
    let mut cursor = Cursor::new(text);
    let mut found = Vec::new();
    loop {
        cursor.take_while(|c| c.is_ascii_whitespace());
        match cursor.peek() {
            None => return found,
            Some('#' | ';') => _ = cursor.take_while(|c| !is_line_end(c)),
            Some(_) => found.extend(assignment(&mut cursor)),
        }
    }
}

/// `None` for a line without `=`.
fn assignment(cursor: &mut Cursor) -> Option<RawAssignment> {
    let key = cursor.take_while(|c| c != '=' && !is_line_end(c)).trim_end();
    if !cursor.eat('=') {
        return None;
    }
    cursor.take_while(is_blank);
    let (name, dropped) = match key.trim_start_matches(BOM).strip_prefix("export ") {
        Some(name) => (name.trim(), Some("systemd does not understand `export` in an environment file")),
        None => (key.trim_start_matches(BOM), bom_reason(key)),
    };
    let start = cursor.position();
    let value = value(cursor);
    Some(RawAssignment {
        more_lines: cursor.lines_read_after(start.line),
        dropped,
        ..RawAssignment::new(name, value, start)
    })
}

pub(super) fn value(cursor: &mut Cursor) -> String {
    let mut value = String::new();
    // Quotes count only where a value, or the piece after a closing quote, begins.
    loop {
        if cursor.eat('\'') {
            value += cursor.take_while(|c| c != '\'');
            cursor.take();
        } else if cursor.eat('"') {
            while let Some(c) = cursor.take().filter(|c| *c != '"') {
                match (c, cursor.peek()) {
                    ('\\', Some('\n')) => _ = cursor.take(),
                    ('\\', Some('"' | '\\' | '`' | '$')) => value.extend(cursor.take()),
                    _ => value.push(c),
                }
            }
        } else {
            break;
        }
        cursor.take_while(is_blank);
    }
    // Blanks at the end are dropped, unless they are escaped.
    let mut kept = value.len();
    while let Some(c) = cursor.take().filter(|c| !is_line_end(*c)) {
        value.extend(if c == '\\' { cursor.take().filter(|c| !is_line_end(*c)) } else { Some(c) });
        if !is_blank(c) {
            kept = value.len();
        }
    }
    value.truncate(kept);
    value
}

fn is_line_end(c: char) -> bool {
    c == '\n' || c == '\r'
}
