use super::{Rule, by_importance, say_who_answered};
use crate::{
    diagnose::{Case, Code, Finding, Severity, attempt::Attempt, cause::Why, group::Group},
    event::Outcome,
};

pub const RULE: Rule = Rule { code: Code::ProxyRefused, accuses, why: |_, _| Why::default(), describe };

fn accuses(_: &Case, attempt: &Attempt) -> Option<Severity> {
    let is_refusal = matches!(attempt.outcome()?, Outcome::Denied | Outcome::Stalled | Outcome::Closed);
    // A client may give up on a plain request because the origin is slow.
    let may_be_origin =
        attempt.outcome() == Some(Outcome::Stalled) && attempt.protocol == Some(crate::event::Protocol::Http);
    let severity = if may_be_origin { Severity::Note } else { by_importance(attempt) };
    (attempt.proxy.is_some() && attempt.has_failed && is_refusal).then_some(severity)
}

fn describe(_: &Case, group: &Group, finding: &mut Finding) {
    let (lead, name) = (group.lead(), group.lead().by.title());
    let targets = if finding.targets.is_empty() { "anything".to_owned() } else { group.targets() };
    let is_policy = lead.reply().is_some_and(|reply| matches!(reply.status, 2 | 403 | 451));
    finding.message = match lead.outcome() {
        _ if is_policy => format!("the proxy does not let {name} reach {targets}"),
        Some(Outcome::Denied) => format!("the proxy fails to reach {targets} for {name}"),
        _ => format!("the proxy does not answer {name} for {targets}"),
    };
    say_who_answered(group, finding);
    finding.advise(match is_policy {
        true => "ask the proxy's operator to allow it; if it lies inside your network, add it to NO_PROXY",
        false => "check the name, and the proxy's own log; if it lies inside your network, add it to NO_PROXY",
    });
}
