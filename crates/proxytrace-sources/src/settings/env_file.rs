//! systemd's `EnvironmentFile=`: quotes and backslashes, but no `export`, `$` or trailing comments.

use super::{BOM, BOM_REASON, Cursor, Found};

pub fn parse(text: &str) -> Vec<Found> {
    let mut cursor = Cursor::new(text);
    let mut found = Vec::new();
    loop {
        cursor.take_while(|c| c.is_ascii_whitespace());
        match cursor.peek() {
            None => return found,
            Some('#' | ';') => _ = cursor.take_while(|c| !is_line_end(c)),
            Some(_) => {
                let key = cursor.take_while(|c| c != '=' && !is_line_end(c)).trim_end();
                if cursor.eat('=') {
                    cursor.take_while(is_blank);
                    let (name, dropped) = match key.trim_start_matches(BOM).strip_prefix("export ") {
                        Some(name) => {
                            (name.trim(), Some("systemd does not understand `export` in an environment file"))
                        }
                        None => (key.trim_start_matches(BOM), key.starts_with(BOM).then_some(BOM_REASON)),
                    };
                    let (line, column) = (cursor.line, cursor.column);
                    let value = value(&mut cursor);
                    let last_line = if cursor.column == 1 { cursor.line - 1 } else { cursor.line };
                    found.push(Found {
                        name: name.to_owned(),
                        value,
                        line,
                        column,
                        more_lines: last_line.saturating_sub(line),
                        dropped,
                        ..Found::default()
                    });
                }
            }
        }
    }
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

fn is_blank(c: char) -> bool {
    c == ' ' || c == '\t'
}
