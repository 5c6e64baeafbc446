//! Tells which groups are the same mistake.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use proxytrace_core::{
    event::{Answer, Consumer, Outcome},
    proxy::{Flaw, Purpose, Variable},
    target::{Host, Target},
    trust::{Addition, Runtime},
};

use super::group::FaultGroup;
use crate::analysis::{
    actors::Actor,
    attempts::Evidence,
    causes::{Reason, Remedy},
    faults::{Fault, Refusal, Symptom},
    trust::TrustMistake,
    verdict::{Cause, FindingKey},
};

/// What makes two groups one mistake. It holds no reference, so a watch can remember it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MistakeKey {
    /// A list with this digest lacks an entry, wherever it was copied to.
    IncompleteList {
        owner: SettingOwner,
        digest: u64,
    },
    /// This entry of a list exempts too much.
    HarmfulEntry {
        owner: SettingOwner,
        entry: String,
    },
    /// This proxy URL is wrong.
    Url {
        owner: SettingOwner,
        value: String,
    },
    /// A program's own keys are wrong.
    Keys {
        owner: SettingOwner,
        program: String,
    },
    /// A sidecar answers in the proxy's place.
    Sidecar {
        tenant: String,
    },
    /// The file is not read as it was meant.
    MisreadFile {
        path: String,
    },
    /// The value of this line is not known.
    UnknownLine {
        path: String,
        line: u32,
    },
    MissingProxy(SettingOwner),
    /// The files are right, and the process needs a restart.
    Stale(SettingOwner),
    /// No value can help this program.
    Program(FindingKey, Option<Cause>),
    /// Something beyond the node's settings fails.
    Peer {
        symptom: Symptom,
        peer: Option<Target>,
        failure: PeerFailure,
    },
    /// Programs of one runtime reject a certificate, and the same change would add an authority to their stores.
    Store {
        peer: Option<Target>,
        addition: Option<Addition>,
        runtime: Runtime,
        /// The place whose image has the store.
        container: Option<String>,
    },
    /// Consumers lack the authority of `audit --ca`.
    Trust(Box<TrustMistake>),
    /// The same key, for notes.
    Harmless(Box<MistakeKey>),
    /// The same key, for resolved faults.
    Resolved(Box<MistakeKey>),
}

/// Whose setting a mistake is in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SettingOwner {
    /// The files under this root, between which values are copied.
    Files(Option<String>),
    Consumer(Consumer),
    /// A pod, container or user whose variables no file on the node sets.
    Tenant(String),
}

/// How an attempt failed at its peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PeerFailure {
    Dial(Outcome),
    Lookup(Answer),
    /// The attempt failed at the proxy, and the symptom says how.
    AtProxy,
}

/// Where the group's mistake lies.
pub fn of(group: &FaultGroup) -> MistakeKey {
    let key = key_of_cause(group);
    if group.resolution().is_some() {
        return MistakeKey::Resolved(Box::new(key));
    }
    if group.identity.is_note { MistakeKey::Harmless(Box::new(key)) } else { key }
}

/// The key of the mistakes that a restart of this actor mends.
pub fn of_restart(actor: &Actor) -> MistakeKey {
    MistakeKey::Stale(own_setting_owner(actor))
}

fn key_of_cause(group: &FaultGroup) -> MistakeKey {
    let actor = group.actor();
    let cause = &group.cause;
    if group.is_outage() {
        return key_beyond_settings(group.lead());
    }
    if group.resolution().is_some() {
        return MistakeKey::Program(FindingKey { owner: actor.tenant.clone(), ..group.identity.clone() }, None);
    }
    if is_about_file(&cause.reason)
        && let Some(line) = cause.lines.first()
    {
        return MistakeKey::MisreadFile { path: line.path.clone() };
    }
    match &cause.remedy {
        Remedy::Restart => of_restart(actor),
        Remedy::AddProxy(_) => MistakeKey::MissingProxy(own_setting_owner(actor)),
        Remedy::Exempt => MistakeKey::IncompleteList { owner: shared_setting_owner(actor), digest: list_digest(actor) },
        Remedy::Unexempt(entry) => {
            MistakeKey::HarmfulEntry { owner: shared_setting_owner(actor), entry: entry.clone() }
        }
        Remedy::SetKeys { .. } => {
            MistakeKey::Keys { owner: SettingOwner::Tenant(actor.tenant.clone()), program: actor.name().to_owned() }
        }
        Remedy::Rewrite { old, .. } => key_of_url(group, old),
        Remedy::None => key_without_remedy(group),
    }
}

fn key_without_remedy(group: &FaultGroup) -> MistakeKey {
    match &group.cause.reason {
        Reason::FlawedUrl { variable, .. }
        | Reason::Garbled(variable)
        | Reason::OtherProxy(variable)
        | Reason::HoldsCredentials(variable)
        | Reason::Unusable(_, variable) => key_of_url(group, variable),
        Reason::ValueUnknown(line) | Reason::AddressesReplaced(line) => {
            MistakeKey::UnknownLine { path: line.path.clone(), line: line.line }
        }
        Reason::NoSettingInvolved | Reason::NamesProxy(_) | Reason::OtherLoginScheme(_) | Reason::NoProxyAnywhere => {
            key_beyond_settings(group.lead())
        }
        // What is predicted of a daemon is the same mistake as what it was seen to do.
        Reason::DroppedByAncestor(_) | Reason::SetByAncestor(_) | Reason::SetByCommand => {
            MistakeKey::Program(FindingKey { is_predicted: false, ..group.identity.clone() }, Some(Cause::Shadowed))
        }
        reason => MistakeKey::Program(group.identity.clone(), reason.cause()),
    }
}

fn key_of_url(group: &FaultGroup, variable: &Variable) -> MistakeKey {
    let is_key_in_file = variable.is_key() && !group.cause.lines.is_empty();
    let owner = if is_key_in_file { SettingOwner::Files(None) } else { shared_setting_owner(group.actor()) };
    MistakeKey::Url { owner, value: variable.value().to_owned() }
}

/// Whether the reason affects every variable of its file alike.
fn is_about_file(reason: &Reason) -> bool {
    match reason {
        Reason::LineDropped(_) | Reason::SecondManifest | Reason::FlawedUrl { flaw: Flaw::CarriageReturn, .. } => true,
        Reason::MalformedList(list) => list.value().ends_with('\r'),
        _ => false,
    }
}

fn key_beyond_settings(fault: &Fault) -> MistakeKey {
    let Fault { attempt, symptom, .. } = *fault;
    let is_direct = attempt.proxy.is_none();
    if symptom == Symptom::TlsRejected
        && let Some(store) = attempt.stores().last()
    {
        return MistakeKey::Store {
            peer: attempt.proxy.clone(),
            addition: store.additions().into_iter().next(),
            runtime: store.runtime,
            container: if attempt.actor.process.is_contained() { Some(attempt.actor.tenant.clone()) } else { None },
        };
    }
    match attempt.evidence {
        Evidence::Lookup { resolver, answer } if is_direct => MistakeKey::Peer {
            symptom,
            peer: Some(Host::Address(resolver).into()),
            failure: PeerFailure::Lookup(answer),
        },
        Evidence::Connection { outcome, .. } if is_direct => {
            MistakeKey::Peer { symptom, peer: attempt.target.clone(), failure: PeerFailure::Dial(outcome) }
        }
        _ if symptom == Symptom::ProxyRefused(Refusal::Sidecar) => {
            MistakeKey::Sidecar { tenant: attempt.actor.tenant.clone() }
        }
        _ => MistakeKey::Peer { symptom, peer: attempt.proxy.clone(), failure: PeerFailure::AtProxy },
    }
}

/// The one unit, pod or login that holds the actor's settings.
fn own_setting_owner(actor: &Actor) -> SettingOwner {
    match actor.settings {
        Some(settings) if actor.comes_from_files() => SettingOwner::Consumer(settings.consumer.clone()),
        _ => SettingOwner::Tenant(actor.tenant.clone()),
    }
}

/// The owner of the actor's settings and of their copies.
/// A workload's settings are independent of the node's, even if the values are the same.
fn shared_setting_owner(actor: &Actor) -> SettingOwner {
    if let Some(place) = actor.location_of_list() {
        return SettingOwner::Tenant(place);
    }
    if actor.comes_from_files() || actor.is_add_on() {
        return SettingOwner::Files(actor.process.root.clone());
    }
    SettingOwner::Tenant(actor.tenant.clone())
}

/// A digest of the lists in the actor's files or, if those have none, of the lists in its process.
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
