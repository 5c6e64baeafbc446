use super::Rule;
use crate::{
    diagnose::{Basis, Case, Code, Finding, Severity, attempt::Attempt, cause::Why, group::Group},
    event::Outcome,
};

pub const RULE: Rule = Rule { code: Code::TlsRejected, accuses, why: |_, _| Why::default(), describe };

fn accuses(_: &Case, attempt: &Attempt) -> Option<Severity> {
    (attempt.has_failed && attempt.outcome()? == Outcome::TlsAborted).then_some(Severity::Warning)
}

fn describe(_: &Case, group: &Group, finding: &mut Finding) {
    finding.message = format!("{} aborts the TLS handshake with {}", group.lead().by.title(), group.targets());
    finding.basis = Basis::Inferred;
    finding.detail(
        "inferred",
        "the tunnel opened and the server answered, so the client probably distrusts the certificate",
    );
    finding.advise("if the proxy inspects TLS, add its CA to this program's trust store, and restart the program");
}
