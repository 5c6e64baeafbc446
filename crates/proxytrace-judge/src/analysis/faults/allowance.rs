//! `--allow CODE[:TARGET]`.

use proxytrace_core::proxy::{list::Entry, login};

use crate::analysis::{attempts::Attempt, verdict::Code};

/// A code that the user silenced, for every target or for one.
pub struct Allowance {
    code: Code,
    target: Option<Entry>,
}

/// Why a text is no allowance.
#[derive(Debug, PartialEq)]
pub enum BadAllowance {
    UnknownCode,
    /// What follows the colon is not one entry.
    Target,
    /// Findings of this code have no target.
    NoTargets(Code),
}

impl Allowance {
    /// Reads `CODE` or `CODE:TARGET`.
    pub fn parse(text: &str) -> Result<Self, BadAllowance> {
        let (name, target) = text.split_once(':').map_or((text, None), |(name, target)| (name, Some(target)));
        let code = *Code::ALL.iter().find(|code| code.name() == name).ok_or(BadAllowance::UnknownCode)?;
        let Some(target) = target else { return Ok(Self { code, target: None }) };
        if code.is_about_setting() {
            return Err(BadAllowance::NoTargets(code));
        }
        let [entry] = Entry::all(&login::mask_in_list(target)).try_into().map_err(|_| BadAllowance::Target)?;
        Ok(Self { code, target: Some(entry) })
    }

    /// The allowance with its target as a plain entry, which holds no login and no path.
    pub fn spelled(&self) -> String {
        match &self.target {
            Some(entry) => format!("{}:{}", self.code.name(), entry.text),
            None => self.code.name().to_owned(),
        }
    }

    /// Whether it covers a fault with this code in this attempt.
    pub(super) fn silences(&self, code: Code, attempt: &Attempt) -> bool {
        if self.code != code {
            return false;
        }
        let Some(entry) = &self.target else { return true };
        attempt.target.as_ref().or(attempt.proxy.as_ref()).is_some_and(|target| entry.covers_target(target))
    }
}
