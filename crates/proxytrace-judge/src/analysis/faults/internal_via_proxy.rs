//! `internal-via-proxy`.

use proxytrace_core::event::Outcome;

use super::fault::Symptom;
use crate::analysis::{
    attempts::{Attempt, Status},
    cluster::{Confidence, Internal, Sign},
    context::Context,
    verdict::Severity,
};

/// Accuses an attempt that asks the proxy for something internal.
pub fn accuse(_: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    attempt.proxy.as_ref()?;
    let internal = attempt.internal.as_ref()?;
    // Someone chose this proxy for this very host.
    if !attempt.has_failed()
        && attempt.naming().zip(attempt.url()).is_some_and(|((key, _), url)| key.is_scoped_to(&url))
    {
        return None;
    }
    let severity = match (internal.confidence, attempt.status) {
        (Confidence::Certain, _) => Severity::Error,
        (_, Status::Failed) if would_befall_outside(attempt, internal) => return None,
        (_, Status::Failed) => Severity::Error,
        (Confidence::Listed, _) | (_, Status::Silent) => Severity::Warning,
        (Confidence::Likely, _) => Severity::Note,
    };
    Some((Symptom::InternalViaProxy, severity))
}

/// Whether the failure adds nothing to the suspicion that the target lies inside.
fn would_befall_outside(attempt: &Attempt, internal: &Internal) -> bool {
    match attempt.outcome() {
        Some(Outcome::AuthRequired) => true,
        // A registry with a short name may be proxied on purpose, and inspected.
        Some(Outcome::TlsAborted) => internal.confidence == Confidence::Likely && internal.sign == Sign::OneLabel,
        _ => false,
    }
}
