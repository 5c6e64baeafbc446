//! The table of routes: how each part of the node would reach each part of the cluster.

use proxytrace_core::catalog::Destination;
use serde::Serialize;

use crate::analysis::{
    actors::{Actor, Source},
    attempts::{Mark, RouteTable, Routing},
    context::Context,
};

/// So many rows are shown. All of them are judged.
const MAX_ROWS: usize = 32;

/// The table of routes of one node.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Beliefs {
    /// The places, such as `API server` or a range.
    pub columns: Vec<String>,
    pub rows: Vec<Belief>,
}

/// The routes of the shell or of one daemon.
#[derive(Clone, Debug, Serialize)]
pub struct Belief {
    pub who: String,
    /// A running process, the user's shell, or the files that would start it.
    pub source: String,
    /// One for each column.
    pub cells: Vec<Cell>,
}

/// One program's route to one place.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Cell {
    /// `direct`, `proxy`, `partly`, `error` or `unknown`.
    pub route: &'static str,
    /// Set if it is the wrong route.
    pub mark: Option<Mark>,
}

/// The table of routes in words.
pub(super) fn of(context: &Context, table: &RouteTable) -> Beliefs {
    let mut beliefs = Beliefs::default();
    for column in &table.columns {
        let heading = column.range.map_or_else(|| destination(context, column.destination), |range| range.to_string());
        beliefs.columns.push(heading);
    }
    for (actor, cells) in table.rows.iter().take(MAX_ROWS) {
        let cells = cells.iter().map(|cell| Cell { route: route(cell.routing), mark: cell.mark }).collect();
        beliefs.rows.push(Belief { who: actor.name().to_owned(), source: source(actor), cells });
    }
    beliefs
}

/// A place in a word or two.
pub(super) fn destination(context: &Context, destination: Destination) -> String {
    match destination {
        Destination::ApiEndpoint => "API server".to_owned(),
        Destination::Nodes => "nodes".to_owned(),
        Destination::ServiceRange => "services".to_owned(),
        Destination::PodRange => "pods".to_owned(),
        Destination::ServiceNames => ".svc".to_owned(),
        Destination::ClusterDomain => format!(".{}", context.cluster.domain),
        Destination::Mirrors => "mirrors".to_owned(),
        Destination::Outside => "outside".to_owned(),
    }
}

fn route(routing: Routing) -> &'static str {
    match routing {
        Routing::All(route) => route.name(),
        Routing::Mixed => "partly",
        Routing::Unknown => "unknown",
    }
}

fn source(actor: &Actor) -> String {
    match actor.source {
        Source::Process => format!("pid {}", actor.process.pid),
        Source::Invoker => "yours".to_owned(),
        Source::Files | Source::Inferred => "files".to_owned(),
    }
}
