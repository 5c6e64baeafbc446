//! Removes a word's quotes, and expands its variables.

use std::collections::HashMap;

use proxytrace_core::proxy::{
    Purpose,
    value::{HIDDEN_PIECE, is_harmless_command},
};

use super::tokens::{RawWord, skip_piece};
use crate::settings::{Cursor, Position};

const LONGEST_WORD: usize = 256 << 10;
/// Each `$` in a word of up to this length costs a search of the word.
const LONGEST_URL: usize = 1024;
const LONGEST_NAME: usize = 128;

/// A shell variable's value and attributes.
#[derive(Clone, Default)]
pub struct Binding {
    pub value: String,
    pub uncertain: bool,
    pub has_dollar_in_password: bool,
    pub exported: bool,
    /// It was exported under a condition.
    pub may_be_unexported: bool,
}

impl Binding {
    pub fn unknown() -> Self {
        Self { value: HIDDEN_PIECE.to_owned(), uncertain: true, ..Self::default() }
    }
}

/// A word after expansion.
#[derive(Clone, Default)]
pub struct Word {
    pub text: String,
    /// Where the part after the first `=` begins.
    pub value_start: Position,
    /// Part of it comes from a command, or from a variable that no file sets.
    pub uncertain: bool,
    /// The shell expands a piece of a password that was meant as it is written.
    pub has_dollar_in_password: bool,
    /// The last proxy variable that was expanded into it.
    pub copied_from: Option<String>,
}

impl AsRef<str> for Word {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl Word {
    /// Stands in for what only a running shell could tell.
    fn push_unknown(&mut self, piece: &str) {
        self.text += piece;
        self.uncertain = true;
    }

    /// A command's text is not kept: it may hold a secret.
    fn push_command(&mut self, command: &str) {
        if is_harmless_command(command) {
            self.push_unknown(&format!("$({command})"));
        } else {
            self.push_unknown(HIDDEN_PIECE);
        }
    }
}

/// Expands words, up to a limit for all of them together.
pub struct Expander {
    /// Bytes that expansion may still produce.
    budget: usize,
}

impl Default for Expander {
    fn default() -> Self {
        Self { budget: 32 * LONGEST_WORD }
    }
}

impl Expander {
    pub fn word(&mut self, raw: &RawWord, bindings: &HashMap<String, Binding>) -> Word {
        let mut cursor = Cursor { rest: &raw.text, line: raw.start.line, column: raw.start.column };
        let mut word = Word::default();
        let mut in_quotes = false;
        let mut value_start = None;
        while let Some(c) = cursor.peek() {
            if c == '`' || cursor.rest.starts_with("$(") {
                word.push_command(enclosed(&mut cursor));
                continue;
            }
            if cursor.rest.starts_with("${") {
                self.parameter(&mut word, enclosed(&mut cursor), bindings);
                continue;
            }
            cursor.take();
            match c {
                '"' => in_quotes = !in_quotes,
                '\'' if !in_quotes => {
                    word.text += cursor.take_while(|c| c != '\'');
                    cursor.take();
                }
                '\\' if cursor.eat('\n') => {}
                '\\' if !in_quotes || cursor.peek().is_some_and(|c| "$`\"\\".contains(c)) => {
                    word.text.extend(cursor.take())
                }
                '$' => self.after_dollar(&mut word, &mut cursor, in_quotes, bindings),
                // In a value, the shell may make several words of it, or an array.
                '{' | '(' if !in_quotes && value_start.is_some() => {
                    cursor.take_while(|_| true);
                    word.push_unknown(HIDDEN_PIECE);
                }
                '~' if !in_quotes && word.text.ends_with(['=', ':']) => word.push_unknown(HIDDEN_PIECE),
                c => word.text.push(c),
            }
            if value_start.is_none() && word.text.ends_with('=') {
                value_start = Some(cursor.position());
            }
        }
        // No start was seen if the word's `=` was inside single quotes, or came from a variable.
        word.value_start = value_start.unwrap_or(raw.start);
        word
    }

    fn after_dollar(
        &mut self,
        word: &mut Word,
        cursor: &mut Cursor,
        in_quotes: bool,
        bindings: &HashMap<String, Binding>,
    ) {
        let name = cursor.clone().take_while(is_name);
        let is_special = cursor.rest.starts_with(['@', '*', '#', '?', '-', '$', '!']);
        let is_unset = !name.is_empty() && !bindings.contains_key(name);
        let is_short = word.text.len() + cursor.rest.len() <= LONGEST_URL;
        if (is_special || is_unset) && is_short && ends_inside_password(&word.text) && cursor.rest.contains('@') {
            word.has_dollar_in_password = true;
        }
        match cursor.peek() {
            Some(digit) if digit.is_ascii_digit() => {
                cursor.take();
                self.parameter(word, &digit.to_string(), bindings);
            }
            Some(c) if is_name(c) => self.parameter(word, cursor.take_while(is_name), bindings),
            Some(c) if "@*#?-$![".contains(c) => {
                cursor.take();
                word.push_unknown(HIDDEN_PIECE);
            }
            // `$'…'` has escapes of its own, and `$"…"` may be translated.
            Some('"' | '\'') if !in_quotes => {
                skip_piece(cursor);
                word.push_unknown(HIDDEN_PIECE);
            }
            _ => word.text.push('$'),
        }
    }

    /// `inner` is what stands between `${` and `}`.
    fn parameter(&mut self, word: &mut Word, inner: &str, bindings: &HashMap<String, Binding>) {
        let (name, operation) = inner.split_at(inner.find(|c| !is_name(c)).unwrap_or(inner.len()));
        let binding = bindings.get(name);
        // A login inherits no proxy variable, so one that no file sets is empty.
        let is_proxy = Purpose::of(name).is_some();
        let own = binding.map_or("", |binding| binding.value.as_str());
        let default = operation.strip_prefix(":-").or(operation.strip_prefix(":="));
        let value = match default {
            Some(_) if !own.is_empty() => own,
            Some(default) if !default.contains(['$', '"', '\'', '`', '\\']) => default,
            _ if !operation.is_empty() => return word.push_unknown(HIDDEN_PIECE),
            _ if binding.is_some() || is_proxy => own,
            // Such a word may be the middle of a password with a raw `$`.
            _ if !name.starts_with(char::is_uppercase) || name.contains(char::is_lowercase) => {
                return word.push_unknown(HIDDEN_PIECE);
            }
            _ => return word.push_unknown(&format!("${{{name}}}")),
        };
        if value.len() > self.budget || word.text.len() + value.len() > LONGEST_WORD {
            return word.push_unknown(HIDDEN_PIECE);
        }
        word.uncertain |= binding.is_some_and(|binding| binding.uncertain);
        word.has_dollar_in_password |= binding.is_some_and(|binding| binding.has_dollar_in_password);
        self.budget -= value.len();
        word.text += value;
        if is_proxy {
            word.copied_from = Some(name.to_owned());
        }
    }
}

/// Whether the text ends in a URL's user and the written start of its password.
fn ends_inside_password(text: &str) -> bool {
    let Some((_, login)) = text.rsplit_once("://") else { return false };
    login.contains(':') && !login.contains('@') && !login.ends_with([':', ')', '}'])
}

pub fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// The text inside the substitution that starts here.
fn enclosed<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    let start = cursor.rest;
    skip_piece(cursor);
    let whole = &start[..start.len() - cursor.rest.len()];
    let inner = &whole[if whole.starts_with('`') { 1 } else { 2 }..];
    inner.strip_suffix([')', '}', '`']).unwrap_or(inner)
}

/// `{http,https}_proxy` names two variables.
pub fn expand_braces(names: &str) -> Vec<String> {
    if let Some((before, rest)) = names.split_once('{')
&& let Some((choices, after)) = rest.split_once('}')
// Each choice repeats what stands around it, and no variable has a longer name.
&& before.len() + after.len() <= LONGEST_NAME
    {
        return choices.split(',').map(|choice| format!("{before}{choice}{after}")).collect();
    }
    vec![names.to_owned()]
}
