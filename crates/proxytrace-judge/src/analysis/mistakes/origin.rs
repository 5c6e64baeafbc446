//! Tells which accusations are the same mistake.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use proxytrace_core::{
    event::{Answer, Consumer, Outcome},
    proxy::{Flaw, Purpose},
    target::Target,
};

use super::accusation::Accusation;
use crate::analysis::{
    actors::Actor,
    attempts::Evidence,
    causes::{Reason, Remedy},
    faults::{Fault, Refusal, Symptom},
    verdict::{Cause, Identity},
};

/// What makes two accusations one mistake. It holds no reference, so a watch can remember it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A list with this digest lacks something, wherever it was copied to.
    List(Holder, u64),
    /// A list exempts too much with this entry.
    Entry(Holder, String),
    Url(Holder, String),
    /// A program's own settings.
    Keys(Holder, String),
    /// The sidecar of this tenant.
    Sidecar(String),
    /// The file is not read as it was meant.
    File(String),
    /// A line whose value is not known.
    Line(String, u32),
    MissingProxy(Holder),
    Outdated(Holder),
    /// A program that no value can help.
    Program(Identity, Option<Cause>),
    /// Something beyond the node's settings fails.
    Peer(Symptom, Option<Target>, Failure),
    /// The same origin, where nothing has failed.
    Harmless(Box<Origin>),
    /// The same origin, where all is well again.
    Resolved(Box<Origin>),
}

/// Who holds a setting.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Holder {
    /// The files under this root, between which values are copied.
    Files(Option<String>),
    Consumer(Consumer),
    /// A pod, container or user whose variables no file on the node sets.
    Tenant(String),
}

/// How a direct attempt failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Failure {
    Dial(Outcome),
    Lookup(Answer),
    /// The symptom says it all.
    AtProxy,
}

/// Where the accusation's mistake lies.
pub fn of(accusation: &Accusation) -> Origin {
    let origin = origin_of_cause(accusation);
    if accusation.resolution().is_some() {
        return Origin::Resolved(Box::new(origin));
    }
    if accusation.identity.is_note { Origin::Harmless(Box::new(origin)) } else { origin }
}

/// The origin of the mistakes that a restart of this actor mends.
pub fn of_restart(actor: &Actor) -> Origin {
    Origin::Outdated(own_holder(actor))
}

fn origin_of_cause(accusation: &Accusation) -> Origin {
    let actor = accusation.actor();
    let cause = &accusation.cause;
    if accusation.is_outage() {
        return origin_beyond_settings(accusation.lead());
    }
    if accusation.resolution().is_some() {
        return Origin::Program(Identity { owner: actor.tenant.clone(), ..accusation.identity.clone() }, None);
    }
    if let Some(line) = cause.lines.first().filter(|_| is_about_file(&cause.reason)) {
        return Origin::File(line.path.clone());
    }
    match (&cause.remedy, &cause.reason) {
        (Remedy::Restart, _) => of_restart(actor),
        (Remedy::AddProxy(_), _) => Origin::MissingProxy(own_holder(actor)),
        (Remedy::Exempt, _) => Origin::List(shared_holder(actor), list_digest(actor)),
        (Remedy::Unexempt(entry), _) => Origin::Entry(shared_holder(actor), entry.clone()),
        (Remedy::SetKeys { .. }, _) => Origin::Keys(Holder::Tenant(actor.tenant.clone()), actor.name().to_owned()),
        (Remedy::Rewrite { old: variable, .. }, _)
        | (
            _,
            Reason::FlawedUrl { variable, .. }
            | Reason::Garbled(variable)
            | Reason::HoldsCredentials(variable)
            | Reason::Unusable(_, variable),
        ) => {
            let is_in_own_file = variable.is_key() && !cause.lines.is_empty();
            let holder = if is_in_own_file { Holder::Files(None) } else { shared_holder(actor) };
            Origin::Url(holder, variable.value().to_owned())
        }
        (_, Reason::ValueUnknown(line) | Reason::Renumbered(line)) => Origin::Line(line.path.clone(), line.line),
        (_, Reason::None | Reason::NamesProxy(_) | Reason::NoProxyAnywhere) => {
            origin_beyond_settings(accusation.lead())
        }
        (_, reason) => Origin::Program(accusation.identity.clone(), reason.cause()),
    }
}

/// Whether it spoils every variable of its file alike.
fn is_about_file(reason: &Reason) -> bool {
    match reason {
        Reason::LineDropped(_) | Reason::SecondManifest | Reason::FlawedUrl { flaw: Flaw::CarriageReturn, .. } => true,
        Reason::MalformedList(list) => list.value().ends_with('\r'),
        _ => false,
    }
}

fn origin_beyond_settings(fault: &Fault) -> Origin {
    let attempt = fault.attempt;
    match attempt.evidence {
        Evidence::Lookup { resolver, answer } if attempt.proxy.is_none() => Origin::Peer(
            fault.symptom,
            Some(proxytrace_core::target::Host::Address(resolver).into()),
            Failure::Lookup(answer),
        ),
        Evidence::Connection { outcome, .. } if attempt.proxy.is_none() => {
            Origin::Peer(fault.symptom, attempt.target.clone(), Failure::Dial(outcome))
        }
        _ if fault.symptom == Symptom::ProxyRefused(Refusal::Sidecar) => Origin::Sidecar(attempt.actor.tenant.clone()),
        _ => Origin::Peer(fault.symptom, attempt.proxy.clone(), Failure::AtProxy),
    }
}

/// The one unit, pod or login that holds the actor's settings.
fn own_holder(actor: &Actor) -> Holder {
    match actor.settings {
        Some(settings) if actor.comes_from_files() => Holder::Consumer(settings.consumer.clone()),
        _ => Holder::Tenant(actor.tenant.clone()),
    }
}

/// Whoever holds the actor's settings and their copies. A workload's owe nothing to the node's, even if the same.
fn shared_holder(actor: &Actor) -> Holder {
    if let Some(place) = actor.place_of_list() {
        return Holder::Tenant(place);
    }
    if actor.comes_from_files() || actor.is_add_on() {
        return Holder::Files(actor.process.root.clone());
    }
    Holder::Tenant(actor.tenant.clone())
}

/// The actor's lists as its files have them or, without any there, as its process does.
fn list_digest(actor: &Actor) -> u64 {
    let mut values = Vec::new();
    if actor.comes_from_files() {
        let lines = actor.effective_lines(Purpose::Exemptions);
        values.extend(lines.map(|line| line.assignment.variable.value()));
    }
    if values.is_empty() {
        values.extend(actor.variables.spellings("no_proxy").map(|list| list.value()));
    }
    values.sort();
    values.dedup();
    FixedState::default().hash_one(values)
}
