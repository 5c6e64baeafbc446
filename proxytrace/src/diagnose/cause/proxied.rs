//! Why a target was not exempted.

use super::{Remedy, Why, is_newer, stale};
use crate::{
    diagnose::{Case, Cause, attempt::Attempt, view::View},
    dialect::{Client, Route},
    event::{Assignment, ConsumerKind},
    proxy::{
        Purpose, Variable,
        list::{self, meant_for},
    },
    target::Target,
};

pub fn why_proxied<'a>(case: &Case<'a>, attempt: &Attempt<'a>) -> Why<'a> {
    let by = attempt.by;
    let (Some(target), Some(proxy)) = (&attempt.target, &attempt.proxy) else { return Why::default() };
    let Some((proxy_variable, _)) = by.naming(proxy) else {
        return match by.process.environment.is_whole() {
            true => Why::unknown("its variables do not name this proxy").advising(
                "look for a proxy in the program's own flags or configuration, such as proxy-url in a kubeconfig",
            ),
            false => Why::unknown("its environment could not be read whole"),
        };
    };
    // Java and Node used the proxy here, so a library with rules of its own read the variables.
    let client = attempt.client.filter(|client| !client.ignores_variables());
    let covering = by.variables.spellings("no_proxy").find(|list| meant_for(list.value(), target).is_some());
    let read = match client {
        Some(client) => client.list(&by.variables),
        None => covering.or(by.variables.first_of(&["NO_PROXY", "no_proxy"])),
    };
    let subject = attempt.host_subject();
    if let Some(why) = read.and_then(|list| misread(attempt, client, list, target)) {
        return why;
    }
    let line = read.and_then(|list| by.line_behind(list));
    match (client, read, covering) {
        (Some(Client::BusyboxWget), ..) => {
            return Why::new(Cause::Quirk, "BusyBox wget reads no list of exemptions", None, Remedy::None)
                .advising("call it with `-Y off` for such targets");
        }
        (Some(client), None, Some(other)) => {
            return Why::new(
                Cause::Quirk,
                format!("{} does not read {}", client.describe(), other.name()),
                by.origin(other),
                Remedy::Exempt,
            );
        }
        (Some(client), Some(list), Some(other)) => {
            let reason =
                format!("{} reads {} and not {}, which covers {subject}", client.describe(), list.name(), other.name());
            return Why::new(Cause::Shadowed, reason, line, Remedy::Exempt).also(by.origin(other));
        }
        (_, Some(list), _) if let Some(problem) = list::hides_entries(list.value()) => {
            return Why::new(Cause::Malformed, format!("{} {problem}", list.name()), line, Remedy::Exempt);
        }
        _ => {}
    }
    if let Some(why) = in_own_files(by, target, &subject, line) {
        return why;
    }
    let missing = match read {
        Some(list) => {
            Why::new(Cause::Missing, format!("nothing in {} covers {subject}", list.name()), line, Remedy::Exempt)
        }
        None => Why::new(
            Cause::Missing,
            format!("{} is set, and NO_PROXY is not", proxy_variable.name()),
            by.origin(proxy_variable),
            Remedy::Exempt,
        ),
    };
    beside_the_profile(case, by, target, missing)
}

/// The list that the client reads has an entry that is meant for the target.
fn misread<'a>(attempt: &Attempt<'a>, client: Option<Client>, list: &Variable, target: &Target) -> Option<Why<'a>> {
    let (by, host) = (attempt.by, target.host.to_string());
    let entry = meant_for(list.value(), target)?;
    let has = |wanted: &str| list.value().split(',').any(|written| written.trim().eq_ignore_ascii_case(wanted));
    let line = by.line_behind(list);
    let route = client
        .zip(attempt.url())
        .and_then(|(client, url)| client.decide(&by.variables, &url))
        .map(|decision| decision.route());
    let is_garbled = !has(&entry) || has(&host) && route == Some(Route::Proxy);
    if let Some(problem) = list::problem(list.value()).filter(|_| is_garbled && route != Some(Route::Direct)) {
        return Some(Why::new(Cause::Malformed, format!("{} {problem}", list.name()), line, Remedy::Exempt));
    }
    let reason = match client.filter(|_| route == Some(Route::Proxy)) {
        Some(client) => {
            format!("{} does not take {entry} as a match for {}", client.describe(), attempt.host_subject())
        }
        None => format!("the entry {entry} should cover {host}, and this client ignored it"),
    };
    let is_in_both = ["NO_PROXY", "no_proxy"].iter().all(|name| by.variables.get(name).is_some());
    Some(match has(&host) && route != Some(Route::Proxy) {
        true => Why::new(Cause::Quirk, reason, line, Remedy::None).advising(format!(
            "the host is listed already, so no value can help: {}upgrade the client, or run it without the proxy variables",
            if is_in_both || client.is_some() { "" } else { "try the list in both spellings, " }
        )),
        false => Why::new(Cause::Quirk, reason, line, Remedy::Exempt),
    })
}

/// A line of the process's files covers the target, and the process did not get it.
fn in_own_files<'a>(by: &View<'a>, target: &Target, subject: &str, used: Option<&'a Assignment>) -> Option<Why<'a>> {
    if by.kind() == Some(ConsumerKind::Shell) && !by.comes_from_files() {
        return None;
    }
    let right = by.assignments(Purpose::Exemptions).filter(|line| meant_for(line.variable.value(), target).is_some());
    let line = right.max_by_key(|line| (by.is_effective(line), !line.derived))?;
    let name = line.variable.name();
    Some(match &line.dropped {
        Some(reason) => {
            let cause = if line.cancelled { Cause::Shadowed } else { Cause::Malformed };
            Why::new(cause, format!("this covers {subject}, but {reason}"), Some(line), Remedy::Exempt)
        }
        None if !by.is_effective(line) => {
            let later = by
                .assignments(Purpose::Exemptions)
                .rfind(|later| later.variable.name() == name && later.dropped.is_none())?;
            let reason = format!("this replaces the value of {}, which covers {subject}", line.location());
            Why::new(Cause::Shadowed, reason, Some(later), Remedy::Exempt).also(Some(line))
        }
        None if by.kind() == Some(ConsumerKind::Shell) => return None,
        None if line.variable.for_containerd().is_some() && !is_newer(line, by) => {
            let reason =
                format!("this covers {subject}, but containerd was given its parent's own list and not {name}");
            Why::new(Cause::Shadowed, reason, Some(line), Remedy::Exempt).also(used)
        }
        None => stale(line, by),
    })
}

/// The login files may have been put right after a manifest or a shell took its copy.
fn beside_the_profile<'a>(case: &Case<'a>, by: &View<'a>, target: &Target, missing: Why<'a>) -> Why<'a> {
    let is_right = |line: &&Assignment| {
        line.variable.is("no_proxy") && !line.derived && meant_for(line.variable.value(), target).is_some()
    };
    let profiles = case.model.settings.values().filter(|settings| settings.consumer.kind == ConsumerKind::Shell);
    let Some(right) = profiles
        .filter(|settings| settings.consumer.root == by.process.root)
        .find_map(|settings| settings.effective().find(is_right))
    else {
        return missing;
    };
    match (by.kind(), missing.lines.first().copied()) {
        (Some(ConsumerKind::StaticPod), Some(copy)) if right.modified > copy.modified => {
            let reason =
                format!("{} covers it now, but this copy is older, and no later change reaches it", right.location());
            Why::new(Cause::Stale, reason, Some(copy), Remedy::Exempt).also(Some(right))
        }
        (Some(ConsumerKind::Shell), _) => missing.advising(format!(
            "{} covers it, and this process got another value: a new login may be enough",
            right.location()
        )),
        _ => missing,
    }
}
