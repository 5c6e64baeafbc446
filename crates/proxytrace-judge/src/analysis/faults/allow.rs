//! Parses `--allow CODE[:TARGET]`, and tells which faults it silences.

use proxytrace_core::proxy::{list::ListEntry, login};

use crate::analysis::{attempts::Attempt, verdict::Code};

/// A code that the user silenced, for every target or for one.
pub struct AllowedCode {
    code: Code,
    target: Option<ListEntry>,
}

/// Why a value of `--allow` is invalid.
#[derive(Debug, PartialEq)]
pub enum AllowError {
    UnknownCode,
    /// The text after the colon is not exactly one list entry.
    InvalidTarget,
    /// Findings of this code have no target.
    NoTargets(Code),
}

impl AllowedCode {
    /// Reads `CODE` or `CODE:TARGET`.
    pub fn parse(text: &str) -> Result<Self, AllowError> {
        let (name, target) = match text.split_once(':') {
            Some((name, target)) => (name, Some(target)),
            None => (text, None),
        };
        let code = *Code::ALL.iter().find(|code| code.name() == name).ok_or(AllowError::UnknownCode)?;
        let Some(target) = target else { return Ok(Self { code, target: None }) };
        if code.is_about_setting() {
            return Err(AllowError::NoTargets(code));
        }
        let entries = ListEntry::all(&login::mask_in_list(target));
        let [entry] = entries.try_into().map_err(|_| AllowError::InvalidTarget)?;
        Ok(Self { code, target: Some(entry) })
    }

    /// The value in a form that is safe to record: its target is a plain entry, without a login or a path.
    pub fn to_safe_string(&self) -> String {
        match &self.target {
            Some(entry) => format!("{}:{}", self.code.name(), entry.text),
            None => self.code.name().to_owned(),
        }
    }

    /// Whether a finding with this code is silenced for a program that has these names.
    pub fn silences_program(&self, code: Code, names: &[&String]) -> bool {
        let is_named = |entry: &ListEntry| names.iter().any(|name| name.eq_ignore_ascii_case(&entry.text));
        self.code == code && self.target.as_ref().is_none_or(is_named)
    }

    /// Whether a fault with this code in this attempt is silenced.
    pub(super) fn silences(&self, code: Code, attempt: &Attempt) -> bool {
        if self.code != code {
            return false;
        }
        let Some(entry) = &self.target else { return true };
        attempt.target.as_ref().or(attempt.proxy.as_ref()).is_some_and(|target| entry.covers_target(target))
    }
}
