//! `proxy-auth`.

use proxytrace_core::event::Outcome;

use super::fault::Symptom;
use crate::analysis::{attempts::Attempt, context::Context, verdict::Severity};

/// Accuses an attempt whose login the proxy demanded or rejected.
pub fn accuse(_: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    if attempt.has_failed() && attempt.outcome() == Some(Outcome::AuthRequired) {
        return Some((Symptom::ProxyAuth, Severity::Error));
    }
    None
}
