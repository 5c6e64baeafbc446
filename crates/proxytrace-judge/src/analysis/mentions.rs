//! Gathers the evidence that the node's network has a proxy: files and processes that name one, and peers that act as
//! one.
//!
//! Without it, a program that dials the outside directly cannot be told that it lacks a proxy, or which. For example,
//! `/etc/environment` names a proxy, which is then suggested for a containerd that has none.

use proxytrace_core::{
    catalog::ports,
    event::{Assignment, Outcome, Protocol},
    proxy::{Garble, LISTS, ProxyUrl, Variable, Variables},
    target::{Host, Target, is_private},
};

use super::{
    actors::{Actor, ProxySetting, VariableSource},
    cluster::ClusterScope,
};
use crate::model::{ConnectionKey, Model};

/// The most proxies that are taken from settings.
const MAX_KNOWN: usize = 32;
/// The most proxies that are taken from traffic alone.
const MAX_PEERS: usize = 4;

/// Where a proxy is named.
#[derive(Clone, Copy)]
pub enum Mention<'a> {
    Line(&'a Assignment),
    /// The shell that started proxytrace.
    Invoker,
    Process(&'a Actor<'a>),
    /// No setting names the proxy, but it served this actor's request for an outside host.
    Traffic(&'a Actor<'a>),
}

/// How far a mention can be trusted, the most trusted first. Anyone can call anything a proxy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ProxyConfidence {
    /// The node's own files or processes name it.
    Node,
    /// A person's login or files name it, or the node uses it. It may be suggested, for a person to confirm.
    Hint,
    /// A workload's or a user's program names it, which is no evidence that the node's own programs need a proxy.
    Tenant,
}

/// A proxy that is known somewhere on the node.
pub struct KnownProxy<'a> {
    pub url: ProxyUrl,
    pub mention: Mention<'a>,
    pub confidence: ProxyConfidence,
    /// The value of the `NO_PROXY` that is set together with it.
    pub list: String,
}

impl KnownProxy<'_> {
    /// Whether its line may never take effect, or it is only a hint.
    pub fn is_uncertain(&self) -> bool {
        self.confidence == ProxyConfidence::Hint
            || matches!(self.mention, Mention::Line(line) if !line.value().takes_effect())
    }

    /// Whether it serves a package manager, and would serve nobody else.
    pub fn is_package_cache(&self) -> bool {
        let is_key = matches!(self.mention, Mention::Line(line) if line.variable.is_key());
        is_key && self.url.ports() == [ports::PACKAGE_CACHE]
    }
}

/// Each proxy that a setting names, once, with its most trusted mention.
pub fn in_settings<'a>(model: &'a Model, actors: &'a [Actor<'a>]) -> Vec<KnownProxy<'a>> {
    let mut known = Vec::new();
    for settings in model.settings.values() {
        let confidence =
            if settings.consumer.belongs_to_user() { ProxyConfidence::Hint } else { ProxyConfidence::Node };
        let certain = settings.effective().filter(|line| !line.uncertain);
        let siblings: Variables = certain.map(|line| line.variable.clone()).collect();
        for line in settings.effective().chain(settings.assignments.iter().filter(|line| !line.cancelled)) {
            add_if_new(&mut known, &line.variable, Mention::Line(line), confidence, &siblings);
        }
    }
    for variables in model.options.dropped.iter().chain([&model.options.shell]) {
        for (variable, _) in variables.proxies() {
            add_if_new(&mut known, variable, Mention::Invoker, ProxyConfidence::Node, variables);
        }
    }
    let mut running: Vec<&Actor> = actors.iter().filter(|actor| actor.source == VariableSource::Process).collect();
    running.sort_by_key(|actor| confidence_in(actor));
    for actor in running {
        for ProxySetting { variable, .. } in &actor.proxies {
            let mention = match actor.origin(variable) {
                Some(line) if variable.is_key() => Mention::Line(line),
                _ => Mention::Process(actor),
            };
            add_if_new(&mut known, variable, mention, confidence_in(actor), &actor.variables);
        }
    }
    known
}

fn confidence_in(actor: &Actor) -> ProxyConfidence {
    if actor.process.is_privileged() {
        return ProxyConfidence::Node;
    }
    if actor.program.is_shell && !actor.process.is_contained() {
        ProxyConfidence::Hint
    } else {
        ProxyConfidence::Tenant
    }
}

fn add_if_new<'a>(
    known: &mut Vec<KnownProxy<'a>>,
    variable: &Variable,
    mention: Mention<'a>,
    confidence: ProxyConfidence,
    siblings: &Variables,
) {
    if variable.garble().is_some_and(Garble::spoils_address) {
        return;
    }
    // A proxy that is set for one host may only be a tunnel to that host.
    if variable.scope().is_some() {
        return;
    }
    let Some(url) = variable.url().filter(|url| url.target.is_some()) else { return };
    let is_known_as_well = |known: &KnownProxy| {
        let may_confirm = known.is_uncertain() && confidence == ProxyConfidence::Node;
        known.url == url && known.confidence <= confidence && !may_confirm
    };
    if known.len() >= MAX_KNOWN || known.iter().any(is_known_as_well) {
        return;
    }
    let list = siblings.first_of(&LISTS).filter(|list| list.garble().is_none());
    let list = list.map_or("", |list| list.value());
    known.push(KnownProxy { url, mention, confidence, list: list.to_owned() });
}

/// The peers that no setting names, and that have served the outside.
pub fn in_traffic<'a>(
    model: &Model,
    actors: &'a [Actor<'a>],
    cluster: &ClusterScope,
    is_named: impl Fn(&ConnectionKey) -> bool,
) -> Vec<KnownProxy<'a>> {
    let mut known: Vec<KnownProxy> = Vec::new();
    let mut tried = foldhash::HashSet::default();
    for (key, tally) in model.connections.iter().filter(|(key, _)| key.outcome == Outcome::Served) {
        let Some(request) = &key.request else { continue };
        if !matches!(request.protocol, Protocol::Connect | Protocol::Http) {
            continue;
        }
        let Some(target) = &request.target else { continue };
        let Some(process) = model.process(key.process).filter(|process| !process.is_contained()) else { continue };
        if known.len() == MAX_PEERS || tried.contains(&(key.peer, key.process)) {
            continue;
        }
        let is_peer_itself = Some(&target.host) == key.name.as_ref() || target.host.address() == Some(key.peer.ip());
        let has_private_address = target.host.address().is_some_and(is_private);
        if is_peer_itself || has_private_address || cluster.classify(target, None, process).is_some() {
            continue;
        }
        tried.insert((key.peer, key.process));
        let Some(actor) = actors.iter().find(|actor| actor.is_running() && actor.process.id == key.process) else {
            continue;
        };
        let host = key.name.clone().filter(Host::is_plain).unwrap_or(Host::Address(key.peer.ip()));
        let target = Some(Target::new(host, key.peer.port()));
        let url = ProxyUrl { scheme: None, target, has_credentials: tally.credentials, flaws: Vec::new() };
        if !is_named(key) && known.iter().all(|known| known.url != url) {
            let confidence = if process.is_privileged() { ProxyConfidence::Hint } else { ProxyConfidence::Tenant };
            known.push(KnownProxy { url, mention: Mention::Traffic(actor), confidence, list: String::new() });
        }
    }
    known
}
