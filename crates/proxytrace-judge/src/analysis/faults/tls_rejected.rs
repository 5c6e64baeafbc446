//! `tls-rejected`.

use proxytrace_core::event::Outcome;

use super::fault::{Symptom, by_importance};
use crate::analysis::{attempts::Attempt, context::Context, verdict::Severity};

/// Accuses a tunnel in which the client broke off the TLS handshake.
pub fn accuse(context: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    if !attempt.has_failed() || attempt.outcome() != Some(Outcome::TlsAborted) {
        return None;
    }
    // Only a probe sees the certificate.
    let severity = if context.is_probe() { by_importance(attempt) } else { Severity::Warning };
    Some((Symptom::TlsRejected, severity))
}
