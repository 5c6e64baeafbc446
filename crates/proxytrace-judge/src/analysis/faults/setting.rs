//! `malformed-setting`, `stale-setting` and `unknown-setting`: a setting alone, with no symptom so far.

use super::fault::Symptom;
use crate::analysis::{
    attempts::{Attempt, Defect},
    context::Context,
    verdict::Severity,
};

/// Accuses a setting that is malformed, stale or unknown, with no traffic to show it.
pub fn accuse(_: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    Some(match attempt.defect()? {
        Defect::Outdated(..) => (Symptom::StaleSetting, Severity::Warning),
        Defect::Unknown(_) => (Symptom::UnknownSetting, Severity::Note),
        defect if defect.is_harmless(attempt.client) => (Symptom::MalformedSetting, Severity::Note),
        _ => (Symptom::MalformedSetting, Severity::Warning),
    })
}
