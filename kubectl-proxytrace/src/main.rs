//! `kubectl proxytrace`: runs the tracer on several nodes, and merges what it recorded.

mod audit;
mod kubectl;
mod pod;
mod references;
mod specs;

use std::{
    fs::File,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use kubectl::Kubectl;
use proxytrace_core::{
    event::Event,
    text::{count, printable},
};
use proxytrace_judge::{
    diagnose::Outcome,
    exit_status::{self, COULD_NOT},
    flags::{Judging, duration},
    judge,
    report::{Layout, Report, usable_width},
    trace::{self, Loader, Recording},
};
use signal_hook::consts::TERM_SIGNALS;
use terminal_size::{Width, terminal_size_of};

const INTERRUPTED: u8 = 130;

/// Runs proxytrace in a privileged pod on each node, and prints one merged report
#[derive(Parser)]
#[command(name = "kubectl-proxytrace", bin_name = "kubectl proxytrace", version)]
struct Args {
    /// Without any, and without -l, every Linux node
    #[arg(value_name = "NODE")]
    nodes: Vec<String>,
    /// Start no pod: judge the cluster's workloads from their specs, with read access alone. -n limits it to one namespace
    #[arg(long, conflicts_with_all = ["nodes", "selector", "duration", "parallel", "image", "start_timeout", "save"])]
    audit: bool,
    /// Choose the nodes by label
    #[arg(short = 'l', long, conflicts_with = "nodes")]
    selector: Option<String>,
    /// How long each node is watched
    #[arg(short, long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    duration: Duration,
    /// How many nodes are watched at a time
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    parallel: u16,
    /// The default is the name that the release's archive is imported under
    #[arg(long, default_value = concat!("localhost/proxytrace:", env!("CARGO_PKG_VERSION")))]
    image: String,
    /// How long a pod may take to start
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = duration)]
    start_timeout: Duration,
    /// Keep each node's trace in this directory
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    kubectl: Kubectl,
}

/// What the workers share.
struct Run<'a> {
    args: &'a Args,
    /// Labels this run's pods.
    id: String,
    is_interrupted: Arc<AtomicBool>,
}

impl Run<'_> {
    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Ordering::Relaxed)
    }
}

fn main() -> ExitCode {
    ExitCode::from(run(&Args::parse()).unwrap_or_else(|error| {
        say(&format!("error: {error:#}"));
        COULD_NOT
    }))
}

fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", text.lines().map(printable).collect::<Vec<_>>().join("\n"));
}

fn run(args: &Args) -> Result<u8> {
    if args.audit {
        let file = open_report(args)?;
        let report = audit::run(&args.kubectl, args.judging.overrides())?;
        return deliver(args, &report, file).map(|()| exit_status::of(report.outcome(), args.judging.strict));
    }
    let nodes = choose_nodes(args)?;
    if let Some(directory) = &args.save {
        std::fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
    }
    let file = open_report(args)?;
    let id = format!("{:x}", SystemTime::UNIX_EPOCH.elapsed()?.as_micros() & 0xff_ffff_ffff);
    let run = Run { args, id, is_interrupted: Arc::default() };
    #[cfg(unix)]
    signal_hook::flag::register(signal_hook::consts::SIGHUP, run.is_interrupted.clone())?;
    for signal in TERM_SIGNALS {
        signal_hook::flag::register(*signal, run.is_interrupted.clone())?;
    }

    say(&format!(
        "watching {} for {} s, at most {} at a time",
        count(nodes.len() as u64, "node"),
        args.duration.as_secs(),
        args.parallel
    ));
    let results = watch_all(&run, &nodes);
    let (mut recordings, mut failures) = (Vec::new(), Vec::new());
    failures.extend(pod::remove_all(&run).err().map(|error| format!("{error:#}")));
    for (node, result) in nodes.iter().zip(results) {
        match result {
            Some(Ok(loaded)) => recordings.extend(loaded),
            Some(Err(error)) => failures.push(format!("{node}: no trace: {error:#}")),
            None => failures.push(format!("{node}: no trace: interrupted before its turn")),
        }
    }
    if recordings.is_empty() && run.is_interrupted() {
        return Ok(INTERRUPTED);
    }
    ensure!(!recordings.is_empty(), "no node gave a trace\n{}", failures.join("\n"));
    let report = Report { failures, ..judge::recordings(recordings) };
    deliver(args, &report, file)?;
    if run.is_interrupted() {
        return Ok(INTERRUPTED);
    }
    if !report.failures.is_empty() && report.outcome() != Outcome::Faults {
        return Ok(COULD_NOT);
    }
    Ok(exit_status::of(report.outcome(), args.judging.strict))
}

fn deliver(args: &Args, report: &Report, file: Option<File>) -> Result<()> {
    let layout = if file.is_some() { Layout::default() } else { Layout::new(terminal_width(), false) };
    let mut document = Vec::new();
    report.write(&mut document, args.judging.format, layout)?;
    let written = match file {
        Some(file) => anstream::StripStream::new(file).write_all(&document),
        None => anstream::stdout().write_all(&document),
    };
    // A reader that has seen enough is no failure.
    if written.as_ref().is_err_and(|error| error.kind() != ErrorKind::BrokenPipe) {
        written.context("cannot write the report")?;
    }
    Ok(())
}

/// The width of the terminal on stdout or stderr, unless `COLUMNS` gives another.
fn terminal_width() -> Option<usize> {
    let size = terminal_size_of(std::io::stdout()).or_else(|| terminal_size_of(std::io::stderr()));
    usable_width(std::env::var("COLUMNS").ok().as_deref(), size.map(|(Width(width), _)| width))
}

/// `None` stands for standard output.
fn open_report(args: &Args) -> Result<Option<File>> {
    let Some(path) = args.judging.output.as_deref().filter(|path| *path != Path::new("-")) else { return Ok(None) };
    let is_recording =
        path.is_file() && trace::open(path).and_then(|source| Loader::default().load(source, |_, _| {})).is_ok();
    ensure!(!is_recording, "-o {} would overwrite a recording\nhelp: give the report another name", path.display());
    File::create(path).map(Some).with_context(|| format!("cannot write {}", path.display()))
}

fn choose_nodes(args: &Args) -> Result<Vec<String>> {
    if !args.nodes.is_empty() {
        return Ok(proxytrace_core::text::distinct(
            args.nodes.iter().map(|node| node.trim_start_matches("node/").to_owned()),
        ));
    }
    let selector = args.selector.as_deref().unwrap_or("kubernetes.io/os!=windows");
    let names = args
        .kubectl
        .run(&["get", "nodes", "--output=name", &format!("--selector={selector}")], "")
        .context("cannot list the nodes")?;
    let nodes: Vec<String> = names.lines().map(|name| name.trim_start_matches("node/").to_owned()).collect();
    if nodes.is_empty() {
        bail!("no node matches {selector}\nhelp: `kubectl get nodes --show-labels` has the labels");
    }
    Ok(nodes)
}

/// In the order of `nodes`; `None` for one whose turn never came.
fn watch_all(run: &Run, nodes: &[String]) -> Vec<Option<Result<Vec<Recording>>>> {
    let queue = Mutex::new(nodes.iter().enumerate());
    let results = Mutex::new(nodes.iter().map(|_| None).collect::<Vec<_>>());
    let next = || queue.lock().ok()?.next().filter(|_| !run.is_interrupted());
    std::thread::scope(|scope| {
        for _ in 0..nodes.len().min(run.args.parallel.into()) {
            scope.spawn(|| {
                while let Some((index, node)) = next() {
                    let result = pod::record(run, index, node).and_then(|log| load(run, node, log));
                    let words =
                        result.as_ref().map_or_else(|error| format!("failed: {error:#}"), |_| "done".to_owned());
                    let Ok(mut results) = results.lock() else { return };
                    results[index] = Some(result);
                    say(&format!("[{}/{}] {node}: {words}", results.iter().flatten().count(), nodes.len()));
                }
            });
        }
    });
    results.into_inner().unwrap_or_default()
}

fn load(run: &Run, node: &str, mut log: Vec<u8>) -> Result<Vec<Recording>> {
    // Where there is no trace, the log holds proxytrace's own error.
    let Ok(mut recordings) = Loader::new(run.args.judging.overrides()).load(&log[..], |_, _| {}) else {
        let words = String::from_utf8_lossy(&log).lines().take(2).collect::<Vec<_>>().join("; ");
        bail!("{}", if words.is_empty() { "the pod printed nothing" } else { words.trim_start_matches("error: ") });
    };
    for recording in &mut recordings {
        node.clone_into(&mut recording.model.header.node);
        for spec in specs::of_accused(&run.args.kubectl, recording, || run.is_interrupted()) {
            let event = Event::Spec(spec);
            // A log that was cut short may end inside a line.
            if !log.ends_with(b"\n") {
                log.push(b'\n');
            }
            writeln!(log, "{}", serde_json::to_string(&event)?)?;
            recording.model.add(event);
        }
        if let Some(Err(error)) = run.args.save.as_ref().map(|directory| save(directory, node, &log)) {
            recording.notices.push(format!("its trace was not saved: {error}"));
        }
    }
    Ok(recordings)
}

/// Private, and never over an existing file.
fn save(directory: &Path, node: &str, log: &[u8]) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(log)?;
    file.persist_noclobber(directory.join(format!("{node}.jsonl")))?;
    Ok(())
}
