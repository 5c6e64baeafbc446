use super::{Rule, say_who_answered};
use crate::{
    diagnose::{
        Case, Cause, Code, Finding, Severity,
        attempt::Attempt,
        cause::{Remedy, Why, why_this_proxy},
        group::Group,
    },
    event::Outcome,
    proxy::ProxyUrl,
};

pub const RULE: Rule = Rule { code: Code::ProxyAuth, accuses, why, describe };

fn accuses(_: &Case, attempt: &Attempt) -> Option<Severity> {
    (attempt.has_failed && attempt.proxy.is_some() && attempt.outcome()? == Outcome::AuthRequired)
        .then_some(Severity::Error)
}

fn why<'a>(_: &Case<'a>, attempt: &Attempt<'a>) -> Why<'a> {
    let named = attempt.proxy.as_ref().and_then(|proxy| attempt.by.naming(proxy));
    let why = why_this_proxy(attempt.by, attempt.proxy.as_ref(), "holds the credentials");
    match named {
        Some((variable, url)) if why.cause.is_none() && !url.has_credentials && !attempt.credentials => {
            let with_credentials = ProxyUrl { has_credentials: true, ..url.clone() }.tidy(None);
            let remedy = with_credentials.map_or(Remedy::None, |value| Remedy::Rewrite(variable.clone(), value));
            Why::new(
                Cause::Missing,
                format!("{} has no credentials", variable.name()),
                why.lines.first().copied(),
                remedy,
            )
        }
        _ => why,
    }
}

fn describe(_: &Case, group: &Group, finding: &mut Finding) {
    let name = group.lead().by.title();
    let were_sent = group.attempts.iter().any(|attempt| attempt.credentials);
    finding.message = match were_sent {
        true => format!("the proxy rejects the credentials of {name}"),
        false => format!("the proxy demands credentials, and {name} sends none"),
    };
    say_who_answered(group, finding);
    if finding.cause.is_none() {
        finding.advise("check the user name and password, and percent-encode their special characters");
        finding.advise("most clients speak only Basic: for NTLM or Kerberos, run a relay such as cntlm");
    }
}
