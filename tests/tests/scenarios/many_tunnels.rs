//! More open tunnels than the kernel follows.

use proxytrace_lab::{Node, Report};

#[test]
fn open_tunnels_hide_no_new_dial_and_those_not_followed_are_counted() {
    let node = Node::start();
    node.sh(r#"watch_start -w trace --format json -o report
         has_seen() { (($(grep -c '"outcome":"served"' trace) >= $1)); }
         hold_tunnels 54 await has_seen
         HTTPS_PROXY=$PROXY curl -s https://a.b.svc || true
         watch_stop || true"#);
    let report = Report::parse(&node.read("/tmp/report"));
    assert!(report.verdicts().iter().any(|verdict| verdict.contains("internal-via-proxy")), "{:?}", report.verdicts());
    assert_eq!(report.total("connections"), 54_001);
    let lost = node.sh(r#"grep '"type":"lost"' trace"#);
    let lost: Vec<serde_json::Value> = lost.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let sum = |field: &str| -> u64 { lost.iter().filter_map(|event| event[field].as_u64()).sum() };
    assert_eq!((sum("tunnels"), sum("connections"), sum("records")), (54_000 - 53_248, 0, 0));
}
