//! Chooses, among the libraries that a process has, the one that made an attempt.
//!
//! A process may have several, and few of them name themselves to a proxy. So the route decides. For example, Python has
//! `HTTPS_PROXY` and dials direct. urllib would not do that, but aiohttp would, and the process has aiohttp.

use proxytrace_core::{
    catalog::{kubernetes::SERVICE_NAME, ports},
    dialect::{Client, Library},
    target::{Host, Target},
};

use super::attempt::Attempt;
use crate::analysis::actors::Actor;

/// Gives the attempt the library that its User-Agent names or, without one, the only one that explains its route.
pub fn choose(attempt: &mut Attempt) {
    let user_agent = attempt.user_agent;
    let process = &attempt.actor.process;
    if process.libraries.is_empty() || process.client.is_some_and(Client::is_program) {
        return;
    }
    let library =
        user_agent.and_then(|named| process.libraries.iter().find(|library| library.client.is_same_library(named)));
    // An old Go has the User-Agent of any other.
    let is_settled = user_agent.is_some() && (user_agent != process.client || explains(attempt.client, attempt));
    let library = if is_settled { library } else { by_route(attempt).or(library) };
    if let Some(library) = library {
        attempt.client = Some(library.client);
        attempt.library = Some(library);
        attempt.is_library_inferred = user_agent.is_none_or(|named| !named.is_same_library(library.client));
    }
}

/// The library with which the actor calls the API server, if it has one for that alone.
pub fn for_api_server<'a>(actor: &'a Actor) -> Option<&'a Library> {
    actor.process.libraries.iter().find(|library| library.client.is_for_api_server())
}

fn by_route<'a>(attempt: &Attempt<'a>) -> Option<&'a Library> {
    let actor = attempt.actor;
    if is_api_server(actor, attempt.target.as_ref()?)
        && let Some(library) = for_api_server(actor).filter(|library| explains(Some(library.client), attempt))
    {
        return Some(library);
    }
    let runtime = actor.process.client;
    let is_explained = explains(runtime, attempt);
    // A runtime that reads no variable explains every direct dial, and a library is then the likelier client.
    let may_be_library = runtime.is_some_and(Client::ignores_variables) && !actor.has_proxy();
    if is_explained && !may_be_library {
        return None;
    }
    let mut candidates = explaining(attempt, is_explained);
    let first = candidates.next()?;
    if candidates.next().is_none() { Some(first) } else { None }
}

/// The libraries that would have taken the attempt's route. `is_explained` says that its runtime would have, too.
fn explaining<'a>(attempt: &Attempt<'a>, is_explained: bool) -> impl Iterator<Item = &'a Library> {
    attempt.actor.process.libraries.iter().filter(move |library| {
        let adds_nothing = is_explained && library.client.ignores_variables();
        !library.client.is_for_api_server() && !adds_nothing && explains(Some(library.client), attempt)
    })
}

/// Whether this client would have taken the attempt's route.
fn explains(client: Option<Client>, attempt: &Attempt) -> bool {
    let (Some(client), Some(url)) = (client, attempt.url()) else { return false };
    client.decide(&attempt.actor.variables, &url).is_some_and(|decision| decision.route() == attempt.route())
}

fn is_api_server(actor: &Actor, target: &Target) -> bool {
    let told = actor.variables.get("KUBERNETES_SERVICE_HOST").map(|variable| Host::new(variable.value()));
    let is_service = |name: &str| SERVICE_NAME.starts_with(name) || name.starts_with(SERVICE_NAME);
    told.as_ref() == Some(&target.host)
        || target.port == Some(ports::API_SERVER)
        || target.host.name().is_some_and(is_service)
}
