//! `proxytrace probe`.

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;
use proxytrace_core::{
    event::{End, Event, Mode, Outcome, Syntax},
    target::{Scheme, Url},
    text::{distinct, list},
};
use proxytrace_judge::{analysis::probe_clients, judge, model::Model, report::Layout, trace::Recording};
use proxytrace_linux::{
    node::{pod, process},
    probe::{self, Goal, ProbePlan, ProbeRequest, Route},
};

use super::snapshot;
use crate::cli::{
    args::Probe,
    files::ReportFile,
    output::{Stream, terminal_layout},
};

const MAX_URLS: usize = 64;

pub fn run(args: &Probe) -> Result<u8> {
    let urls = parse_urls(&args.urls)?;
    pod::sees_the_node()?;
    ensure!(
        process::namespace(1, "net").is_none_or(|node| Some(node) == process::namespace(std::process::id(), "net")),
        "this process has another network than the node, so its routes would say nothing\nhelp: run it on the node, or set `hostNetwork: true`"
    );
    let file = ReportFile::open(args.report_flags.output.as_deref(), &[])?;
    let mut collector = snapshot::collector(args.report_flags.overrides())?;
    collector.survey().root.overlay.logins = Some(Default::default());
    collector.survey().notice_units_with(|line| line.syntax != Syntax::Manager && line.variable.url().is_some());
    collector.snapshot(None);
    let mut model: Model = collector.take_events().into_iter().collect();
    let survey = collector.into_survey();
    let plan = ProbePlan::new(&probe_clients::all(&model), &model.node, &survey, &urls);

    let layout = terminal_layout(false);
    Stream::Stderr.deliver(&announcement(&plan, layout))?;
    let events = probe::run(&plan.requests, &survey.root, &model.node);
    let lines: String = results(&plan, &events).iter().map(|line| layout.paragraph("  ", "    ", line)).collect();
    Stream::Stderr.deliver(&format!("what came of it\n{lines}\n"))?;
    let events = plan.events_to_judge(events);

    model.options.mode = Mode::Probe;
    model.node.problems.extend(distinct(plan.problems));
    model.untried_routes = plan.omissions.len();
    for event in events.into_iter().chain([Event::End(End::default())]) {
        model.add(event);
    }
    let mut notices = plan.omissions;
    if !rustix::process::geteuid().is_root() {
        notices.push("without root, the daemons' own variables cannot be read: use sudo".to_owned());
    }
    crate::cli::report::deliver(
        &judge::recordings(vec![Recording { model, notices }]),
        &args.report_flags,
        layout,
        file,
    )
}

fn parse_urls(texts: &[String]) -> Result<Vec<Url>> {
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

fn client_name(request: &ProbeRequest) -> String {
    if request.is_for_next_start { format!("{} at its next start", request.name) } else { request.name.clone() }
}

fn announcement(plan: &ProbePlan, layout: Layout) -> String {
    let mut text = "this asks the node's resolver, and contacts\n".to_owned();
    for route in plan.routes() {
        let names = distinct(plan.requests.iter().filter(|request| request.route == *route).map(client_name));
        text += &layout.paragraph("  ", "    ", &format!("{}, for {}", describe(route), list(names, 4)));
    }
    text
}

/// A line for each route and what came of it.
pub fn results(plan: &ProbePlan, events: &[Event]) -> Vec<String> {
    let mut lines = IndexMap::<String, Vec<String>>::new();
    for (request, event) in plan.requests.iter().zip(events) {
        let result = match event {
            Event::Lookup(lookup) => {
                format!("the resolver was asked for {}, and {}", lookup.name, lookup.answer.describe())
            }
            Event::Connection(connection) => match connection.outcome {
                Outcome::Connected if request.goal == Goal::Proxy => "the proxy answers".to_owned(),
                Outcome::Connected | Outcome::Served => "works".to_owned(),
                Outcome::Unknown => match &connection.reply {
                    Some(reply) if request.route.url.scheme == Scheme::Http => {
                        format!("answered {}, and it is not known whether the proxy or the server did", reply.status)
                    }
                    _ => "the connection was cut or fell silent before the server answered".to_owned(),
                },
                Outcome::TlsAborted => "the certificate is not trusted".to_owned(),
                outcome => outcome.describe(connection.reply.as_ref()),
            },
            _ => continue,
        };
        lines.entry(format!("{}: {result}", describe(&request.route))).or_default().push(client_name(request));
    }
    lines.into_iter().map(|(result, names)| format!("{result} ({})", list(distinct(names), 4))).collect()
}
