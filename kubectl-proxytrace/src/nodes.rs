//! Chooses the nodes, watches them in parallel, and loads their traces.

use std::{io::Write, path::Path, sync::Mutex};

use anyhow::{Context, Result, bail};
use proxytrace_core::{event::Event, text::distinct};
use proxytrace_judge::trace::{Loader, Recording};

use crate::{args::Args, output::print_status, pod, run::Run, specs};

pub fn choose_nodes(args: &Args) -> Result<Vec<String>> {
    if !args.nodes.is_empty() {
        return Ok(distinct(args.nodes.iter().map(|node| node.trim_start_matches("node/").to_owned())));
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

/// Returns the results in the order of `nodes`. A node has `None` if the run was interrupted before its turn.
pub fn watch_all(run: &Run, nodes: &[String]) -> Vec<Option<Result<Vec<Recording>>>> {
    let queue = Mutex::new(nodes.iter().enumerate());
    let results = Mutex::new(nodes.iter().map(|_| None).collect::<Vec<_>>());
    let next = || {
        let mut queue = queue.lock().ok()?;
        if run.is_interrupted() { None } else { queue.next() }
    };
    std::thread::scope(|scope| {
        for _ in 0..nodes.len().min(run.args.parallel.into()) {
            scope.spawn(|| {
                while let Some((index, node)) = next() {
                    let result = pod::record(run, index, node).and_then(|log| load(run, node, log));
                    let status = match &result {
                        Ok(_) => "done".to_owned(),
                        Err(error) => format!("failed: {error:#}"),
                    };
                    let Ok(mut results) = results.lock() else { return };
                    results[index] = Some(result);
                    let finished = results.iter().flatten().count();
                    print_status(&format!("[{finished}/{}] {node}: {status}", nodes.len()));
                }
            });
        }
    });
    results.into_inner().unwrap_or_default()
}

/// Reads the trace in a pod's log, adds the specs of the accused pods, and saves it if `--save` asks for that.
fn load(run: &Run, node: &str, mut log: Vec<u8>) -> Result<Vec<Recording>> {
    // Where there is no trace, the log holds proxytrace's own error.
    let Ok(mut recordings) =
        Loader::new(run.kubectl.add_to(run.args.report_flags.overrides())).load(&log[..], |_, _| {})
    else {
        let message = String::from_utf8_lossy(&log).lines().take(2).collect::<Vec<_>>().join("; ");
        bail!("{}", if message.is_empty() { "the pod printed nothing" } else { message.trim_start_matches("error: ") });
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
        if let Some(directory) = &run.args.save
            && let Err(error) = save(directory, node, &log)
        {
            recording.notices.push(format!("its trace was not saved: {error}"));
        }
    }
    Ok(recordings)
}

/// Saves a trace that only its owner can read. It never overwrites a file.
fn save(directory: &Path, node: &str, log: &[u8]) -> Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(log)?;
    file.persist_noclobber(directory.join(format!("{node}.jsonl")))?;
    Ok(())
}
