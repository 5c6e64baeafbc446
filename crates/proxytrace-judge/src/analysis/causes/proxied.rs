//! Finds why a target inside the cluster was not exempted from the proxy.
//!
//! The entry may be missing, malformed, overridden or not understood by the client, and each needs another fix.
//!
//! Example: `no_proxy` has `.svc`, but the Go client reads `NO_PROXY` first, and that has only `localhost`.

use proxytrace_core::{
    dialect::{Client, ClientRoute},
    event::{Assignment, Syntax},
    proxy::{LISTS, Purpose, Variable, list},
    target::Target,
};

use super::{
    ancestors,
    entries::covers,
    keys,
    root_cause::{Reason, Remedy, RootCause},
    stale,
};
use crate::analysis::{
    actors::{Actor, ActorLine, ProxySetting},
    attempts::Attempt,
    context::Context,
};

/// Why the attempt went to the proxy, when its target is internal.
pub fn cause<'a>(context: &Context<'a>, attempt: &Attempt<'a>) -> RootCause<'a> {
    let actor = attempt.actor;
    let (Some(target), Some(_)) = (&attempt.target, &attempt.proxy) else {
        return RootCause::new(Reason::NoSettingInvolved);
    };
    let Some(ProxySetting { variable: proxy_variable, .. }) = attempt.proxy_setting() else {
        let reason = if actor.knows_its_variables() { Reason::ProxyNotNamed } else { Reason::EnvironmentUnread };
        return RootCause::new(reason);
    };
    if let Some(cause) = keys::of_proxied(attempt, proxy_variable, target) {
        return cause;
    }
    if let Some(cause) = of_lost_prefixed_list(actor, target) {
        return cause;
    }
    if let Some(cause) = ancestors::of_route(context, attempt, Purpose::Exemptions) {
        return cause;
    }
    if let Some(cause) = stale::of_route(context, attempt, ClientRoute::Direct) {
        return cause;
    }
    // If a client that ignores the variables used the proxy, some library with unknown rules made the request.
    let client = attempt.client.filter(|client| !client.ignores_variables());
    if let Some(client) = client.filter(|client| client.reads_no_list()) {
        return RootCause::new(Reason::ReadsNoList(client));
    }
    let covering = actor.variables.spellings("no_proxy").find(|list| context.parsed(list).entry_for(target).is_some());
    let list_read = match client {
        Some(client) => client.list(&actor.variables),
        None => covering.or(actor.variables.first_of(&LISTS)),
    };
    if let Some(cause) = list_read.and_then(|list| of_misread_entry(context, attempt, client, list, target)) {
        return cause;
    }
    if let Some(cause) = list_read.and_then(|list| of_resolved_name(context, attempt, list)) {
        return cause;
    }
    if let (Some(client), Some(unread)) = (client, covering) {
        return of_other_spelling(actor, client, list_read, unread);
    }
    if let Some(list) = list_read.filter(|list| list::hides_entries(list.value()).is_some()) {
        return RootCause::new(Reason::MalformedList(list)).at(actor.origin(list)).mended_by(Remedy::Exempt);
    }
    if let Some(cause) = of_ineffective_line(actor, target) {
        return cause;
    }
    let missing = match list_read {
        Some(list) => RootCause::new(Reason::NotCovered(list)).at(actor.origin(list)),
        None => RootCause::new(Reason::NoList(proxy_variable)).at(actor.origin(proxy_variable)),
    };
    of_older_copy(context, actor, target, &missing).unwrap_or(missing).mended_by(Remedy::Exempt)
}

/// The cause if the list that the client reads has an entry that is meant for the target.
fn of_misread_entry<'a>(
    context: &Context,
    attempt: &Attempt<'a>,
    client: Option<Client>,
    list: &'a Variable,
    target: &Target,
) -> Option<RootCause<'a>> {
    let actor = attempt.actor;
    let entries = context.parsed(list);
    let entry = entries.entry_for(target)?;
    let line = actor.origin(list);
    let stands_alone = |text: &str| list.value().split(',').any(|written| written.trim().eq_ignore_ascii_case(text));
    let is_literal = stands_alone(&target.host.to_string());
    let route = if client.is_some() { attempt.route_with(&actor.variables) } else { None };

    let is_entry_broken = !stands_alone(&entry.text) || (is_literal && route == Some(ClientRoute::Proxy));
    if is_entry_broken && route != Some(ClientRoute::Direct) && list::problem(list.value()).is_some() {
        return Some(RootCause::new(Reason::MalformedList(list)).at(line).mended_by(Remedy::Exempt));
    }
    let entry = entry.written().to_owned();
    if let Some(client) = client
        && route == Some(ClientRoute::Proxy)
    {
        return Some(RootCause::new(Reason::EntryNotMatched(client, entry)).at(line).mended_by(Remedy::Exempt));
    }
    let remedy = if is_literal { Remedy::None } else { Remedy::Exempt };
    Some(RootCause::new(Reason::EntryIgnored { entry, is_literal }).at(line).mended_by(remedy))
}

/// The cause if the list covers the name that the client looked up, and not the address that it then asked for.
fn of_resolved_name<'a>(context: &Context, attempt: &Attempt<'a>, list: &'a Variable) -> Option<RootCause<'a>> {
    let name = attempt.target_name?;
    let entry = context.parsed(list).entry_for_host(name)?.written().to_owned();
    let cause = RootCause::new(Reason::OnlyAddressMatched { name, entry });
    Some(cause.at(attempt.actor.origin(list)).mended_by(Remedy::Exempt))
}

/// The cause when only a spelling that the client does not read covers the target.
fn of_other_spelling<'a>(
    actor: &Actor<'a>,
    client: Client,
    read: Option<&'a Variable>,
    unread: &'a Variable,
) -> RootCause<'a> {
    let cause = match read {
        Some(read) => RootCause::new(Reason::OtherSpellingWins { client, read, unread }).at(actor.origin(read)),
        None => RootCause::new(Reason::VariableUnread(client, unread)),
    };
    cause.at(actor.origin(unread)).mended_by(Remedy::Exempt)
}

/// The cause if a supervisor had a prefixed list for its runtime when it started, but passed on its own list.
fn of_lost_prefixed_list<'a>(actor: &Actor<'a>, target: &Target) -> Option<RootCause<'a>> {
    let is_lost = |line: &&ActorLine| {
        line.was_prefixed() && !actor.is_older_than(line.assignment) && covers(&line.variable, target)
    };
    let line = actor.changed_lines().into_iter().find(is_lost)?.assignment;
    Some(RootCause::new(Reason::ParentListWins(line)).at(Some(line)).mended_by(Remedy::Exempt))
}

/// The cause if a line of the actor's files covers the target, and takes no effect.
fn of_ineffective_line<'a>(actor: &Actor<'a>, target: &Target) -> Option<RootCause<'a>> {
    if !actor.comes_from_files() {
        return None;
    }
    let lost = actor.lines(Purpose::Exemptions).filter(|line| !line.is_effective && covers(&line.variable, target));
    let lost = lost.filter(|line| line.assignment.syntax != Syntax::Manifest || !line.assignment.cancelled);
    let line = lost.max_by_key(|line| !line.assignment.derived)?.assignment;
    if line.dropped.is_some() {
        return Some(RootCause::new(Reason::LineDropped(line)).at(Some(line)).mended_by(Remedy::Exempt));
    }
    let mut effective = actor.effective_lines(Purpose::Exemptions).map(|later| later.assignment);
    let later = effective.find(|later| later.variable.name() == line.variable.name())?;
    Some(RootCause::new(Reason::Replaces(line)).at(Some(later)).at(Some(line)).mended_by(Remedy::Exempt))
}

/// The cause if the profile was corrected after its value was copied into a static pod's manifest.
fn of_older_copy<'a>(
    context: &Context<'a>,
    actor: &Actor,
    target: &Target,
    missing: &RootCause<'a>,
) -> Option<RootCause<'a>> {
    if !actor.is_static_pod() || actor.process.root.is_some() {
        return None;
    }
    let copy: &Assignment = missing.lines.first()?;
    let shell = context.actors.iter().find(|other| other.is_login_shell())?;
    let mut lists = shell.effective_lines(Purpose::Exemptions).filter(|line| !line.assignment.derived);
    let corrected =
        lists.find(|line| line.assignment.modified > copy.modified && covers(&line.variable, target))?.assignment;
    Some(RootCause::new(Reason::OlderCopy(corrected)).at(Some(copy)).at(Some(corrected)))
}
