//! Starts a watch: attaches the hooks, opens the outputs and reads the node.

use std::path::Path;

use anyhow::Result;
use proxytrace_core::{
    event::{Mode, Options},
    proxy::Variables,
    text::list,
};
use proxytrace_judge::diagnose::{Severity, preserving_sudo};
use proxytrace_linux::{
    capture::{Capture, features::WITHOUT_IPV6_ROUTES},
    collect::Collector,
    node::cgroup::Scope,
};
use proxytrace_sources::settings::proxy_option;

use super::{
    command::Command,
    console::Console,
    exporter::Exporter,
    recorder::Recorder,
    resume,
    session::{Outputs, Session},
    timing::Timing,
};
use crate::cli::{
    args::Watch,
    files::ReportFile,
    live::shell,
    output::{Stream, print_diagnostic},
};

pub fn open_session(args: &Watch, scope: &Scope, command: Option<&Command>) -> Result<Session> {
    let dropped = shell::dropped();
    let name = command.map(|command| command.name());
    let options = Options {
        mode: Mode::Watch,
        probe: None,
        command: name.clone(),
        proxy_in_arguments: command.and_then(|command| proxy_option::is_in(&command.words())),
        shell: shell::own(),
        dropped: dropped.clone(),
        overrides: args.report_flags.overrides(),
    };
    let exporter = args.metrics.map(Exporter::start).transpose()?;
    // The folder is locked before it is read, so that the previous watch has finished writing to it.
    let segments = Recorder::open_folder(args)?;
    let past = segments.as_ref().map(|segments| resume::read(segments.path(), args.report_flags.overrides()));
    let mut collector = Collector::new(options, Some(scope), args.only_command)?;
    if let Some(past) = past {
        collector.resume(past);
    }
    let timing = Timing::of(args);
    collector.set_reading_share(timing.reading_share);
    let mut capture = Capture::start(&scope.target(), args.verbose, |line| _ = Stream::Stderr.write(line))?;
    if args.cgroup.is_some() {
        capture.depend_on(&scope.path)?;
    }
    let own_pid = capture.self_test(|time, record| collector.handle(time, record))?;
    if !capture.sees_ipv6_routes && Path::new("/proc/net/if_inet6").exists() {
        print_diagnostic(Severity::Warning, &format!("on this kernel, {WITHOUT_IPV6_ROUTES}"));
    }
    let file = ReportFile::open(args.report_flags.output.as_deref(), args.write.as_deref().as_slice())?;
    let recorder = Recorder::create(args, segments)?;

    if let Some(command) = command {
        collector.expect_command(&command.words(), own_pid);
    }
    collector.snapshot(Some(scope));
    if let Some((name, dropped)) = name.zip(dropped) {
        warn_about_dropped_variables(&name, &dropped);
    }
    let console = Console::new(args, file, exporter.as_ref().map(|exporter| exporter.address));
    Ok(Session::open(capture, collector, Outputs { console, recorder, exporter }, timing))
}

fn warn_about_dropped_variables(command: &str, dropped: &Variables) {
    let names = list(dropped.iter().map(|variable| variable.name()), 6);
    let sudo = preserving_sudo(dropped);
    let message = format!(
        "your shell sets {names}, and {command} will run without them\nhelp: sudo drops these variables; `{sudo} proxytrace` keeps them"
    );
    print_diagnostic(Severity::Warning, &message);
}
