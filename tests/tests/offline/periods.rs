//! `--since` and `--until`, and segments that are joined.

use proxytrace_lab::{
    Report,
    month::{Month, PLANTED},
    repository,
};
use serde_json::{Value, json};

use crate::running::Folder;

/// 2026-03-17 12:00 UTC.
const NOON: i64 = 1_773_748_800_000;
const MINUTE: i64 = 60_000_000;

fn report(folder: &Folder, arguments: &str) -> Report {
    Report::parse(&folder.run(&format!("proxytrace report --format json {arguments}")).stdout)
}

/// Of a watch that began so many minutes after noon. Its one program asks for these targets, each at a minute.
fn segment(run: i64, minutes: (i64, i64), program: &str, requests: &[(i64, &str, &str)]) -> String {
    let clock = NOON + run * 60_000;
    let variables = json!([{"name": "HTTPS_PROXY", "value": "http://10.20.0.2:3128"}]);
    let mut events = vec![
        json!({"type": "header", "format": "proxytrace", "version": 1, "node": "n", "clock": clock,
            "segment": {"run": clock, "start": minutes.0 * MINUTE}}),
        json!({"type": "process", "id": 0, "name": program, "pid": 9, "started": clock, "client": "go",
            "environment": {"variables": variables, "completeness": "complete"}}),
    ];
    events.extend(requests.iter().map(|(minute, target, outcome)| {
        json!({"type": "connection", "time": minute * MINUTE + 100_000 * i64::from(*outcome == "served"), "elapsed": 1,
            "process": 0, "pid": 9, "peer": "10.20.0.2:3128", "outcome": outcome,
            "request": {"protocol": "connect", "target": target}})
    }));
    events.push(json!({"type": "end", "time": minutes.1 * MINUTE}));
    events.iter().map(|event: &Value| format!("{event}\n")).collect()
}

fn write(folder: &Folder, number: u32, time: &str, text: String) {
    folder.write("text", text);
    let name = format!("proxytrace-{number:08}-20260317T{time}00Z.jsonl.gz");
    assert_eq!(folder.run(&format!("mkdir -p f; gzip <text >f/{name}")).status, 0);
}

/// A refusal at 12:10 that ends at 12:40, no watch from 13:00 to 14:00, and another program's fault at 14:10.
fn afternoon() -> Folder {
    let folder = Folder::new();
    write(&folder, 1, "1200", segment(0, (0, 30), "pull", &[(10, "quay.io:443", "denied")]));
    write(&folder, 2, "1230", segment(0, (30, 60), "pull", &[(40, "quay.io:443", "served")]));
    write(&folder, 3, "1400", segment(120, (0, 30), "push", &[(10, "a.b.svc:443", "denied")]));
    folder
}

#[test]
fn segments_are_one_node_across_a_restart() {
    let whole = report(&afternoon(), "f");
    assert_eq!(whole.only("error internal-via-proxy missing-setting push")["first_seen"], "2026-03-17T14:10:00.000Z");
    assert!(whole.findings()[1]["resolved"] == true && whole.findings()[1]["process"]["name"] == "pull");
    assert!(whole.0["nodes"].to_string().contains("nothing was recorded for 1h of"), "{:#}", whole.0);
}

#[test]
fn a_period_is_judged_as_it_stood_and_is_no_all_clear_where_nothing_was_recorded() {
    let folder = afternoon();
    let of = |since: &str, until: &str| {
        report(&folder, &format!("f --since '2026-03-17 {since}' --until '2026-03-17 {until}'"))
    };
    assert_eq!(of("12:00", "12:20").findings()[0]["resolved"], false);
    assert_eq!(of("12:10", "12:10:00.001").total("connections"), 1);
    assert_eq!(of("12:20", "12:50").outcome(), "clean");
    for (since, until) in [("12:20", "13:30"), ("13:10", "13:20"), ("09:00", "10:00"), ("18:00", "19:00")] {
        let report = of(since, until);
        assert_eq!((report.outcome(), report.findings().len()), ("inconclusive", 0), "{since}");
    }
    let hosts =
        |since| folder.run(&format!("proxytrace report --hosts f --since 2026-03-17T{since} | tail -n +2")).stdout;
    assert!(
        hosts("12:00").contains("1 allowed, 1 undecided") && !hosts("12:20").contains("undecided"),
        "{}",
        hosts("12:00")
    );
}

#[test]
fn a_retry_that_the_period_cuts_off_still_excuses() {
    let folder = Folder::new();
    write(&folder, 1, "1200", segment(0, (0, 30), "pull", &[(10, "a.io:443", "denied"), (10, "a.io:443", "served")]));
    assert_eq!(report(&folder, "f --until 2026-03-17T12:10").findings().len(), 0);
}

#[test]
fn a_damaged_or_missing_segment_spares_the_others() {
    for harm in
        ["rm $file", "truncate -s 150 $file", "printf 'rubbish%.0s' {1..9} | dd of=$file bs=1 seek=40 conv=notrunc"]
    {
        let folder = afternoon();
        folder.run(&format!("file=$(ls f/*02-*); {harm}"));
        let report = report(&folder, "f");
        assert_eq!(report.verdicts().len(), 2, "{harm}");
        assert!(report.0["nodes"].to_string().contains("nothing was recorded for 1h 30m"), "{harm}: {:#}", report.0);
    }
}

/// Its first watch was killed, and the fault was mended before the second.
#[test]
fn the_stored_folder_opens_whole() {
    let stored = repository().join("tests/data/segments");
    let report = report(&Folder::new(), &format!("'{}'", stored.display()));
    assert_eq!((report.outcome(), report.total("connections"), report.total("resolved")), ("clean", 152, 1));
    assert!(!report.0["nodes"].to_string().contains("skipped"));
}

#[test]
fn a_segment_that_is_cut_short_is_no_all_clear_alone() {
    let folder = afternoon();
    assert_eq!(report(&folder, "f/*02-*").outcome(), "clean");
    folder.run("truncate -s -12 f/*02-*");
    assert_eq!(report(&folder, "f/*02-*").outcome(), "inconclusive");
}

#[test]
fn a_day_of_a_plain_trace_has_only_its_own_fault() {
    let mut trace = Vec::new();
    Month { days: 30, pods: 300, seed: 1, has_faults: true }.write(&mut trace).unwrap();
    let folder = Folder::new();
    folder.write("month", trace);
    for (period, planted) in
        ["--until 2026-06-01", "--since 2026-06-10 --until 2026-06-14", "--since 2026-06-20"].iter().zip(PLANTED)
    {
        let report = report(&folder, &format!("month {period}"));
        assert_eq!((report.verdicts(), report.total("overflowed")), (vec![planted.to_owned()], 0));
    }
}
