//! Parses unit files, their drop-ins and `system.conf`, as systemd does.
//!
//! ```text
//! [Service]
//! Environment="HTTPS_PROXY=http://proxy.example:3128" \
//!             NO_PROXY=localhost
//! ```

use std::ops::RangeInclusive;

use proxytrace_core::{proxy::value::HIDDEN_PIECE, text::shorten};

use super::{BOM, File, Position, RawAssignment};

/// `Key=value`, with continuation lines joined.
pub struct Directive {
    pub section: String,
    pub key: String,
    value: Vec<Character>,
    pub lines: RangeInclusive<u32>,
    /// Why systemd has stopped reading the file at this line or before it.
    pub unread: Option<&'static str>,
}

const INVALID_BYTE: &str = "systemd stops reading the file at a line that is not valid UTF-8: save it as UTF-8";
const BROKEN_SECTION: &str = "systemd stops reading the file at a [section] line that does not end with ]";

/// A character, and where it stands in the file.
#[derive(Clone, Copy)]
struct Character {
    value: char,
    position: Position,
}

#[derive(Default)]
struct Word {
    text: String,
    /// Where the part after the first `=` begins.
    value_start: Option<Position>,
    /// This word, or an earlier one of the line, has an unclosed quote or an invalid escape.
    is_broken: bool,
    /// An escape in the word stands for one byte of a longer character.
    is_unknown: bool,
}

impl AsRef<str> for Word {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

/// What systemd takes for a space. A web page's other spaces look the same.
const SPACES: [char; 4] = [' ', '\t', '\n', '\r'];

/// Why systemd drops an assignment with this key or name, if that has a character that was pasted from a document.
pub(super) fn pasted_character_reason(text: &str) -> Option<&'static str> {
    Some(match text.chars().find(|c| !c.is_ascii())? {
        '\u{a0}' => "it has a non-breaking space (U+00A0), which systemd does not take for a space",
        '\u{200b}' | '\u{feff}' => "it has a space of no width (U+200B or U+FEFF), which systemd does not skip",
        '“' | '”' | '„' => {
            "it has typographic quotes (U+201C and U+201D), which systemd does not take for quotes"
        }
        '‘' | '’' => "it has typographic quotes (U+2018 and U+2019), which systemd does not take for quotes",
        _ => "it has a character outside ASCII before its value, which systemd does not skip",
    })
}

/// The text without what [`pasted_character_reason`] finds.
pub(super) fn without_pasted(text: &str) -> &str {
    text.trim_matches(|c: char| !c.is_ascii() || c == ' ')
}

pub fn parse(file: &File) -> Vec<Directive> {
    let mut directives = Vec::new();
    let mut section = String::new();
    let mut joined = Vec::new();
    let mut unread = None;
    // A carriage return or a NUL ends a line by itself, though no editor counts that one.
    let lines = file.text.trim_start_matches(BOM).lines().chain([""]).zip(1..);
    for (content, line) in lines.flat_map(|(whole, line)| whole.split(['\r', '\0']).map(move |content| (content, line)))
    {
        if content.trim_start_matches(SPACES).starts_with(['#', ';']) {
            continue;
        }
        if file.is_invalid(content) {
            unread.get_or_insert(INVALID_BYTE);
        }
        joined.extend(
            content.chars().zip(1..).map(|(c, column)| Character { value: c, position: Position { line, column } }),
        );
        if content.chars().rev().take_while(|c| *c == '\\').count() % 2 == 1 {
            // The line goes on, and a space takes the place of the backslash.
            if let Some(backslash) = joined.last_mut() {
                backslash.value = ' ';
            }
            continue;
        }
        let mut key = std::mem::take(&mut joined);
        let first_line = key.first().map_or(line, |first| first.position.line);
        if let Some(header) = trimmed(&key).strip_prefix('[') {
            if !header.ends_with(']') {
                unread.get_or_insert(BROKEN_SECTION);
            }
            let name = header.strip_suffix(']').or(header.split(']').next()).unwrap_or(header);
            section = shorten(name, 64);
            continue;
        }
        // systemd ignores a line without `=`. If it sets a proxy, it stays among those that were not understood.
        let Some(equals) = key.iter().position(|c| c.value == '=') else { continue };
        let value = key.split_off(equals).split_off(1);
        directives.push(Directive {
            section: section.clone(),
            key: trimmed(&key),
            value,
            lines: first_line..=line,
            unread,
        });
    }
    directives
}

fn trimmed(characters: &[Character]) -> String {
    characters.iter().map(|c| c.value).collect::<String>().trim_matches(SPACES).to_owned()
}

impl Directive {
    pub fn text(&self) -> String {
        trimmed(&self.value)
    }

    pub fn arguments(&self) -> Vec<String> {
        self.words().into_iter().map(|word| word.text).collect()
    }

    /// The value as the list of assignments that `Environment=` takes.
    pub fn assignments(&self) -> Vec<RawAssignment> {
        let words = self.words();
        let mut all = Vec::new();
        for (index, word) in words.iter().enumerate() {
            let Some((name, value)) = word.text.split_once('=') else { continue };
            let mut found = RawAssignment::new(name, value.to_owned(), word.value_start.unwrap_or_default());
            if let Some(reason) = pasted_character_reason(name) {
                found.name = without_pasted(name).trim_start_matches(['"', '\'']).to_owned();
                found.value = without_pasted(value).to_owned();
                found.dropped = Some(reason);
            } else if word.is_broken {
                found.dropped = Some("a quote is never closed, or a backslash starts no escape");
            } else if word.is_unknown {
                found.value = HIDDEN_PIECE.to_owned();
                found.uncertain = true;
            } else if let Some(expanded) = expand_specifiers(value) {
                found.value = expanded.text;
                found.uncertain = expanded.has_specifier;
            } else {
                found.dropped = Some("systemd takes % for a specifier: write it as %%");
            }
            let reason = "systemd ends the value at the space: quote the whole assignment";
            all.extend(found.rejoin(&words[index + 1..], |_| false, reason));
            let swallowed = swallowed_assignments(&found);
            all.push(found);
            all.extend(swallowed);
        }
        all
    }

    /// The line and column at which its value starts.
    pub(super) fn position(&self) -> Position {
        self.value.first().map(|first| first.position).unwrap_or_default()
    }

    /// A line that is `NAME=value` itself, as a shell would have it.
    pub fn as_bare_assignment(&self, reason: &'static str) -> Option<RawAssignment> {
        let name = self.key.trim_start_matches("export ");
        let value = self.arguments().into_iter().next()?;
        Some(RawAssignment { dropped: Some(reason), ..RawAssignment::new(name, value, self.position()) })
    }

    fn words(&self) -> Vec<Word> {
        let mut chars = self.value.iter().copied().peekable();
        let mut words: Vec<Word> = Vec::new();
        loop {
            while chars.next_if(|c| SPACES.contains(&c.value)).is_some() {}
            if chars.peek().is_none() {
                return words;
            }
            // systemd gives up on the rest of the line at the first error.
            let is_broken = words.last().is_some_and(|word| word.is_broken);
            let mut word = Word { is_broken, ..Word::default() };
            let mut quote = None;
            while let Some(Character { value: c, position }) =
                chars.next_if(|c| quote.is_some() || !SPACES.contains(&c.value))
            {
                match c {
                    '"' | '\'' if quote.is_none() => quote = Some(c),
                    _ if quote == Some(c) => quote = None,
                    '\\' => match unescape(&mut chars.by_ref().map(|c| c.value)) {
                        Some(Escape::Character(c)) => word.text.push(c),
                        Some(Escape::PartOfCharacter) => word.is_unknown = true,
                        None => word.is_broken = true,
                    },
                    _ => word.text.push(c),
                }
                if c == '=' && word.value_start.is_none() {
                    word.value_start = Some(Position { column: position.column + 1, ..position });
                }
            }
            word.is_broken |= quote.is_some();
            words.push(word);
        }
    }
}

/// The assignments that only a non-breaking space parts from this one. systemd takes them into its value.
fn swallowed_assignments(found: &RawAssignment) -> Vec<RawAssignment> {
    let reason = pasted_character_reason("\u{a0}");
    let mut all = Vec::new();
    for piece in found.value.split('\u{a0}').skip(1) {
        let Some((name, value)) = piece.trim_start().split_once('=') else { continue };
        all.push(RawAssignment { dropped: reason, ..RawAssignment::new(name, value.to_owned(), found.position()) });
    }
    all
}

/// Each character that may follow a backslash by itself, and what the two stand for.
const LETTER_ESCAPES: [(char, char); 11] = [
    ('a', '\x07'),
    ('b', '\x08'),
    ('f', '\x0c'),
    ('n', '\n'),
    ('r', '\r'),
    ('t', '\t'),
    ('v', '\x0b'),
    ('s', ' '),
    ('\\', '\\'),
    ('"', '"'),
    ('\'', '\''),
];

enum Escape {
    Character(char),
    /// One byte of several.
    PartOfCharacter,
}

/// Reads what follows a backslash.
fn unescape(rest: &mut impl Iterator<Item = char>) -> Option<Escape> {
    let first = rest.next()?;
    if let Some((_, character)) = LETTER_ESCAPES.iter().find(|(letter, _)| *letter == first) {
        return Some(Escape::Character(*character));
    }
    let (mut digits, count, radix) = match first {
        '0'..='3' => (first.to_string(), 2, 8),
        'x' => (String::new(), 2, 16),
        'u' => (String::new(), 4, 16),
        'U' => (String::new(), 8, 16),
        _ => return None,
    };
    for _ in 0..count {
        digits.push(rest.next().filter(|c| c.is_digit(radix))?);
    }
    let character = char::from_u32(u32::from_str_radix(&digits, radix).ok()?).filter(|c| *c != '\0')?;
    let is_byte = count == 2;
    Some(if is_byte && !character.is_ascii() { Escape::PartOfCharacter } else { Escape::Character(character) })
}

/// The letters that systemd replaces after a `%`, such as the host's name for `%H`.
const SPECIFIERS: &str = "aAbBCdDEfgGhHiIjJlLmMnNopPqsStTuUvVwWyY";

struct ExpandedSpecifiers {
    /// With `%%` reduced, and specifiers left as they are.
    text: String,
    has_specifier: bool,
}

/// `None` where systemd refuses what follows a `%`, or would replace a piece of a password.
fn expand_specifiers(value: &str) -> Option<ExpandedSpecifiers> {
    let credentials_end = value.rfind('@').unwrap_or(0);
    let mut expanded = ExpandedSpecifiers { text: String::new(), has_specifier: false };
    let mut chars = value.char_indices().peekable();
    while let Some((index, c)) = chars.next() {
        expanded.text.push(c);
        if c != '%' {
            continue;
        }
        match chars.peek() {
            Some((_, '%')) => _ = chars.next(),
            Some((_, next)) if SPECIFIERS.contains(*next) && index >= credentials_end => expanded.has_specifier = true,
            Some((_, next)) if next.is_ascii_alphanumeric() => return None,
            _ => {}
        }
    }
    Some(expanded)
}
