//! Reads text one character at a time.

/// Characters with their line and column.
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

    pub fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    pub fn take(&mut self) -> Option<char> {
        let c = self.peek()?;
        self.rest = &self.rest[c.len_utf8()..];
        (self.line, self.column) = if c == '\n' { (self.line + 1, 1) } else { (self.line, self.column + 1) };
        Some(c)
    }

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
