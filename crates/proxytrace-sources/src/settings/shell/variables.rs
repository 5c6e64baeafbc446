//! A shell's variables, and the commands that set them.

use std::collections::HashMap;

use proxytrace_core::{
    event::{Assignment, NEVER_EXPORTED, Syntax},
    proxy::{Garble, Purpose, login, value::HIDDEN_PIECE},
    trust,
};

use super::words::{Binding, Word, expand_braces};
use crate::settings::{BOM, File, RawAssignment, SettingsBuilder, may_affect_route};

/// Checking a URL means finding its line, which takes long in a huge file.
const MAX_URLS: usize = 256;
/// Each `+=` copies the old value.
const LONGEST_APPENDED: usize = 64 << 10;

/// How a command sets its variables.
#[derive(Clone, Copy, Default)]
pub struct AssignMode {
    pub exports: bool,
    pub is_local: bool,
    pub is_conditional: bool,
    /// Why the command has no effect.
    pub dropped: Option<&'static str>,
}

#[derive(Default)]
pub(super) struct ShellVariables {
    pub bindings: HashMap<String, Binding>,
    /// For each function that runs, what its local variables hide.
    shadowed: Vec<HashMap<String, Option<Binding>>>,
    checked_urls: usize,
}

impl ShellVariables {
    pub fn enter_function(&mut self) {
        self.shadowed.push(HashMap::new());
    }

    pub fn leave_function(&mut self) {
        for (name, binding) in self.shadowed.pop().unwrap_or_default() {
            match binding {
                Some(binding) => self.bindings.insert(name, binding),
                None => self.bindings.remove(&name),
            };
        }
    }

    pub fn is_in_function(&self) -> bool {
        !self.shadowed.is_empty()
    }

    /// Gives the running function a variable of its own.
    pub fn set_local(&mut self, name: &str, binding: Binding) {
        let old = self.bindings.insert(name.to_owned(), binding);
        if let Some(shadowed) = self.shadowed.last_mut() {
            shadowed.entry(name.to_owned()).or_insert(old);
        }
    }

    fn is_local(&self, name: &str) -> bool {
        self.shadowed.iter().any(|shadowed| shadowed.contains_key(name))
    }

    pub fn unset(&mut self, builder: &mut SettingsBuilder, name: &str, is_conditional: bool) {
        if is_conditional {
            return self.mark_uncertain(builder, name);
        }
        self.bindings.remove(name);
        if self.is_local(name) {
            return;
        }
        for line in builder.assignments.iter_mut().filter(|line| line.variable.name() == name) {
            line.cancel("a later `unset` removes it");
        }
    }

    /// It is no longer known whether programs get the variable's value.
    pub fn mark_uncertain(&mut self, builder: &mut SettingsBuilder, name: &str) {
        if let Some(binding) = self.bindings.get_mut(name) {
            binding.uncertain = true;
        }
        for line in builder.assignments.iter_mut().filter(|line| line.variable.name() == name) {
            line.uncertain = true;
        }
    }

    /// Runs the first of these words, which is `NAME=value` or a bare name.
    pub fn assign(&mut self, builder: &mut SettingsBuilder, file: &File, words: &[Word], mode: AssignMode) {
        let Some((word, following)) = words.split_first() else { return };
        let text = word.text.trim_start_matches(BOM);
        let (names, value) = match text.split_once('=') {
            Some((names, value)) => (names, Some(value)),
            None => (text, None),
        };
        let is_copy = |name: &&String| self.bindings.get(*name).is_some_and(|binding| Some(&*binding.value) == value);
        let copied_from = word.copied_from.as_ref().filter(is_copy);
        for name in expand_braces(names) {
            let appends = name.ends_with('+');
            let name = name.strip_suffix('+').unwrap_or(&name);
            if mode.is_local && mode.dropped.is_none() && !self.is_local(name) {
                self.set_local(name, Binding::default());
            }
            let Some(value) = value else {
                self.export(builder, name, mode);
                continue;
            };
            let old = match self.bindings.get(name) {
                Some(old) if appends && old.value.len() > LONGEST_APPENDED => Binding::unknown(),
                Some(old) if appends => old.clone(),
                _ => Binding::default(),
            };
            let found = RawAssignment {
                name: name.to_owned(),
                value: format!("{}{value}", old.value),
                line: word.value_start.line,
                column: word.value_start.column,
                dropped: mode.dropped,
                uncertain: word.uncertain || old.uncertain || mode.is_conditional,
                derived: copied_from.is_some_and(|source| source != name),
                ..RawAssignment::default()
            };
            let before = builder.assignments.len();
            self.set(builder, file, found, following, mode.exports);
            if word.has_dollar_in_password && mode.dropped.is_none() {
                self.note_dollar_in_password(name, &mut builder.assignments[before..]);
            }
        }
    }

    fn note_dollar_in_password(&mut self, name: &str, lines: &mut [Assignment]) {
        if let Some(binding) = self.bindings.get_mut(name) {
            binding.has_dollar_in_password = true;
        }
        for line in lines.iter_mut().filter(|line| line.variable.purpose() == Purpose::Proxy) {
            line.variable.set_garble(Garble::DollarInPassword);
        }
    }

    fn export(&mut self, builder: &mut SettingsBuilder, name: &str, mode: AssignMode) {
        let is_exported = self.bindings.get(name).is_some_and(|binding| binding.exported);
        if !mode.exports || mode.dropped.is_some() || is_exported {
            return;
        }
        if mode.is_conditional {
            self.mark_uncertain(builder, name);
        }
        let binding = self.bindings.entry(name.to_owned()).or_default();
        binding.exported = true;
        binding.may_be_unexported = mode.is_conditional;
    }

    fn set(
        &mut self,
        builder: &mut SettingsBuilder,
        file: &File,
        mut found: RawAssignment,
        following: &[Word],
        exports: bool,
    ) {
        let old = self.bindings.get(&found.name).cloned().unwrap_or_default();
        if !exports {
            found.uncertain |= old.may_be_unexported;
        }
        if found.dropped.is_none() {
            // Any variable may be copied into a proxy's, so it is masked as theirs are.
            let value = self.without_cut_login(file, &found);
            let may_be_unexported = if exports {
                found.uncertain && (!old.exported || old.may_be_unexported)
            } else {
                old.may_be_unexported
            };
            let uncertain = found.uncertain || value == HIDDEN_PIECE;
            let binding = Binding {
                value,
                uncertain,
                exported: old.exported || exports,
                may_be_unexported,
                ..Binding::default()
            };
            self.bindings.insert(found.name.clone(), binding);
        }
        if (may_affect_route(&found.name) || trust::is_variable(&found.name)) && !self.is_local(&found.name) {
            let reason = "the shell ends the value at the space: put it in quotes";
            let whole = found.rejoin(following, |word| self.is_variable(word), reason);
            builder.add(file, Syntax::Shell, whole.into_iter().chain([found]));
        } else if (exports || old.exported) && !self.is_local(&found.name) {
            builder.add(file, Syntax::Shell, [found]);
        } else {
            // No program sees this variable. A proxy variable that copies it is judged in its place.
            builder.mark_understood(file, found.line..=found.line);
        }
    }

    /// Whether a bare word after `export` is meant as another variable, and not as a host.
    fn is_variable(&self, word: &str) -> bool {
        let is_upper_case = word.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
        is_upper_case || word.contains('_') || self.bindings.contains_key(word)
    }

    fn without_cut_login(&mut self, file: &File, found: &RawAssignment) -> String {
        if !login::may_be_cut(&found.value) {
            return found.value.clone();
        }
        self.checked_urls += 1;
        if self.checked_urls > MAX_URLS {
            return HIDDEN_PIECE.to_owned();
        }
        found.without_cut_login(file, Purpose::of(&found.name))
    }

    /// Marks what was set and never exported.
    pub fn finish(&self, builder: &mut SettingsBuilder) {
        builder.trust.retain(|line| {
            let Some(binding) = self.bindings.get(&line.name) else { return false };
            line.uncertain |= binding.uncertain || binding.may_be_unexported;
            binding.exported
        });
        for line in builder.assignments.iter_mut().filter(|line| !line.variable.is_key()) {
            if self.bindings.get(line.variable.name()).is_some_and(|binding| !binding.exported) {
                line.dropped.get_or_insert_with(|| NEVER_EXPORTED.to_owned());
            }
        }
    }
}
