//! One node's pod, from its creation to its removal.

use std::{
    io::{Read, Seek},
    thread::sleep,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::{Run, kubectl::complaint, say};

const LABEL: &str = "proxytrace/run";
/// The kubelet rotates a log at 10 MiB, and adds about 40 bytes to each line.
const MAX_TRACE: &str = "6M";
const POLL: Duration = Duration::from_millis(100);
/// For a tracer to start and to wind up, on a slow node.
const SLACK: Duration = Duration::from_secs(90);
const HOPELESS: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "ErrImageNeverPull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "CreateContainerError",
];

/// Returns the pod's log, which is the trace.
pub fn record(run: &Run, index: usize, node: &str) -> Result<Vec<u8>> {
    let (kubectl, name) = (&run.args.kubectl, format!("proxytrace-{}-{index}", run.id));
    kubectl.run(&["get", "--output=name", &format!("node/{node}")], "")?;
    kubectl.run(&["create", "--filename=-"], &manifest(run, &name, node).to_string())?;
    let log = wait_for_start(run, &name).and_then(|()| {
        say(&format!("{node}: watching"));
        follow(run, &name)
    });
    // A failure here is met again, and reported, in `remove_all`.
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
                "command": ["proxytrace", "--quiet", "--duration", duration.as_secs_f64().to_string(), "--max-size", MAX_TRACE, "--write", "-"],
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
        let (status, state) = (&pod["status"], &pod["status"]["containerStatuses"][0]["state"]);
        if state["running"].is_object() || state["terminated"].is_object() {
            return Ok(());
        }
        let words = |object: &Value| {
            ["reason", "message"].iter().filter_map(|key| object[key].as_str()).collect::<Vec<_>>().join(": ")
        };
        match state["waiting"]["reason"].as_str() {
            Some(reason) if HOPELESS.contains(&reason) => {
                bail!("{}; import the image on the node, or name another with --image", words(&state["waiting"]))
            }
            _ if status["phase"] == "Failed" => bail!("the kubelet rejected the pod: {}", words(status)),
            _ if began.elapsed() > run.args.start_timeout => {
                bail!("the pod did not start within --start-timeout; is the node Ready?")
            }
            _ => sleep(POLL * 10),
        }
    }
}

/// What has arrived is kept when the user or the deadline cuts it short.
fn follow(run: &Run, name: &str) -> Result<Vec<u8>> {
    let (mut log, mut errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut child = run
        .args
        .kubectl
        .command(&["logs", "--follow", name])
        .stdout(log.try_clone()?)
        .stderr(errors.try_clone()?)
        .spawn()?;
    let deadline = Instant::now() + run.args.duration + SLACK;
    while child.try_wait()?.is_none() && !run.is_interrupted() && Instant::now() < deadline {
        sleep(POLL);
    }
    let _ = child.kill();
    let has_succeeded = child.wait()?.success();
    let [log, errors] = [&mut log, &mut errors].map(|file| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    });
    let log = log?;
    ensure!(
        has_succeeded || !log.is_empty(),
        "cannot read the pod's log: {}; run proxytrace on the node itself",
        complaint(&errors?)
    );
    Ok(log)
}
