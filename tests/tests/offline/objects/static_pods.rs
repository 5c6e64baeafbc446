//! A static pod is `NAME-NODE`, and no other pod whose name starts like it.

use proxytrace_lab::Report;
use serde_json::json;

use super::Folder;

const MANIFEST: &str = "/etc/kubernetes/manifests/etcd.yaml";

/// The report of a program without a proxy that fails to reach the outside, on a node whose login has a proxy.
fn report(pod: &str, program: &str) -> Report {
    let proxy = json!({"variable": {"name": "HTTPS_PROXY", "value": "http://10.20.0.2:3128"}, "syntax": "shell",
                       "path": "/etc/profile.d/proxy.sh", "line": 1, "column": 1, "modified": 0});
    let events = [
        json!({"type": "header", "format": "proxytrace", "version": 1, "node": "node1"}),
        json!({"type": "settings", "consumer": {"kind": "shell", "name": "shell"}, "assignments": [proxy]}),
        json!({"type": "settings", "consumer": {"kind": "static-pod", "name": "kube-system/etcd"}, "assignments": [],
               "program": "etcd", "place_to_add": [MANIFEST, "manifest"]}),
        json!({"type": "process", "id": 1, "name": program, "client": "go", "pod": pod, "container": "main",
               "environment": {"variables": [], "completeness": "complete"}}),
        json!({"type": "connection", "time": 1, "elapsed": 20_000_000, "process": 1, "pid": 1, "outcome": "unanswered",
               "peer": "203.0.113.9:443", "name": "s3.example.com"}),
        json!({"type": "end", "time": 30_000_000}),
    ];
    let folder = Folder::new();
    folder.write("trace.jsonl", events.map(|event| format!("{event}\n")).concat());
    Report::parse(&folder.run("proxytrace report trace.jsonl --format json").stdout)
}

#[test]
fn a_backup_job_beside_etcd_is_its_own_workload() {
    let of_job = report("kube-system/etcd-backup-29000000-x2k4p", "rclone");
    assert_eq!(
        of_job.only("warning external-direct missing-setting rclone")["process"]["workload"],
        "cronjob/etcd-backup"
    );
    assert!(!of_job.0["plan"].to_string().contains(MANIFEST));
    assert!(report("kube-system/etcd-node1", "rclone").0["plan"].to_string().contains(MANIFEST));
}
