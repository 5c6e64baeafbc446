//! `proxy-auth`: the proxy demanded a login, and the client sent none or a wrong one.
//!
//! No request of that client gets through. A 407 challenge that the client goes on to answer is not a fault.
//!
//! Example: containerd has `HTTPS_PROXY=http://proxy:3128`, without a user and a password, and every pull gets 407.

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
