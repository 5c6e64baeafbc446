//! Parses `apt.conf` and `apt.conf.d`, as apt does: statements that end in `;`, in scopes that braces open.
//!
//! ```text
//! Acquire::http::Proxy "http://proxy.example:3128";
//! Acquire { https::Proxy::mirror.example "DIRECT"; };
//! ```

use proxytrace_core::{
    event::Syntax,
    proxy::{Tool, tool::APT_SCRIPT, value::HIDDEN_PIECE},
    target::Scheme,
    text::shorten,
    trust::Runtime,
};

use super::parser::ToolParser;
use crate::settings::{BOM, Cursor, File, Position, RawAssignment, SettingsBuilder, bom_reason, is_set_aside};

pub(super) const PARSER: ToolParser = ToolParser { tool: Tool::Apt, read };

const DIRECTORY: &str = "/etc/apt/apt.conf.d";
const MAX_NESTING: usize = 8;
const ITEM: &str = "item";
const MAX_SCOPES: usize = 16;
const WRONG_NAME: &str = "apt reads only files whose names have no ending, or end in .conf";

/// `TAG "VALUE";` with the scopes around it joined to the tag.
struct Statement {
    tag: String,
    value: String,
    value_start: Position,
}

struct Word {
    text: String,
    start: Position,
}

/// What is wrong at which line.
enum ParseError {
    Syntax(u32),
    Quote(u32),
}

fn read(builder: &mut SettingsBuilder, _: &str) {
    for name in builder.list(DIRECTORY).iter().filter(|name| !name.starts_with('.')) {
        let path = format!("{DIRECTORY}/{name}");
        if is_read(name) {
            read_file(builder, &path, None, 0);
        } else if !is_set_aside(name) {
            read_file(builder, &path, Some(WRONG_NAME), 0);
        }
    }
    read_file(builder, "/etc/apt/apt.conf", None, 0);
}

fn is_read(name: &str) -> bool {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-:.".contains(c));
    is_plain && !name.starts_with('.') && (!name.contains('.') || name.ends_with(".conf"))
}

fn read_file(builder: &mut SettingsBuilder, path: &str, dropped: Option<&'static str>, nesting: usize) {
    let Some(file) = builder.read(path) else { return };
    if nesting > MAX_NESTING {
        return builder.reject_file(&file.path, "it is included more deeply than proxytrace follows");
    }
    let statements = match parse(&file.text) {
        Ok(statements) => statements,
        // apt never reads this file. A proxy in it stays among the lines that were not understood.
        Err(_) if dropped.is_some() => return,
        Err(ParseError::Syntax(line)) => {
            return builder
                .reject_file(&file.path, &format!("line {line} lacks a `;` or has a stray word, so apt will not run"));
        }
        Err(ParseError::Quote(line)) => {
            return builder
                .reject_file(&file.path, &format!("line {line} does not close a quote, so its values are unknown"));
        }
    };
    // Every statement is looked at, wherever its lines break.
    builder.understood_whole(&file);
    for statement in statements {
        match statement.tag.as_str() {
            "#clear" if dropped.is_none() => clear(builder, &statement.value),
            "#include" if dropped.is_none() && statement.value.ends_with('/') => {
                for name in builder.list(&statement.value).iter().filter(|name| is_read(name)) {
                    read_file(builder, &format!("{}{name}", statement.value), None, nesting + 1);
                }
            }
            "#include" if dropped.is_none() => {
                builder.expect_in_bundle(&statement.value);
                read_file(builder, &statement.value, None, nesting + 1);
            }
            _ => add(builder, &file, statement, dropped),
        }
    }
}

fn clear(builder: &mut SettingsBuilder, tree: &str) {
    let tree = format!("{}::", tree.to_ascii_lowercase());
    for line in &mut builder.assignments {
        if format!("{}::", line.variable.full_name().to_ascii_lowercase()).starts_with(&tree) {
            line.cancel("a later #clear removes it");
        }
    }
}

fn add(builder: &mut SettingsBuilder, file: &File, statement: Statement, dropped: Option<&'static str>) {
    let Statement { tag, value, value_start } = statement;
    let dropped = bom_reason(&tag).or(dropped);
    let tag = tag.trim_start_matches(BOM).to_ascii_lowercase();
    let found = RawAssignment { dropped, ..RawAssignment::new(&tag.replace("::", "."), value, value_start) };
    builder.add_trust_key(file, Syntax::Apt, Runtime::Apt, &tag, &found);
    for name in [Scheme::Http, Scheme::Https].map(|scheme| Tool::Apt.proxy_key(scheme)) {
        let Some(rest) = tag.strip_prefix(&name.to_ascii_lowercase()) else { continue };
        if rest.is_empty() || rest.starts_with("::") {
            let key = RawAssignment { name: name.to_owned(), ..found };
            return builder.add_key(file, Syntax::Apt, Tool::Apt, rest.strip_prefix("::"), key);
        }
        if rest.replace('-', "") == "autodetect" && !found.value.is_empty() {
            let script =
                RawAssignment { name: APT_SCRIPT.to_owned(), value: HIDDEN_PIECE.to_owned(), uncertain: true, ..found };
            return builder.add_key(file, Syntax::Apt, Tool::Apt, None, script);
        }
    }
    // apt takes any tag, so this may be a proxy variable that was meant for a shell.
    builder.add(file, Syntax::Apt, [RawAssignment { name: format!("apt.{}", found.name), ..found }]);
}

fn parse(text: &str) -> Result<Vec<Statement>, ParseError> {
    let mut cursor = Cursor::new(text);
    let mut statements = Vec::new();
    let mut scopes: Vec<String> = Vec::new();
    // The words since the last `{`, `;` or `}`.
    let mut words: Vec<Word> = Vec::new();
    while skip_comments(&mut cursor) {
        let start = cursor.position();
        let Some(end) = ['{', ';', '}'].into_iter().find(|end| cursor.eat(*end)) else {
            let text = word(&mut cursor).ok_or(ParseError::Quote(start.line))?;
            words.push(Word { text, start });
            continue;
        };
        match &words[..] {
            [_, stray, _, ..] => return Err(ParseError::Syntax(stray.start.line)),
            [] if end == '{' => return Err(ParseError::Syntax(start.line)),
            [tag, value] => {
                let tag = [&scopes[..], std::slice::from_ref(&tag.text)].concat().join("::");
                statements.push(Statement { tag, value: value.text.clone(), value_start: value.start });
            }
            // An item of a list has no tag of its own.
            [item] if end != '{' => {
                statements.push(Statement { tag: ITEM.to_owned(), value: item.text.clone(), value_start: item.start });
            }
            _ => {}
        }
        match end {
            '{' if scopes.len() == MAX_SCOPES => return Err(ParseError::Syntax(start.line)),
            '{' => scopes.push(shorten(&words[0].text, 512)),
            '}' => _ = scopes.pop(),
            _ => {}
        }
        words.clear();
    }
    match words.first() {
        Some(unfinished) => Err(ParseError::Syntax(unfinished.start.line)),
        None => Ok(statements),
    }
}

/// Returns whether any text is left.
fn skip_comments(cursor: &mut Cursor) -> bool {
    loop {
        cursor.take_while(|c| c.is_ascii_whitespace());
        let is_directive = ["#clear", "#include"].iter().any(|directive| cursor.rest.starts_with(directive));
        if cursor.eat_text("/*") {
            while !cursor.eat_text("*/") && cursor.take().is_some() {}
        } else if cursor.rest.starts_with("//") || (cursor.rest.starts_with('#') && !is_directive) {
            cursor.skip_to_line_end();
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
