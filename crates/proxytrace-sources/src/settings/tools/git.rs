//! Parses the system's and a user's `gitconfig` with their includes, as git does. A repository's own file is not read.
//!
//! ```text
//! [http "https://git.example"]
//!     proxy = http://proxy.example:3128 ; a comment
//! ```

use proxytrace_core::{
    event::Syntax,
    proxy::Tool,
    target::{Scheme, Url},
    trust::Runtime,
};

use super::parser::ToolParser;
use crate::settings::{BOM, Cursor, File, RawAssignment, SettingsBuilder, is_blank};

pub(super) const PARSER: ToolParser = ToolParser { tool: Tool::Git, read };

/// git has the same limit on includes.
const MAX_NESTING: usize = 10;
const LONGEST_HEADER: usize = 1024;

#[derive(Clone, Default)]
struct Section {
    /// In lower case.
    name: String,
    subsection: Option<String>,
}

/// Follows `include.path` from file to file.
struct Includes<'a> {
    home: &'a str,
    nesting: usize,
}

fn read(builder: &mut SettingsBuilder, home: &str) {
    let mut includes = Includes { home, nesting: 0 };
    for path in ["/etc/gitconfig".to_owned(), format!("{home}/.config/git/config"), format!("{home}/.gitconfig")] {
        includes.read_file(builder, &path, false);
    }
}

impl Includes<'_> {
    fn read_file(&mut self, builder: &mut SettingsBuilder, path: &str, is_conditional: bool) {
        let Some(file) = builder.read(path) else { return };
        if self.nesting > MAX_NESTING {
            return builder.reject_file(&file.path, "its includes run in a circle or too deep, so git will not run");
        }
        let entries = match parse(&file.text) {
            Ok(entries) => entries,
            Err(line) => {
                return builder.reject_file(&file.path, &format!("line {line} is not valid, so git will not run"));
            }
        };
        for (section, found) in entries {
            // A section for one URL, or under a condition, leaves the store of most requests as it is.
            if section.subsection.is_none() && !is_conditional {
                let key = format!("{}.{}", section.name, found.name);
                builder.add_trust_key(&file, Syntax::Git, Runtime::Git, &key, &found);
            }
            match (section.name.as_str(), found.name.as_str()) {
                ("http" | "https", "proxy") => {
                    add(builder, &file, &section, RawAssignment { uncertain: is_conditional, ..found })
                }
                ("include" | "includeif", "path") => {
                    let included = self.resolve(&found.value, path);
                    builder.expect_in_bundle(&included);
                    self.nesting += 1;
                    self.read_file(builder, &included, is_conditional || section.name == "includeif");
                    self.nesting -= 1;
                }
                // An alias runs only when someone types it.
                ("alias", _) => builder.mark_understood(&file, found.lines()),
                ("http" | "https", _) => {
                    builder.note_misspelt_key(&file, &found, &["proxy"]);
                    builder.add_other_key(&file, &found);
                }
                _ => builder.add_other_key(&file, &found),
            }
        }
    }

    fn resolve(&self, included: &str, includer: &str) -> String {
        match included.strip_prefix("~/") {
            Some(rest) => format!("{}/{rest}", self.home),
            None if included.starts_with('/') => included.to_owned(),
            None => format!("{}/{included}", includer.rsplit_once('/').map_or("", |(directory, _)| directory)),
        }
    }
}

fn add(builder: &mut SettingsBuilder, file: &File, section: &Section, found: RawAssignment) {
    let mut found = RawAssignment { name: Tool::Git.proxy_key(Scheme::Https).to_owned(), ..found };
    let scope = section.subsection.as_deref();
    if section.name == "https" {
        // Most guides set it beside http.proxy, where it does no harm.
        found.dropped = Some("git has no https.proxy: http.proxy serves both schemes");
    }
    if let Some(url) = scope {
        // git ignores a section for what is no URL, and the line stays among those that were not understood.
        let (Some((_, rest)), Ok(_)) = (url.split_once("://"), url.parse::<Url>()) else { return };
        // The section is for some paths or users of the host, and the wire does not show those.
        found.uncertain |= rest.trim_end_matches('/').contains(['/', '@']);
    }
    builder.add_key(file, Syntax::Git, Tool::Git, scope, found);
}

/// Every entry, or the line of the first error.
fn parse(text: &str) -> Result<Vec<(Section, RawAssignment)>, u32> {
    let text = text.trim_start_matches(BOM).replace("\r\n", "\n");
    let mut cursor = Cursor::new(&text);
    let mut entries = Vec::new();
    let mut section = Section::default();
    loop {
        cursor.take_while(|c| c.is_ascii_whitespace());
        let line = cursor.line;
        match cursor.peek() {
            None => return Ok(entries),
            Some('#' | ';') => cursor.skip_to_line_end(),
            Some('[') => section = header(&mut cursor).ok_or(line)?,
            Some(_) => entries.push((section.clone(), entry(&mut cursor).ok_or(line)?)),
        }
    }
}

fn header(cursor: &mut Cursor) -> Option<Section> {
    cursor.take();
    let name = cursor.take_while(|c| c.is_ascii_alphanumeric() || c == '-' || c == '.').to_ascii_lowercase();
    if cursor.eat(']') {
        if name.is_empty() {
            return None;
        }
        return Some(Section { name, subsection: None });
    }
    if cursor.take_while(is_blank).is_empty() || !cursor.eat('"') {
        return None;
    }
    let mut subsection = String::new();
    loop {
        if subsection.len() >= LONGEST_HEADER {
            return None;
        }
        match cursor.take()? {
            '\n' => return None,
            '"' if cursor.eat(']') => return Some(Section { name, subsection: Some(subsection) }),
            '"' => return None,
            '\\' => subsection.extend(cursor.take()),
            c => subsection.push(c),
        }
    }
}

fn entry(cursor: &mut Cursor) -> Option<RawAssignment> {
    if !cursor.peek()?.is_ascii_alphabetic() {
        return None;
    }
    let name = cursor.take_while(|c| c.is_ascii_alphanumeric() || c == '-').to_ascii_lowercase();
    cursor.take_while(is_blank);
    if !cursor.eat('=') {
        // A key without a value is a boolean, and names no proxy.
        return match cursor.peek() {
            None | Some('\n') => Some(RawAssignment::default()),
            Some(_) => None,
        };
    }
    cursor.take_while(is_blank);
    let start = cursor.position();
    let value = value(cursor)?;
    Some(RawAssignment { more_lines: cursor.lines_read_after(start.line), ..RawAssignment::new(&name, value, start) })
}

fn value(cursor: &mut Cursor) -> Option<String> {
    let mut value = String::new();
    // Spaces outside quotes count only if more of the value follows.
    let mut spaces = 0;
    let mut in_quotes = false;
    while let Some(c) = cursor.take().filter(|c| *c != '\n') {
        if !in_quotes && c.is_ascii_whitespace() {
            spaces += usize::from(!value.is_empty());
            continue;
        }
        if !in_quotes && (c == '#' || c == ';') {
            cursor.skip_to_line_end();
            break;
        }
        value += &" ".repeat(std::mem::take(&mut spaces));
        match c {
            '"' => in_quotes = !in_quotes,
            '\\' => match cursor.take() {
                None | Some('\n') => {}
                Some('t') => value.push('\t'),
                Some('n') => value.push('\n'),
                Some('b') => value.push('\u{8}'),
                Some(plain @ ('\\' | '"')) => value.push(plain),
                Some(_) => return None,
            },
            _ => value.push(c),
        }
    }
    if in_quotes { None } else { Some(value) }
}
