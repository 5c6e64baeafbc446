//! What the kernel keeps of a tunnel until its end. `lab/tunnel_clients.py` plays both ends.

use proxytrace_lab::{Node, Watch};
use serde_json::{Value, json};

/// The event that reports the end of the tunnel to this host.
#[track_caller]
fn end_of(watch: &Watch, host: &str) -> Value {
    let target = format!("{host}.example.com:443");
    let events = watch.events("connection").into_iter();
    let ends: Vec<Value> =
        events.filter(|event| event["request"]["target"] == target && event["course"].is_object()).collect();
    assert_eq!(ends.len(), 1, "{host} in\n{}", watch.trace);
    ends[0].clone()
}

#[test]
fn a_tunnel_is_followed_however_its_records_travel() {
    let cases = [
        ("split-headers", "tls-aborted", json!({"tls": "1.3", "progress": "certificate", "announced": true})),
        ("unread-certificate", "served", json!({"progress": "server-hello", "ending": "by-client"})),
        ("unsent-request", "served", json!({"progress": "used", "ending": "by-client"})),
        ("reset-in-record", "cut", json!({"sent": 418, "received": 906_358, "ending": "reset", "awaited": "transfer"})),
        ("tiny-records", "cut", json!({"ending": "closed", "awaited": "transfer"})),
        ("repeated-answer", "served", json!({"received": 2358, "ending": "closed", "awaited": null})),
        ("closed-before-hello", "cut", json!({"progress": "opened", "ending": "closed"})),
        ("plain-text", "served", json!({"tls": null, "progress": "used", "sent": 16, "received": 13})),
    ];
    let names: Vec<String> = cases.iter().map(|(host, ..)| host.replace('-', "_")).collect();
    let node = Node::start();
    let watch = node.watch(&format!("tunnels play {}", names.join(" ")));
    assert_eq!(watch.output, "");
    for (host, outcome, fields) in cases {
        let end = end_of(&watch, host);
        assert_eq!(end["outcome"], outcome, "{end}");
        for (name, value) in fields.as_object().unwrap() {
            assert_eq!(&end["course"][name], value, "{name} in {end}");
        }
    }
    assert_eq!(watch.report.total("connections"), names.len() as u64);
    assert!(!watch.trace.contains("CANARY"));
}

#[test]
fn only_an_exit_with_an_error_counts_as_a_failure() {
    let node = Node::start();
    let watch = node.watch("tunnels fail fine 0; tunnels fail fatal 128; tunnels fail interrupted 130; true");
    for (host, has_failed) in [("fine", false), ("fatal", true), ("interrupted", false)] {
        let end = end_of(&watch, host);
        assert_eq!(
            (&end["outcome"], end["course"]["process_failed"] == true),
            (&json!("tls-unused"), has_failed),
            "{end}"
        );
    }
}

#[test]
fn a_tunnel_that_outlasts_the_watch_is_reported_as_open() {
    let node = Node::start();
    let watch = node.watch("keep tunnels hold 127.0.0.1 1");
    let course = &end_of(&watch, "host0")["course"];
    assert_eq!((&course["ending"], &course["progress"]), (&json!("open"), &json!("used")));
}
