//! Reads text one character at a time.

/// A line and a column in characters, both counted from 1. The default, line 0, is no position.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

pub fn is_blank(c: char) -> bool {
    c == ' ' || c == '\t'
}

/// The text that is still to be read, and the line and column at which that text starts.
#[derive(Clone)]
pub struct Cursor<'a> {
    pub rest: &'a str,
    pub line: u32,
    pub column: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { rest: text, line: 1, column: 1 }
    }

    pub fn position(&self) -> Position {
        Position { line: self.line, column: self.column }
    }

    /// How many lines after `first` hold text that has been read.
    pub fn lines_read_after(&self, first: u32) -> u32 {
        let last = if self.column == 1 { self.line - 1 } else { self.line };
        last.saturating_sub(first)
    }

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub fn take(&mut self) -> Option<char> {
        let c = self.peek()?;
        self.rest = &self.rest[c.len_utf8()..];
        if c == '\n' {
            self.line += 1;
            self.column = 1;
        } else {
            self.column += 1;
        }
        Some(c)
    }

    /// Skips the rest of the line, and leaves its line break unread.
    pub fn skip_to_line_end(&mut self) {
        self.take_while(|c| c != '\n');
    }

    /// Takes the next character if it is the expected one, and returns whether it was.
    pub fn eat(&mut self, expected: char) -> bool {
        self.peek() == Some(expected) && self.take().is_some()
    }

    pub fn eat_text(&mut self, expected: &str) -> bool {
        self.rest.starts_with(expected) && expected.chars().all(|c| self.eat(c))
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let start = self.rest;
        while self.peek().is_some_and(&wanted) {
            self.take();
        }
        &start[..start.len() - self.rest.len()]
    }
}
