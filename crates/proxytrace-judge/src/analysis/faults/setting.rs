//! `malformed-setting`, `stale-setting`, `unexpected-proxy` and `unknown-setting`: a setting is wrong or cannot be
//! checked, and no traffic has shown a symptom yet.
//!
//! The first request that depends on the setting may fail.
//!
//! Examples: `NO_PROXY=10.*` is malformed. containerd's value is stale if its drop-in got another proxy after it
//! started. `NO_PROXY=$(hostname -i)` is unknown.

use super::fault::Symptom;
use crate::analysis::{
    attempts::{Attempt, Defect},
    context::Context,
    verdict::Severity,
};

/// Accuses a setting that is malformed, stale or unknown, with no traffic to show it.
pub fn accuse(_: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    let lone_proxy = attempt.actor.declaration.and_then(|declaration| declaration.lone_proxy.as_ref());
    Some(match attempt.defect()? {
        Defect::Outdated(..) | Defect::NewerThanPod(_) => (Symptom::StaleSetting, Severity::Warning),
        // A workload may have a proxy of its own on purpose.
        Defect::OtherProxy(_) if lone_proxy.is_some_and(|lone| !lone.is_misspelt()) => {
            (Symptom::UnexpectedProxy, Severity::Note)
        }
        Defect::OtherProxy(_) => (Symptom::UnexpectedProxy, Severity::Warning),
        Defect::Unknown(_) => (Symptom::UnknownSetting, Severity::Note),
        defect if defect.is_harmless(attempt.client) => (Symptom::MalformedSetting, Severity::Note),
        _ => (Symptom::MalformedSetting, Severity::Warning),
    })
}
