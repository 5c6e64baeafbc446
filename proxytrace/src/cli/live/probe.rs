//! `proxytrace probe`.

use anyhow::{Result, anyhow, ensure};
use proxytrace_core::{
    event::{End, Event, ProbeRun, Syntax},
    image::Image,
    text::distinct,
};
use proxytrace_judge::{analysis::probe_clients, judge, model::Model, trace::Recording};
use proxytrace_linux::{
    node::{pod, process},
    probe::{self, Checks, Page, ProbePlan},
};

pub use super::probe_lines::results;
use super::{probe_lines, snapshot};
use crate::cli::{
    args::Probe,
    files::{ReportFile, TraceFile, is_standard_stream},
    output::{Stream, terminal_layout},
};

const MAX_URLS: usize = 64;

pub fn run(args: &Probe) -> Result<u8> {
    let checks =
        Checks { pages: parse_urls(&args.urls)?, download: args.download, idle: args.idle, upgrade: args.upgrade };
    let image = args.image.as_deref().map(parse_image).transpose()?;
    let trace_path = args.write.as_deref();
    ensure!(
        !trace_path.is_some_and(is_standard_stream),
        "-w - and the report would share stdout\nhelp: give -w a file"
    );
    pod::sees_the_node()?;
    ensure!(
        process::namespace(1, "net").is_none_or(|node| Some(node) == process::namespace(std::process::id(), "net")),
        "this process has another network than the node, so its routes would say nothing\nhelp: run it on the node, or set `hostNetwork: true`"
    );
    let file = ReportFile::open(args.report_flags.output.as_deref(), trace_path.as_slice())?;
    let mut collector = snapshot::collector(args.report_flags.overrides())?;
    collector.survey().root.overlay.logins = Some(Default::default());
    collector.survey().notice_units_with(|line| line.syntax != Syntax::Manager && line.variable.url().is_some());
    collector.snapshot(None);
    let mut events = collector.take_events();
    let model: Model = events.iter().cloned().collect();
    let survey = collector.into_survey();
    let clients = probe_clients::all(&model);
    let urls = distinct(checks.pages.iter().map(|page| page.url.clone()));
    let mut plan = match &image {
        Some(image) => ProbePlan::for_image(&clients, &model.node, &survey.root, image),
        None => ProbePlan::new(&clients, &model.node, &survey, &urls),
    };
    let trace = trace_path.map(|path| TraceFile::create(path, args.force)).transpose()?;

    let layout = terminal_layout(false);
    Stream::Stderr.deliver(&probe_lines::announcement(&plan, &clients, &checks, layout))?;
    let results = probe::run_checks(&mut plan, &clients, &checks, &survey.root, &model.node);
    Stream::Stderr.deliver(&probe_lines::outcome(&plan, &results, layout))?;

    mark_as_probe(&mut events, &plan);
    events.extend(plan.events_to_judge(results));
    events.push(Event::End(End::default()));
    if let Some(trace) = trace {
        trace.save(&events)?;
    }
    let mut notices = distinct(plan.omissions);
    if !rustix::process::geteuid().is_root() {
        notices.push("without root, the daemons' own variables cannot be read: use sudo".to_owned());
    }
    let recording = Recording { model: events.into_iter().collect(), notices };
    crate::cli::report::deliver(&judge::recordings(vec![recording]), &args.report_flags, layout, file)
}

/// Puts what the plan knows into the node's events, so that a trace of them is judged as this run is.
fn mark_as_probe(events: &mut [Event], plan: &ProbePlan) {
    for event in events {
        match event {
            Event::Options(options) => options.probe = Some(ProbeRun { untried_routes: plan.omissions.len() }),
            Event::Node(node) => node.problems.extend(distinct(plan.problems.iter().cloned())),
            _ => {}
        }
    }
}

fn parse_urls(texts: &[String]) -> Result<Vec<Page>> {
    ensure!(texts.len() <= MAX_URLS, "it takes at most {MAX_URLS} URLs\nhelp: run it once for each part");
    let mut pages = Vec::new();
    for (text, position) in texts.iter().zip(1..) {
        // The URL is not echoed: it may hold a password.
        pages.push(text.parse().map_err(|problem| anyhow!("cannot read URL {position}\nhelp: {problem}"))?);
    }
    Ok(distinct(pages))
}

fn parse_image(text: &str) -> Result<Image> {
    text.parse().map_err(|problem| anyhow!("cannot read the name of the image\nhelp: {problem}"))
}
