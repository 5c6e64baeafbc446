//! The conditions that the current command depends on. None is evaluated, but a few always hold for a login.

use std::rc::Rc;

/// Past this many conditional exits from one scope, their conditions count as unknown.
const MAX_EXITS: usize = 8;

/// A condition that is never known to hold.
pub fn unknown_condition() -> Rc<str> {
    "".into()
}

#[derive(Default)]
pub struct Conditions {
    /// The conditions of the blocks around the command.
    open: Vec<Rc<str>>,
    /// The files, functions and loops that are running, the innermost last.
    scopes: Vec<Scope>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ScopeKind {
    /// `return` leaves it.
    FileOrFunction,
    /// `break` and `continue` leave it.
    Loop,
}

struct Scope {
    kind: ScopeKind,
    /// How many conditions were open when the scope began.
    outer_conditions: usize,
    /// The conditions under which the scope may have been left by now.
    exits: Vec<Rc<str>>,
    has_returned: bool,
}

impl Conditions {
    pub fn open(&mut self, condition: &Rc<str>) {
        self.open.push(condition.clone());
    }

    pub fn close(&mut self) {
        self.open.pop();
    }

    pub fn enter(&mut self, kind: ScopeKind) {
        self.scopes.push(Scope { kind, outer_conditions: self.open.len(), exits: Vec::new(), has_returned: false });
    }

    pub fn leave(&mut self) {
        self.scopes.pop();
    }

    pub fn depth(&self) -> usize {
        self.scopes.len() + self.open.len()
    }

    fn all(&self) -> impl Iterator<Item = &Rc<str>> {
        self.open.iter().chain(self.scopes.iter().flat_map(|scope| &scope.exits))
    }

    pub fn is_certain(&self) -> bool {
        self.all().next().is_none()
    }

    pub fn has_returned(&self) -> bool {
        self.scopes.iter().any(|scope| scope.has_returned)
    }

    /// Whether the conditions ask for no more than that this file exists, and that the shell is an interactive bash.
    pub fn allow_reading(&self, file: &str) -> bool {
        let file = file.trim_matches(['"', '\'']);
        let mut exits = self.scopes.iter().flat_map(|scope| &scope.exits);
        exits.all(|exit| existence_asked_by(exit, file) == Some(false))
            && self.open.iter().all(|condition| holds_if_file_exists(condition, file))
    }

    /// Notes a `return`, `break` or `continue`, which leaves the innermost scope of this kind.
    pub fn exit(&mut self, kind: ScopeKind) {
        let Some(index) = self.scopes.iter().rposition(|scope| scope.kind == kind) else { return };
        let has_inner_exit = self.scopes[index + 1..].iter().any(|scope| !scope.exits.is_empty());
        let scope = &mut self.scopes[index];
        match &self.open[scope.outer_conditions..] {
            [] if kind == ScopeKind::FileOrFunction && !has_inner_exit && scope.exits.is_empty() => {
                scope.has_returned = true
            }
            [condition] if is_for_scripts_only(condition) => {}
            _ if scope.exits.len() > MAX_EXITS => scope.exits[0] = unknown_condition(),
            conditions => scope.exits.push(conditions.last().cloned().unwrap_or_default()),
        }
    }
}

/// Whether an interactive bash passes this condition when the file exists.
fn holds_if_file_exists(condition: &str, file: &str) -> bool {
    if condition.starts_with("case") {
        return is_about_prompt(condition);
    }
    if let Some(exists) = existence_asked_by(condition, file) {
        return exists;
    }
    let tests = condition.trim_end_matches("&&").replace(" -a ", " && ");
    !tests.is_empty() && tests.split("&&").all(|test| is_test_for_file(test, file) || is_test_for_bash(test))
}

/// `Some(true)` if the guarded commands run when this file exists, and `Some(false)` if they run when it is missing.
/// `None` unless the condition is one test for the file.
fn existence_asked_by(condition: &str, file: &str) -> Option<bool> {
    let test = condition.trim_end_matches(['|', '&']).replacen("! ", "", 1);
    if !is_test_for_file(&test, file) {
        return None;
    }
    Some(condition.contains("! ") == condition.ends_with("||"))
}

/// The words of a test, without its brackets and quotes.
fn operands(test: &str) -> Vec<&str> {
    let words = test.split_whitespace().filter(|word| !["[", "]", "[[", "]]", "test"].contains(word));
    words.map(|word| word.trim_matches(['"', '\''])).collect()
}

fn is_test_for_file(test: &str, file: &str) -> bool {
    matches!(operands(test)[..], ["-f" | "-r" | "-e" | "-s", operand] if operand == file)
}

/// Such as `[ -n "$BASH_VERSION" ]`, `[ "$BASH" != /bin/sh ]` or `[[ $- == *i* ]]`.
fn is_test_for_bash(test: &str) -> bool {
    let is_set_by_bash = |word: &str| word.contains("$BASH") || word.contains("${BASH") || is_about_prompt(word);
    match operands(test)[..] {
        [word] | ["-n", word] => is_set_by_bash(word),
        [word, "!=", "" | "/bin/sh" | "x"] => is_set_by_bash(word),
        ["${-#*i}", "!=", "$-"] | ["$-", "==" | "=" | "=~", "*i*" | "i"] => true,
        _ => false,
    }
}

fn is_about_prompt(condition: &str) -> bool {
    condition.contains("PS1") || condition.contains("$-")
}

/// Such as `[ -z "$PS1" ] &&`, `[[ $- == *i* ]] ||` or `case $-`.
fn is_for_scripts_only(condition: &str) -> bool {
    let is_negative = condition.contains("-z ") || condition.contains("!=");
    is_about_prompt(condition) && (condition.starts_with("case") || is_negative != condition.ends_with("||"))
}
