//! `untrusted-authority`: a consumer does not trust the authority that the user gave to `audit --ca`.
//!
//! It will reject every certificate that the inspecting proxy issues.
//!
//! Examples: Node has only its built-in roots. containerd started before the authority was installed.

use indexmap::IndexMap;
use proxytrace_core::{
    event::{Standing, TrustAudit, TrustCheck},
    trust::{Addition, Runtime},
};

use super::{
    faults::AllowedCode,
    verdict::{Cause, Code, Severity},
};
use crate::model::Model;

/// The one thing to change for some consumers.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TrustMistake {
    pub severity: Severity,
    pub standing: Standing,
    /// The best way to add the authority. A consumer that needs only a restart has none.
    pub addition: Option<Addition>,
    /// The runtime of consumers that read an image's files.
    pub in_image: Option<Runtime>,
}

impl TrustMistake {
    fn of(audit: &TrustAudit, check: &TrustCheck) -> Option<Self> {
        let addition = match check.standing {
            Standing::Trusts | Standing::Unknown => return None,
            // The runtime's check for all registries says the same.
            _ if check.registry.is_some() => return None,
            Standing::AfterRestart => None,
            Standing::Lacks | Standing::Unchecked => check.store.additions().into_iter().next(),
        };
        let will_fail = audit.is_needed(check) && check.standing != Standing::Unchecked;
        Some(Self {
            severity: if will_fail { Severity::Warning } else { Severity::Note },
            standing: check.standing,
            addition,
            in_image: if check.is_contained() { Some(check.store.runtime) } else { None },
        })
    }

    pub fn cause(&self) -> Cause {
        if self.standing == Standing::AfterRestart { Cause::Stale } else { Cause::Missing }
    }
}

#[derive(Default)]
pub struct TrustVerdicts<'a> {
    pub mistakes: IndexMap<TrustMistake, Vec<&'a TrustCheck>>,
    /// How many consumers `--allow` silenced.
    pub allowed: u64,
}

impl TrustVerdicts<'_> {
    pub fn has_faults(&self) -> bool {
        self.mistakes.keys().any(|mistake| mistake.severity > Severity::Note)
    }
}

pub fn judge(model: &Model) -> TrustVerdicts<'_> {
    let mut verdicts = TrustVerdicts::default();
    let Some(audit) = &model.trust else { return verdicts };
    let allowances: Vec<AllowedCode> =
        model.options.overrides.allow.iter().filter_map(|text| AllowedCode::parse(text).ok()).collect();
    for check in &audit.checks {
        let Some(mistake) = TrustMistake::of(audit, check) else { continue };
        let names: Vec<&String> = [&check.program].into_iter().chain(&check.unit).chain(&check.container).collect();
        if allowances.iter().any(|allowed| allowed.silences_program(Code::UntrustedAuthority, &names)) {
            verdicts.allowed += 1;
        } else {
            verdicts.mistakes.entry(mistake).or_default().push(check);
        }
    }
    verdicts
}
