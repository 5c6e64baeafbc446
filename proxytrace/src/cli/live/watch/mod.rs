//! `proxytrace` without a subcommand: the watch.

mod command;
mod console;
mod endpoint;
mod exporter;
mod holders;
mod inherited;
mod pace;
mod past;
mod recorder;
mod schedule;
mod segments;
mod session;
mod shelf;
mod signals;
mod spool;
mod streams;
mod trace_file;
pub mod witness;

use std::{path::Path, time::Duration};

use anyhow::{Result, ensure};
use command::{Command, Ending, Unrunnable};
use console::Console;
use exporter::Exporter;
use inherited::Inherited;
use pace::Pace;
use proxytrace_core::event::{Mode, Options};
use proxytrace_judge::{
    diagnose::{Outcome, Severity, preserving_sudo},
    exit_status::{self, COULD_NOT},
    report::Format,
};
use proxytrace_linux::{
    capture::{Capture, needs::WITHOUT_IPV6_ROUTES},
    collect::Collector,
    node::cgroup::Scope,
};
use recorder::Recorder;
use session::{Finished, Outputs, Session};
use signals::{Blocked, Notice, Signals};
use tokio::time::{Instant, sleep, sleep_until};

use super::{requirements, shell};
use crate::cli::{
    args::Watch,
    files::{ReportFile, is_standard},
    output::{Stream, complain},
};

const IDLE_TICK: Duration = Duration::from_secs(1);
/// Long enough for a dial that is open at the end to stall.
const LINGER: Duration = Duration::from_millis(3400);
const LINGER_TICK: Duration = Duration::from_millis(20);

pub fn run(args: &Watch) -> Result<u8> {
    let ending = prepare_and_watch(args).unwrap_or_else(|error| {
        complain(Severity::Error, &format!("{error:#}"));
        Ending::Exited(error.downcast_ref::<Unrunnable>().map_or(COULD_NOT, |unrunnable| unrunnable.status))
    });
    let _ = Stream::Stdout.drain();
    let _ = Stream::Stderr.drain();
    Ok(ending.imitate())
}

fn prepare_and_watch(args: &Watch) -> Result<Ending> {
    let records_to_stdout = args.write.as_deref().is_some_and(is_standard);
    ensure!(
        args.command.is_empty() || !records_to_stdout,
        "-w - and COMMAND would share stdout\nhelp: record to a file"
    );
    let command = Command::find(&args.command)?;
    requirements::ALL.iter().try_for_each(|(_, check)| check().map(drop))?;
    let scope = Scope::find(args.cgroup.as_deref())?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(watch(args, &scope, command))
}

async fn watch(args: &Watch, scope: &Scope, command: Option<Command>) -> Result<Ending> {
    let inherited = Inherited::take()?;
    let blocked = Blocked::new(command.is_some())?;
    streams::spool_both(command.is_some());
    let mut session = start(args, scope, command.as_ref())?;
    // What proxytrace has said comes before anything of COMMAND's.
    Stream::Stderr.drain_briefly();
    let running = command.as_ref().map(|command| command.spawn(inherited, args.only_command)).transpose()?;
    let mut signals = blocked.listen(running);

    let mut ending = follow(args, &mut session, &mut signals).await?;
    linger(&mut session, &mut signals, &mut ending).await;
    let finished = session.finish(ending.map(Ending::status));
    for error in [&finished.report_error, &finished.trace_error].into_iter().flatten() {
        complain(Severity::Error, &format!("{error:#}"));
    }
    // `--duration` ends the watch, and never COMMAND.
    while command.is_some() && ending.is_none() {
        if let Notice::CommandEnded(own) = signals.next().await {
            ending = Some(own);
        }
    }
    Ok(final_ending(ending, &finished, args))
}

/// Watches until something ends that. Returns COMMAND's end, if it was that.
async fn follow(args: &Watch, session: &mut Session, signals: &mut Signals) -> Result<Option<Ending>> {
    let pace = Pace::of(args);
    let ring = session.capture.readiness()?;
    let deadline = Instant::now() + args.duration.unwrap_or(Duration::from_secs(1 << 32));
    let has_other_output = args.write.is_some() || args.judging.output.is_some() || args.metrics.is_some();
    let has_other_use = has_other_output || !args.command.is_empty();
    while has_other_use || !session.console.is_gone() {
        // A slow reader slows the watch down, and the kernel counts what is lost for that.
        let is_congested = session.is_congested();
        let is_drained = is_congested || session.step();
        let records = async {
            if !is_drained {
                return tokio::task::yield_now().await;
            }
            sleep(pace.batch).await;
            if !is_congested {
                let _ = ring.readable().await.map(|mut guard| guard.clear_ready());
            }
        };
        tokio::select! {
            biased;
            notice = signals.next() => return Ok(if let Notice::CommandEnded(own) = notice { Some(own) } else { None }),
            () = sleep_until(deadline) => break,
            () = records => {}
            () = sleep(if session.has_timers() { pace.tick } else { IDLE_TICK }) => {}
        }
    }
    Ok(None)
}

/// Waits for the outcome of what was under way at the stop, unless another signal comes.
async fn linger(session: &mut Session, signals: &mut Signals, ending: &mut Option<Ending>) {
    let stop = session.collector.now();
    let deadline = Instant::now() + LINGER;
    let mut is_hurried = false;
    while !is_hurried
        && (session.is_congested() || !session.step() || session.collector.awaits_since(stop))
        && Instant::now() < deadline
    {
        tokio::select! {
            notice = signals.next() => match notice {
                Notice::Stop => is_hurried = true,
                Notice::CommandEnded(own) => *ending = Some(own),
            },
            () = sleep(LINGER_TICK) => {}
        }
    }
    if is_hurried {
        session.collector.abandon(stop);
    }
}

/// COMMAND's own end stands, unless it is a success that would hide something.
fn final_ending(command: Option<Ending>, finished: &Finished, args: &Watch) -> Ending {
    if let Some(failure) = command.filter(|ending| *ending != Ending::Exited(0)) {
        return failure;
    }
    let is_about_findings = command.is_none() || args.judging.strict;
    if finished.report_error.is_some() || (is_about_findings && finished.trace_error.is_some()) {
        return Ending::Exited(COULD_NOT);
    }
    if !is_about_findings {
        return Ending::Exited(0);
    }
    if finished.report.outcome() == Outcome::Inconclusive && only_records(args) {
        return Ending::Exited(0);
    }
    Ending::Exited(exit_status::of(finished.report.outcome(), args.judging.strict))
}

/// Whether the watch is there for its trace or its metrics, and nobody asked it for a verdict.
fn only_records(args: &Watch) -> bool {
    let judging = &args.judging;
    let asks_for_verdict =
        judging.strict || judging.output.is_some() || !matches!(judging.format, Format::Text | Format::Jsonl);
    (args.write.is_some() || args.metrics.is_some()) && !asks_for_verdict
}

fn start(args: &Watch, scope: &Scope, command: Option<&Command>) -> Result<Session> {
    let dropped = shell::dropped();
    let name = command.map(|command| command.name());
    let options = Options {
        mode: Mode::Watch,
        command: name.clone(),
        shell: shell::own(),
        dropped: dropped.clone(),
        overrides: args.judging.overrides(),
    };
    let exporter = args.metrics.map(Exporter::start).transpose()?;
    // The folder is locked first, so that the watch before this one has written its last.
    let segments = Recorder::open_folder(args)?;
    let past = segments.as_ref().map(|segments| past::read(segments.path(), args.judging.overrides()));
    let mut collector = Collector::new(options, Some(scope), args.only_command)?;
    if let Some(past) = past {
        collector.resume(past);
    }
    let pace = Pace::of(args);
    collector.set_reading_share(pace.reading_share);
    let mut capture = Capture::start(&scope.target(), args.verbose, |line| _ = Stream::Stderr.write(line))?;
    if args.cgroup.is_some() {
        capture.depend_on(&scope.path)?;
    }
    let own_pid = capture.prove(|time, record| collector.handle(time, record))?;
    if !capture.sees_ipv6_routes && Path::new("/proc/net/if_inet6").exists() {
        complain(Severity::Warning, &format!("on this kernel, {WITHOUT_IPV6_ROUTES}"));
    }
    let file = ReportFile::open(args.judging.output.as_deref(), args.write.as_deref().as_slice())?;
    let recorder = Recorder::create(args, segments)?;

    if let Some(command) = command {
        collector.expect_command(&command.words(), own_pid);
    }
    collector.snapshot(Some(scope));
    if let Some((name, dropped)) = name.zip(dropped) {
        let names = proxytrace_core::text::list(dropped.iter().map(|variable| variable.name()), 6);
        let sudo = preserving_sudo(&dropped);
        let words = format!(
            "your shell sets {names}, and {name} will run without them\nhelp: sudo drops these variables; `{sudo} proxytrace` keeps them"
        );
        complain(Severity::Warning, &words);
    }
    let console = Console::new(args, file, exporter.as_ref().map(|exporter| exporter.address));
    Ok(Session::open(capture, collector, Outputs { console, recorder, exporter }, pace))
}
