//! `proxytrace probe`.

mod itinerary;

pub use itinerary::Itinerary;

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;
use proxytrace_core::{
    event::{End, Event, Mode, Outcome, Syntax},
    target::{Scheme, Url},
    text::{distinct, list},
};
use proxytrace_judge::{judge, model::Model, report::Layout, trace::Recording};
use proxytrace_linux::{
    node::{pod, process},
    probe::{self, Route, Trip},
};

use super::look;
use crate::cli::{
    args::Probe,
    files::ReportFile,
    output::{Stream, terminal_layout},
};

const MAX_URLS: usize = 64;

pub fn run(args: &Probe) -> Result<u8> {
    let urls = urls(&args.urls)?;
    pod::sees_the_node()?;
    ensure!(
        process::namespace(1, "net").is_none_or(|node| Some(node) == process::namespace(std::process::id(), "net")),
        "this process has another network than the node, so its routes would say nothing\nhelp: run it on the node, or set `hostNetwork: true`"
    );
    let file = ReportFile::open(args.judging.output.as_deref(), &[])?;
    let mut collector = look::collector(args.judging.overrides())?;
    collector.survey().root.lens.logins = Some(Default::default());
    collector.survey().notice_units_with(|line| line.syntax != Syntax::Manager && line.variable.url().is_some());
    collector.snapshot(None);
    let mut model: Model = collector.take_events().into_iter().collect();
    let survey = collector.into_survey();
    let mut itinerary = Itinerary::new(&model, &survey, &urls);

    let layout = terminal_layout(false);
    Stream::Stderr.deliver(&announcement(&itinerary, layout))?;
    let events = probe::run(&itinerary.trips, &survey.root, &model.node);
    let lines: String = results(&itinerary, &events).iter().map(|line| layout.paragraph("  ", "    ", line)).collect();
    Stream::Stderr.deliver(&format!("what came of it\n{lines}\n"))?;
    let events = without_working_next_starts(&mut itinerary, events);

    model.options.mode = Mode::Probe;
    model.node.problems.extend(distinct(itinerary.problems));
    model.untried_routes = itinerary.omissions.len();
    for event in itinerary.processes.into_iter().map(Event::Process).chain(events).chain([Event::End(End::default())]) {
        model.add(event);
    }
    let mut notices = itinerary.omissions;
    if !rustix::process::geteuid().is_root() {
        notices.push("without root, the daemons' own variables cannot be read: use sudo".to_owned());
    }
    crate::cli::report::deliver(&judge::recordings(vec![Recording { model, notices }]), &args.judging, layout, file)
}

/// A next start that would work must not pass for a restart that has mended the running process.
fn without_working_next_starts(itinerary: &mut Itinerary, events: Vec<Event>) -> Vec<Event> {
    let mut kept = Vec::new();
    let mut actors = Vec::new();
    for (trip, event) in itinerary.trips.iter().zip(events) {
        let works = matches!(&event, Event::Connection(connection) if connection.outcome.is_success());
        if !(trip.is_for_next_start && works) {
            actors.push(trip.process);
            kept.push(event);
        }
    }
    itinerary.processes.retain(|process| actors.contains(&process.id));
    kept
}

fn urls(texts: &[String]) -> Result<Vec<Url>> {
    ensure!(texts.len() <= MAX_URLS, "it takes at most {MAX_URLS} URLs\nhelp: run it once for each part");
    let mut urls = Vec::new();
    for (text, position) in texts.iter().zip(1..) {
        // The URL is not echoed: it may hold a password.
        let cannot_read = |problem| anyhow!("cannot read URL {position}\nhelp: {problem}");
        let url: Url = text.parse().map_err(cannot_read)?;
        if !url.target.host.is_plain() {
            return Err(cannot_read("a host has only letters, digits, dots and dashes"));
        }
        urls.push(url);
    }
    Ok(distinct(urls))
}

fn describe(route: &Route) -> String {
    match &route.proxy {
        Some(proxy) if proxy.login.is_some() => format!("{} via {}, with a login", route.url, proxy.target),
        Some(proxy) => format!("{} via {}", route.url, proxy.target),
        None => format!("{} direct", route.url),
    }
}

fn who(trip: &Trip) -> String {
    if trip.is_for_next_start { format!("{} at its next start", trip.name) } else { trip.name.clone() }
}

fn announcement(itinerary: &Itinerary, layout: Layout) -> String {
    let mut text = "this asks the node's resolver, and contacts\n".to_owned();
    for route in itinerary.routes() {
        let names = distinct(itinerary.trips.iter().filter(|trip| trip.route == *route).map(who));
        text += &layout.paragraph("  ", "    ", &format!("{}, for {}", describe(route), list(names, 4)));
    }
    text
}

/// A line for each route and what came of it.
pub fn results(itinerary: &Itinerary, events: &[Event]) -> Vec<String> {
    let mut lines = IndexMap::<String, Vec<String>>::new();
    for (trip, event) in itinerary.trips.iter().zip(events) {
        let result = match event {
            Event::Lookup(lookup) => {
                format!("the resolver was asked for {}, and {}", lookup.name, lookup.answer.describe())
            }
            Event::Connection(connection) => match connection.outcome {
                Outcome::Connected if trip.is_for_proxy_only => "the proxy answers".to_owned(),
                Outcome::Connected | Outcome::Served => "works".to_owned(),
                Outcome::Unknown => match &connection.reply {
                    Some(reply) if trip.route.url.scheme == Scheme::Http => {
                        format!("answered {}, and it is not known whether the proxy or the server did", reply.status)
                    }
                    _ => "the connection was cut or fell silent before the server answered".to_owned(),
                },
                Outcome::TlsAborted => "the certificate is not trusted".to_owned(),
                outcome => outcome.describe(connection.reply.as_ref()),
            },
            _ => continue,
        };
        lines.entry(format!("{}: {result}", describe(&trip.route))).or_default().push(who(trip));
    }
    lines.into_iter().map(|(result, names)| format!("{result} ({})", list(distinct(names), 4))).collect()
}
