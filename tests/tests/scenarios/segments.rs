//! `-w FOLDER --keep SIZE`, and `report` of that folder.

use proxytrace_lab::{Node, Report};
use serde_json::Value;

use crate::files::*;

const FAULT: &str = "HTTPS_PROXY=$PROXY in_unit app curl -s https://a.b.svc || true";

fn report(node: &Node, arguments: &str) -> Report {
    let output = node.run(&format!("proxytrace report --format json {arguments}"));
    assert!(output.status != 2 && output.stderr.is_empty(), "{output:?}");
    Report::parse(&output.stdout)
}

fn segments(node: &Node) -> Vec<String> {
    node.sh("ls folder/proxytrace-0*Z.jsonl.gz").lines().map(str::to_owned).collect()
}

#[test]
fn the_oldest_segments_go_and_each_other_opens_alone() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]));
    let strangers = "notes trace.jsonl.gz proxytrace-1.jsonl.gz proxytrace-00000001-20200101T000000Z.jsonl.gz.saved";
    node.sh(&format!(
        "mkdir folder; cd folder; for name in {strangers}; do echo mine >$name; done; cd ..
         watch_start -w folder --keep 24K; {FAULT}
         HTTPS_PROXY=127.0.0.1:7777 odd ask_many 3000; watch_stop || true"
    ));
    assert_eq!(node.sh(&format!("cd folder; cat {strangers}")), "mine\n".repeat(4));
    let size: u64 = node.sh("cat folder/proxytrace-0*Z.jsonl.gz | wc -c").trim().parse().unwrap();
    assert!((16 << 10..=24 << 10).contains(&size), "{size}");
    let names = segments(&node);
    assert!(names.len() > 3 && !names[0].contains("-00000001-"), "{names:?}");
    assert_eq!(node.sh("stat -c %a folder/proxytrace-0*Z.jsonl.gz | sort -u"), "600\n");

    let parts: Vec<Report> = names.iter().map(|name| report(&node, name)).collect();
    for part in &parts {
        assert_eq!(part.total("overflowed"), 0);
        assert_eq!(part.findings()[0]["process"]["unit"], "app.service");
        assert_eq!(part.findings()[1]["settings"][0]["path"], DROP_IN);
        assert!(!part.0["nodes"].to_string().contains("cut"), "{:#}", part.0);
    }
    let whole = report(&node, "folder");
    assert_eq!(whole.0["nodes"].as_array().unwrap().len(), 1);
    assert_eq!(whole.total("connections"), parts.iter().map(|part| part.total("connections")).sum::<u64>());
    assert_eq!(report(&node, "folder/proxytrace-0*Z.jsonl.gz").0, whole.0);
}

#[test]
fn a_folder_gives_the_live_findings_and_counts_what_it_does_not_list() {
    let node = Node::start();
    node.write("/etc/resolv.conf", "nameserver 10.20.0.53\nsearch a.example b.example\noptions ndots:5\n");
    node.sh(&format!(
        "watch_start -w folder --keep 100M --format json -o live.json
         {FAULT}; HTTPS_PROXY=$PROXY odd be_busy 3; curl -s 203.0.113.11 || true; watch_stop || true"
    ));
    let (live, replayed) = (Report::parse(&node.read("/tmp/live.json")), report(&node, "folder"));
    assert_eq!(replayed.findings(), live.findings());
    assert_eq!(replayed.0["summary"], live.0["summary"]);
    assert!(live.total("connections") > 600 && live.verdicts().len() == 2, "{:?}", live.verdicts());
    node.sh("watch_start -w other --keep 100M; odd dial_many 5000; watch_stop");
    assert_eq!(report(&node, "other").total("connections"), 5000);
    let lines: u32 = node.sh("zcat other/* | grep -c '\"connection\"'").trim().parse().unwrap();
    assert!(lines < 10, "{lines}");

    node.sh("proxytrace anonymize folder -w public.jsonl; ! grep corp.example public.jsonl");
    assert_eq!(report(&node, "public.jsonl").0["summary"], live.0["summary"]);
}

#[test]
fn a_killed_watch_loses_at_most_a_second_and_the_next_carries_on() {
    let node = Node::start();
    node.sh(&format!(
        "watch_start -w folder --keep 1M; odd dial_many 300; {FAULT}; sleep 1
         seen() {{ proxytrace report folder | grep '301 connections'; }}; await seen
         kill -9 $TRACER; sleep 1; date -u +%FT%T.%3NZ >between
         watch_start -w folder --keep 1M; HTTPS_PROXY=$PROXY in_unit other curl -s https://denied.outside.example || true
         watch_stop || true"
    ));
    assert_eq!(segments(&node).len(), 2);
    let names = |arguments: &str| -> Vec<Value> {
        report(&node, arguments).findings().iter().map(|finding| finding["process"]["unit"].clone()).collect()
    };
    assert_eq!(names("folder"), ["app.service", "other.service"]);
    assert_eq!(names("folder --since 1h"), ["app.service", "other.service"]);
    assert_eq!(names("folder --since $(cat between)"), ["other.service"]);
    assert_eq!(names("folder --until $(cat between)"), ["app.service"]);
    assert_eq!(report(&node, "folder").total("connections"), 302);
    assert!(node.run("proxytrace report folder").stdout.contains("nothing was recorded for"));
}

#[test]
fn the_recording_goes_on_after_a_full_disk_and_a_deleted_folder() {
    let node = Node::start();
    let output = node.sh(&format!(
        "mkdir disk; mount -t tmpfs -o size=64k tmpfs disk; watch_start -w disk/folder --keep 1M
         cat /dev/zero >disk/ballast || true
         until grep -q 'No space' err; do HTTPS_PROXY=127.0.0.1:7777 odd ask_many 300; sleep 0.3; done
         rm disk/ballast; await grep -q 'goes on$' err
         proxytrace report --format json disk/folder || (($? == 3))
         rm -r disk/folder; odd dial_many 1; is_back() {{ odd dial_many 1; [ $(grep -c 'goes on$' err) = 2 ]; }}; await is_back
         {FAULT}; watch_stop || (($? == 1))"
    ));
    let gapped = Report::parse(&output);
    assert!(gapped.total("lost_events") > 0 && gapped.outcome() == "inconclusive", "{output}");
    assert_eq!(report(&node, "disk/folder").verdicts(), ["error internal-via-proxy missing-setting curl"]);
}

#[test]
fn a_folder_that_cannot_be_used_is_refused() {
    let node = Node::start();
    node.sh("echo mine >file; mkdir empty fixed; mount -t tmpfs -o ro tmpfs fixed; watch_start -w taken --keep 1M");
    for (arguments, cause) in [
        ("-w taken --keep 1M", "another proxytrace records there"),
        ("-w file --keep 1M", "not a directory"),
        ("-w fixed --keep 1M", "Read-only"),
        ("-w - --keep 1M", "give -w a folder"),
        ("--keep 1M", "--write"),
        ("-w empty --force", "--keep SIZE"),
        ("report empty", "without segments"),
        ("report taken --since 1h --until 2h", "--since is not before --until"),
        ("report taken --since tuesday", "write an age"),
    ] {
        let output = node.run(&format!("proxytrace {arguments}"));
        assert!(output.status == 2 && output.stderr.contains(cause), "{arguments}: {output:?}");
    }
    assert_eq!(node.read("/tmp/file"), "mine\n");
}
