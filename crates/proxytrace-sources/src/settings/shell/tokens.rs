//! Splits shell text into words and operators. Comments, redirections and here-documents are left out.

use crate::settings::{Cursor, Position, is_blank};

/// A word as it is written, with its quotes.
#[derive(Clone)]
pub struct RawWord {
    pub text: String,
    pub start: Position,
    /// A quote or a bracket in it is still open at the file's end.
    pub is_unclosed: bool,
}

pub enum Token {
    Word(RawWord),
    Semicolon,
    LineEnd,
    /// `&&` or `||`.
    Join(&'static str),
    /// `|` or `&`, either of which runs the command before it in a subshell.
    Fork,
    /// `;;`
    CaseEnd,
    Open,
    Close,
}

pub fn split(text: &str) -> Vec<Token> {
    let mut cursor = Cursor::new(text);
    let mut tokens = Vec::new();
    // The words that end the here-documents which this line has started.
    let mut document_ends: Vec<String> = Vec::new();
    loop {
        cursor.take_while(is_blank);
        match cursor.peek() {
            None => return tokens,
            Some('#') => cursor.skip_to_line_end(),
            Some('\n') => {
                for end in document_ends.drain(..) {
                    skip_document(&mut cursor, &end);
                }
                cursor.take();
                tokens.push(Token::LineEnd);
            }
            Some(_) if cursor.eat_text("\\\n") => {}
            Some(_) if is_redirection(cursor.rest) => document_ends.extend(skip_redirection(&mut cursor)),
            Some(_) => tokens.push(operator(&mut cursor).unwrap_or_else(|| Token::Word(word(&mut cursor)))),
        }
    }
}

fn operator(cursor: &mut Cursor) -> Option<Token> {
    if cursor.rest.starts_with("((") {
        return None;
    }
    let known = ["&&", "||", ";;&", ";;", ";&", "|&", "|", "&", ";", "(", ")"];
    Some(match known.into_iter().find(|operator| cursor.eat_text(operator))? {
        join @ ("&&" | "||") => Token::Join(join),
        ";;&" | ";;" | ";&" => Token::CaseEnd,
        ";" => Token::Semicolon,
        "(" => Token::Open,
        ")" => Token::Close,
        _ => Token::Fork,
    })
}

fn is_redirection(rest: &str) -> bool {
    let after = rest.strip_prefix(|c: char| c.is_ascii_digit()).unwrap_or(rest);
    (after.starts_with(['<', '>']) && !after[1..].starts_with('(')) || rest.starts_with("&>")
}

/// Returns the word that ends a here-document, if it starts one.
fn skip_redirection(cursor: &mut Cursor) -> Option<String> {
    cursor.take_while(|c| c.is_ascii_digit());
    let is_document = cursor.take_while(|c| "<>&".contains(c)) == "<<";
    cursor.eat('-');
    cursor.take_while(is_blank);
    let target = word(cursor).text;
    if is_document { Some(target.replace(['"', '\'', '\\'], "")) } else { None }
}

/// Stops at the end of the document's last line.
fn skip_document(cursor: &mut Cursor, end: &str) {
    while cursor.take().is_some() && cursor.take_while(|c| c != '\n').trim_start_matches('\t') != end {}
}

/// The length of the word that the text starts with.
pub fn word_length(text: &str) -> usize {
    word(&mut Cursor::new(text)).text.len()
}

fn word(cursor: &mut Cursor) -> RawWord {
    let start = cursor.rest;
    let position = cursor.position();
    if start.starts_with("[[ ") {
        while !cursor.eat_text("]]") && cursor.take().is_some() {}
    }
    if start.starts_with("<(") || start.starts_with(">(") {
        cursor.take();
    }
    let mut is_unclosed = false;
    while let Some(c) = cursor.peek() {
        let so_far = &start[..start.len() - cursor.rest.len()];
        // An array, a pattern or arithmetic is a part of its word.
        let is_enclosed = c == '(' && (so_far.is_empty() || so_far.ends_with(['=', '@', '!', '*', '+', '?', '<', '>']));
        if " \t\n;&|()<>".contains(c) && !is_enclosed {
            break;
        }
        is_unclosed = !skip_piece(cursor);
    }
    RawWord { text: start[..start.len() - cursor.rest.len()].to_owned(), start: position, is_unclosed }
}

/// Skips one character, or the whole of what it opens. Returns whether that is closed.
pub fn skip_piece(cursor: &mut Cursor) -> bool {
    let mut closers = Vec::new();
    while let Some(c) = cursor.take() {
        let innermost = closers.last().copied();
        match c {
            _ if innermost == Some(c) => _ = closers.pop(),
            _ if innermost == Some('\'') => {}
            '\\' => _ = cursor.take(),
            '$' if cursor.eat('(') => closers.push(')'),
            '$' if cursor.eat('{') => closers.push('}'),
            '`' => closers.push('`'),
            _ if innermost == Some('"') => {}
            '"' | '\'' => closers.push(c),
            '(' if innermost != Some('}') => closers.push(')'),
            _ => {}
        }
        if closers.is_empty() {
            return true;
        }
    }
    false
}
