//! `client-defect`: a process sent the proxy a request that no proxy is meant to serve.
//!
//! The proxy's error looks like a refusal of the target, but neither its operator nor a list can mend it.
//!
//! Example: axios 1.6 sends `GET https://api.example.com/` and opens no tunnel, and the proxy answers 502.

use proxytrace_core::event::{Outcome, RequestFlaw};

use super::fault::{Symptom, severity_by_actor};
use crate::analysis::{
    attempts::{Attempt, Status},
    context::Context,
    verdict::Severity,
};

/// No client that is getting somewhere follows this many redirects on one host.
const REDIRECT_LOOP: u64 = 10;

/// Accuses a miswritten request that failed.
pub fn accuse(_: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    let flaw = attempt.request_flaw?;
    // These would fail however the request were written, and their own rules say how to mend that.
    if attempt.internal.is_some() || (attempt.target.is_some() && attempt.outcome() == Some(Outcome::AuthRequired)) {
        return None;
    }
    // A proxy that opened the tunnel has understood the request.
    if attempt.failed_course().is_some() {
        return None;
    }
    let has_failed = matches!(attempt.status, Status::Failed | Status::Silent | Status::Unclear);
    if !has_failed && !was_passed_on_as_plain_http(attempt, flaw) {
        return None;
    }
    Some((Symptom::ClientDefect(flaw), severity_by_actor(attempt)))
}

/// Some proxies drop the `s` of `https`. The server then refuses the request, or redirects it to itself again and again.
fn was_passed_on_as_plain_http(attempt: &Attempt, flaw: RequestFlaw) -> bool {
    let Some(reply) = attempt.reply().filter(|_| flaw == RequestFlaw::NoTunnel && attempt.worked()) else {
        return false;
    };
    let is_redirect = matches!(reply.status, 301 | 302 | 307 | 308);
    (reply.status == 400 && attempt.actor.process.command) || (is_redirect && attempt.count >= REDIRECT_LOOP)
}
