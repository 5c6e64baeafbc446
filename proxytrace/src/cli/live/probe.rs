//! `proxytrace probe`.

use anyhow::{Result, anyhow, ensure};
use proxytrace_core::{
    event::{End, Event, Overrides, ProbeRun, ProcessId, Syntax},
    image::Image,
    probe::ProbeClient,
    text::distinct,
};
use proxytrace_judge::{analysis::probe_clients, judge, model::Model, trace::Recording};
use proxytrace_linux::{
    node::{pod, process},
    probe::{self, Checks, Page, Place, ProbePlan},
};
use proxytrace_sources::node::Survey;

pub use super::probe_lines::results;
use super::{
    choice::{self, Choice},
    probe_lines, snapshot,
};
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
    let choice = choice::of(&args.whose)?;
    let file = ReportFile::open(args.report_flags.output.as_deref(), trace_path.as_slice())?;
    let Consumers { mut events, model, survey, clients, place } =
        Consumers::read(&choice, args.report_flags.overrides())?;
    let urls = distinct(checks.pages.iter().map(|page| page.url.clone()));
    let mut plan = match &image {
        Some(image) => ProbePlan::for_image(&clients, &model.node, &survey.root, image),
        None => ProbePlan::new(&clients, &model.node, &survey, &urls),
    };
    if let Some(place) = &place {
        plan.problems.extend(place.problems.iter().cloned());
        place.enter()?;
    }
    let trace = trace_path.map(|path| TraceFile::create(path, args.force)).transpose()?;

    let layout = terminal_layout(false);
    Stream::Stderr.deliver(&probe_lines::announcement(&plan, &clients, &checks, place.is_some(), layout))?;
    let results = probe::run_checks(&mut plan, &clients, &checks, &survey.root, place);
    Stream::Stderr.deliver(&probe_lines::outcome(&plan, &results, layout))?;

    let chosen = if matches!(choice, Choice::Everyone) { None } else { clients.first() };
    mark_as_probe(&mut events, &plan, chosen.map(|client| client.process.id));
    events.extend(plan.events_to_judge(results));
    events.push(Event::End(End::default()));
    if let Some(trace) = trace {
        trace.save(&events)?;
    }
    let mut notices = plan.notices(&clients);
    notices.extend(distinct(plan.omissions));
    if !rustix::process::geteuid().is_root() {
        notices.push("without root, the daemons' own variables cannot be read: use sudo".to_owned());
    }
    let recording = Recording { model: events.into_iter().collect(), notices };
    crate::cli::report::deliver(&judge::recordings(vec![recording]), &args.report_flags, layout, file)
}

/// The node as it is now, and who is probed on it.
struct Consumers {
    events: Vec<Event>,
    model: Model,
    survey: Survey,
    clients: Vec<ProbeClient>,
    /// Where the chosen process runs.
    place: Option<Place>,
}

impl Consumers {
    fn read(choice: &Choice, overrides: Overrides) -> Result<Self> {
        let mut collector = snapshot::collector(overrides)?;
        collector.survey().root.overlay.logins = Some(Default::default());
        collector.survey().notice_units_with(|line| line.syntax != Syntax::Manager && line.variable.url().is_some());
        let mut chosen = None;
        match choice {
            Choice::Everyone => collector.add_programs_of_units(),
            Choice::IdleUnit(name) => _ = collector.survey().notice_unit(Some(name), None),
            Choice::Process(running) => {
                chosen = Some((collector.add_process(running), Place::of(running, &collector.survey().root)?));
            }
        }
        collector.snapshot(None);
        let events = collector.take_events();
        let model: Model = events.iter().cloned().collect();
        let survey = collector.into_survey();

        if let Some((id, place)) = chosen {
            let mut clients = probe_clients::of_process(&model, id);
            // Without its variables, a process would pass for one that has no proxy.
            ensure!(
                clients.first().is_some_and(|own| own.process.environment.is_whole() || own.variables.has_proxy()),
                "the variables of that process cannot be read whole\nhelp: use sudo, or choose one that has not overwritten them"
            );
            place.restrict_logins(&mut clients);
            return Ok(Self { events, model, survey, clients, place: Some(place) });
        }
        ensure!(
            process::namespace(1, "net").is_none_or(|node| Some(node) == process::namespace(std::process::id(), "net")),
            "this process has another network than the node, so its routes would say nothing\nhelp: run it on the node, or set `hostNetwork: true`"
        );
        let clients = match choice {
            Choice::IdleUnit(name) => probe_clients::of_idle_unit(&model, name),
            _ => probe_clients::all(&model),
        };
        Ok(Self { events, model, survey, clients, place: None })
    }
}

/// Puts what the plan knows into the node's events, so that a trace of them is judged as this run is.
fn mark_as_probe(events: &mut [Event], plan: &ProbePlan, process: Option<ProcessId>) {
    for event in events {
        match event {
            Event::Options(options) => options.probe = Some(ProbeRun { untried_routes: plan.omissions.len(), process }),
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
