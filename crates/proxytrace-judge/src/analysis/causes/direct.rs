//! Finds why an outside target was dialled without the proxy.
//!
//! A proxy may be missing, lost on its way to the process, or ignored by the client, and each needs another fix.
//!
//! Example: the profile exports `HTTPS_PROXY`, but `sudo kubeadm init` goes direct, because sudo drops the variable.

use proxytrace_core::{
    catalog::ProgramRole,
    dialect::{Client, ClientRoute, Decision},
    proxy::{Purpose, Variable},
    target::Url,
};

use super::{
    ancestors, at_proxy, entries, keys,
    root_cause::{Reason, Remedy, RootCause},
    stale,
};
use crate::analysis::{
    actors::{Actor, ActorLine, ProxySetting},
    attempts::Attempt,
    context::Context,
};

/// Why the attempt missed the proxy that it needed.
pub fn cause<'a>(context: &Context<'a>, attempt: &Attempt<'a>) -> RootCause<'a> {
    let actor = attempt.actor;
    if let Some(cause) = of_add_on(attempt) {
        return cause;
    }
    if !actor.has_proxy() && !actor.knows_its_variables() {
        return RootCause::new(Reason::EnvironmentUnread);
    }
    if let Some(cause) = attempt.url().and_then(|url| keys::of_direct(context, attempt, &url)) {
        return cause;
    }
    if let Some(cause) = of_elevator(context, actor) {
        return cause;
    }
    if let Some(cause) = ancestors::of_route(context, attempt, Purpose::Proxy) {
        return cause;
    }
    if let Some(cause) = stale::of_route(context, attempt, ClientRoute::Proxy) {
        return cause;
    }
    if let Some(url) = attempt.url()
        && let Some(cause) = of_unused_proxy(attempt, &url)
    {
        return cause;
    }
    if let Some(cause) = of_undelivered_line(context, actor) {
        return cause;
    }
    // The files have lost the proxy that the running process still has.
    let in_use = actor.running_with.iter().flat_map(|variables| variables.proxies());
    if let Some((_, url)) = in_use.max_by_key(|(variable, _)| variable.is("https_proxy")) {
        return RootCause::new(Reason::NoProxyVariables).mended_by(Remedy::AddProxy(url));
    }
    match context.proxies.for_use_by(actor) {
        Some(known) => RootCause::new(Reason::NoProxyVariables).mended_by(Remedy::AddProxy(known.url.clone())),
        None => RootCause::new(Reason::NoProxyAnywhere),
    }
}

/// The cause if the program is known to ignore the variables.
fn of_add_on<'a>(attempt: &Attempt<'a>) -> Option<RootCause<'a>> {
    let actor = attempt.actor;
    // Java's own properties serve most of its programs, and can be edited.
    let add_on = actor.add_on().filter(|_| attempt.client != Some(Client::JAVA))?;
    // Where only some of its releases or requests ignore them, it takes variables that should have worked to show it.
    let has_ignored_them = attempt.likely_route_with(&actor.variables) == Some(ClientRoute::Proxy);
    if add_on.always_ignores() || has_ignored_them {
        Some(RootCause::new(Reason::AddOnIgnoresVariables(add_on)))
    } else {
        None
    }
}

/// The cause if the actor has a proxy, and did not use it for this URL.
fn of_unused_proxy<'a>(attempt: &Attempt<'a>, url: &Url) -> Option<RootCause<'a>> {
    let actor = attempt.actor;
    let for_scheme = actor.proxies.iter().find(|setting| setting.variable.is(url.scheme.variable()));
    let for_all_hosts = actor.proxies.iter().find(|setting| setting.variable.scope().is_none());
    let ProxySetting { variable, url: proxy } = for_scheme.or(for_all_hosts)?;
    let line = actor.origin(variable);
    if let Some(client) = attempt.client.filter(|client| client.ignores_variables()) {
        return Some(RootCause::new(Reason::IgnoresVariables(client)).at(line));
    }
    let decision = attempt.client.and_then(|client| client.decide(&actor.variables, url));
    if let Some((list, entry)) = exempting_entry(actor, decision.as_ref(), url) {
        let cause = RootCause::new(Reason::Exempted { list, entry: entry.clone() });
        return Some(cause.at(actor.origin(list)).mended_by(Remedy::Unexempt(entry)));
    }
    if matches!(decision, Some(Decision::Proxied { .. })) {
        return Some(RootCause::new(Reason::ProxyIgnored(variable)).at(line));
    }
    if for_scheme.is_some()
        && let Some(flaw) = proxy.flaws.first()
    {
        return Some(at_proxy::of_ignored_url(actor, variable, *flaw));
    }
    if variable.is_key() {
        return Some(RootCause::new(Reason::KeyIgnored(variable)).at(line));
    }
    let is_meant_for_url = for_scheme.is_some() || variable.is("all_proxy");
    let reason = match attempt.client {
        Some(client) if is_meant_for_url && decision == Some(Decision::NoProxy) => {
            Reason::VariableUnread(client, variable)
        }
        _ if for_scheme.is_none() => Reason::OtherSchemeOnly(variable, url.scheme),
        _ => return Some(RootCause::new(Reason::ProxyIgnored(variable)).at(line)),
    };
    Some(RootCause::new(reason).at(line).mended_by(Remedy::AddProxy(proxy.clone())))
}

/// The list and the entry that exempt the URL. If the client's rules are not known, the entries' meaning decides.
fn exempting_entry<'a>(actor: &'a Actor, decision: Option<&Decision<'a>>, url: &Url) -> Option<(&'a Variable, String)> {
    match decision {
        Some(Decision::Exempt { list, entry }) => Some((*list, entry.clone())),
        Some(_) => None,
        None => {
            actor.variables.spellings("no_proxy").find_map(|list| Some((list, entries::meant_for(list, &url.target)?)))
        }
    }
}

/// The line that is most likely meant to give the actor its proxy.
fn proxy_line<'a>(actor: &'a Actor<'a>) -> Option<&'a ActorLine<'a>> {
    let lines = actor.lines(Purpose::Proxy).filter(|line| line.variable.url().is_some());
    lines.max_by_key(|line| (line.is_effective, line.variable.is("https_proxy"), !line.assignment.derived))
}

/// The cause if `sudo` or the like removed the login's proxy.
fn of_elevator<'a>(context: &Context, actor: &'a Actor<'a>) -> Option<RootCause<'a>> {
    if actor.has_proxy() || !actor.has_login_files() {
        return None;
    }
    let line = proxy_line(actor).filter(|line| line.is_effective).map(|line| line.assignment);
    let was_seen = actor.process.command && context.model.options.dropped.is_some();
    let is_likely = actor.has_parent(ProgramRole::Elevator) && line.is_some();
    if was_seen || is_likely { Some(RootCause::new(Reason::DroppedByElevator).at(line)) } else { None }
}

/// The cause if a line sets a proxy for this actor, but the process did not get it.
fn of_undelivered_line<'a>(context: &Context, actor: &'a Actor<'a>) -> Option<RootCause<'a>> {
    let ActorLine { assignment: line, variable, is_effective } = proxy_line(actor)?;
    let is_from_login = actor.has_login_files();
    let remedy = match variable.url() {
        Some(url) if url.target.is_some() => Remedy::AddProxy(url),
        _ => Remedy::None,
    };
    if line.cancelled {
        // A profile may switch its proxy off on purpose.
        return if is_from_login { None } else { Some(RootCause::new(Reason::LineDropped(line)).at(Some(line))) };
    }
    if line.dropped.is_some() {
        return Some(RootCause::new(Reason::LineDropped(line)).at(Some(line)).mended_by(remedy));
    }
    if !is_effective {
        let later = actor.effective_lines(Purpose::Proxy).find(|later| later.variable.name() == variable.name());
        let later = later.map(|later| later.assignment);
        return Some(RootCause::new(Reason::Replaces(line)).at(later).at(Some(line)).mended_by(remedy));
    }
    if is_from_login {
        return Some(RootCause::new(Reason::OnlyLoginReads).at(Some(line)).mended_by(remedy));
    }
    // The line takes effect, so its value must be unknown or flawed.
    if line.uncertain {
        return Some(RootCause::of_unknown_value(context.model, line));
    }
    let flaw = *variable.url()?.flaws.first()?;
    Some(at_proxy::of_ignored_url(actor, &line.variable, flaw).at(Some(line)))
}
