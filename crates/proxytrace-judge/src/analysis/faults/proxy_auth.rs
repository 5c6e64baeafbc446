//! `proxy-auth`: the proxy demanded a login, and the client sent none, sent a wrong one, or cannot speak its scheme.
//!
//! No request of that client gets through. A 407 challenge that the client goes on to answer is not a fault.
//!
//! Example: containerd has `HTTPS_PROXY=http://proxy:3128`, without a user and a password, and every pull gets 407.

use proxytrace_core::{dialect::LoginSupport, event::Outcome};

use super::fault::Symptom;
use crate::analysis::{attempts::Attempt, context::Context, verdict::Severity};

/// Accuses an attempt whose login the proxy demanded or rejected.
pub fn accuse(_: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    if !attempt.has_failed() || attempt.outcome() != Some(Outcome::AuthRequired) {
        return None;
    }
    let symptom = if is_scheme_the_reason(attempt) { Symptom::LoginScheme } else { Symptom::ProxyAuth };
    Some((symptom, Severity::Error))
}

fn is_scheme_the_reason(attempt: &Attempt) -> bool {
    let Some(offer) = attempt.login_offer() else { return false };
    let support = offer.support_in(attempt.client);
    let chooses_scheme = support == Some(&LoginSupport::Automatic) || attempt.actor.program.is_relay();
    // Such a client has answered in an offered scheme, so it is the login itself that the proxy rejects.
    if attempt.had_login_step || (chooses_scheme && attempt.sent_credentials) {
        return false;
    }
    offer.rules_out_password(attempt.client)
}
