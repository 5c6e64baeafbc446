//! The table of routes: how each part of the node would reach each part of the cluster.

use std::{collections::BTreeSet, sync::Arc};

use proxytrace_core::{
    event::Mode,
    proxy::{LISTS, Variable},
    text::list,
};
use serde::Serialize;

use super::phrases;
use crate::analysis::{
    actors::{Actor, VariableSource},
    attempts::{Mark, RouteTable, Routing},
    context::Context,
};

/// How many rows are shown. The further rows are judged all the same.
const MAX_ROWS: usize = 32;

/// The table of routes of one node.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RouteTableText {
    /// The headings of the destinations, such as `API server` or a range.
    pub columns: Vec<String>,
    pub rows: Vec<RouteRow>,
}

/// The routes of the shell or of one daemon.
#[derive(Clone, Debug, Serialize)]
pub struct RouteRow {
    /// The shell or the daemon, by name.
    pub who: String,
    /// Where the variables come from: a running process, the user's shell, or the files that would start it.
    pub source: String,
    /// One for each column.
    pub cells: Vec<RouteCell>,
    /// The hosts and ports of its proxies, by which nodes are compared.
    #[serde(skip)]
    pub proxies: String,
    #[serde(skip)]
    pub list: Option<Arc<str>>,
}

/// One program's route to one destination.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct RouteCell {
    /// `direct`, `proxy`, `partly`, `error` or `unknown`.
    pub route: &'static str,
    /// Set if it is the wrong route.
    pub mark: Option<Mark>,
}

impl RouteCell {
    /// Whether the route could be worked out.
    pub fn is_known(&self) -> bool {
        self.route != route_name(Routing::Unknown)
    }
}

/// The table of routes in words.
pub(super) fn table(context: &Context, table: &RouteTable) -> RouteTableText {
    let mut text = RouteTableText::default();
    // The table compares the programs of one node, so objects have none.
    if context.model.options.mode == Mode::Objects {
        return text;
    }
    for column in &table.columns {
        let heading = match column.range {
            Some(range) => range.to_string(),
            None => phrases::destination(context, column.destination),
        };
        text.columns.push(heading);
    }
    for row in table.rows.iter().take(MAX_ROWS) {
        let cells =
            row.cells.iter().map(|cell| RouteCell { route: route_name(cell.routing), mark: cell.mark }).collect();
        text.rows.push(RouteRow {
            who: row.actor.name().to_owned(),
            source: source_name(row.actor),
            cells,
            proxies: list(row.actor.proxy_targets().map(ToString::to_string).collect::<BTreeSet<_>>(), 3),
            list: row.actor.variables.first_of(&LISTS).map(Variable::shared_value),
        });
    }
    text
}

fn route_name(routing: Routing) -> &'static str {
    match routing {
        Routing::All(route) => route.name(),
        Routing::Mixed => "partly",
        Routing::Unknown => "unknown",
    }
}

fn source_name(actor: &Actor) -> String {
    match actor.source {
        VariableSource::Process => format!("pid {}", actor.process.pid),
        VariableSource::Invoker => "yours".to_owned(),
        VariableSource::Files | VariableSource::Inferred => "files".to_owned(),
    }
}
