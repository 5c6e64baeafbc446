//! Whatever a watch misses is a gap.

use proxytrace_lab::{Node, Report};
use serde_json::json;

use crate::files::*;

#[test]
fn a_watched_cgroup_that_is_removed_is_a_gap() {
    for afterwards in ["true", "in_unit app curl -sx $PROXY https://a.b.svc || true"] {
        let node = Node::start();
        node.sh("mkdir -p /sys/fs/cgroup/system.slice/app.service");
        let watch = node.watch_with(
            "--cgroup system.slice/app.service",
            &format!(
                "HTTPS_PROXY=$PROXY in_unit app curl -sko /dev/null https://registry.k8s.io
                 await rmdir /sys/fs/cgroup/system.slice/app.service; {afterwards}"
            ),
        );
        assert_eq!((watch.status, &watch.report.0["nodes"][0]["gap_names"]), (3, &json!(["hooks-detached"])));
        assert!(node.read("/tmp/err").contains("no longer attached"));
    }
}

/// Many files make each reading slow, so that processes start while the next one has to wait.
#[test]
fn a_part_of_a_password_is_not_recorded_before_its_file_is_read() {
    let node = Node::start();
    for number in 0..60 {
        write_manifest(&node, &format!("pod{number}"), &["--flag"; 300], &[]);
    }
    for (unit, name) in [("a", "HTTPS_PROXY"), ("b", "http_proxy"), ("c", "ALL_PROXY")] {
        let text = format!("[Service]\nEnvironment={name}=http://svc:P@ss.canary 1@proxy:3129\n");
        node.write(&format!("/etc/systemd/system/{unit}.service"), text);
    }
    let watch = node.watch(
        "cut=http://svc:P@ss.canary
         HTTPS_PROXY=$cut in_unit a curl -s https://k8s.gcr.io; sleep 0.1
         http_proxy=$cut in_unit b curl -s http://k8s.gcr.io; sleep 0.1
         ALL_PROXY=$cut in_unit c curl -s https://k8s.gcr.io",
    );
    assert_eq!(watch.events("process").iter().filter(|process| process["name"] == "curl").count(), 3);
    assert!(!(watch.trace + &watch.text).contains("canary"));
}

#[test]
fn a_full_disk_counts_all_that_was_not_written() {
    let node = Node::start();
    let output = node.sh(
        "mkdir disk; mount -t tmpfs -o size=64k tmpfs disk; watch_start -w disk/folder --keep 1M -o live.json --format json
         cat /dev/zero >disk/ballast 2>/dev/null || true
         until grep -q 'No space' err; do HTTPS_PROXY=127.0.0.1:7777 odd ask_many 300; sleep 0.3; done
         for _ in 1 2 3; do HTTPS_PROXY=127.0.0.1:7777 odd ask_many 100; sleep 1.6; done
         rm disk/ballast; await grep -q 'goes on$' err; watch_stop || true
         proxytrace report --format json disk/folder || (($? == 3))",
    );
    let recorded = Report::parse(&output);
    let made = Report::parse(&node.read("/tmp/live.json")).total("connections");
    // Each tunnel has one event for its opening, and one for its end.
    let told = recorded.total("connections") + recorded.total("lost_events").div_ceil(2);
    // The batch that filled the disk is counted whole, though a part of it was written.
    assert!((made..made + 320).contains(&told), "{told} of {made}");
}
