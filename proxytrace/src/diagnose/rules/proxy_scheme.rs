use super::Rule;
use crate::{
    diagnose::{
        Basis, Case, Cause, Code, Finding, Severity,
        attempt::Attempt,
        cause::{Remedy, Why, why_this_proxy, with_scheme},
        group::Group,
    },
    event::{Outcome, Protocol},
    proxy::ProxyScheme,
};

pub const RULE: Rule = Rule { code: Code::ProxyScheme, accuses, why, describe };

fn accuses(case: &Case, attempt: &Attempt) -> Option<Severity> {
    attempt.proxy.as_ref().filter(|_| attempt.has_failed)?;
    let is_mismatch = match attempt.outcome()? {
        Outcome::WrongProtocol => true,
        // Squid waits in silence for the rest of what it takes for an HTTP request.
        Outcome::Stalled | Outcome::Closed if attempt.target.is_none() => attempt.protocol.is_some(),
        // A TLS listener hangs up on plain text, and a plain proxy refuses in words.
        Outcome::Closed => {
            case.proxies.speaks(attempt.address?, attempt.proxy.as_ref()?.port?) != Some(spoken(attempt))
        }
        _ => false,
    };
    is_mismatch.then_some(Severity::Error)
}

/// The scheme with which the same proxy served someone.
fn works_with(case: &Case, attempt: &Attempt) -> Option<ProxyScheme> {
    case.proxies.speaks(attempt.address?, attempt.proxy.as_ref()?.port?).filter(|scheme| *scheme != spoken(attempt))
}

fn spoken(attempt: &Attempt) -> ProxyScheme {
    match attempt.protocol {
        Some(Protocol::Tls) => ProxyScheme::Https,
        Some(Protocol::Socks) => ProxyScheme::Socks("socks5"),
        _ => ProxyScheme::Http,
    }
}

fn why<'a>(case: &Case<'a>, attempt: &Attempt<'a>) -> Why<'a> {
    let why = why_this_proxy(attempt.by, attempt.proxy.as_ref(), "has the wrong scheme for this proxy");
    let other = if spoken(attempt) == ProxyScheme::Http { ProxyScheme::Https } else { ProxyScheme::Http };
    match with_scheme(attempt.by, attempt.proxy.as_ref(), works_with(case, attempt).unwrap_or(other)) {
        Some(remedy) if !matches!(why.remedy, Remedy::Restart) => Why { cause: Some(Cause::Malformed), remedy, ..why },
        _ => why,
    }
}

fn describe(case: &Case, group: &Group, finding: &mut Finding) {
    let lead = group.lead();
    let language = match spoken(lead) {
        ProxyScheme::Http => "plain HTTP",
        ProxyScheme::Https => "TLS",
        ProxyScheme::Socks(_) => "SOCKS",
    };
    finding.message = format!("{} speaks {language} to a proxy that does not", lead.by.title());
    if finding.targets.is_empty() {
        finding.targets.extend(finding.proxy.clone());
    }
    if lead.outcome() != Some(Outcome::WrongProtocol) && works_with(case, lead).is_none() {
        finding.basis = Basis::Inferred;
        finding.detail(
            "inferred",
            "the proxy accepts the connection and says nothing, as it would to a protocol that it does not know",
        );
    }
    finding.advise("the URL's scheme is how the proxy itself is spoken to, whatever the variable is called");
}
