//! `report --hosts`, and its file in the hands of a real Squid.

use proxytrace_lab::Node;
use serde_json::{Value, json};

/// Prints the proxy's answer to each request.
const WORK: &str =
    "ask() { HTTPS_PROXY=$1 in_unit puller curl -sko /dev/null -w '%{http_connect} ' https://$2 || true; }
    work() { ask $1 registry.k8s.io; ask $1 registry.k8s.io; ask $1 203.0.113.10; ask $1 denied.outside.example; }";

#[test]
fn squid_lets_the_recorded_work_through_and_nothing_else() {
    let node = Node::start();
    let watch = node.watch(&format!(
        "{WORK}\nwork $PROXY; ask $PROXY a.b.svc; ask $PROXY 192.168.50.10
         curl -sm 0.3 https://mirror.example.com || true; curl -4s https://hidden.outside.example || true"
    ));
    assert!(watch.output.starts_with("200 200 200 403"), "{}", watch.output);
    let list: Value = serde_json::from_str(&node.sh("proxytrace report --hosts --format json trace.jsonl")).unwrap();
    let row = |row: &Value| json!([row["host"], row["ports"], row["allowed"], row["refused"], row["direct_failed"]]);
    let rows: Vec<Value> = list["hosts"].as_array().unwrap().iter().map(row).collect();
    let expected = json!([
        ["203.0.113.10", [443], 1, 0, 0],
        ["denied.outside.example", [443], 0, 1, 0],
        ["hidden.outside.example", [], 0, 0, 1],
        ["mirror.example.com", [443], 0, 0, 1],
        ["registry.k8s.io", [443], 2, 0, 0],
    ]);
    assert_eq!(json!(rows), expected);
    assert_eq!(list["hosts"][0]["needed_by"], json!(["curl in puller.service"]));

    let acl = node.sh("proxytrace report --hosts=squid trace.jsonl");
    node.outside(&format!(
        r#"cd /dev/shm; cat >needed.acl <<'END'
{acl}
END
        {{ grep -v '^http_\|^auth_\|^acl ' squid.conf; echo 'http_port 3130'
          sed -n 's,/etc/squid,/dev/shm,; s/^#   //p' needed.acl; echo 'http_access deny all'; }} >strict.conf
        squid -N -n strict -f strict.conf >/dev/null 2>&1 &
        until (: </dev/tcp/10.20.0.2/3130) 2>/dev/null; do kill -0 $!; sleep 0.05; done"#
    ));
    let again = node.sh(&format!("{WORK}\nwork 10.20.0.2:3130; ask 10.20.0.2:3130 www.example.com"));
    assert_eq!(again, "200 200 200 200 403 ");
}
