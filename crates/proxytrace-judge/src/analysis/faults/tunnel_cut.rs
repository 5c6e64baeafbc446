//! `tunnel-cut`: the far side ended a tunnel, or a direct TLS connection to the outside, while the client was waiting.
//!
//! The proxy has answered 200, so the client's error reads as if the server or the network had failed.
//!
//! Example: the proxy resets each tunnel after 2 MB, so containerd gets every manifest and no layer.

use proxytrace_core::event::Outcome;

use super::fault::{Symptom, severity_by_actor};
use crate::analysis::{attempts::Attempt, context::Context, verdict::Severity};

/// Accuses a connection that was cut.
pub fn accuse(context: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    if !attempt.has_failed() || attempt.outcome() != Some(Outcome::Cut) || attempt.is_direct_inside() {
        return None;
    }
    // A watch does not know what the client was waiting for, or whether it can do without that.
    let severity = if context.is_probe() { severity_by_actor(attempt) } else { Severity::Warning };
    Some((Symptom::TunnelCut, severity))
}
