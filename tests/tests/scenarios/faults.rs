//! What happens to a node while it is watched.

use proxytrace_lab::{Node, Report};
use serde_json::json;

use crate::files::*;

const FAULT: &str = "env HTTPS_PROXY=$PROXY curl -s https://a.b.svc";
const VERDICT: &str = "error internal-via-proxy missing-setting curl";
const STORM: u64 = 90_000;

fn assert_nothing_went_missing(node: &Node, output: &str) {
    assert!(output.contains(&format!("{STORM} connections")), "the traffic was harmed: {output}");
    let report = Report::parse(&node.run("proxytrace report --format json trace").stdout);
    assert!(report.total("lost_connections") > 0);
    assert_eq!(report.total("connections") + report.total("lost_connections"), STORM);
    assert!(node.run("proxytrace report trace").stdout.contains("events lost, among them"));
    report.assert_healthy();
}

#[test]
fn a_stopped_reader_loses_events_and_counts_them() {
    let node = Node::start();
    node.install(env!("CARGO_BIN_EXE_load"));
    let output = node.sh(&format!(
        "watch_start -w trace; kill -STOP $TRACER; load connections {STORM}; kill -CONT $TRACER; watch_stop"
    ));
    assert_nothing_went_missing(&node, &output);
}

#[test]
fn a_slow_stdout_loses_events_and_counts_them() {
    let node = Node::start();
    node.install(env!("CARGO_BIN_EXE_load"));
    let output = node.sh(&format!(
        "mkfifo out; (exec <out; until [ -e resume ]; do head -c 16384; sleep 0.5; done; cat) >/dev/null &
         watch_start --all -w trace; load connections {STORM}; touch resume; watch_stop"
    ));
    assert_nothing_went_missing(&node, &output);
}

#[test]
fn a_reused_pid_is_another_process() {
    let watch = Node::start().watch(
        "for port in 1 2; do echo 4999 >/proc/sys/kernel/ns_last_pid; NO_PROXY=run$port curl -s 127.0.0.1:$port; done",
    );
    for port in [1, 2] {
        let process = watch.dialler(port);
        assert_eq!(
            (&process["pid"], &process["environment"]["variables"][0]["value"]),
            (&json!(5000), &json!(format!("run{port}")))
        );
    }
}

#[test]
fn a_cgroup_and_a_network_namespace_vanish() {
    let node = Node::start();
    let watch = node.watch(&format!(
        "kill -STOP $TRACER
         in_pod shop/gone {FAULT}; in_pod shop/gone unshare --net sh -c 'ip link set lo up; curl -s 127.0.0.1:1'
         rmdir /sys/fs/cgroup/kubepods.slice/*/*/; kill -CONT $TRACER"
    ));
    assert_eq!((watch.report.verdicts()[0].as_str(), watch.report.total("connections")), (VERDICT, 2));
    let watch = node.watch_with("--cgroup /sys/fs/cgroup/kubepods.slice", "rmdir /sys/fs/cgroup/kubepods.slice/{*/,}");
    assert!(watch.report.gaps().contains(&"hooks-detached"));
}

#[test]
fn a_file_is_rewritten_during_the_watch() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]));
    let watch = node.watch(&format!(
        "go_as containerd; in_unit containerd env HTTPS_PROXY=$PROXY NO_PROXY=localhost containerd get https://a.b.svc
         await grep -q missing-setting out; sleep 0.1
         cp {DROP_IN} whole; for _ in {{1..50}}; do head -c $RANDOM /dev/urandom >{DROP_IN}; curl -s 127.0.0.1:1; done
         sed 's|localhost|{WHOLE_LIST}|' whole >{DROP_IN}"
    ));
    watch.report.only("error internal-via-proxy stale-setting containerd");
}

/// A real step would hit the whole machine, so this one is made where proxytrace reads the clock.
#[test]
fn the_clock_is_stepped() {
    let node = Node::start();
    node.sh(&format!(
        "echo +0 >clock
         LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1) FAKETIME_TIMESTAMP_FILE=/tmp/clock FAKETIME_NO_CACHE=1 \
             FAKETIME_DONT_FAKE_MONOTONIC=1 watch_start -w trace
         echo -400d >clock; {FAULT} || true; await grep -q ^error out; watch_stop || true"
    ));
    let report = Report::parse(&node.run("proxytrace report --format json trace").stdout);
    report.only(VERDICT);
    let events: Vec<serde_json::Value> =
        node.read("/tmp/trace").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let started = events.iter().find_map(|event| event["started"].as_i64()).unwrap();
    assert!(started < events[0]["clock"].as_i64().unwrap() - 86_400_000, "the clock was not stepped");
    assert!(report.0["nodes"][0]["seconds"].as_f64().unwrap() < 86_400.0);
}

#[test]
fn the_terminal_closes() {
    let node = Node::start();
    node.sh(&format!(
        "TERM=xterm script -qfc 'exec proxytrace -w trace' screen >/dev/null &
         await grep -q watching screen; {FAULT} || true; kill -9 $!; await grep -q '\"type\":\"end\"' trace"
    ));
    Report::parse(&node.run("proxytrace report --format json trace").stdout).only(VERDICT);
}

#[test]
fn the_pipe_breaks() {
    let run =
        Node::start().run("while :; do curl -s 127.0.0.1:1; done & set -o pipefail; proxytrace --all | head -n 1");
    assert_eq!((run.status, run.stderr.lines().count()), (0, 1), "{run:?}");
}

#[test]
fn two_watch_at_once_and_agree() {
    let node = Node::start();
    let inner = node.watch(&format!("proxytrace --format json -o inner.json -- {FAULT}"));
    inner.report.only(VERDICT);
    Report::parse(&node.read("/tmp/inner.json")).only(VERDICT);
}

#[test]
fn five_hundred_pods_are_each_named() {
    let node = Node::start();
    let watch = node.watch(
        "for number in {1..500}; do in_pod shop/pod-$number bash -c ': </dev/tcp/127.0.0.1/1' 2>/dev/null; done",
    );
    let pods: Vec<_> =
        watch.events("process").iter().map(|process| process["pod"].as_str().unwrap_or("none").to_owned()).collect();
    assert_eq!(pods, (1..=500).map(|number| format!("shop/pod-{number}")).collect::<Vec<_>>());
}
