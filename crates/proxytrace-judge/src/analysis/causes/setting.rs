//! Finds the cause of a fault that is about a setting alone, and that no traffic has shown yet.
//!
//! The defect is known already. This file adds the line to edit and, if one can be told, the right value.
//!
//! Example: `HTTPS_PROXY=proxy:3128` has no scheme, and the remedy is `http://proxy:3128`.

use proxytrace_core::{
    dialect::Client,
    event::Assignment,
    objects::LoneProxy,
    proxy::{ProxyUrl, Purpose, Variable},
    target::Target,
};

use super::{
    at_proxy,
    root_cause::{Reason, Remedy, RootCause},
    stale,
};
use crate::analysis::{
    actors::Actor,
    attempts::{Attempt, Defect},
    context::Context,
};

/// What is wrong with the setting that this attempt stands for.
pub fn cause<'a>(context: &Context, attempt: &Attempt<'a>) -> RootCause<'a> {
    let actor = attempt.actor;
    let Some(defect) = attempt.defect() else { return RootCause::new(Reason::NoSettingInvolved) };
    match defect {
        Defect::DroppedLine(line) => {
            let remedy = if is_split_list(actor, line) { Remedy::Exempt } else { Remedy::None };
            RootCause::new(Reason::LineDropped(line)).at(Some(line)).mended_by(remedy)
        }
        Defect::Garbled(variable) => RootCause::new(Reason::Garbled(variable)).at(actor.origin(variable)),
        Defect::MalformedList(list) => {
            RootCause::new(Reason::MalformedList(list)).at(actor.origin(list)).mended_by(Remedy::Exempt)
        }
        Defect::FlawedUrl(variable, flaw) => at_proxy::of_flaw(actor, variable, flaw),
        Defect::NoPort(variable) => {
            RootCause::new(Reason::NoPort(variable)).at(actor.origin(variable)).mended_by(url_with_port(variable))
        }
        Defect::NoScheme(variable) => RootCause::new(Reason::NoScheme(variable))
            .at(actor.origin(variable))
            .mended_by(at_proxy::corrected_url(variable)),
        Defect::Unusable(client, variable) => {
            let lacks_scheme = client != Client::JAVA && variable.url().is_some_and(|url| url.scheme.is_none());
            let remedy = if lacks_scheme { at_proxy::corrected_url(variable) } else { Remedy::None };
            RootCause::new(Reason::Unusable(client, variable)).at(actor.origin(variable)).mended_by(remedy)
        }
        Defect::FatalEntry { library, list, entry, is_present } => {
            RootCause::new(Reason::FatalEntry { library, list, entry, is_present }).at(actor.origin(list))
        }
        Defect::Commas(list) => {
            let remedy = Remedy::SetKeys { keys: Vec::new(), exempts: list.tool() };
            RootCause::new(Reason::CommasInJavaList(list)).at(actor.origin(list)).mended_by(remedy)
        }
        Defect::RefusedEntry(list, entry) => {
            RootCause::new(Reason::RefusedEntry(list, entry)).at(actor.origin(list)).mended_by(Remedy::Exempt)
        }
        Defect::OtherProxy(variable) if let Some(lone) = actor.declaration.and_then(|own| own.lone_proxy.as_ref()) => {
            RootCause::new(Reason::OtherProxy(variable)).at(actor.origin(variable)).mended_by(usual_url(variable, lone))
        }
        Defect::NewerThanPod(line) => RootCause::new(Reason::NewerThanPod).at(Some(line)).mended_by(Remedy::Restart),
        Defect::OtherProxy(variable) => stale::of_proxy(actor, variable)
            .unwrap_or(RootCause::new(Reason::OtherProxy(variable)).at(actor.origin(variable))),
        Defect::SecondManifest(line) => RootCause::new(Reason::SecondManifest).at(Some(line)),
        Defect::Outdated(_, line) => stale::of_line(actor, line),
        Defect::Unknown(line) => RootCause::of_unknown_value(context.model, line),
    }
}

/// Whether the line is the whole of a list whose reader keeps only its start.
fn is_split_list(actor: &Actor, line: &Assignment) -> bool {
    actor.has_proxy() && actor.effective_lines(Purpose::Exemptions).any(|kept| kept.has_same_start(line))
}

/// The remedy that adds the scheme's usual port. That is a guess, because clients assume different ports.
fn url_with_port(old: &Variable) -> Remedy<'_> {
    let Some(url) = old.url() else { return Remedy::None };
    let Some(proxy) = url.target.clone() else { return Remedy::None };
    let target = Target { port: url.ports().first().copied(), ..proxy };
    Remedy::Rewrite { old, new: ProxyUrl { target: Some(target), ..url }, is_guess: true }
}

/// The remedy that gives a workload everyone else's proxy, if its own is only a misspelling of that.
fn usual_url<'a>(old: &'a Variable, lone: &LoneProxy) -> Remedy<'a> {
    let Some(url) = old.url().filter(|_| lone.is_misspelt()) else { return Remedy::None };
    Remedy::Rewrite { old, new: ProxyUrl { target: Some(lone.usual.clone()), ..url }, is_guess: false }
}
