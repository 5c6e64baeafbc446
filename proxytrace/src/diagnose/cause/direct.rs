//! Why an outside target was dialled without the proxy.

use super::{Remedy, Why, flawed, stale};
use crate::{
    diagnose::{Case, Cause, attempt::Attempt, view::View},
    dialect::{Client, Decision},
    event::{Assignment, ConsumerKind},
    proxy::Purpose,
    target::Url,
};

pub fn why_direct<'a>(case: &Case<'a>, attempt: &Attempt<'a>) -> Why<'a> {
    let by = attempt.by;
    match (attempt.url(), case.proxies.for_use_by(by)) {
        (Some(url), _) if by.has_proxy() => despite_a_proxy(attempt, &url),
        _ if !by.process.environment.is_whole() => Why::unknown("its environment could not be read whole"),
        (_, known) => {
            let missing = known.map(|known| {
                Why::new(
                    Cause::Missing,
                    format!("{} has no proxy variables", by.name()),
                    None,
                    Remedy::AddProxy(known.url.clone()),
                )
            });
            lost_on_the_way(case, by)
                .or(missing)
                .unwrap_or_else(|| Why::unknown("no proxy is set anywhere on this node"))
        }
    }
}

fn despite_a_proxy<'a>(attempt: &Attempt<'a>, url: &Url) -> Why<'a> {
    let by = attempt.by;
    let wanted = url.scheme.variable();
    let own = by.proxies.iter().find(|(variable, _)| variable.is(wanted));
    let (variable, proxy) = own.unwrap_or(&by.proxies[0]);
    let line = by.origin(variable);
    if let Some(client) = attempt.client.filter(|client| client.ignores_variables()) {
        let way = if client == Client::Java {
            "-Dhttps.proxyHost, -Dhttps.proxyPort and -Dhttp.nonProxyHosts"
        } else {
            "NODE_USE_ENV_PROXY=1 (Node 24) or a proxy agent"
        };
        return Why::new(
            Cause::Quirk,
            format!("{} ignores the proxy variables", client.describe()),
            line,
            Remedy::None,
        )
        .advising(format!("give it {way}"));
    }
    let decision = attempt.client.and_then(|client| client.decide(&by.variables, url));
    let exempted = match &decision {
        Some(Decision::Exempt { list, entry }) => Some((*list, entry.clone())),
        Some(_) => None,
        None => by
            .variables
            .spellings("no_proxy")
            .find_map(|list| Some((list, crate::proxy::list::meant_for(list.value(), &url.target)?))),
    };
    if let Some((list, entry)) = exempted {
        let reason = format!("the entry {entry} in {} exempts {}", list.name(), attempt.host_subject());
        return Why::new(Cause::Shadowed, reason, by.line_behind(list), Remedy::Unexempt(entry));
    }
    let is_used = matches!(decision, Some(Decision::Proxied { .. }));
    if let Some(why) = flawed(by, variable, proxy, ", so it is not used").filter(|_| !is_used && own.is_some()) {
        return why;
    }
    let add = Remedy::AddProxy(proxy.clone());
    match (decision, attempt.client) {
        (Some(Decision::NoProxy), Some(client)) if own.is_some() || variable.is("all_proxy") => {
            Why::new(Cause::Quirk, format!("{} does not read {}", client.describe(), variable.name()), line, add)
        }
        _ if own.is_none() && !is_used => Why::new(
            Cause::Missing,
            format!("{} is set, and {} is not", variable.name(), wanted.to_ascii_uppercase()),
            line,
            add,
        ),
        _ => Why::new(
            Cause::Quirk,
            format!("{} should apply, and this client ignored it", variable.name()),
            line,
            Remedy::None,
        )
        .advising("look for a proxy setting in the program's own configuration"),
    }
}

/// Something sets a proxy for this process, and it did not arrive.
fn lost_on_the_way<'a>(case: &Case<'a>, by: &View<'a>) -> Option<Why<'a>> {
    let lines = by.assignments(Purpose::Proxy).filter(|line| line.variable.url().is_some());
    let line = lines.max_by_key(|line| (by.is_effective(line), line.variable.is("https_proxy"), !line.derived));
    let in_effect = line.filter(|line| by.is_effective(line));
    let is_from_shell = by.kind() == Some(ConsumerKind::Shell);
    if is_from_shell
        && (by.process.command && case.model.options.dropped.is_some() || by.has_parent("sudo") && in_effect.is_some())
    {
        return Some(
            Why::new(Cause::Shadowed, "sudo dropped the proxy variables", in_effect, Remedy::None)
                .advising("run it with `sudo -E`"),
        );
    }
    let line = line?;
    let add = || line.variable.url().filter(|url| url.target.is_some()).map_or(Remedy::None, Remedy::AddProxy);
    Some(match &line.dropped {
        Some(_) if line.cancelled && is_from_shell => return None,
        Some(reason) if line.cancelled => Why::new(Cause::Shadowed, reason, Some(line), Remedy::None)
            .advising("remove what cancels this line, then reload and restart"),
        Some(reason) => Why::new(Cause::Malformed, format!("this line has no effect: {reason}"), Some(line), add()),
        None if in_effect.is_none() => {
            let empties =
                |later: &&Assignment| later.variable.name() == line.variable.name() && later.dropped.is_none();
            let reason = format!("this empties the value of {}", line.location());
            Why::new(Cause::Shadowed, reason, by.assignments(Purpose::Proxy).rfind(empties), add()).also(Some(line))
        }
        None if is_from_shell => Why::new(
            Cause::Missing,
            "only a login shell reads this, and the process has no proxy variables",
            Some(line),
            add(),
        ),
        None => stale(line, by),
    })
}
