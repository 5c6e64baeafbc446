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
        Defect::DroppedLine(_)
        | Defect::MalformedList(_)
        | Defect::Unusable(..)
        | Defect::Commas(_)
        | Defect::SecondManifest(_) => (Symptom::MalformedSetting, Severity::Warning),
        Defect::FlawedUrl(variable, _) => {
            let is_tolerated = attempt.client.zip(variable.url()).is_some_and(|(client, url)| client.uses(&url));
            (Symptom::MalformedSetting, if is_tolerated { Severity::Note } else { Severity::Warning })
        }
        Defect::NoPort(_) | Defect::NoScheme(_) => (Symptom::MalformedSetting, Severity::Note),
        Defect::Outdated(..) => (Symptom::StaleSetting, Severity::Warning),
        Defect::Unknown(_) => (Symptom::UnknownSetting, Severity::Note),
    })
}
