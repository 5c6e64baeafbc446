//! Runs proxytrace in a privileged pod on one node, reads its log, and removes it.

use std::{
    fs::File,
    io::{self, Read, Seek},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::{kubectl::error_message, output::print_status, run::Run};

const LABEL: &str = "proxytrace/run";
/// The kubelet rotates a log at 10 MiB, and adds about 40 bytes to each line.
const MAX_TRACE_SIZE: &str = "6M";
const START_POLL_INTERVAL: Duration = Duration::from_secs(1);
const LOG_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The extra time that a tracer gets to start and to finish, on a slow node.
const SLACK: Duration = Duration::from_secs(90);
/// A container that waits for one of these reasons will not start.
const FATAL_WAITING_REASONS: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

/// Returns the pod's log, which is the trace.
pub fn record(run: &Run, index: usize, node: &str) -> Result<Vec<u8>> {
    run.kubectl.run(&["get", "--output=name", &format!("node/{node}")], "")?;
    let seconds = run.args.duration.as_secs_f64().to_string();
    let arguments = ["--quiet", "--duration", &seconds, "--max-size", MAX_TRACE_SIZE, "--write", "-"];
    with_pod(run, index, node, &arguments, |name| {
        print_status(&format!("{node}: watching"));
        follow_log(run, name)
    })
}

/// Runs proxytrace to its end. Returns its log and its exit status.
pub fn complete(run: &Run, index: usize, node: &str, arguments: &[&str]) -> Result<(Vec<u8>, u64)> {
    with_pod(run, index, node, arguments, |name| {
        let log = follow_log(run, name)?;
        // The status follows the end of the log by a few seconds.
        let deadline = Instant::now() + SLACK;
        loop {
            if let Some(code) =
                status_of(run, name)?["containerStatuses"][0]["state"]["terminated"]["exitCode"].as_u64()
            {
                return Ok((log, code));
            }
            ensure!(Instant::now() < deadline, "the pod did not end");
            sleep(START_POLL_INTERVAL);
        }
    })
}

/// Gives `read` the pod's name once that has started.
fn with_pod<T>(run: &Run, index: usize, node: &str, arguments: &[&str], read: impl Fn(&str) -> Result<T>) -> Result<T> {
    let name = format!("proxytrace-{}-{index}", run.id);
    run.kubectl.run(&["create", "--filename=-"], &manifest(run, &name, node, arguments).to_string())?;
    let result = wait_for_start(run, &name).and_then(|()| read(&name));
    // If this deletion fails, `remove_all` tries again and reports the failure.
    let _ = run.kubectl.run(&["delete", "pod", &name, "--wait=false", "--ignore-not-found"], "");
    result
}

fn status_of(run: &Run, name: &str) -> Result<Value> {
    ensure!(!run.is_interrupted(), "interrupted");
    let mut pod: Value = serde_json::from_str(&run.kubectl.run(&["get", "pod", name, "--output=json"], "")?)?;
    Ok(pod["status"].take())
}

pub fn remove_all(run: &Run) -> Result<()> {
    let selector = format!("--selector={LABEL}={}", run.id);
    let removed = run.kubectl.run(&["delete", "pods", &selector, "--ignore-not-found", "--timeout=60s"], "");
    removed.map(drop).with_context(|| format!("pods may be left: remove them with `kubectl delete pods {selector}`"))
}

fn manifest(run: &Run, name: &str, node: &str, arguments: &[&str]) -> Value {
    let command = [&["proxytrace"], arguments].concat();
    let duration = run.args.duration;
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {LABEL: run.id, "app.kubernetes.io/name": "proxytrace"}},
        "spec": {
            "nodeName": node,
            "hostPID": true,
            // The pod network may be what is broken.
            "hostNetwork": true,
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "terminationGracePeriodSeconds": 5,
            "activeDeadlineSeconds": (duration + run.args.start_timeout + SLACK).as_secs(),
            "tolerations": [{"operator": "Exists"}],
            "containers": [{
                "name": "proxytrace",
                "image": run.args.image,
                "imagePullPolicy": "IfNotPresent",
                "command": command,
                "securityContext": {"privileged": true, "runAsUser": 0},
            }],
        },
    })
}

fn wait_for_start(run: &Run, name: &str) -> Result<()> {
    let began = Instant::now();
    loop {
        let status = &status_of(run, name)?;
        let state = &status["containerStatuses"][0]["state"];
        if state["running"].is_object() || state["terminated"].is_object() {
            return Ok(());
        }
        let waiting = &state["waiting"];
        if waiting["reason"].as_str().is_some_and(|reason| FATAL_WAITING_REASONS.contains(&reason)) {
            bail!("{}; import the image on the node, or name another with --image", reason_and_message(waiting));
        }
        if status["phase"] == "Failed" {
            bail!("the kubelet rejected the pod: {}", reason_and_message(status));
        }
        if began.elapsed() > run.args.start_timeout {
            bail!("the pod did not start within --start-timeout; is the node Ready?");
        }
        sleep(START_POLL_INTERVAL);
    }
}

fn reason_and_message(status: &Value) -> String {
    ["reason", "message"].iter().filter_map(|key| status[key].as_str()).collect::<Vec<_>>().join(": ")
}

/// Reads the pod's log until it ends. If the user or the deadline cuts it short, what has arrived is kept.
fn follow_log(run: &Run, name: &str) -> Result<Vec<u8>> {
    let log = tempfile::tempfile()?;
    let errors = tempfile::tempfile()?;
    let mut child = run
        .kubectl
        .command(&["logs", "--follow", name])
        .stdout(log.try_clone()?)
        .stderr(errors.try_clone()?)
        .spawn()?;
    let deadline = Instant::now() + run.args.duration + SLACK;
    while child.try_wait()?.is_none() && !run.is_interrupted() && Instant::now() < deadline {
        sleep(LOG_POLL_INTERVAL);
    }
    let _ = child.kill();
    let has_succeeded = child.wait()?.success();
    let log = read_from_start(log)?;
    ensure!(
        has_succeeded || !log.is_empty(),
        "cannot read the pod's log: {}; run proxytrace on the node itself",
        error_message(&read_from_start(errors)?)
    );
    Ok(log)
}

fn read_from_start(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
