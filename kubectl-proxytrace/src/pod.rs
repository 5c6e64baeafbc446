//! Creates the tracer's pod on one node, reads its log, and removes it.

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
    let kubectl = &run.args.kubectl;
    let name = format!("proxytrace-{}-{index}", run.id);
    kubectl.run(&["get", "--output=name", &format!("node/{node}")], "")?;
    kubectl.run(&["create", "--filename=-"], &manifest(run, &name, node).to_string())?;
    let log = wait_for_start(run, &name).and_then(|()| {
        print_status(&format!("{node}: watching"));
        follow_log(run, &name)
    });
    // If this deletion fails, `remove_all` tries again and reports the failure.
    let _ = kubectl.run(&["delete", "pod", &name, "--wait=false", "--ignore-not-found"], "");
    log
}

pub fn remove_all(run: &Run) -> Result<()> {
    let selector = format!("--selector={LABEL}={}", run.id);
    let removed = run.args.kubectl.run(&["delete", "pods", &selector, "--ignore-not-found", "--timeout=60s"], "");
    removed.map(drop).with_context(|| format!("pods may be left: remove them with `kubectl delete pods {selector}`"))
}

fn manifest(run: &Run, name: &str, node: &str) -> Value {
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
                "command": ["proxytrace", "--quiet", "--duration", duration.as_secs_f64().to_string(), "--max-size", MAX_TRACE_SIZE, "--write", "-"],
                "securityContext": {"privileged": true, "runAsUser": 0},
            }],
        },
    })
}

fn wait_for_start(run: &Run, name: &str) -> Result<()> {
    let began = Instant::now();
    loop {
        ensure!(!run.is_interrupted(), "interrupted");
        let pod: Value = serde_json::from_str(&run.args.kubectl.run(&["get", "pod", name, "--output=json"], "")?)?;
        let status = &pod["status"];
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
        .args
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
