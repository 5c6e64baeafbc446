//! The consumers whose settings a probe tries, and the route that each would take.

use proxytrace_core::{
    catalog::{Destination, Role, ports},
    dialect::{Client, Decision},
    event::{Assignment, Completeness, ConsumerKind, Environment, Process, Syntax},
    proxy::{ProxyUrl, Variable, Variables},
    target::Url,
};

use super::{
    actors::{self, Actor, Source},
    attempts::is_idle_runtime,
    context::{Context, Moment},
};
use crate::model::Model;

/// One consumer, as a process that a probe's events can name.
pub struct Traveller {
    /// Its `pid` is 0 if it does not run.
    pub process: Process,
    pub duty: Duty,
    /// It needs the API server.
    pub is_in_cluster: bool,
    /// It stands for the next start of a consumer that has other proxies now.
    pub is_next_start: bool,
    variables: Variables,
    /// Where each of its proxies is written whole.
    holders: Vec<(Variable, Holder)>,
}

/// What a consumer must be able to reach.
#[derive(Clone, Copy, PartialEq)]
pub enum Duty {
    /// The registries, with or without a proxy.
    Runtime,
    /// What the user names, with or without a proxy.
    Shell,
    /// Its proxy, and through that what the user names.
    Other,
    /// Only its proxy, which serves packages.
    Packages,
}

/// Where a value stands with its password.
#[derive(Clone)]
pub enum Holder {
    Process(u32),
    Invoker,
    Line(Assignment),
}

/// The way to one URL.
pub enum Way {
    Direct,
    Proxy(ProxyUrl, Variable, Option<Box<Holder>>),
    /// The client fails before it dials, which a finding about its setting says.
    None,
}

/// The shell, the daemons, and whatever else has a proxy. Other users' passwords are never tried.
pub fn all(model: &Model) -> Vec<Traveller> {
    let seen = actors::all(model);
    let context = Context::new(model, &seen, Moment::Final);
    let is_needed = |actor: &&Actor| actor.is_login_shell() || (actor.is_daemon() && !is_idle_runtime(&context, actor));
    let mut chosen: Vec<&Actor> = seen.iter().filter(is_needed).collect();
    let consumer = |actor: &Actor| actor.settings.map(|settings| settings.consumer.clone());
    let mut holders: Vec<Actor> = model.settings.values().map(actors::of_files).collect();
    holders.retain(|holder| {
        let is_idle_daemon = holder.unit.is_some() || holder.name().is_empty();
        holder.has_proxy() && !is_idle_daemon && chosen.iter().all(|actor| consumer(actor) != consumer(holder))
    });
    chosen.extend(&holders);
    chosen.retain(|actor| actor.process.root.is_none() && !actor.process.own_network);
    chosen.retain(|actor| consumer(actor).is_none_or(|consumer| !consumer.is_users() || actor.is_login_shell()));
    let mut travellers = Vec::new();
    for actor in chosen {
        let present = traveller(&context, actor);
        let next = actors::next_start_to_probe(actor)
            .map(|next| Traveller { is_next_start: true, ..traveller(&context, &next) });
        travellers.push(present);
        travellers.extend(next);
    }
    travellers
}

fn traveller(context: &Context, actor: &Actor) -> Traveller {
    let is_cache = |(variable, url): &(Variable, ProxyUrl)| variable.is_key() && url.ports() == [ports::PACKAGE_CACHE];
    let pulls_images =
        actor.program.is_runtime() || (actor.program.role == Role::Supervisor && !actor.gives_runtime_a_proxy());
    let duty = match actor.kind() {
        _ if actor.is_login_shell() => Duty::Shell,
        _ if actor.is_daemon() && pulls_images => Duty::Runtime,
        _ if actor.proxies.iter().any(is_cache) => Duty::Packages,
        _ => Duty::Other,
    };
    let holders = actor.proxies.iter().filter_map(|(variable, _)| Some((variable.clone(), holder(actor, variable)?)));
    Traveller {
        process: if actor.is_running() { actor.process.clone().into_owned() } else { as_process(context, actor) },
        duty,
        is_next_start: false,
        is_in_cluster: duty == Duty::Shell
            || (actor.is_daemon() && actor.program.destinations.contains(&Destination::ApiEndpoint)),
        variables: context.acted_on(actor).into_owned(),
        holders: holders.collect(),
    }
}

fn holder(actor: &Actor, variable: &Variable) -> Option<Holder> {
    let line = actor.origin(variable).or_else(|| actor.settings?.effective().find(|line| line.variable == *variable));
    let is_in_own_file = variable.is_key() || line.is_some_and(|line| line.syntax == Syntax::DockerJson);
    match actor.source {
        Source::Process if !is_in_own_file => Some(Holder::Process(actor.process.pid)),
        Source::Invoker => Some(Holder::Invoker),
        _ => line.filter(|line| !line.uncertain).cloned().map(Holder::Line),
    }
}

/// The process that the actor's files would start now.
fn as_process(context: &Context, actor: &Actor) -> Process {
    let environment = Environment { variables: actor.variables.without_keys(), completeness: Completeness::Complete };
    let mut process =
        Process { environment, started: context.model.header.clock, ..actor.process.clone().into_owned() };
    match actor.kind() {
        // What a person runs is as important as COMMAND.
        Some(ConsumerKind::Shell | ConsumerKind::Tool) => process.command = true,
        Some(ConsumerKind::CronJob) => process.parents = vec![proxytrace_core::catalog::SCHEDULER.to_owned()],
        Some(ConsumerKind::Container) => process.container = Some(process.name.clone()),
        _ => {}
    }
    process
}

impl Traveller {
    /// An unknown client is taken for the commonest.
    pub fn way_to(&self, url: &Url) -> Way {
        let own = self.process.client.and_then(|client| client.decide(&self.variables, url));
        match own.or_else(|| Client::Go.decide(&self.variables, url)) {
            Some(Decision::Proxied { proxy, .. }) => {
                let holder =
                    self.holders.iter().find(|(own, _)| own.is_same_setting(proxy)).map(|(_, holder)| holder.clone());
                proxy.url().map_or(Way::None, |own| Way::Proxy(own, proxy.clone(), holder.map(Box::new)))
            }
            Some(Decision::Fails(_) | Decision::Rejected) | None => Way::None,
            Some(_) => Way::Direct,
        }
    }
}
