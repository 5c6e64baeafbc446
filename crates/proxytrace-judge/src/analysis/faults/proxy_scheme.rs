//! `proxy-scheme`: the client and the proxy speak different protocols.
//!
//! No request of that client gets through. Silence alone proves no cause, so the proxy must have answered this client
//! or another one in a different protocol.
//!
//! Example: with `HTTPS_PROXY=https://proxy:3128`, the client sends a TLS hello to a proxy that speaks plain HTTP.

use proxytrace_core::event::{Outcome, Protocol};

use super::fault::Symptom;
use crate::analysis::{
    attempts::{Attempt, Status},
    context::Context,
    proxies::scheme_of,
    verdict::Severity,
};

/// Accuses an attempt that speaks another protocol than its proxy does.
pub fn accuse(context: &Context, attempt: &Attempt) -> Option<(Symptom, Severity)> {
    let is_at_named_proxy = attempt.proxy.is_some() && !attempt.has_unnamed_proxy;
    if !is_at_named_proxy || !matches!(attempt.status, Status::Failed | Status::Silent) {
        return None;
    }
    let peer = attempt.peer()?;
    let spoken = scheme_of(attempt.protocol?);
    if context.proxies.has_spoken(peer, spoken) {
        return None;
    }
    let schemes = [Protocol::Connect, Protocol::Tls, Protocol::Socks].map(scheme_of);
    let understood = schemes.into_iter().find(|scheme| context.proxies.has_spoken(peer, *scheme));
    let was_answered = match attempt.outcome()? {
        Outcome::WrongProtocol => true,
        Outcome::Stalled | Outcome::Closed if understood.is_some() => false,
        _ => return None,
    };
    Some((Symptom::ProxyScheme { spoken, understood, was_answered }, Severity::Error))
}
