//! Finds the cause where a key in the program's own configuration chose the route.
//!
//! A key can override the variables, and a change of the variables would then not help.
//!
//! Example: apt's `Acquire::http::Proxy` sends an internal repository to the proxy, and no key exempts that host.

use proxytrace_core::{
    dialect::{Client, ClientRoute, Decision},
    proxy::{ProxyUrl, Purpose, Tool, Variable},
    target::{Scheme, Target, Url},
};

use super::{
    entries,
    root_cause::{Reason, Remedy, RootCause},
};
use crate::analysis::{
    actors::{Actor, ProxySetting},
    attempts::Attempt,
    context::Context,
};

/// Why a key sent an internal target to the proxy. `proxy` is the variable or key that names the proxy.
pub fn of_proxied<'a>(attempt: &Attempt<'a>, proxy: &'a Variable, target: &Target) -> Option<RootCause<'a>> {
    let actor = attempt.actor;
    let is_own_list = |key: &&Variable| key.tool().and_then(Tool::list_key) == Some(key.name());
    let own_list = actor.variables.iter().find(is_own_list);
    // A library that takes its proxy from the variables does not read Java's list.
    let tool_of_list = own_list.and_then(Variable::tool).filter(|tool| *tool != Tool::Java);
    let tool = proxy.tool().or(tool_of_list)?;
    let at_proxy_line = |reason| RootCause::new(reason).at(actor.origin(proxy));
    if attempt.route_with(&actor.variables) == Some(ClientRoute::Direct) {
        return Some(at_proxy_line(Reason::KeyIgnored(proxy)));
    }
    if tool.list_key().is_none() && tool.direct_value().is_none() {
        let exempted = actor.variables.with_exemptions(&target.host.to_string());
        let heeds_variable = attempt.route_with(&exempted) == Some(ClientRoute::Direct);
        return if heeds_variable { None } else { Some(at_proxy_line(Reason::ExemptsNothing(proxy))) };
    }
    let remedy = Remedy::SetKeys { keys: Vec::new(), exempts: Some(tool) };
    if let Some(cause) = own_list.and_then(|list| of_misread_entry(attempt, list, target)) {
        return Some(cause.mended_by(remedy));
    }
    let is_unread = |list: &&Variable| {
        let reads_only_own_list = own_list.is_some() || tool == Tool::Java;
        reads_only_own_list
            && list.purpose() == Purpose::Exemptions
            && !is_own_list(list)
            && entries::covers(list, target)
    };
    let unread = actor.variables.iter().filter(is_unread).max_by_key(|list| list.is_key());
    let cause = match (unread, own_list) {
        (Some(unread), _) => RootCause::new(Reason::ListUnread(tool)).at(actor.origin(own_list.unwrap_or(unread))),
        (None, Some(list)) => RootCause::new(Reason::NotCovered(list)).at(actor.origin(list)),
        (None, None) => at_proxy_line(Reason::NoExemption(proxy)),
    };
    Some(cause.mended_by(remedy))
}

/// The cause if the program's own list has an entry that is meant for the target.
fn of_misread_entry<'a>(attempt: &Attempt<'a>, list: &'a Variable, target: &Target) -> Option<RootCause<'a>> {
    let entry = entries::meant_for(list, target)?;
    let reason = match attempt.client {
        _ if list.tool() == Some(Tool::Java) && list.value().contains(',') => Reason::CommasInJavaList(list),
        Some(client) => Reason::EntryNotMatched(client, entry),
        None => Reason::EntryIgnored { entry, is_literal: false },
    };
    Some(RootCause::new(reason).at(attempt.actor.origin(list)))
}

/// Why a program with settings of its own dialled the outside directly.
pub fn of_direct<'a>(context: &Context, attempt: &Attempt<'a>, url: &Url) -> Option<RootCause<'a>> {
    let actor = attempt.actor;
    let client = attempt.client?;
    let at = |reason, key| RootCause::new(reason).at(actor.origin(key));
    match client.decide(&actor.variables, url)? {
        Decision::Exempt { list: key, .. } if key.purpose() == Purpose::Proxy => {
            Some(at(Reason::SwitchedOff(key), key))
        }
        Decision::Exempt { list, entry } if list.is_key() => {
            let remedy = Remedy::SetKeys { keys: vec![list_without(list, &entry)], exempts: None };
            Some(at(Reason::Exempted { list, entry }, list).mended_by(remedy))
        }
        Decision::Proxied { proxy, .. } if proxy.tool() == Some(Tool::Kubeconfig) => {
            Some(at(Reason::KubeconfigProxyIgnored(proxy), proxy))
        }
        Decision::Proxied { proxy, .. } if proxy.is_key() => Some(at(Reason::KeyIgnored(proxy), proxy)),
        Decision::Fails(key) if key.is_key() => Some(at(Reason::Unusable(client, key), key)),
        Decision::NoProxy => of_other_scheme(actor, url.scheme).or_else(|| of_java(context, actor, client)),
        _ => None,
    }
}

fn list_without(list: &Variable, entry: &str) -> Variable {
    let separator = list.tool().map_or(",", Tool::list_separator);
    let kept: Vec<&str> = list.value().split(separator).filter(|other| other.trim() != entry).collect();
    list.rewritten(&kept.join(separator))
}

/// The cause if a key names a proxy for the other scheme alone.
fn of_other_scheme<'a>(actor: &'a Actor<'a>, scheme: Scheme) -> Option<RootCause<'a>> {
    let ProxySetting { variable: key, url } =
        actor.proxies.iter().find(|setting| setting.variable.is_key() && setting.variable.scope().is_none())?;
    let tool = key.tool()?;
    let remedy = Remedy::SetKeys { keys: vec![proxy_key(tool, scheme, url)?], exempts: None };
    Some(RootCause::new(Reason::OtherSchemeOnly(key, scheme)).at(actor.origin(key)).mended_by(remedy))
}

/// The cause if the client is Java, which reads no proxy variable and so needs keys.
fn of_java<'a>(context: &Context, actor: &'a Actor<'a>, client: Client) -> Option<RootCause<'a>> {
    if client != Client::JAVA {
        return None;
    }
    let own = actor.proxies.first();
    let url = own.map(|setting| &setting.url).or(context.proxies.for_use_by(actor).map(|known| &known.url))?;
    let keys: Option<Vec<Variable>> =
        [Scheme::Http, Scheme::Https].into_iter().map(|scheme| proxy_key(Tool::Java, scheme, url)).collect();
    let remedy = keys.map_or(Remedy::None, |keys| Remedy::SetKeys { keys, exempts: Some(Tool::Java) });
    let cause = match own {
        Some(ProxySetting { variable, .. }) => {
            RootCause::new(Reason::IgnoresVariables(client)).at(actor.origin(variable))
        }
        None => RootCause::new(Reason::NoProxyKeys(Tool::Java)),
    };
    Some(cause.mended_by(remedy))
}

/// The key that gives the tool this proxy for this scheme. `None` if the tool cannot use such a proxy.
fn proxy_key(tool: Tool, scheme: Scheme, url: &ProxyUrl) -> Option<Variable> {
    let mut value = url.corrected(None)?;
    if tool == Tool::Java {
        if !value.starts_with("http://") {
            return None;
        }
        let proxy = url.target.as_ref()?;
        value = Target::new(proxy.host.clone(), *url.ports().first()?).to_string();
    }
    Variable::key(tool, tool.proxy_key(scheme), &value)
}
