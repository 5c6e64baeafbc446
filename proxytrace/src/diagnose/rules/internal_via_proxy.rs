use super::{Rule, say_who_answered};
use crate::{
    diagnose::{
        Case, Code, Finding, Severity, attempt::Attempt, cause::why_proxied, group::Group, territory::Confidence,
    },
    event::Outcome,
    text::distinct,
};

pub const RULE: Rule = Rule { code: Code::InternalViaProxy, accuses, why: why_proxied, describe };

fn accuses(_: &Case, attempt: &Attempt) -> Option<Severity> {
    let confidence = attempt.confidence().filter(|_| attempt.proxy.is_some())?;
    match confidence {
        Confidence::Certain => Some(Severity::Error),
        // These would befall an outside target too, so they do not show that this one is inside.
        _ if attempt.has_failed && matches!(attempt.outcome(), Some(Outcome::AuthRequired | Outcome::TlsAborted)) => {
            None
        }
        _ if attempt.has_failed => Some(Severity::Error),
        Confidence::Listed => Some(Severity::Warning),
        Confidence::Likely => Some(Severity::Note),
    }
}

fn describe(_: &Case, group: &Group, finding: &mut Finding) {
    let (lead, name) = (group.lead(), group.lead().by.title());
    finding.message = match lead.confidence() {
        _ if lead.is_predicted() => format!("{name} would send cluster traffic to the proxy"),
        Some(Confidence::Certain) => format!("{name} sends cluster traffic to the proxy"),
        Some(Confidence::Listed) => format!("{name} sends the proxy a target that is meant to be exempt"),
        _ => format!("{name} sends the proxy what looks like cluster traffic"),
    };
    if lead.is_predicted() {
        let all = crate::text::list(&finding.targets, 8);
        finding.detail("predicted", format!("no traffic has shown it yet; it would affect {all}"));
    }
    let reasons = distinct(
        group
            .attempts
            .iter()
            .filter_map(|attempt| attempt.internal.as_ref())
            .map(|internal| (internal.confidence, &internal.reason)),
    );
    for (confidence, reason) in reasons.into_iter().filter(|(_, reason)| !reason.is_empty()).take(3) {
        finding.detail(
            "internal",
            if confidence == Confidence::Likely { format!("probably: {reason}") } else { reason.clone() },
        );
    }
    say_who_answered(group, finding);
    if finding.severity == Severity::Note && !lead.is_predicted() {
        finding.advise("nothing failed; if the proxy is meant to be used for it, say so with --external");
    }
}
