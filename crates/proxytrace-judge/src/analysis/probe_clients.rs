//! Chooses the consumers whose settings a probe tries.

use proxytrace_core::{
    catalog::{self, Destination, ProgramRole, ports},
    event::{Completeness, Consumer, ConsumerKind, Environment, Process, ProcessId, Syntax},
    probe::{ClientRole, ProbeClient, ValueSource},
    proxy::Variable,
};

use super::{
    actors::{self, Actor, ProxySetting, VariableSource},
    attempts::is_idle_runtime,
    context::{Context, Moment},
};
use crate::model::Model;

/// The shell, the daemons, and whatever else has a proxy. Other users' passwords are never tried.
pub fn all(model: &Model) -> Vec<ProbeClient> {
    let seen = actors::all(model);
    let context = Context::new(model, &seen, Moment::Final);
    let is_needed = |actor: &&Actor| actor.is_login_shell() || (actor.is_daemon() && !is_idle_runtime(&context, actor));
    let mut chosen: Vec<&Actor> = seen.iter().filter(is_needed).collect();
    chosen.extend(programs_of_units(&seen));
    let mut of_files: Vec<Actor> = model.settings.values().map(actors::of_files_with_options).collect();
    of_files.retain(|candidate| {
        let is_idle_daemon = candidate.unit.is_some() || candidate.name().is_empty();
        let is_chosen = chosen.iter().any(|actor| consumer(actor) == consumer(candidate));
        candidate.has_proxy() && !is_idle_daemon && !is_chosen
    });
    chosen.extend(&of_files);
    chosen.retain(|actor| actor.process.root.is_none() && !actor.process.own_network);
    chosen.retain(|actor| actor.is_login_shell() || !consumer(actor).is_some_and(Consumer::belongs_to_user));
    with_next_starts(&context, &chosen)
}

/// One running process, and its next start.
pub fn of_process(model: &Model, id: ProcessId) -> Vec<ProbeClient> {
    model.process(id).map(|process| alone(model, &actors::of_process(model, process))).unwrap_or_default()
}

/// What the files of a unit that does not run would start.
pub fn of_idle_unit(model: &Model, name: &str) -> Vec<ProbeClient> {
    let unit = Consumer { kind: ConsumerKind::Unit, name: name.to_owned(), root: None };
    model.settings.get(&unit).map(|settings| alone(model, &actors::of_files_with_options(settings))).unwrap_or_default()
}

fn alone(model: &Model, actor: &Actor) -> Vec<ProbeClient> {
    let seen = actors::all(model);
    let mut clients = with_next_starts(&Context::new(model, &seen, Moment::Final), &[actor]);
    for client in clients.iter_mut().filter(|client| client.role != ClientRole::Runtime) {
        client.role = ClientRole::Chosen;
    }
    clients
}

/// The running programs that have a proxy, in the units that are not the cluster's.
fn programs_of_units<'a, 'b>(seen: &'b [Actor<'a>]) -> Vec<&'b Actor<'a>> {
    let is_in_own_unit = |actor: &&Actor| {
        let has_its_files = consumer(actor).is_some_and(|consumer| Some(&consumer.name) == actor.process.unit.as_ref());
        let is_on_node = !actor.process.own_network && actor.process.root.is_none();
        actor.is_running() && has_its_files && is_on_node && actor.unit.is_none() && !actor.is_daemon()
    };
    let candidates: Vec<&Actor> = seen.iter().filter(is_in_own_unit).filter(|actor| actor.has_proxy()).collect();
    // A script and its helpers stand for a unit only if no client is recognised in it.
    let is_needed = |actor: &&Actor| {
        let in_same_unit = candidates.iter().filter(|other| other.process.unit == actor.process.unit);
        let best = in_same_unit.min_by_key(|other| (other.process.client.is_none(), other.program.is_shell));
        actor.process.client.is_some() || best.is_some_and(|best| std::ptr::eq(*best, *actor))
    };
    candidates.iter().copied().filter(is_needed).collect()
}

fn with_next_starts(context: &Context, chosen: &[&Actor]) -> Vec<ProbeClient> {
    let mut clients = Vec::new();
    for actor in chosen {
        clients.push(client(context, actor));
        if let Some(next_start) = actors::next_start_to_probe(actor) {
            clients.push(ProbeClient { is_next_start: true, label: label(actor), ..client(context, &next_start) });
        }
    }
    // Events name a process by its id, so a client that does not run needs one too.
    let mut last_id = context.model.processes().map(|process| process.id).max().unwrap_or(0);
    for client in clients.iter_mut().filter(|client| !client.is_running()) {
        last_id += 1;
        client.process.id = last_id;
    }
    clients
}

fn consumer<'a>(actor: &Actor<'a>) -> Option<&'a Consumer> {
    actor.settings.map(|settings| &settings.consumer)
}

fn client(context: &Context, actor: &Actor) -> ProbeClient {
    let role = role(actor);
    let dials_api_server = actor.is_daemon() && actor.program.destinations.contains(&Destination::ApiEndpoint);
    let mut value_sources = Vec::new();
    for ProxySetting { variable, .. } in actor.proxies.iter() {
        if let Some(source) = value_source(actor, variable) {
            value_sources.push((variable.clone(), source));
        }
    }
    ProbeClient {
        process: if actor.is_running() { actor.process.clone().into_owned() } else { as_process(context, actor) },
        label: label(actor),
        role,
        is_daemon: actor.is_daemon(),
        needs_api_server: role == ClientRole::Shell || dials_api_server,
        is_next_start: false,
        variables: context.effective_variables(actor).into_owned(),
        value_sources,
    }
}

/// Several units may run the same program.
fn label(actor: &Actor) -> String {
    match actor.process.place() {
        Some(place) if actor.is_running() && !actor.is_daemon() => format!("{} in {place}", actor.name()),
        _ => actor.name().to_owned(),
    }
}

fn role(actor: &Actor) -> ClientRole {
    let pulls_images =
        actor.program.is_runtime() || (actor.program.role == ProgramRole::Supervisor && !actor.gives_runtime_a_proxy());
    if actor.is_login_shell() {
        ClientRole::Shell
    } else if actor.is_daemon() && pulls_images {
        ClientRole::Runtime
    } else if actor
        .proxies
        .iter()
        .any(|setting| setting.variable.is_key() && setting.url.ports() == [ports::PACKAGE_CACHE])
    {
        ClientRole::Packages
    } else {
        ClientRole::Other
    }
}

fn value_source(actor: &Actor, variable: &Variable) -> Option<ValueSource> {
    let line = actor.origin(variable).or_else(|| actor.settings?.effective().find(|line| line.variable == *variable));
    let is_in_own_file = variable.is_key() || line.is_some_and(|line| line.syntax == Syntax::DockerJson);
    match actor.source {
        VariableSource::Process if !is_in_own_file => Some(ValueSource::Process(actor.process.pid)),
        VariableSource::Invoker => Some(ValueSource::Invoker),
        _ => line.filter(|line| !line.uncertain).cloned().map(ValueSource::Line),
    }
}

/// The process that the actor's files would start now.
fn as_process(context: &Context, actor: &Actor) -> Process {
    let environment = Environment {
        variables: actor.variables.without_keys(),
        completeness: Completeness::Complete,
        ..Environment::default()
    };
    let mut process =
        Process { environment, started: context.model.header.clock, ..actor.process.clone().into_owned() };
    match actor.consumer_kind() {
        // What a person runs is as important as COMMAND.
        Some(ConsumerKind::Shell | ConsumerKind::Tool) => process.command = true,
        Some(ConsumerKind::CronJob) => process.parents = vec![catalog::SCHEDULER.to_owned()],
        Some(ConsumerKind::Container) => process.container = Some(process.name.clone()),
        _ => {}
    }
    process
}
