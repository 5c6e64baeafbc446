//! Several nodes, and nodes that fail. `cargo xtask e2e` has the real kubectl and cluster.
#![cfg(unix)]

use std::{
    fs,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

fn plugin(arguments: &str) -> (TempDir, Command) {
    let (cluster, own) = (tempfile::tempdir().unwrap(), env!("CARGO_MANIFEST_DIR"));
    fs::create_dir(cluster.path().join("pods")).unwrap();
    std::os::unix::fs::symlink(format!("{own}/tests/kubectl.sh"), cluster.path().join("kubectl")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-proxytrace"));
    command.args(arguments.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.env("PATH", format!("{}:/usr/bin:/bin", cluster.path().display())).env("CLUSTER", cluster.path());
    command.env("TRACE", format!("{own}/../tests/data/format-1/trace.jsonl"));
    (cluster, command)
}

fn pods_left(cluster: &TempDir) -> usize {
    fs::read_dir(cluster.path().join("pods")).unwrap().count()
}

#[test]
fn nodes_take_turns_and_kubectl_gets_its_flags() {
    let (cluster, mut command) = plugin("-l zone=a --parallel 2 -n tools --context staging");
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), pods_left(&cluster)), (Some(1), 0));
    assert!(String::from_utf8_lossy(&output.stdout).contains("nodes: on one, two and three"));
    let read = |name| fs::read_to_string(cluster.path().join(name)).unwrap();
    assert!(read("concurrent").lines().all(|pods| pods <= "2"));
    assert!(read("calls").lines().all(|call| call.contains("--context=staging")));
    assert!(read("calls").lines().all(|call| !call.starts_with("create") || call.contains("--namespace=tools")));
}

#[test]
fn a_node_that_fails_is_named_and_costs_no_other() {
    let (cluster, mut command) = plugin("ghost no-image one old-kernel");
    let report = String::from_utf8(command.output().unwrap().stdout).unwrap();
    for words in [
        "error[internal-via-proxy]",
        "ghost: no trace",
        "no-image: no trace: ErrImagePull",
        "old-kernel: no trace: this kernel lacks",
    ] {
        assert!(report.contains(words), "{words} in {report}");
    }
    assert_eq!(pods_left(&cluster), 0);
}

#[test]
fn ctrl_c_removes_the_pods_and_keeps_what_arrived() {
    let (cluster, mut command) = plugin("slow one --parallel 1");
    let mut child = command.spawn().unwrap();
    while !cluster.path().join("following").exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), pods_left(&cluster)), (Some(130), 0));
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("error[internal-via-proxy]") && report.contains("one: no trace: interrupted"), "{report}");
}

#[test]
fn a_recording_is_not_overwritten_and_a_lost_report_is_no_success() {
    let recording = tempfile::NamedTempFile::new().unwrap();
    let trace = fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/format-1/trace.jsonl")).unwrap();
    fs::write(&recording, &trace).unwrap();
    let (_cluster, mut command) = plugin(&format!("one -o {}", recording.path().display()));
    assert_eq!(command.output().unwrap().status.code(), Some(2));
    assert_eq!(fs::read(&recording).unwrap(), trace);

    let (_cluster, mut command) = plugin("one");
    let output = command.stdout(fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write the report"));
}

/// Runs the plugin on a node whose pod asks the proxy for a Service. Returns its report, and that of the saved trace.
fn with_objects(objects: &[(&str, Value)]) -> (String, Value) {
    let (cluster, mut command) = plugin("one -n tools");
    let variables = json!([{"name": "HTTPS_PROXY", "value": "http://10.20.0.2:3128"}]);
    let events = [
        json!({"type": "header", "format": "proxytrace", "version": 1}),
        json!({"type": "process", "id": 1, "name": "app", "client": "go", "pod": "shop/web-x2k4p",
               "container": "0123456789ab", "environment": {"variables": variables, "completeness": "complete"}}),
        json!({"type": "connection", "time": 1, "elapsed": 1, "process": 1, "pid": 1, "peer": "10.20.0.2:3128",
               "request": {"protocol": "connect", "target": "cart.shop.svc:443"}, "outcome": "denied"}),
        json!({"type": "end", "time": 5_000_000}),
    ];
    let trace = cluster.path().join("trace");
    fs::write(&trace, events.map(|event| format!("{event}\n")).concat()).unwrap();
    for (name, object) in objects {
        fs::write(cluster.path().join(format!("shop.{name}.json")), object.to_string()).unwrap();
    }
    let output = command.env("TRACE", trace).arg("--save").arg(cluster.path()).output().unwrap();
    assert!(!fs::read_to_string(cluster.path().join("calls")).unwrap().contains("secret"));
    let saved = proxytrace_judge::trace::Loader::default()
        .load(fs::File::open(cluster.path().join("one.jsonl")).unwrap(), |_, _| {})
        .unwrap();
    let mut replayed = Vec::new();
    let report = proxytrace_judge::judge::recordings(saved);
    report.write(&mut replayed, proxytrace_judge::report::Format::Json, Default::default()).unwrap();
    let replayed = String::from_utf8(replayed).unwrap();
    let text = String::from_utf8(output.stdout).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    println!("{text}");
    (text, serde_json::from_str(&replayed).unwrap())
}

fn owned_by(version: &str, kind: &str, name: &str) -> Value {
    json!({"metadata": {"ownerReferences": [{"apiVersion": version, "kind": kind, "name": name, "controller": true}]}})
}

/// A pod of the ReplicaSet `web`, whose accused container has this `envFrom`.
fn pod(imports: Value) -> Value {
    let mut pod = owned_by("apps/v1", "ReplicaSet", "web");
    pod["spec"] = json!({"containers": [{"name": "logs"}, {"name": "app", "envFrom": imports}]});
    pod["status"] = json!({"containerStatuses": [{"name": "app", "containerID": "containerd://0123456789abcdef"}]});
    pod
}

fn deployment(pod: Value, itself: Value) -> Vec<(&'static str, Value)> {
    let set = owned_by("apps/v1", "Deployment", "front");
    vec![("pod.web-x2k4p", pod), ("replicaset.web", set), ("deployment.front", itself)]
}

#[test]
fn the_api_server_names_the_owner_and_the_container() {
    let (text, replayed) = with_objects(&deployment(pod(json!([])), json!({})));
    let command = replayed["plan"]["commands"][0].as_str().unwrap();
    assert!(command.starts_with("kubectl -n shop set env deployment/front -c app NO_PROXY="), "{command}");
    assert!(text.contains("set env deployment/front") && !text.contains("daemonset"));
}

#[test]
fn a_variable_from_a_secret_is_changed_there() {
    let (text, replayed) = with_objects(&deployment(pod(json!([{"secretRef": {"name": "keys"}}])), json!({})));
    assert_eq!(replayed["plan"]["commands"], json!(["kubectl -n shop rollout restart deployment/front"]));
    assert!(text.contains("secret/keys"));
}

#[test]
fn a_workload_that_an_operator_writes_gets_no_command() {
    let (text, replayed) = with_objects(&deployment(pod(json!([])), owned_by("shop.example/v1", "Store", "main")));
    assert_eq!(replayed["plan"]["commands"], json!([]));
    assert!(text.contains("store.shop.example/main"));
}

#[test]
fn a_workload_of_a_release_gets_its_key_and_no_command() {
    let labels = json!({"helm.toolkit.fluxcd.io/name": "front", "helm.toolkit.fluxcd.io/namespace": "shop"});
    let mut objects = deployment(pod(json!([])), json!({"metadata": {"labels": labels}}));
    let release = json!({"spec": {"values": {"proxy": {"httpsProxy": "http://10.20.0.2:3128"}}}});
    objects.push(("helmrelease.helm.toolkit.fluxcd.io.front", release));
    let (text, replayed) = with_objects(&objects);
    assert_eq!(replayed["plan"]["commands"], json!([]));
    assert!(text.contains("Flux HelmRelease shop/front") && text.contains("spec.values.proxy.httpsProxy"));
}

#[test]
fn without_the_right_to_ask_the_owner_stays_inferred() {
    let (text, _) = with_objects(&[]);
    assert!(text.contains("only inferred: pod/web-x2k4p is forbidden") && text.contains("daemonset/web"));
}

#[test]
fn an_audit_pages_reads_no_secret_and_names_what_is_forbidden() {
    let (cluster, mut command) = plugin("--audit --format json");
    let answer = |path: &str, json: serde_json::Value| fs::write(cluster.path().join(path), json.to_string()).unwrap();
    let workload = |name: &str, from: serde_json::Value| {
        let template = serde_json::json!({"spec": {"containers": [{"name": "app", "envFrom": [from]}]}});
        serde_json::json!({"metadata": {"name": name, "namespace": "shop"}, "spec": {"template": template}})
    };
    let first = workload("keys", serde_json::json!({"secretRef": {"name": "keys"}}));
    let second = workload("web", serde_json::json!({"configMapRef": {"name": "proxy"}}));
    answer(
        "apis.apps.v1.deployments.limit=500",
        serde_json::json!({"metadata": {"continue": "a+b"}, "items": [first]}),
    );
    answer("apis.apps.v1.deployments.limit=500.continue=a%2Bb", serde_json::json!({"items": [second]}));
    let data = serde_json::json!({"HTTPS_PROXY": "http://proxy:3128", "NO_PROXY": ".svc,.cluster.local"});
    answer(
        "api.v1.namespaces.shop.configmaps.proxy",
        serde_json::json!({"metadata": {"name": "proxy", "namespace": "shop"}, "data": data}),
    );
    answer(
        "apis.networking.k8s.io.v1.servicecidrs.limit=500",
        serde_json::json!({"items": [{"spec": {"cidrs": ["10.7.0.0/16"]}}]}),
    );

    let output = command.output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let report: serde_json::Value = serde_json::from_str(&text).unwrap();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{text}") };
    assert_eq!([&finding["process"]["workload"], &finding["targets"][0]], ["deployment/web", "10.7.0.0/16"]);
    assert_eq!(report["plan"]["edits"][0]["where"], "in configmap/proxy of the namespace shop");
    assert_eq!(report["plan"]["commands"][1], "kubectl -n shop rollout restart deployment/web");
    assert!(
        ["cronjobs is forbidden", "could not be read: nodes", "secret/keys"].iter().all(|words| text.contains(words)),
        "{text}"
    );
    let calls = fs::read_to_string(cluster.path().join("calls")).unwrap();
    assert!(!calls.contains("secret"), "{calls}");
}

#[test]
fn an_audit_with_a_gap_has_its_own_status_until_the_gap_is_allowed() {
    let variables = json!([{"name": "EGRESS_PROXY", "value": "http://proxy.corp:3128"}]);
    let pod = json!({"metadata": {"name": "a", "namespace": "shop"}, "spec": {"containers": [{"name": "a", "env": variables}]}});
    for (options, status) in [("-o -", 3), ("--strict", 1), ("--allow unread-file", 0)] {
        let (cluster, mut command) = plugin(&format!("--audit {options}"));
        fs::write(cluster.path().join("api.v1.pods.limit=500"), json!({"items": [pod]}).to_string()).unwrap();
        fs::write(cluster.path().join("apis.batch.v1.cronjobs.limit=500"), r#"{"items": []}"#).unwrap();
        let output = command.current_dir(cluster.path()).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{options}");
        assert_eq!(String::from_utf8_lossy(&output.stdout).contains("pod/a in shop was not used"), status != 0);
        assert!(!cluster.path().join("-").exists());
    }
}

#[test]
fn the_flags_hold_before_a_full_table_forgets_a_row() {
    let (cluster, mut command) = plugin("one --internal wiki.corp.example --format json");
    let variables = json!([{"name": "HTTPS_PROXY", "value": "http://10.20.0.2:3128"}]);
    let mut events = vec![
        json!({"type": "header", "format": "proxytrace", "version": 1}),
        json!({"type": "process", "id": 1, "name": "app", "client": "go",
               "environment": {"variables": variables, "completeness": "complete"}}),
    ];
    let others = (0..9000).map(|number| format!("host{number}.example.com:443"));
    for (target, time) in ["wiki.corp.example:443".to_owned()].into_iter().chain(others).zip(1..) {
        events.push(
            json!({"type": "connection", "time": time, "elapsed": 1, "process": 1, "pid": 1, "outcome": "served",
                           "peer": "10.20.0.2:3128", "request": {"protocol": "connect", "target": target}}),
        );
    }
    events.push(json!({"type": "end", "time": 5_000_000}));
    let trace = cluster.path().join("trace");
    fs::write(&trace, events.iter().map(|event| format!("{event}\n")).collect::<String>()).unwrap();
    let report: Value = serde_json::from_slice(&command.env("TRACE", trace).output().unwrap().stdout).unwrap();
    assert_eq!(report["findings"][0]["targets"], json!(["wiki.corp.example:443"]));
}
