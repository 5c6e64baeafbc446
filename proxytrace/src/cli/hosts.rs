//! `proxytrace report --hosts`.

use anyhow::{Result, ensure};
use proxytrace_core::{
    event::{Event, Process},
    target::Target,
};
use proxytrace_judge::{
    analysis::hosts::{OutsideHosts, Traffic},
    diagnose::Severity,
    exit_status::{FAILED_TO_RUN, FAULTS},
    model::Model,
    report::{
        Format,
        hosts::{self, Export},
        ticket::{self, Draft},
    },
    trace::{Input, Loader, Period},
};
use proxytrace_sources::progress::{self, Progress};

use super::{
    args::ReportArgs,
    files::{self, ReportFile},
    logins,
    output::print_diagnostic,
};

/// With `--strict`, a list that may be incomplete gives status 1.
pub fn run(args: &ReportArgs, period: Period, export: Option<Export>) -> Result<u8> {
    let format = args.report_flags.format;
    ensure!(format != Format::Sarif, "SARIF holds findings, and --hosts gives none\nhelp: use --format json");
    ensure!(format != Format::Html, "the page shows findings, and --hosts gives none\nhelp: use --format markdown");
    ensure!(export.is_none() || format == Format::Text, "two formats were given\nhelp: leave out --format");
    let paths: Vec<_> = args.traces.iter().map(|path| path.as_path()).collect();
    let file = ReportFile::open(args.report_flags.output.as_deref(), &paths)?;
    let is_wanted = |process: &Process, target: &Target| {
        args.filter.keeps(&process.name, Some(process.pid), process.pod.as_deref(), std::slice::from_ref(target))
    };
    let mut needs = OutsideHosts::default();
    let mut warnings = Vec::new();
    let mut failures = Vec::new();
    let traces = Input::expand(&args.traces)?;
    let inputs = Input::group(&traces);
    let progress = Progress::start("reading the traces");
    for (index, input) in inputs.iter().enumerate() {
        progress::tell(&format!("reading trace {} of {}", index + 1, inputs.len()));
        let path = &input[0];
        let mut traffic: Vec<Traffic> = Vec::new();
        let count = |model: &Model, event: &Event| match (event, traffic.last_mut()) {
            (Event::Header(_), _) => traffic.push(Traffic::default()),
            (Event::Connection(connection), Some(traffic)) => traffic.add(model, connection, &is_wanted),
            _ => {}
        };
        let mut loader = Loader::new(args.report_flags.overrides()).within(period, jiff::Timestamp::now);
        let recordings = match loader.load_group(input, count) {
            Ok(recordings) => recordings,
            Err(error) => {
                failures.push(error);
                continue;
            }
        };
        for (traffic, recording) in traffic.into_iter().zip(recordings) {
            needs.add(traffic, &recording.model, &is_wanted);
            warnings.extend(recording.notices.iter().map(|notice| format!("{}: {notice}", path.display())));
        }
    }
    drop(progress);
    if failures.len() == inputs.len() {
        return Err(failures.remove(0));
    }
    warnings.extend(failures.iter().map(|error| format!("{error:#}")));
    warnings.extend(hosts::warnings(&needs));
    let warnings: Vec<String> = warnings.iter().map(|warning| logins::mask(warning)).collect();
    let draft =
        if matches!(export, Some(Export::Ticket)) { ticket::draft(&needs, &warnings) } else { Draft::default() };
    files::deliver(file, |output| match export {
        Some(Export::Csv) => hosts::write_csv(output, &needs),
        Some(Export::Squid) => hosts::write_acl(output, &needs),
        Some(Export::Ticket) => output.write_all(draft.text.as_bytes()),
        None => hosts::write(output, &needs, format, &warnings),
    })?;
    for warning in &warnings {
        print_diagnostic(Severity::Warning, warning);
    }
    for doubt in &draft.doubts {
        print_diagnostic(Severity::Note, doubt);
    }
    if needs.hosts.is_empty() {
        print_diagnostic(Severity::Note, "no traffic to an outside host was recorded");
    }
    if !failures.is_empty() {
        return Ok(FAILED_TO_RUN);
    }
    Ok(if args.report_flags.strict && !warnings.is_empty() { FAULTS } else { 0 })
}
