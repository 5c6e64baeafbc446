//! `apt.conf` and `apt.conf.d`: statements that end in `;`, in scopes that braces open.

use proxytrace_core::{
    event::Syntax,
    proxy::{Tool, tool::APT_SCRIPT, value::HIDDEN_PIECE},
    target::Scheme,
};

use super::source::Source;
use crate::settings::{BOM, BOM_REASON, Cursor, File, Found, Reader, is_set_aside};

pub(super) const SOURCE: Source = Source { tool: Tool::Apt, read };

const DIRECTORY: &str = "/etc/apt/apt.conf.d";
const MAX_NESTING: usize = 8;
const ITEM: &str = "item";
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
    for name in reader.list(DIRECTORY).iter().filter(|name| !name.starts_with('.')) {
        let path = format!("{DIRECTORY}/{name}");
        if is_read(name) {
            read_file(reader, &path, None, 0);
        } else if !is_set_aside(name) {
            read_file(reader, &path, Some(WRONG_NAME), 0);
        }
    }
    read_file(reader, "/etc/apt/apt.conf", None, 0);
}

fn is_read(name: &str) -> bool {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-:.".contains(c));
    is_plain && !name.starts_with('.') && (!name.contains('.') || name.ends_with(".conf"))
}

fn read_file(reader: &mut Reader, path: &str, dropped: Option<&'static str>, nesting: usize) {
    let Some(file) = reader.read(path) else { return };
    if nesting > MAX_NESTING {
        return reader.complain(&file.path, "it is included more deeply than proxytrace follows");
    }
    let statements = match parse(&file.text) {
        Ok(statements) => statements,
        // apt never reads it. A proxy in it stays among the lines that were not understood.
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
    // Every statement is looked at, wherever its lines break.
    reader.understood(&file, 0..=u32::MAX);
    for statement in statements {
        match statement.tag.as_str() {
            "#clear" if dropped.is_none() => clear(reader, &statement.value),
            "#include" if dropped.is_none() && statement.value.ends_with('/') => {
                for name in reader.list(&statement.value).iter().filter(|name| is_read(name)) {
                    read_file(reader, &format!("{}{name}", statement.value), None, nesting + 1);
                }
            }
            "#include" if dropped.is_none() => {
                reader.expect_in_bundle(&statement.value);
                read_file(reader, &statement.value, None, nesting + 1);
            }
            _ => add(reader, &file, statement, dropped),
        }
    }
}

fn clear(reader: &mut Reader, tree: &str) {
    let tree = format!("{}::", tree.to_ascii_lowercase());
    for line in &mut reader.assignments {
        if format!("{}::", line.variable.full_name().to_ascii_lowercase()).starts_with(&tree) {
            line.cancel("a later #clear removes it");
        }
    }
}

fn add(reader: &mut Reader, file: &File, statement: Statement, dropped: Option<&'static str>) {
    let Statement { tag, value, line, column } = statement;
    let dropped = if tag.starts_with(BOM) { Some(BOM_REASON) } else { dropped };
    let tag = tag.trim_start_matches(BOM).to_ascii_lowercase();
    let found = Found { name: tag.replace("::", "."), value, line, column, dropped, ..Found::default() };
    for name in [Scheme::Http, Scheme::Https].map(|scheme| Tool::Apt.proxy_key(scheme)) {
        let Some(rest) = tag.strip_prefix(&name.to_ascii_lowercase()) else { continue };
        if rest.is_empty() || rest.starts_with("::") {
            let key = Found { name: name.to_owned(), ..found };
            return reader.add_key(file, Syntax::Apt, Tool::Apt, rest.strip_prefix("::"), key);
        }
        if rest.replace('-', "") == "autodetect" && !found.value.is_empty() {
            let script =
                Found { name: APT_SCRIPT.to_owned(), value: HIDDEN_PIECE.to_owned(), uncertain: true, ..found };
            return reader.add_key(file, Syntax::Apt, Tool::Apt, None, script);
        }
    }
    // apt takes any tag, so this may be a proxy variable that was meant for a shell.
    reader.add(file, Syntax::Apt, [Found { name: format!("apt.{}", found.name), ..found }]);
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
            // An item of a list has no tag of its own.
            (Some(value), None) if end != '{' => {
                statements.push(Statement {
                    tag: ITEM.to_owned(),
                    value: value.clone(),
                    line: words[0].1,
                    column: words[0].2,
                });
            }
            _ => {}
        }
        words.clear();
        match end {
            '{' if scopes.len() == MAX_SCOPES => return Err(Mistake::Syntax(line)),
            '{' => scopes.extend(tag.map(|tag| proxytrace_core::text::shorten(&tag, 512))),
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
