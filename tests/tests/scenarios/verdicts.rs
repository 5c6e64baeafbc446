//! Each code and each cause.

use proxytrace_lab::{Node, Watch};
use serde_json::{Value, json};

use crate::files::*;

const SERVICES: &str = "--service-cidr 10.96.0.0/12";

#[track_caller]
fn check(node: &Node, script: &str, verdict: &str) -> (Value, Watch) {
    let watch = node.watch_with(SERVICES, script);
    (watch.report.only(verdict).clone(), watch)
}

#[test]
fn go_and_curl_are_named_with_the_target_the_answer_and_their_variables() {
    // Both requests are made before the watch judges either.
    let watch = Node::start().watch_with(
        SERVICES,
        "export HTTPS_PROXY=$PROXY NO_PROXY=localhost
         kill -STOP $TRACER; goclient get https://10.96.0.1; curl -s https://10.96.0.1; kill -CONT $TRACER",
    );
    let mut verdicts = watch.report.verdicts();
    verdicts.sort();
    assert_eq!(
        verdicts,
        ["error internal-via-proxy missing-setting curl", "error internal-via-proxy missing-setting goclient"]
    );
    for words in [
        "2 requests for 10.96.0.1:443 via proxy.corp.example:3128, from goclient (1) and curl (1)",
        "\"503 Service Unavailable\" came from the proxy",
        "NO_PROXY=localhost",
        "the server never saw the request",
    ] {
        assert!(watch.says(words), "{words}");
    }
    assert_eq!((watch.status, watch.text.matches("error[").count()), (1, 1));
}

#[test]
fn three_hundred_short_lived_clients_are_one_finding() {
    let script = "export HTTPS_PROXY=$PROXY NO_PROXY=$(seq -s, -f '192.168.7.%g' 0 255); for _ in {1..300}; do goclient get https://10.96.0.1 2>&-; done";
    let (finding, watch) = check(&Node::start(), script, "error internal-via-proxy missing-setting goclient");
    assert_eq!(
        (&finding["count"], watch.text.matches("error[").count(), watch.report.total("lost_events")),
        (&json!(300), 1, 0)
    );
}

#[test]
fn each_fault_of_a_list_has_its_cause() {
    let node = Node::start();
    node.sh("serve 10.96.0.1");
    let cases = [
        ("NO_PROXY='localhost 10.96.0.0/12'", "goclient get", "malformed-setting goclient"),
        ("NO_PROXY='10.96.*'", "goclient get", "malformed-setting goclient"),
        ("NO_PROXY=localhost no_proxy=10.96.0.0/12", "goclient get", "shadowed-setting goclient"),
        ("NO_PROXY=10.96.0.0/12 no_proxy=localhost", "curl -fsk", "shadowed-setting curl"),
        ("no_proxy=10.96.0.0/12", "wget -qO- -t1 --no-check-certificate", "client-quirk wget"),
        ("NO_PROXY=10.96.0.1", "wget -qO- -t1 --no-check-certificate", "client-quirk wget"),
        ("NO_PROXY=10.96.0.1:6443", "goclient get", "missing-setting goclient"),
    ];
    for (list, client, verdict) in cases {
        let (finding, _) = check(
            &node,
            &format!("https_proxy=$PROXY {list} {client} https://10.96.0.1"),
            &format!("error internal-via-proxy {verdict}"),
        );
        node.sh(&format!(
            "https_proxy=$PROXY NO_PROXY={0} no_proxy={0} {client} https://10.96.0.1",
            new_list(&finding)
        ));
    }
}

#[test]
fn the_wire_wins_over_the_dialect() {
    let node = Node::start();
    let verdict = "error internal-via-proxy client-quirk python3";
    let (finding, watch) = check(&node, "HTTPS_PROXY=$PROXY NO_PROXY=.svc odd tunnel $PROXY a.b.svc:443", verdict);
    assert!(new_list(&finding).ends_with(",a.b.svc") && watch.says("should cover a.b.svc, and this client ignored it"));
    let (finding, _) = check(&node, "HTTPS_PROXY=$PROXY NO_PROXY=a.b.svc odd tunnel $PROXY a.b.svc:443", verdict);
    assert_eq!(finding["fix"], Value::Null);
}

#[test]
fn a_plugin_leads_back_to_the_unit_of_its_parent() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]));
    let script = "go_as containerd calico; in_unit containerd env HTTPS_PROXY=$PROXY NO_PROXY=localhost containerd run calico get https://10.96.0.1";
    let (finding, _) = check(&node, script, "error internal-via-proxy missing-setting calico");
    assert_eq!(places(&finding)[0], format!("{DROP_IN}:3"));

    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]));
    let (finding, _) = check(&node, script, "error internal-via-proxy stale-setting calico");
    assert_eq!(
        (&finding["fix"]["edits"], &finding["fix"]["commands"][1]),
        (&json!([]), &json!("systemctl try-restart containerd.service"))
    );
}

#[test]
fn a_fix_reroutes_nothing_that_worked() {
    let script = "export HTTPS_PROXY=$PROXY; goclient get https://10.96.0.1 https://k8s.gcr.io";
    let watch = Node::start().watch_with("--internal 10.96.0.0/12", script);
    assert_eq!(watch.report.findings()[0]["fix"]["replay"], json!({"repaired": 1, "rerouted": 0, "unknown": 0}));
    let watch = Node::start().watch_with(
        "--pod-cidr 203.0.113.0/24",
        "HTTPS_PROXY=$PROXY NO_PROXY=a goclient get https://a.b.svc https://203.0.113.10",
    );
    let finding = &watch.report.findings()[0];
    assert_eq!(finding["fix"]["replay"], json!({"repaired": 1, "rerouted": 0, "unknown": 0}));
    assert!(!new_list(finding).contains("203.0.113") && watch.says("the list leaves out 203.0.113.0/24"));
}

#[test]
fn each_way_to_miss_the_proxy_has_its_cause() {
    let node = Node::start();
    let get = "goclient get https://203.0.113.11";
    check(&node, &format!("HTTP_PROXY=$PROXY {get}"), "warning external-direct missing-setting goclient");
    check(&node, "HTTP_PROXY=$PROXY curl -s http://203.0.113.11", "warning external-direct client-quirk curl");
    check(
        &node,
        &format!("HTTPS_PROXY=$PROXY NO_PROXY='*' {get}"),
        "warning external-direct shadowed-setting goclient",
    );
    check(&node, &format!("HTTPS_PROXY=$PROXY$'\\r' {get}"), "warning external-direct malformed-setting goclient");
    let pull = "go_as containerd; in_unit containerd containerd get https://203.0.113.11";
    node.write(DROP_IN, format!("Environment=HTTPS_PROXY={PROXY}\n"));
    check(&node, pull, "error external-direct malformed-setting containerd");
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY)]));
    check(&node, pull, "error external-direct stale-setting containerd");
}

#[test]
fn a_proxy_that_cannot_be_reached() {
    let node = Node::start();
    let get = |proxy: &str| format!("HTTPS_PROXY={proxy} goclient get -timeout 1s https://k8s.gcr.io");
    let verdict = "error proxy-unreachable - goclient";
    for proxy in ["http://proxy.missing.example:3128", "http://10.20.0.2:8080", "http://203.0.113.10:3128"] {
        check(&node, &get(proxy), verdict);
    }
    let (_, watch) = check(
        &node,
        &format!("unshare --net bash -c 'ip link set lo up; {}; sleep 0.1'", get("http://127.0.0.1:3128")),
        verdict,
    );
    assert!(watch.text.contains("a loopback address is the container itself"));
    check(&node, &get("'http://u:a#b@10.20.0.2:3128'"), "error proxy-unreachable malformed-setting goclient");
}

#[test]
fn a_proxy_that_refuses() {
    let node = Node::start();
    node.sh("go_as containerd");
    let check = |node, script: &str, verdict| check(node, &format!("NO_PROXY={WHOLE_LIST} {script}"), verdict);
    check(
        &node,
        "HTTPS_PROXY=$PROXY containerd get https://denied.outside.example",
        "error proxy-refused - containerd",
    );
    check(&node, "http_proxy=$PROXY curl -so /dev/null http://missing.outside.example", "warning proxy-refused - curl");
    check(
        &node,
        "HTTPS_PROXY=http://10.20.0.2:3129 containerd get https://k8s.gcr.io",
        "error proxy-auth missing-setting containerd",
    );
    check(
        &node,
        "HTTPS_PROXY=http://alice:wrong@10.20.0.2:3129 containerd get https://k8s.gcr.io",
        "error proxy-auth - containerd",
    );
    check(
        &node,
        "HTTPS_PROXY=socks5://alice:wrong@10.20.0.2:1081 containerd get https://k8s.gcr.io",
        "error proxy-auth - containerd",
    );
}

#[test]
fn a_proxy_that_speaks_something_else() {
    let node = Node::start();
    let get = "goclient get -timeout 2s https://k8s.gcr.io";
    let wrong_scheme = "error proxy-scheme malformed-setting goclient";
    let (finding, _) = check(&node, &format!("HTTPS_PROXY=https://proxy.corp.example:3128 {get}"), wrong_scheme);
    assert_eq!(finding["fix"]["edits"][0]["value"], PROXY);

    // Squid waits for more after a SOCKS greeting, as a slow SOCKS proxy would.
    let socks = format!("HTTPS_PROXY=socks5://proxy.corp.example:3128 {get}");
    let watch = node.watch(&socks);
    assert_eq!((watch.report.findings().len(), watch.report.outcome()), (0, "inconclusive"));

    node.sh("serve 192.168.50.10");
    let (finding, _) =
        check(&node, &format!("HTTPS_PROXY=http://192.168.50.10:443 {get}"), "warning proxy-refused - goclient");
    assert!(finding["fix"].is_null());

    let script = format!("HTTPS_PROXY=$PROXY curl -sk https://k8s.gcr.io; {}", socks.replace("2s", "11s"));
    let (finding, _) = check(&node, &script, wrong_scheme);
    assert_eq!((&finding["basis"], &finding["fix"]["edits"][0]["value"]), (&json!("inferred"), &json!(PROXY)));
}

#[test]
fn a_proxy_that_hangs_is_named_while_the_client_still_waits() {
    let node = Node::start();
    node.outside("socat TCP-LISTEN:9,bind=10.20.0.2,fork 'SYSTEM:sleep 200' >/dev/null 2>&1 & sleep 0.2");
    let script = "https_proxy=http://10.20.0.2:9 curl -s https://k8s.gcr.io & await grep -q proxy-refused out; kill $!";
    let (finding, _) = check(&node, script, "warning proxy-refused - curl");
    assert_eq!(finding["count"], 1);
}

#[test]
fn a_client_that_distrusts_the_certificate() {
    let node = Node::start();
    node.sh(
        "openssl req -config /dev/null -x509 -nodes -newkey ed25519 -subj /CN=other -keyout other.key -out other.crt",
    );
    for (client, name) in [("goclient get -verify", "goclient"), ("curl -s --cacert other.crt", "curl")] {
        let (finding, _) = check(
            &node,
            &format!("HTTPS_PROXY=$PROXY {client} https://k8s.gcr.io"),
            &format!("warning tls-rejected - {name}"),
        );
        assert_eq!(finding["basis"], "inferred");
    }
}

#[test]
fn a_syn_that_left_and_was_never_answered() {
    let (_, watch) = check(&Node::start(), "curl -sm 1 http://10.96.0.10", "warning not-the-proxy - curl");
    assert!(watch.text.contains("the SYN left the node, and nothing came back"));
}

#[test]
fn flags_overrule_and_silence() {
    let node = Node::start();
    let script = "HTTPS_PROXY=$PROXY goclient get https://k8s.gcr.io https://a.b.svc";
    assert_eq!(node.watch_with("--internal .gcr.io", script).report.findings()[0]["count"], 2);
    node.watch_with("--allow internal-via-proxy:.svc", script).report.assert_healthy();
    node.watch_with("--external a.b.svc", script).report.only("warning proxy-refused - goclient");
}
