//! `tls-rejected`: the proxy opened a tunnel, the server answered, and the client aborted the TLS handshake.
//!
//! The client most likely rejected the certificate, so it cannot use the server although the route is right.
//!
//! Example: the proxy inspects TLS, and its CA is not in the trust store that containerd reads.

use proxytrace_core::event::Outcome;

use super::fault::{Symptom, severity_by_actor};
use crate::analysis::{attempts::Attempt, context::Context, verdict::Severity};

/// Accuses a tunnel in which the client broke off the TLS handshake.
pub fn accuse(context: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    if !attempt.has_failed() || attempt.outcome() != Some(Outcome::TlsAborted) {
        return None;
    }
    // Only a probe sees the certificate. A watch infers the rejection, so it only warns.
    let severity = if context.is_probe() { severity_by_actor(attempt) } else { Severity::Warning };
    Some((Symptom::TlsRejected, severity))
}
