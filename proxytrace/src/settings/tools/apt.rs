//! `apt.conf` and `apt.conf.d`: statements that end in `;`, in scopes that braces open.

use super::source::Source;
use crate::{
    event::Syntax,
    proxy::{Tool, tool::APT_SCRIPT, value::HIDDEN_PIECE},
    settings::{BOM, BOM_REASON, Cursor, File, Found, Reader, is_set_aside},
    target::Scheme,
};

pub(super) const SOURCE: Source = Source { tool: Tool::Apt, read };

const DIRECTORY: &str = "/etc/apt/apt.conf.d";
const MAX_FILES: usize = 128;
const MAX_INCLUDES: usize = 8;
const MAX_SCOPES: usize = 16;
const WRONG_NAME: &str = "apt reads only files whose names have no ending, or end in .conf";

/// `TAG "VALUE";` with the scopes around it joined to the tag.
struct Statement {
    tag: String,
    value: String,
    line: u32,
    column: u32,
}

/// What is wrong at which line.
enum Mistake {
    Syntax(u32),
    Quote(u32),
}

fn read(reader: &mut Reader, _: &str) {
    let mut includes = 0;
    for name in reader.files.list(DIRECTORY).iter().filter(|name| !name.starts_with('.')).take(MAX_FILES) {
        let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-:.".contains(c));
        let is_read = is_plain && (!name.contains('.') || name.ends_with(".conf"));
        if is_read || !is_set_aside(name) {
            read_file(reader, &format!("{DIRECTORY}/{name}"), (!is_read).then_some(WRONG_NAME), &mut includes);
        }
    }
    read_file(reader, "/etc/apt/apt.conf", None, &mut includes);
}

fn read_file(reader: &mut Reader, path: &str, dropped: Option<&'static str>, includes: &mut usize) {
    let Some(file) = reader.read(path) else { return };
    let statements = match parse(&file.text) {
        Ok(statements) => statements,
        Err(_) if dropped.is_some() => return,
        Err(Mistake::Syntax(line)) => {
            return reader
                .complain(&file.path, &format!("line {line} lacks a `;` or has a stray word, so apt will not run"));
        }
        Err(Mistake::Quote(line)) => {
            return reader
                .complain(&file.path, &format!("line {line} does not close a quote, so its values are unknown"));
        }
    };
    for statement in statements {
        match statement.tag.as_str() {
            "#clear" if dropped.is_none() => clear(reader, &statement.value),
            "#include" if dropped.is_none() && *includes < MAX_INCLUDES => {
                *includes += 1;
                read_file(reader, &statement.value, None, includes);
            }
            _ => add(reader, &file, statement, dropped),
        }
    }
}

fn clear(reader: &mut Reader, tree: &str) {
    let tree = format!("{}::", tree.to_ascii_lowercase());
    for line in &mut reader.settings.assignments {
        if format!("{}::", line.variable.full_name().to_ascii_lowercase()).starts_with(&tree) {
            line.cancel("a later #clear removes it");
        }
    }
}

fn add(reader: &mut Reader, file: &File, statement: Statement, dropped: Option<&'static str>) {
    let Statement { tag, value, line, column } = statement;
    let dropped = if tag.starts_with(BOM) { Some(BOM_REASON) } else { dropped };
    let tag = tag.trim_start_matches(BOM).to_ascii_lowercase();
    for name in [Scheme::Http, Scheme::Https].map(|scheme| Tool::Apt.proxy_key(scheme)) {
        let Some(rest) = tag.strip_prefix(&name.to_ascii_lowercase()) else { continue };
        let found = Found { name: name.to_owned(), value: value.clone(), line, column, dropped, ..Found::default() };
        if rest.is_empty() || rest.starts_with("::") {
            reader.add_key(file, Syntax::Apt, Tool::Apt, rest.strip_prefix("::"), found);
        } else if rest.replace('-', "") == "autodetect" && !value.is_empty() {
            let script =
                Found { name: APT_SCRIPT.to_owned(), value: HIDDEN_PIECE.to_owned(), uncertain: true, ..found };
            reader.add_key(file, Syntax::Apt, Tool::Apt, None, script);
        }
    }
}

fn parse(text: &str) -> Result<Vec<Statement>, Mistake> {
    let mut cursor = Cursor::new(text);
    let (mut statements, mut scopes) = (Vec::new(), Vec::<String>::new());
    let mut words: Vec<(String, u32, u32)> = Vec::new();
    while skip_comments(&mut cursor) {
        let (line, column) = (cursor.line, cursor.column);
        let Some(end) = ['{', ';', '}'].into_iter().find(|end| cursor.eat(*end)) else {
            words.push((word(&mut cursor).ok_or(Mistake::Quote(line))?, line, column));
            continue;
        };
        let tag = words.first().map(|(tag, ..)| tag.clone());
        match (&tag, words.get(1)) {
            _ if words.len() > 2 => return Err(Mistake::Syntax(words[1].1)),
            (None, _) if end == '{' => return Err(Mistake::Syntax(line)),
            (Some(tag), Some((value, line, column))) => {
                let tag = [&scopes[..], std::slice::from_ref(tag)].concat().join("::");
                statements.push(Statement { tag, value: value.clone(), line: *line, column: *column });
            }
            _ => {}
        }
        words.clear();
        match end {
            '{' if scopes.len() == MAX_SCOPES => return Err(Mistake::Syntax(line)),
            '{' => scopes.extend(tag.map(|tag| crate::text::shorten(&tag, 512))),
            '}' => _ = scopes.pop(),
            _ => {}
        }
    }
    words.first().map_or(Ok(statements), |(_, line, _)| Err(Mistake::Syntax(*line)))
}

/// Returns whether any text is left.
fn skip_comments(cursor: &mut Cursor) -> bool {
    loop {
        cursor.take_while(|c| c.is_ascii_whitespace());
        let is_directive = ["#clear", "#include"].iter().any(|directive| cursor.rest.starts_with(directive));
        if cursor.eat_text("/*") {
            while !cursor.eat_text("*/") && cursor.take().is_some() {}
        } else if cursor.rest.starts_with("//") || (cursor.rest.starts_with('#') && !is_directive) {
            cursor.take_while(|c| c != '\n');
        } else {
            return !cursor.rest.is_empty();
        }
    }
}

/// `None` where a quote is not closed on its line. Outside quotes, even a URL's `//` starts a comment.
fn word(cursor: &mut Cursor) -> Option<String> {
    let mut word = String::new();
    if cursor.eat('#') {
        word.push('#');
    }
    while let Some(c) = cursor.peek().filter(|c| !c.is_ascii_whitespace() && !"{;}#".contains(*c)) {
        if cursor.rest.starts_with("//") || cursor.rest.starts_with("/*") {
            break;
        }
        cursor.take();
        if c != '"' {
            word.push(c);
            continue;
        }
        word += &cursor.take_while(|c| c != '"' && c != '\n').replace('\t', "        ");
        if !cursor.eat('"') {
            return None;
        }
    }
    Some(word)
}
