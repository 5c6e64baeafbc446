//! `--all`: an aligned line for each connection.

use super::{Filter, table::pad};
use crate::{
    event::{Answer, Event, Outcome, Protocol},
    model::Model,
    target::{Host, Target},
    text::{printable, shorten},
};

pub fn heading() -> String {
    row(["TIME (UTC)", "PROCESS", "POD OR UNIT", "TARGET", "ROUTE", "OUTCOME"])
}

/// For a connection's outcome, or a DNS question that failed.
pub fn line(model: &Model, event: &Event, filter: &Filter) -> Option<String> {
    let (time, process, pid, target, route, outcome) = match event {
        Event::Connection(connection) if connection.outcome != Outcome::Waiting => {
            let peer = Target::new(
                connection.name.clone().unwrap_or(Host::Address(connection.peer.ip())),
                connection.peer.port(),
            );
            let is_proxy = || {
                let mut proxies = model
                    .process(connection.process)
                    .into_iter()
                    .flat_map(|process| process.environment.variables.proxies());
                proxies.any(|(_, url)| {
                    url.ports().contains(&connection.peer.port())
                        && url.target.is_some_and(|proxy| proxy.host == peer.host)
                })
            };
            let (target, route) = match connection.request.as_ref().filter(|request| request.protocol != Protocol::Tls)
            {
                Some(request) if let Some(target) = &request.target => (target.clone(), format!("via {peer}")),
                _ if is_proxy() => (peer, "to the proxy".to_owned()),
                _ => (peer, "direct".to_owned()),
            };
            let outcome = connection.outcome.describe(connection.reply.as_ref());
            (connection.time, connection.process, connection.pid, target, route, outcome)
        }
        Event::Lookup(lookup) if !matches!(lookup.answer, Answer::Resolved | Answer::Empty) => {
            let (route, outcome) = (format!("DNS at {}", lookup.resolver), lookup.answer.describe().to_owned());
            (lookup.time, lookup.process, lookup.pid, lookup.name.clone().into(), route, outcome)
        }
        _ => return None,
    };
    let process = model.process(process);
    let name = process.map_or("(unknown)", |process| &process.name);
    let pod = process.and_then(|process| process.pod.as_deref());
    filter.keeps(name, Some(pid), pod, std::slice::from_ref(&target)).then(|| {
        let clock = jiff::Timestamp::from_millisecond(model.header.clock.saturating_add((time / 1000) as i64))
            .unwrap_or_default();
        let place = process.and_then(|process| process.place()).unwrap_or("-");
        let who = format!("{}[{pid}]", shorten(&printable(name), 23));
        row([&clock.strftime("%H:%M:%S%.3f").to_string(), &who, place, &target.to_string(), &route, &outcome])
    })
}

fn row(cells: [&str; 6]) -> String {
    let padded = cells.iter().zip([12, 30, 34, 34, 28, 0]).map(|(cell, width)| pad(&printable(cell), width));
    padded.collect::<Vec<_>>().join(" ") + "\n"
}
