//! Finds the cause of a failure at the proxy itself: the line that names the proxy, and any flaw in that line.
//!
//! A wrong value and a broken proxy look alike in the traffic, but only the first is cured by an edit.
//!
//! Example: the proxy answers 407, and the cause is the drop-in's `HTTPS_PROXY` line, whose URL has no login.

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
use crate::analysis::{
    actors::{Actor, ProxySetting},
    attempts::Attempt,
};

/// Why the proxy could not be resolved or dialled.
pub fn of_unreachable<'a>(attempt: &Attempt<'a>) -> RootCause<'a> {
    let actor = attempt.actor;
    let Some(ProxySetting { variable, url }) = attempt.proxy_setting() else {
        return RootCause::new(Reason::NoSettingInvolved);
    };
    of_stale_or_malformed_url(actor, variable, url).unwrap_or_else(|| of_well_formed_url(attempt, variable, url))
}

/// Why the proxy did not accept the client's login.
pub fn of_auth<'a>(attempt: &Attempt<'a>) -> RootCause<'a> {
    let actor = attempt.actor;
    let Some(ProxySetting { variable, url }) = attempt.proxy_setting() else {
        return RootCause::new(Reason::NoSettingInvolved);
    };
    if let Some(cause) = of_stale_or_malformed_url(actor, variable, url) {
        return cause;
    }
    if let Some(client) = attempt.client.filter(|_| is_login_held_back(attempt, variable)) {
        return RootCause::new(Reason::NoLoginForTunnels(client)).at(actor.origin(variable));
    }
    // A program with keys may take its login from other keys than the URL's.
    let may_have_separate_login = attempt.sent_credentials || variable.tool() == Some(Tool::Java);
    if variable.is_key() && !url.has_credentials && may_have_separate_login {
        return of_well_formed_url(attempt, variable, url);
    }
    if url.has_credentials || attempt.sent_credentials {
        return RootCause::new(Reason::HoldsCredentials(variable)).at(actor.origin(variable));
    }
    let remedy =
        Remedy::Rewrite { old: variable, new: ProxyUrl { has_credentials: true, ..url.clone() }, is_guess: false };
    RootCause::new(Reason::NoCredentials(variable)).at(actor.origin(variable)).mended_by(remedy)
}

/// Whether the client took its proxy from its own key, and sent no login for a tunnel, as it does by default.
fn is_login_held_back(attempt: &Attempt, proxy: &Variable) -> bool {
    let needs_telling = attempt.client.is_some_and(|client| client.advice().to_log_in_to_tunnel.is_some());
    needs_telling && proxy.is_key() && attempt.protocol == Some(Protocol::Connect) && !attempt.sent_credentials
}

/// Why the client has a proxy whose login scheme it does not speak. No login in the URL mends that.
pub fn of_login_scheme<'a>(attempt: &Attempt<'a>) -> RootCause<'a> {
    let actor = attempt.actor;
    let Some(ProxySetting { variable, url }) = attempt.proxy_setting() else {
        return RootCause::new(Reason::NoSettingInvolved);
    };
    let url_in_files = actor.changed_line(variable).and_then(|line| line.variable.url());
    if url_in_files.is_some_and(|new| new.target != url.target)
        && let Some(cause) = stale::of_proxy(actor, variable)
    {
        return cause;
    }
    RootCause::new(Reason::OtherLoginScheme(variable)).at(actor.origin(variable))
}

/// Why the client spoke a protocol that the proxy does not. The proxy has answered others in `understood`.
pub fn of_scheme<'a>(attempt: &Attempt<'a>, spoken: ProxyScheme, understood: Option<ProxyScheme>) -> RootCause<'a> {
    let actor = attempt.actor;
    let Some(ProxySetting { variable, url }) = attempt.proxy_setting() else {
        return RootCause::new(Reason::NoSettingInvolved);
    };
    if let Some(cause) = stale::of_proxy(actor, variable) {
        return cause;
    }
    // Most proxies speak plain HTTP. A peer that does not may speak anything, or be no proxy at all.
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

/// Why the proxy refused. No setting is to blame, unless a key names the proxy or the files now name another.
pub fn of_refusal<'a>(attempt: &Attempt<'a>) -> RootCause<'a> {
    let Some(ProxySetting { variable, url }) = attempt.proxy_setting() else {
        return RootCause::new(Reason::NoSettingInvolved);
    };
    // A key is easily forgotten, and may name a proxy that serves only some targets.
    if variable.is_key() {
        return of_well_formed_url(attempt, variable, url);
    }
    // A process that is newer than its files may have been given another proxy on purpose.
    match stale::of_proxy(attempt.actor, variable) {
        Some(cause) if matches!(cause.reason, Reason::Stale { was_changed_since: true }) => cause,
        _ => RootCause::new(Reason::NoSettingInvolved),
    }
}

/// The cause for a URL with this flaw, which the client tries to use.
pub fn of_flaw<'a>(actor: &Actor<'a>, variable: &'a Variable, flaw: Flaw) -> RootCause<'a> {
    let reason = Reason::FlawedUrl { variable, flaw, is_ignored: false };
    RootCause::new(reason).at(actor.origin(variable)).mended_by(corrected_url(variable))
}

/// The cause for a URL that the client silently drops because of this flaw.
pub fn of_ignored_url<'a>(actor: &Actor<'a>, variable: &'a Variable, flaw: Flaw) -> RootCause<'a> {
    RootCause { reason: Reason::FlawedUrl { variable, flaw, is_ignored: true }, ..of_flaw(actor, variable, flaw) }
}

/// The remedy that writes this variable's URL in its plain form.
pub fn corrected_url(old: &Variable) -> Remedy<'_> {
    match old.url() {
        Some(new) if new.target.is_some() => Remedy::Rewrite { old, new, is_guess: false },
        _ => Remedy::None,
    }
}

/// The cause if the value is well formed and current, so that only the proxy it names can be at fault.
fn of_well_formed_url<'a>(attempt: &Attempt<'a>, variable: &'a Variable, url: &ProxyUrl) -> RootCause<'a> {
    let actor = attempt.actor;
    let overridden =
        actor.proxies.iter().find(|setting| !setting.variable.is_key() && setting.url.target != url.target);
    let is_denied_tunnel = attempt.protocol == Some(Protocol::Connect) && attempt.outcome() == Some(Outcome::Denied);
    let reason = match (variable.tool(), overridden) {
        (Some(Tool::Apt), _) if is_denied_tunnel && variable.name() == Tool::Apt.proxy_key(Scheme::Http) => {
            Reason::ServesBothSchemes(variable)
        }
        // Java reads no variable that would apply in its option's place.
        (Some(tool), Some(overridden)) if tool != Tool::Java => Reason::Overrides(variable, &overridden.variable),
        _ => Reason::NamesProxy(variable),
    };
    RootCause::new(reason).at(actor.origin(variable))
}

/// The cause if the value itself is out of date or malformed.
fn of_stale_or_malformed_url<'a>(actor: &Actor<'a>, variable: &'a Variable, url: &ProxyUrl) -> Option<RootCause<'a>> {
    if variable.tool() == Some(Tool::Java) {
        if !Client::JAVA.fails_on(&actor.variables, variable) {
            return None;
        }
        return Some(RootCause::new(Reason::Unusable(Client::JAVA, variable)).at(actor.origin(variable)));
    }
    if let Some(cause) = stale::of_proxy(actor, variable) {
        return Some(cause);
    }
    let flaw = Client::flaw_in(actor.process.client, url)?;
    Some(of_flaw(actor, variable, flaw))
}
