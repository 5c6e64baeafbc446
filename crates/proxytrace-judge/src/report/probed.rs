//! The facts that a probe learnt on each route, for JSON.

use std::net::SocketAddr;

use proxytrace_core::{
    event::{Exchange, Outcome},
    target::Target,
};
use serde::Serialize;

use crate::{analysis::proxy_use, model::Model};

/// One consumer on one route that opened.
#[derive(Serialize)]
pub struct Probed {
    program: String,
    target: Target,
    /// The address that was dialled, which is the proxy's if the route has one.
    peer: SocketAddr,
    outcome: Outcome,
    #[serde(flatten)]
    exchange: Exchange,
}

pub fn all(model: &Model) -> Vec<Probed> {
    let mut routes = Vec::new();
    for (key, tally) in &model.connections {
        let Some(exchange) = tally.exchange.as_deref() else { continue };
        let asked = key.request.as_ref().and_then(|request| request.target.clone());
        routes.push(Probed {
            program: model.process(key.process).map(|process| process.name.clone()).unwrap_or_default(),
            target: asked.unwrap_or_else(|| proxy_use::dialled(key.peer, key.name.as_ref())),
            peer: key.peer,
            outcome: key.outcome,
            exchange: exchange.clone(),
        });
    }
    routes
}
