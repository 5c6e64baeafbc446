//! `tls-rejected`: the client had the certificate of a proxied or an outside target, and made no request.
//!
//! The client most likely rejected the certificate, so it cannot use the server although the route is right. Most
//! clients leave the handshake unfinished. Others finish it and then close, as a health check does too, so they are
//! accused only with a second sign.
//!
//! Example: the proxy inspects TLS, and its CA is not in the trust store that containerd reads.

use proxytrace_core::event::Outcome;

use super::fault::{Symptom, severity_by_actor};
use crate::analysis::{
    attempts::{Attempt, Status},
    context::Context,
    verdict::Severity,
};

/// Accuses a connection that the client ended once it had the certificate.
pub fn accuse(context: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    // A probe judges the certificates of the node's own mirrors too.
    if attempt.is_direct_inside() && !context.is_probe() {
        return None;
    }
    if attempt.status == Status::Unused {
        return Some((Symptom::TlsUnused, Severity::Note));
    }
    if !attempt.has_failed() || !matches!(attempt.outcome()?, Outcome::TlsAborted | Outcome::TlsUnused) {
        return None;
    }
    // Only a probe sees the certificate. A watch infers the rejection, so it only warns.
    let severity = if context.is_probe() { severity_by_actor(attempt) } else { Severity::Warning };
    Some((Symptom::TlsRejected, severity))
}
