//! A file is spoilt while its process still runs with healthy values.

use proxytrace_lab::{Node, Report};

use crate::files::*;

const OPTIONS: &str = "--service-cidr 10.96.0.0/12";

/// The runtime's list has an entry that nothing else on the node names.
fn write_healthy_drop_in(node: &Node) {
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", &format!("{WHOLE_LIST},.inner.test"))]));
}

fn start_runtime() -> String {
    format!("go_as containerd; keep in_unit containerd env $(unit_variables {DROP_IN}) containerd idle")
}

/// Each way to spoil the drop-in, with its verdict.
fn spoilers() -> [(String, &'static str); 4] {
    let misroutes = "warning internal-via-proxy missing-setting containerd";
    let goes_direct = "warning external-direct missing-setting containerd";
    [
        (format!("sed -i 's|NO_PROXY=[^\"]*|NO_PROXY=localhost|' {DROP_IN}"), misroutes),
        (format!("sed -i /NO_PROXY/d {DROP_IN}"), misroutes),
        (format!("sed -i /HTTPS_PROXY/d {DROP_IN}"), goes_direct),
        (format!("rm {DROP_IN}"), goes_direct),
    ]
}

#[track_caller]
fn assert_warns_of_restart(report: &Report, verdict: &str) {
    let finding = report.only(verdict);
    assert!(finding["message"].as_str().unwrap().starts_with("after the next restart, containerd would"), "{finding}");
    assert_eq!((report.outcome(), report.commands()), ("faults", vec!["systemctl daemon-reload"]));
}

#[test]
fn an_audit_warns_and_its_fix_mends_the_file_without_a_restart() {
    for (spoil, verdict) in spoilers() {
        let node = Node::start();
        write_healthy_drop_in(&node);
        node.sh(&start_runtime());
        assert_eq!(node.audit("").outcome(), "clean");
        node.sh(&spoil);
        let report = node.audit("");
        assert_warns_of_restart(&report, verdict);

        node.follow(&report);
        let variables = node.as_read("unit", DROP_IN);
        assert!(variables["HTTPS_PROXY"] == PROXY && variables["NO_PROXY"].contains(".inner.test"), "{variables:?}");
        assert_eq!(node.audit("").outcome(), "clean");
    }
}

#[test]
fn a_watch_warns_of_a_daemon_that_it_saw_start() {
    for (spoil, verdict) in spoilers() {
        let node = Node::start();
        write_healthy_drop_in(&node);
        let pull = format!(
            "go_as containerd; in_unit containerd env $(unit_variables {DROP_IN}) containerd get https://k8s.gcr.io"
        );
        assert_warns_of_restart(&node.watch_with(OPTIONS, &format!("{pull}; {spoil}")).report, verdict);
    }
}

#[test]
fn a_standing_watch_has_the_finding_as_long_as_the_file_is_spoilt() {
    let node = Node::start();
    write_healthy_drop_in(&node);
    node.sh(&format!(
        r#"{}; watch_start --metrics 127.0.0.1:9793
        has_finding() {{ curl -s 127.0.0.1:9793/metrics | grep '^proxytrace_findings.*external-direct.*warning.*containerd.service'; }}
        has_none() {{ ! has_finding; }}
        mv {DROP_IN} /tmp/moved; await has_finding
        mv /tmp/moved {DROP_IN}; await has_none; watch_stop"#,
        start_runtime()
    ));
}

#[test]
fn any_unit_is_judged_by_the_routes_that_it_took() {
    let node = Node::start();
    let path = "/etc/systemd/system/agent.service.d/proxy.conf";
    node.write(path, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]));
    node.sh("serve 10.96.0.9");
    let script = format!(
        "in_unit agent env $(unit_variables {path}) goclient get https://10.96.0.9
         sleep 0.1; sed -i 's|NO_PROXY=[^\"]*|NO_PROXY=localhost|' {path}"
    );
    let watch = node.watch_with(OPTIONS, &script);
    let finding = watch.report.only("warning internal-via-proxy missing-setting goclient");
    assert_eq!((&places(finding)[0], &finding["targets"][0]), (&format!("{path}:3"), &"10.96.0.9:443".into()));
}

#[test]
fn a_file_that_changes_and_stays_right_is_no_finding() {
    let node = Node::start();
    write_healthy_drop_in(&node);
    node.sh(&format!("{}; sed -i 's|.inner.test|.other.test|' {DROP_IN}", start_runtime()));
    assert_eq!(node.audit("").outcome(), "clean");
}
