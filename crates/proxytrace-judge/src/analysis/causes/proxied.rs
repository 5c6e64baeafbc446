//! Why a target inside the cluster was not exempted.

use proxytrace_core::{
    dialect::{Client, Route},
    event::{Assignment, ConsumerKind, Syntax},
    proxy::{NoProxyList, Purpose, Variable, list},
    target::Target,
};

use super::{
    keys,
    root_cause::{Reason, Remedy, RootCause},
    stale,
};
use crate::analysis::{
    actors::{Actor, Line},
    attempts::Attempt,
    context::Context,
};

/// Why the attempt went to the proxy, when its target is internal.
pub fn cause<'a>(context: &Context<'a>, attempt: &Attempt<'a>) -> RootCause<'a> {
    let actor = attempt.actor;
    let (Some(target), Some(_)) = (&attempt.target, &attempt.proxy) else { return RootCause::new(Reason::None) };
    let Some((proxy_variable, _)) = attempt.naming() else {
        return RootCause::new(if actor.knows_its_variables() {
            Reason::ProxyNotNamed
        } else {
            Reason::EnvironmentUnread
        });
    };
    if let Some(cause) = keys::of_proxied(attempt, proxy_variable, target) {
        return cause;
    }
    if let Some(cause) = prefixed_list_lost(actor, target).or_else(|| stale::of_route(context, attempt, Route::Direct))
    {
        return cause;
    }
    // A client that should ignore the variables and used the proxy has a library with rules of its own.
    let client = attempt.client.filter(|client| !client.ignores_variables());
    if let Some(client) = client.filter(|client| client.reads_no_list()) {
        return RootCause::new(Reason::ReadsNoList(client));
    }
    let covering = actor.variables.spellings("no_proxy").find(|list| context.parsed(list).entry_for(target).is_some());
    let read = match client {
        Some(client) => client.list(&actor.variables),
        None => covering.or(actor.variables.first_of(&["NO_PROXY", "no_proxy"])),
    };
    if let Some(cause) = read.and_then(|list| misread(context, attempt, client, list, target)) {
        return cause;
    }
    if let (Some(client), Some(unread)) = (client, covering) {
        return other_spelling(actor, client, read, unread);
    }
    if let Some(list) = read.filter(|list| list::hides_entries(list.value()).is_some()) {
        return RootCause::new(Reason::MalformedList(list)).at(actor.origin(list)).mended_by(Remedy::Exempt);
    }
    if let Some(cause) = covering_line_lost(actor, target) {
        return cause;
    }
    let missing = match read {
        Some(list) => RootCause::new(Reason::NotCovered(list)).at(actor.origin(list)),
        None => RootCause::new(Reason::NoList(proxy_variable)).at(actor.origin(proxy_variable)),
    };
    older_copy(context, actor, target, &missing).unwrap_or(missing).mended_by(Remedy::Exempt)
}

fn covers(list: &Variable, target: &Target) -> bool {
    NoProxyList::parse(list.value()).entry_for(target).is_some()
}

/// The cause if the list that the client reads has an entry that is meant for the target.
fn misread<'a>(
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
    let route = client.and_then(|_| attempt.route_with(&actor.variables));

    let is_garbled = !stands_alone(&entry.text) || (is_literal && route == Some(Route::Proxy));
    if is_garbled && route != Some(Route::Direct) && list::problem(list.value()).is_some() {
        return Some(RootCause::new(Reason::MalformedList(list)).at(line).mended_by(Remedy::Exempt));
    }
    let entry = entry.written().to_owned();
    if let Some(client) = client
        && route == Some(Route::Proxy)
    {
        return Some(RootCause::new(Reason::EntryNotMatched(client, entry)).at(line).mended_by(Remedy::Exempt));
    }
    let remedy = if is_literal { Remedy::None } else { Remedy::Exempt };
    Some(RootCause::new(Reason::EntryIgnored { entry, is_literal }).at(line).mended_by(remedy))
}

/// The cause when only a spelling that the client does not read covers the target.
fn other_spelling<'a>(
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

/// The cause if a supervisor had a list for its runtime when it started, and handed on its own.
fn prefixed_list_lost<'a>(actor: &Actor<'a>, target: &Target) -> Option<RootCause<'a>> {
    let is_lost =
        |line: &&Line| line.was_prefixed() && !actor.is_older_than(line.assignment) && covers(&line.variable, target);
    let line = actor.changed_lines().into_iter().find(is_lost)?.assignment;
    Some(RootCause::new(Reason::ParentListWins(line)).at(Some(line)).mended_by(Remedy::Exempt))
}

/// The cause if a line of the actor's files covers the target, and takes no effect.
fn covering_line_lost<'a>(actor: &Actor<'a>, target: &Target) -> Option<RootCause<'a>> {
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

/// The cause if the profile was put right after a manifest took its copy.
fn older_copy<'a>(
    context: &Context<'a>,
    actor: &Actor,
    target: &Target,
    missing: &RootCause<'a>,
) -> Option<RootCause<'a>> {
    if actor.kind() != Some(ConsumerKind::StaticPod) || actor.process.root.is_some() {
        return None;
    }
    let copy: &Assignment = missing.lines.first()?;
    let shell = context.actors.iter().find(|other| other.is_login_shell())?;
    let mut lists = shell.effective_lines(Purpose::Exemptions).filter(|line| !line.assignment.derived);
    let right =
        lists.find(|line| line.assignment.modified > copy.modified && covers(&line.variable, target))?.assignment;
    Some(RootCause::new(Reason::OlderCopy(right)).at(Some(copy)).at(Some(right)))
}
