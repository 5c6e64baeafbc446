//! `internal-via-proxy`: a process asked the proxy for a target inside the cluster.
//!
//! The proxy is outside the cluster, so it refuses the request or cannot reach the target. In the client's log, the
//! proxy's error looks as if the server had sent it.
//!
//! Example: kube-apiserver calls a webhook at `addon.default.svc` through the proxy, because `NO_PROXY` lacks `.svc`.

use proxytrace_core::event::Outcome;

use super::fault::Symptom;
use crate::analysis::{
    actors::ProxySetting,
    attempts::{Attempt, Status},
    cluster::{Confidence, Internal, InternalEvidence},
    context::Context,
    verdict::Severity,
};

/// Accuses an attempt that asks the proxy for something internal.
pub fn accuse(_: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    attempt.proxy.as_ref()?;
    let internal = attempt.internal.as_ref()?;
    if !attempt.has_failed() && is_proxied_on_purpose(attempt) {
        return None;
    }
    let severity = match (internal.confidence, attempt.status) {
        (Confidence::Certain, _) => Severity::Error,
        (_, Status::Failed) if could_hit_outside_target(attempt, internal) => return None,
        (_, Status::Failed) => Severity::Error,
        (Confidence::Listed, _) | (_, Status::Silent) => Severity::Warning,
        (Confidence::Likely, _) => Severity::Note,
    };
    Some((Symptom::InternalViaProxy, severity))
}

/// Whether a key sets this proxy for this very host.
fn is_proxied_on_purpose(attempt: &Attempt) -> bool {
    let Some(ProxySetting { variable: key, .. }) = attempt.proxy_setting() else { return false };
    attempt.url().is_some_and(|url| key.is_scoped_to(&url))
}

/// Whether an outside target could fail in the same way. The failure is then no evidence that the target is internal.
fn could_hit_outside_target(attempt: &Attempt, internal: &Internal) -> bool {
    match attempt.outcome() {
        Some(Outcome::AuthRequired) => true,
        // A registry with a short name may be proxied on purpose, and inspected.
        Some(outcome) if outcome.is_failed_course() => {
            internal.confidence == Confidence::Likely && internal.evidence == InternalEvidence::OneLabel
        }
        _ => false,
    }
}
