use super::{Rule, by_importance};
use crate::{
    diagnose::{Case, Cause, Code, Finding, Severity, attempt::Attempt, cause::why_direct, group::Group},
    event::{Answer, ConsumerKind},
};

pub const RULE: Rule = Rule { code: Code::ExternalDirect, accuses, why: why_direct, describe };

/// They are run to see whether the direct way works.
const PROBES: [&str; 10] =
    ["dig", "host", "nslookup", "getent", "ping", "traceroute", "tracepath", "mtr", "telnet", "chronyd"];

fn accuses(case: &Case, attempt: &Attempt) -> Option<Severity> {
    let (by, target) = (attempt.by, attempt.target.as_ref()?);
    if attempt.proxy.is_some() || attempt.internal.is_some() || !attempt.has_failed && !attempt.is_predicted() {
        return None;
    }
    let is_proxy_known = by.has_proxy() || case.proxies.for_use_by(by).is_some();
    let could_use_proxy = is_proxy_known && !by.has_proxy() && by.process.environment.is_whole();
    let blames_resolver = match attempt.answer() {
        Some(Answer::NoRoute) => true,
        Some(Answer::Unanswered) => !could_use_proxy,
        Some(Answer::Refused) => !is_proxy_known,
        _ => false,
    };
    if blames_resolver || attempt.address.is_some_and(|address| case.territory.route_to(address).is_some()) {
        return None;
    }
    // A program may resolve a name for a log line, and then use its proxy.
    let only_looked = attempt.answer().is_some()
        && attempt.url().zip(attempt.client).is_none_or(|(url, client)| {
            let mut schemes = [crate::target::Scheme::Https, crate::target::Scheme::Http].into_iter();
            !client.ignores_variables()
                && schemes.all(|scheme| {
                    use crate::dialect::Decision::{Exempt, Proxied};
                    matches!(
                        client.decide(&by.variables, &crate::target::Url { scheme, ..url.clone() }),
                        Some(Proxied { .. } | Exempt { .. }) | None
                    )
                })
        });
    let may_not_be_http = attempt.client.is_none()
        && matches!(target.port, Some(22 | 25 | 53 | 123 | 389 | 465 | 587 | 636 | 853 | 3306 | 5432));
    let is_doubtful = if by.has_proxy() { only_looked } else { !could_use_proxy };
    Some(if is_doubtful || may_not_be_http || PROBES.contains(&by.name()) {
        Severity::Note
    } else {
        by_importance(attempt)
    })
}

fn describe(case: &Case, group: &Group, finding: &mut Finding) {
    let (lead, name) = (group.lead(), group.lead().by.title());
    finding.message = if lead.is_predicted() {
        finding.detail(
            "predicted",
            "no traffic has shown it yet; it matters unless its registries can be reached directly",
        );
        format!("{name} would dial the outside without the proxy")
    } else if group.attempts.iter().all(|attempt| attempt.answer().is_some()) {
        format!("{name} looks up {} itself, without a proxy, and fails", group.targets())
    } else {
        format!("{name} dials {} without a proxy, and fails", group.targets())
    };
    if let Some((_, url)) = lead.by.proxies.first() {
        finding.proxy = Some(url.to_string());
    } else if let Some(known) = case.proxies.for_use_by(lead.by) {
        finding.proxy = Some(known.url.to_string());
        let reach = match lead.by.kind() {
            _ if finding.cause != Some(Cause::Missing) => "",
            Some(ConsumerKind::Unit) => ", which does not reach this unit",
            None if lead.by.process.is_contained() => "; a container inherits nothing from its node",
            _ => "",
        };
        finding.detail("proxy", format!("{} is set in {}{reach}", known.url, known.source));
    }
}
