//! The structure of a script, as far as it decides whether an assignment runs.

use std::{collections::VecDeque, rc::Rc};

use super::{
    conditions::unknown_condition,
    tokens::{self, RawWord, Token},
};

const MAX_DEPTH: usize = 32;
const LONGEST_CONDITION: usize = 512;
const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
const FORKED: &str = "a | or & puts it in a subshell: put the value in quotes";
const UNCLOSED: &str = "a quote is never closed";

pub enum Command {
    Simple(Vec<RawWord>),
    /// A simple command that has no effect, and why.
    Dropped(Vec<RawWord>, &'static str),
    /// Commands that run only if the condition, which is given as it is written, allows.
    Conditional(Rc<str>, Vec<Command>),
    For {
        name: String,
        items: Vec<RawWord>,
        body: Vec<Command>,
    },
    Function {
        name: String,
        body: Rc<[Command]>,
    },
}

pub struct Script {
    pub commands: Vec<Command>,
    /// Its whole structure was followed.
    pub is_understood: bool,
}

#[derive(Default)]
struct Parser {
    tokens: VecDeque<Token>,
    depth: usize,
    /// The script has an error, or a construct that this parser does not follow.
    has_syntax_error: bool,
    has_unclosed_quote: bool,
    /// The words since the last condition was taken.
    condition_text: String,
}

/// From the first thing that is not understood, everything is conditional: the shell may stop there.
pub fn parse(text: &str) -> Script {
    let mut parser = Parser { tokens: tokens::split(text).into(), ..Parser::default() };
    let mut certain = Vec::new();
    let mut after_error = Vec::new();
    while !parser.tokens.is_empty() {
        let mut line = parser.whole_line();
        if parser.has_unclosed_quote {
            line = dropped(line, UNCLOSED);
        }
        if parser.has_syntax_error {
            after_error.extend(line);
        } else {
            certain.extend(line);
        }
    }
    certain.push(Command::Conditional(unknown_condition(), after_error));
    Script { commands: certain, is_understood: !parser.has_syntax_error && !parser.has_unclosed_quote }
}

fn dropped(commands: Vec<Command>, reason: &'static str) -> Vec<Command> {
    let mut dropped = Vec::new();
    for command in commands {
        if let Command::Simple(words) = command {
            dropped.push(Command::Dropped(words, reason));
        }
    }
    dropped
}

impl Parser {
    /// The shell reads up to a line's end before it runs any of it.
    fn whole_line(&mut self) -> Vec<Command> {
        let mut commands = Vec::new();
        while !self.tokens.is_empty() && !self.eat(|token| matches!(token, Token::LineEnd)) {
            commands.extend(self.and_or_list());
            // A word or an operator that closes nothing.
            if self.is_at_closer() && self.tokens.pop_front().is_some() {
                self.has_syntax_error = true;
            }
            self.eat(|token| matches!(token, Token::Semicolon));
        }
        commands
    }

    fn keyword(&self) -> &str {
        if let Some(Token::Word(word)) = self.tokens.front() { &word.text } else { "" }
    }

    fn eat(&mut self, is_wanted: impl Fn(&Token) -> bool) -> bool {
        self.tokens.front().is_some_and(is_wanted) && self.tokens.pop_front().is_some()
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.keyword() == keyword && self.tokens.pop_front().is_some()
    }

    fn expect(&mut self, keyword: &str) {
        self.has_syntax_error |= !self.eat_keyword(keyword);
    }

    fn skip_ends(&mut self) {
        while self.eat(|token| matches!(token, Token::Semicolon | Token::LineEnd)) {}
    }

    fn is_at_closer(&self) -> bool {
        matches!(self.tokens.front(), None | Some(Token::CaseEnd | Token::Close)) || CLOSERS.contains(&self.keyword())
    }

    fn word(&mut self) -> Option<RawWord> {
        let Token::Word(word) = self.tokens.pop_front_if(|token| matches!(token, Token::Word(_)))? else { return None };
        self.has_unclosed_quote |= word.is_unclosed;
        if self.condition_text.len() + word.text.len() < LONGEST_CONDITION {
            self.condition_text += &word.text;
            self.condition_text.push(' ');
        } else if !self.condition_text.ends_with("… ") {
            self.condition_text += "… ";
        }
        Some(word)
    }

    fn block(&mut self) -> Vec<Command> {
        let mut commands = Vec::new();
        self.skip_ends();
        while !self.is_at_closer() {
            commands.extend(self.and_or_list());
            self.skip_ends();
        }
        commands
    }

    /// Commands that `&&` and `||` join.
    fn and_or_list(&mut self) -> Vec<Command> {
        self.skip_ends();
        let earlier = std::mem::take(&mut self.condition_text);
        let mut commands = self.pipeline();
        while let Some(Token::Join(join)) = self.tokens.pop_front_if(|token| matches!(token, Token::Join(_))) {
            let condition = format!("{}{join}", self.condition_text);
            if self.condition_text.len() < LONGEST_CONDITION {
                self.condition_text += &format!("{join} ");
            }
            self.skip_ends();
            commands.push(Command::Conditional(condition.into(), self.pipeline()));
        }
        if earlier.len() < LONGEST_CONDITION {
            self.condition_text.insert_str(0, &earlier);
        }
        commands
    }

    fn pipeline(&mut self) -> Vec<Command> {
        let mut commands = self.command();
        if !matches!(self.tokens.front(), Some(Token::Fork)) {
            return commands;
        }
        while self.eat(|token| matches!(token, Token::Fork)) {
            commands.extend(self.command());
        }
        dropped(commands, FORKED)
    }

    fn command(&mut self) -> Vec<Command> {
        if self.is_at_closer() {
            return Vec::new();
        }
        if self.depth == MAX_DEPTH {
            self.has_syntax_error = true;
            self.tokens.pop_front();
            return Vec::new();
        }
        self.depth += 1;
        let keyword = self.keyword().to_owned();
        let commands = match keyword.as_str() {
            "if" => self.if_command(),
            "case" => self.case(),
            "while" | "until" => self.while_loop(),
            "for" | "select" => self.for_loop(),
            "{" => self.group(),
            "function" => self.function(),
            _ if self.eat(|token| matches!(token, Token::Open)) => self.subshell(),
            _ if matches!(self.tokens.get(1), Some(Token::Open)) && !self.keyword().contains('=') => self.function(),
            _ => self.simple(),
        };
        self.depth -= 1;
        // No word may follow a compound command, and a carriage return is one.
        self.has_syntax_error |= !self.keyword().is_empty() && !self.is_at_closer();
        commands
    }

    fn simple(&mut self) -> Vec<Command> {
        let words: Vec<RawWord> = std::iter::from_fn(|| self.word()).collect();
        self.has_syntax_error |= matches!(self.tokens.front(), Some(Token::Open));
        vec![Command::Simple(words)]
    }

    /// The commands of a condition, and its text.
    fn condition(&mut self) -> (Vec<Command>, Rc<str>) {
        self.condition_text.clear();
        (self.block(), self.condition_text.as_str().into())
    }

    fn if_command(&mut self) -> Vec<Command> {
        self.tokens.pop_front();
        let (mut commands, condition) = self.condition();
        self.expect("then");
        commands.push(Command::Conditional(condition, self.block()));
        while ["elif", "then", "else"].into_iter().any(|keyword| self.eat_keyword(keyword)) {
            commands.push(Command::Conditional(unknown_condition(), self.block()));
        }
        self.expect("fi");
        commands
    }

    fn case(&mut self) -> Vec<Command> {
        self.condition_text.clear();
        self.word();
        self.word();
        let condition: Rc<str> = self.condition_text.as_str().into();
        self.skip_ends();
        self.expect("in");
        let mut commands = Vec::new();
        self.skip_ends();
        while !self.is_at_closer() {
            while self.eat(|token| matches!(token, Token::Word(_) | Token::Open | Token::Fork)) {}
            self.has_syntax_error |= !self.eat(|token| matches!(token, Token::Close));
            commands.push(Command::Conditional(condition.clone(), self.block()));
            self.eat(|token| matches!(token, Token::CaseEnd));
            self.skip_ends();
        }
        self.expect("esac");
        commands
    }

    fn body(&mut self) -> Vec<Command> {
        self.skip_ends();
        self.expect("do");
        let body = self.block();
        self.expect("done");
        body
    }

    fn while_loop(&mut self) -> Vec<Command> {
        self.tokens.pop_front();
        let (mut commands, _) = self.condition();
        commands.extend(self.body());
        vec![Command::Conditional(unknown_condition(), commands)]
    }

    fn for_loop(&mut self) -> Vec<Command> {
        self.tokens.pop_front();
        let name = self.word().map(|word| word.text).unwrap_or_default();
        if !self.eat_keyword("in") {
            return vec![Command::Conditional(unknown_condition(), self.body())];
        }
        let items = std::iter::from_fn(|| self.word()).collect();
        vec![Command::For { name, items, body: self.body() }]
    }

    fn group(&mut self) -> Vec<Command> {
        self.tokens.pop_front();
        let commands = self.block();
        self.expect("}");
        commands
    }

    /// No variable outlives a subshell, so its commands are left out.
    fn subshell(&mut self) -> Vec<Command> {
        self.block();
        self.has_syntax_error |= !self.eat(|token| matches!(token, Token::Close));
        Vec::new()
    }

    fn function(&mut self) -> Vec<Command> {
        self.eat_keyword("function");
        let name = self.word().map(|word| word.text).unwrap_or_default();
        if self.eat(|token| matches!(token, Token::Open)) {
            self.has_syntax_error |= !self.eat(|token| matches!(token, Token::Close));
        }
        self.skip_ends();
        let is_compound = matches!(self.keyword(), "{" | "if" | "case" | "for" | "while");
        self.has_syntax_error |= !is_compound && !matches!(self.tokens.front(), Some(Token::Open));
        vec![Command::Function { name, body: self.command().into() }]
    }
}
