//! One file a finding code. The first rule that accuses an attempt has it.

mod external_direct;
mod internal_via_proxy;
mod not_the_proxy;
mod proxy_auth;
mod proxy_refused;
mod proxy_scheme;
mod proxy_unreachable;
mod tls_rejected;

use super::{Case, Code, Finding, Severity, attempt::Attempt, cause::Why, group::Group};

pub struct Rule {
    pub code: Code,
    pub accuses: fn(&Case, &Attempt) -> Option<Severity>,
    pub why: for<'a> fn(&Case<'a>, &Attempt<'a>) -> Why<'a>,
    /// Writes the message, and what only this rule knows.
    pub describe: fn(&Case, &Group, &mut Finding),
}

pub static RULES: [Rule; 8] = [
    proxy_scheme::RULE,
    proxy_unreachable::RULE,
    internal_via_proxy::RULE,
    proxy_auth::RULE,
    proxy_refused::RULE,
    tls_rejected::RULE,
    external_direct::RULE,
    not_the_proxy::RULE,
];

/// An error for what the node cannot be built without.
fn by_importance(attempt: &Attempt) -> Severity {
    if attempt.by.is_critical() { Severity::Error } else { Severity::Warning }
}

/// A proxy's reason phrase reads like the server's own error.
fn say_who_answered(group: &Group, finding: &mut Finding) {
    let denied = group.attempts.iter().filter(|attempt| !attempt.worked()).find_map(|attempt| attempt.reply());
    if let Some(reply) = denied.filter(|reply| reply.status >= 400) {
        let words = reply.reason.clone().unwrap_or(reply.status.to_string());
        finding.detail("answer", format!("\"{words}\" comes from the proxy: the server never saw the request"));
    }
}
