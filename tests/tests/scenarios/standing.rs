//! An alert stands as long as its fault: through restarts of the watch, deleted segments and steps of the clock.

use proxytrace_lab::{Node, Report, repository};
use serde_json::Value;

use crate::files::*;

const SHELL: &str = r#"
    metrics() { curl -sm 20 127.0.0.1:9793/metrics; }
    has() { metrics | grep -E -- "$1"; }
    lacks() { local all; all=$(metrics); grep -q 'hooks_live 1' <<<"$all" && ! grep -E -- "$1" <<<"$all"; }
    start() { watch_start -w folder --keep "${KEEP-1M}" --metrics 127.0.0.1:9793 "$@"; }
    stop() { watch_stop || (($? != 2)); }
    crash() { kill -9 $TRACER; wait $TRACER 2>/dev/null || true; }
    recorded() { { proxytrace report folder || true; } | grep -- "$1"; }
    job() { in_unit job env $(unit_variables $JOB) curl -sko /dev/null https://registry.k8s.io || true; }
    pull() { in_unit containerd env $(unit_variables $DROP_IN 2>/dev/null) containerd get -timeout 4s "$@" >/dev/null || true; }
    set_clock() { echo "$1" >clock.new; mv clock.new clock; }
    faked() {
        LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketimeMT.so.1) FAKETIME_TIMESTAMP_FILE=/tmp/clock \
            FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1 "$@"
    }
    go_as containerd"#;
const JOB: &str = "/etc/systemd/system/job.service.d/proxy.conf";
const AUTH: &str = r#"'^proxytrace_findings\{.*code="proxy-auth".*workload="job.service"'"#;

fn sh(node: &Node, script: &str) -> String {
    node.sh(&format!("JOB={JOB} DROP_IN={DROP_IN}\n{SHELL}\n{script}"))
}

/// Its job has no login for the proxy.
fn node_with_job() -> Node {
    let node = Node::start();
    node.write(JOB, drop_in(&[("HTTPS_PROXY", "http://proxy.corp.example:3129")]));
    node
}

const MEND_JOB: &str = "sed -i 's|:3129|:3128|' $JOB";

fn report(node: &Node, command: &str) -> Report {
    Report::parse(&sh(node, &format!("{command} --format json || (($? != 2))")))
}

fn open(report: &Report) -> Vec<&Value> {
    report.findings().iter().filter(|finding| finding["severity"] != "note").collect()
}

#[test]
fn a_finding_outlasts_restarts_and_still_resolves() {
    let node = node_with_job();
    let series = sh(
        &node,
        &format!(
            "start; job; job; await has {AUTH}; has last_seen.*job; await recorded proxy-auth; crash
             start; has {AUTH} >/dev/null; await recorded proxy-auth; crash
             start; crash
             start; stop
             start --format json -o live.json; has last_seen.*job; has 'persists.*job.* 1' >/dev/null; stop"
        ),
    );
    let seen: Vec<&str> = series.lines().collect();
    assert!(seen.len() == 2 && seen[0] == seen[1], "{series}");
    let live = Report::parse(&node.read("/tmp/live.json"));
    assert_eq!(live.findings()[0]["count"], 2);
    assert_eq!(open(&report(&node, "proxytrace report folder")), open(&live));
    assert_eq!(open(&report(&node, "proxytrace report $(ls folder/* | tail -1)")), open(&live));
    assert!(
        live.0["nodes"][0]["seconds"].as_f64()
            < report(&node, "proxytrace report folder").0["nodes"][0]["seconds"].as_f64()
    );

    sh(&node, &format!("start; has {AUTH}; {MEND_JOB}; job; await lacks {AUTH}; stop; start; lacks {AUTH}; stop"));
    report(&node, "proxytrace report folder").assert_healthy();
}

#[test]
fn a_finding_outlasts_its_segment() {
    let node = node_with_job();
    sh(
        &node,
        &format!(
            "KEEP=32K; start; job; await has {AUTH}
             while [ -e folder/*-00000001-* ]; do HTTPS_PROXY=127.0.0.1:7777 odd ask_many 1000; done
             stop; start --format json -o live.json; has {AUTH}; stop"
        ),
    );
    let live = Report::parse(&node.read("/tmp/live.json"));
    assert_eq!(live.findings()[0]["process"]["unit"], "job.service");
    assert_eq!(open(&report(&node, "proxytrace report folder")), open(&live));
}

#[test]
fn a_fault_that_is_mended_while_the_watch_is_down_is_resolved_at_its_start() {
    let node = Node::start();
    node.write(JOB, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]));
    sh(
        &node,
        &format!(
            r#"go_as agent web
            start
            in_unit job env $(unit_variables $JOB) agent get https://10.96.0.1 >/dev/null || true
            in_pod shop/web-7d9f8c6b54-x2k4p env HTTPS_PROXY=$PROXY web get https://a.b.svc >/dev/null || true
            await has 'findings.*job.service'; await has 'findings.*deployment/web'; stop
            start; has 'findings.*job.service'; has 'findings.*deployment/web'; stop
            sed -i 's|NO_PROXY=localhost|NO_PROXY={WHOLE_LIST}|' $JOB
            keep in_unit job env $(unit_variables $JOB) agent idle
            keep in_pod shop/web-66bc5c957d-bcdfg env HTTPS_PROXY=$PROXY NO_PROXY={WHOLE_LIST} web idle
            start; lacks '^proxytrace_findings'; stop"#
        ),
    );
    let replayed = report(&node, "proxytrace report folder");
    assert_eq!((replayed.verdicts().len(), replayed.total("resolved")), (0, 2));
}

#[test]
fn a_job_whose_file_is_mended_is_resolved_unless_it_still_runs() {
    let node = node_with_job();
    sh(
        &node,
        &format!(
            "go_as agent; start
             keep in_unit job env $(unit_variables $JOB) agent idle; held=$(cat kept)
             in_unit job env $(unit_variables $JOB) agent get https://registry.k8s.io 2>/dev/null || true
             await has {AUTH}; stop; {MEND_JOB}
             start; has {AUTH}; stop; kill $held; await [ ! -e /proc/$held/exe ]
             start; lacks {AUTH}; stop"
        ),
    );
    let replayed = report(&node, "proxytrace report folder");
    assert_eq!((replayed.verdicts().len(), replayed.total("resolved")), (0, 1));
}

#[test]
fn an_edit_of_another_setting_leaves_the_alert_standing() {
    let persists = "'^proxytrace_finding_persists.*job.service.* 1$'";
    sh(
        &node_with_job(),
        &format!(
            "start; job; await has {persists}; stop
             echo 'Environment=NO_PROXY=a.example' >>$JOB
             start; await has {persists}; stop"
        ),
    );
}

#[test]
fn a_faulty_pod_that_outlives_its_rollout_is_open_again_at_the_next_start() {
    let node = Node::start();
    sh(
        &node,
        &format!(
            "go_as web; old() {{ in_pod shop/web-7d9f8c6b54-x2k4p env HTTPS_PROXY=$PROXY web \"$@\"; }}
             new() {{ in_pod shop/web-66bc5c957d-bcdfg env HTTPS_PROXY=$PROXY NO_PROXY={WHOLE_LIST} web \"$@\"; }}
             start; keep old idle; held=$(cat kept)
             old get https://a.b.svc >/dev/null || true; await has 'findings.*deployment/web'
             keep new idle; new get https://registry.k8s.io
             await lacks '^proxytrace_findings'; stop
             start; has 'findings.*deployment/web'; stop; kill $held; await [ ! -e /proc/$held/exe ]
             start; lacks '^proxytrace_findings'; stop"
        ),
    );
    assert_eq!(report(&node, "proxytrace report folder").verdicts().len(), 0);
}

#[test]
fn the_proxy_is_still_known_when_its_only_file_is_lost() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]));
    sh(
        &node,
        r#"start; pull https://registry.k8s.io; stop
        rm $DROP_IN; start; stop; date -u +%FT%T.%3NZ >between
        start --format json -o live.json; pull https://registry.k8s.io
        await has '^proxytrace_findings.*external-direct.*severity="error".*containerd'; stop"#,
    );
    let live = Report::parse(&node.read("/tmp/live.json"));
    let finding = live.only("error external-direct missing-setting containerd");
    assert!(finding["fix"].to_string().contains(PROXY), "{finding:#}");
    assert_eq!(open(&report(&node, "proxytrace report folder")), open(&live));
    assert_eq!(report(&node, "proxytrace report folder --since $(cat between)").verdicts(), live.verdicts());
}

/// The watch that wrote this segment was killed, and carried nothing.
#[test]
fn a_folder_of_the_first_release_gives_its_open_finding() {
    let node = Node::start();
    let name = "proxytrace-00000001-20261227T103712Z.jsonl.gz";
    node.write(
        &format!("/tmp/folder/{name}"),
        std::fs::read(repository().join("tests/data/segments").join(name)).unwrap(),
    );
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]));
    sh(
        &node,
        &format!(
            r#"fault='^proxytrace_findings.*internal-via-proxy.*severity="error".*containerd'
            start; has $fault; stop; rm folder/{name}; start; has $fault
            sed -i 's|NO_PROXY=localhost|NO_PROXY={WHOLE_LIST}|' $DROP_IN
            pull https://registry.k8s.io; await lacks ^proxytrace_findings; stop"#
        ),
    );
}

#[test]
fn a_folder_of_rubbish_does_not_keep_the_watch_from_starting() {
    let node = node_with_job();
    sh(
        &node,
        &format!(
            "start; job; await has {AUTH}; stop
             head -c 300 /dev/urandom >folder/proxytrace-00000002-20260101T000000Z.jsonl.gz
             head -c 200 folder/*-00000001-* >folder/proxytrace-00000003-20260101T000000Z.jsonl.gz
             start; has {AUTH}; stop"
        ),
    );
}

#[test]
fn metrics_segments_and_periods_follow_steps_of_the_clock() {
    for (offset, seconds) in [("+3h", 10_800), ("-3h", -10_800)] {
        let node = node_with_job();
        let output = sh(
            &node,
            &format!(
                r#"is_recent() {{
                    seen=$(has "last_seen.*$2") && age=$(($(date +%s) + $1 - ${{seen##* }})) && ((0 <= age && age < 200))
                }}
                set_clock +0; faked start; job; await is_recent 0 job
                set_clock {offset}; await is_recent {seconds} job
                HTTPS_PROXY=$PROXY in_unit app curl -s https://a.b.svc || true; await is_recent {seconds} app; stop
                named=$(ls folder | tail -1 | sed -E 's/.*-(.{{8}})T(..)(..)(..)Z.*/\1 \2:\3:\4/')
                echo $(($(date +%s) + {seconds} - $(date -ud "$named" +%s)))"#
            ),
        );
        assert!((0..200).contains(&output.trim().parse::<i64>().unwrap()), "the newest segment's age: {output}");
        assert_eq!(report(&node, "faked proxytrace report folder --since 2h").verdicts().len(), 2);
        assert_eq!(report(&node, "faked proxytrace report folder --until 1h").verdicts().len(), 0);

        // The clock is put right again while no watch runs.
        sh(
            &node,
            "start; age=$(($(date +%s) - $(has last_seen.*job | cut -d' ' -f2))); ((0 <= age && age < 200)); stop",
        );
        assert_eq!(report(&node, "proxytrace report folder --since 2h").verdicts().len(), 2);
    }
}

#[test]
fn a_finding_persists_while_its_setting_is_on_the_node_and_a_gap_is_a_series() {
    let node = node_with_job();
    node.write("/etc/docker/daemon.json", "{\"proxies\": ");
    node.write("/etc/systemd/system/docker.service", "[Service]\nExecStart=/usr/bin/dockerd\n");
    sh(
        &node,
        &format!(
            r#"start; job
            in_pod shop/web-7d9f8c6b54-x2k4p env HTTPS_PROXY=$PROXY curl -s https://a.b.svc || true
            HTTPS_PROXY=$PROXY in_unit once curl -s https://denied.outside.example || true
            await has 'persists.*job.* 1'; await has 'persists.*deployment/web.* 1'; await has 'persists.*once.* 0'
            has '^proxytrace_gaps.*unread-file.* 1'; lacks cut-recording
            rm -r /var/log/pods/shop_* /etc/docker/daemon.json; {MEND_JOB}
            in_unit new curl -s 127.0.0.1:1 || true # A new unit has the files read at once.
            await has 'persists.*job.* 0'; await has 'persists.*deployment/web.* 0'; await lacks unread-file; stop"#
        ),
    );
}
