//! The cause of a failure at the proxy itself: the line that names it, and any fault in that line.

use proxytrace_core::{
    dialect::Client,
    event::{Outcome, Protocol},
    proxy::{Flaw, ProxyScheme, ProxyUrl, Tool, Variable},
    target::Scheme,
};

use super::{
    root_cause::{Reason, Remedy, RootCause},
    stale,
};
use crate::analysis::{actors::Actor, attempts::Attempt};

/// Why the proxy could not be resolved or dialled.
pub fn of_unreachable<'a>(attempt: &Attempt<'a>) -> RootCause<'a> {
    let actor = attempt.actor;
    let Some((variable, url)) = attempt.naming() else { return RootCause::new(Reason::None) };
    of_value(actor, variable, url).unwrap_or_else(|| of_named(attempt, variable, url))
}

/// Why the proxy did not let the client in.
pub fn of_auth<'a>(attempt: &Attempt<'a>) -> RootCause<'a> {
    let actor = attempt.actor;
    let Some((variable, url)) = attempt.naming() else { return RootCause::new(Reason::None) };
    if let Some(cause) = of_value(actor, variable, url) {
        return cause;
    }
    // A program with keys may take its login from others.
    if variable.is_key() && !url.has_credentials && (attempt.sent_credentials || variable.tool() == Some(Tool::Java)) {
        return of_named(attempt, variable, url);
    }
    if url.has_credentials || attempt.sent_credentials {
        return RootCause::new(Reason::HoldsCredentials(variable)).at(actor.origin(variable));
    }
    let remedy =
        Remedy::Rewrite { old: variable, new: ProxyUrl { has_credentials: true, ..url.clone() }, is_guess: false };
    RootCause::new(Reason::NoCredentials(variable)).at(actor.origin(variable)).mended_by(remedy)
}

/// Why the client spoke a protocol that the proxy does not. `understood` is one that it has answered in.
pub fn of_scheme<'a>(attempt: &Attempt<'a>, spoken: ProxyScheme, understood: Option<ProxyScheme>) -> RootCause<'a> {
    let actor = attempt.actor;
    let Some((variable, url)) = attempt.naming() else { return RootCause::new(Reason::None) };
    if let Some(cause) = stale::of_proxy(actor, variable) {
        return cause;
    }
    // Most proxies are plain. A peer that is not may speak anything, or be no proxy at all.
    let (scheme, is_guess) = match understood {
        Some(scheme) => (scheme, false),
        None if spoken == ProxyScheme::Http => (ProxyScheme::Https, true),
        None => (ProxyScheme::Http, false),
    };
    if url.scheme.unwrap_or(ProxyScheme::Http) == scheme || variable.tool() == Some(Tool::Java) {
        return RootCause::new(Reason::NamesProxy(variable)).at(actor.origin(variable));
    }
    let remedy = Remedy::Rewrite { old: variable, new: ProxyUrl { scheme: Some(scheme), ..url.clone() }, is_guess };
    RootCause::new(Reason::WrongScheme(variable)).at(actor.origin(variable)).mended_by(remedy)
}

/// A refusal is the proxy's own doing, unless the files have moved on to another proxy.
pub fn of_refusal<'a>(attempt: &Attempt<'a>) -> RootCause<'a> {
    // A key is easily forgotten, and may name a proxy that is meant for less.
    if let Some((key, url)) = attempt.naming().filter(|(variable, _)| variable.is_key()) {
        return of_named(attempt, key, url);
    }
    let stale = attempt.naming().and_then(|(variable, _)| stale::of_proxy(attempt.actor, variable));
    // A process that is newer than its files may have been given another proxy on purpose.
    let stale = stale.filter(|cause| matches!(cause.reason, Reason::Stale { was_changed_since: true }));
    stale.unwrap_or(RootCause::new(Reason::None))
}

/// The cause for a URL with this flaw. `is_ignored` says that the client drops it without a word.
pub fn of_flaw<'a>(actor: &Actor<'a>, variable: &'a Variable, flaw: Flaw, is_ignored: bool) -> RootCause<'a> {
    RootCause::new(Reason::FlawedUrl { variable, flaw, is_ignored })
        .at(actor.origin(variable))
        .mended_by(tidied(variable))
}

/// The remedy that writes this variable's URL in its plain form.
pub fn tidied(old: &Variable) -> Remedy<'_> {
    match old.url() {
        Some(new) if new.target.is_some() => Remedy::Rewrite { old, new, is_guess: false },
        _ => Remedy::None,
    }
}

/// The cause where nothing is wrong with the value but the proxy that it names.
fn of_named<'a>(attempt: &Attempt<'a>, variable: &'a Variable, url: &ProxyUrl) -> RootCause<'a> {
    let actor = attempt.actor;
    let hidden = actor.proxies.iter().find(|(other, own)| !other.is_key() && own.target != url.target);
    let is_tunnel = attempt.protocol == Some(Protocol::Connect) && attempt.outcome() == Some(Outcome::Denied);
    let reason = match (variable.tool(), hidden) {
        (Some(Tool::Apt), _) if is_tunnel && variable.name() == Tool::Apt.proxy_key(Scheme::Http) => {
            Reason::ServesBothSchemes(variable)
        }
        (Some(_), Some((hidden, _))) => Reason::Overrides(variable, hidden),
        _ => Reason::NamesProxy(variable),
    };
    RootCause::new(reason).at(actor.origin(variable))
}

/// The cause if the value itself is out of date or malformed.
fn of_value<'a>(actor: &Actor<'a>, variable: &'a Variable, url: &ProxyUrl) -> Option<RootCause<'a>> {
    if variable.tool() == Some(Tool::Java) {
        let is_unusable = Client::Java.fails_on(&actor.variables, variable);
        return is_unusable
            .then(|| RootCause::new(Reason::Unusable(Client::Java, variable)).at(actor.origin(variable)));
    }
    let flaw = url.flaw_for(actor.process.client == Some(proxytrace_core::dialect::Client::Go));
    stale::of_proxy(actor, variable).or_else(|| Some(of_flaw(actor, variable, flaw?, false)))
}
