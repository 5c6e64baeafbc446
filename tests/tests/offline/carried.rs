//! What a segment carries from those before it, and steps of the wall clock in stored traces.

use std::fs;

use proxytrace_core::event::{End, Event};
use proxytrace_judge::{
    report::Format,
    trace::{self, anonymize::Anonymizer},
};
use proxytrace_lab::{Report, month::Month};
use serde_json::{Value, json};

use crate::traces::Render;
use crate::{running::Folder, scenarios::traces_in, traces::report};

/// The segment that would follow this recording, with no traffic of its own.
fn next_segment(trace: &[u8]) -> Vec<u8> {
    let model = &trace::Loader::default().load(trace, |_, _| {}).unwrap()[0].model;
    let (header, opening) = trace::next_segment(model, model.now);
    let end = Event::End(End { time: model.now, ..model.end.unwrap_or_default() });
    let events = [Event::Header(header)].into_iter().chain(opening).chain([end]);
    events.flat_map(|event| (serde_json::to_string(&event).unwrap() + "\n").into_bytes()).collect()
}

/// The errors and warnings that traffic has shown.
fn open_findings(trace: &[u8]) -> Vec<String> {
    let report = Report::parse(&report(trace).render(Format::Json));
    let is_open = |finding: &&Value| finding["severity"] != "note" && finding["basis"] != "predicted";
    let words = |finding: &Value| {
        let [severity, code, cause, process, last] =
            ["severity", "code", "cause", "process", "last_seen"].map(|name| &finding[name]);
        // A time is cut to the millisecond twice.
        format!("{severity} {code} {cause} {} {}", process["name"], &last.as_str().unwrap()[..16])
    };
    let mut findings: Vec<String> = report.findings().iter().filter(is_open).map(words).collect();
    findings.sort();
    findings
}

#[test]
fn each_recorded_scenario_keeps_its_open_findings_through_two_segments() {
    let mut total = 0;
    let mut changed = Vec::new();
    for path in traces_in("scenarios") {
        let whole = fs::read(&path).unwrap();
        let before = open_findings(&whole);
        let after = open_findings(&next_segment(&next_segment(&whole)));
        total += before.len();
        if before != after {
            changed.push(format!("{}\n{before:?}\n{after:?}\n", path.display()));
        }
    }
    assert!(changed.is_empty() && total > 100, "{total} findings\n{}", changed.concat());
}

#[test]
fn a_busy_node_carries_little_and_that_can_be_anonymized() {
    let mut whole = Vec::new();
    Month { days: 20, pods: 1000, seed: 4, has_faults: true }.write(&mut whole).unwrap();
    let next = next_segment(&whole);
    assert_eq!(open_findings(&next), open_findings(&whole));
    assert!(next.len() < 100_000, "{}", next.len());
    let mut anonymizer = Anonymizer::default();
    assert!(anonymizer.check(|| Ok(&next[..])).unwrap() >= 3);
    let mut text = String::new();
    let append = |event| {
        text += &serde_json::to_string(&event)?;
        Ok(())
    };
    anonymizer.each(&next[..], append).unwrap();
    assert!(text.contains("carried") && !text.contains("corp.example"), "{text}");
}

/// 2026-03-17 12:00 UTC.
const NOON: i64 = 1_773_748_800_000;
const MINUTE: i64 = 60_000_000;
const HOUR_IN_MILLISECONDS: i64 = 3_600_000;

fn header(clock: i64, segment: Value) -> Value {
    json!({"type": "header", "format": "proxytrace", "version": 1, "node": "n", "clock": clock, "segment": segment})
}

fn request(program: &str, id: u32, minute: i64, outcome: &str) -> [Value; 2] {
    let variables = json!([{"name": "HTTPS_PROXY", "value": "http://10.20.0.2:3128"}]);
    [
        json!({"type": "process", "id": id, "name": program, "pid": 9, "client": "go",
            "environment": {"variables": variables, "completeness": "complete"}}),
        json!({"type": "connection", "time": minute * MINUTE, "elapsed": 1, "process": id, "pid": 9,
            "peer": "10.20.0.2:3128", "outcome": outcome, "request": {"protocol": "connect", "target": "quay.io:443"}}),
    ]
}

fn lines(header: Value, events: &[Value], end: i64) -> String {
    let end = json!({"type": "end", "time": end * MINUTE});
    [header].iter().chain(events).chain([&end]).map(|event| format!("{event}\n")).collect()
}

fn write_segment(folder: &Folder, number: u32, hour: i64, minute: i64, text: String) {
    folder.write("text", text);
    let name = format!("proxytrace-{number:08}-20260317T{hour:02}{minute:02}00Z.jsonl.gz");
    assert_eq!(folder.run(&format!("mkdir -p f; gzip <text >f/{name}")).status, 0);
}

/// Each finding's program, with the hour and the minute at which it was last seen.
fn seen(folder: &Folder, arguments: &str) -> Vec<String> {
    let report = Report::parse(&folder.run(&format!("proxytrace report --format json {arguments}")).stdout);
    let words = |finding: &Value| {
        format!("{} {}", finding["process"]["name"].as_str().unwrap(), &finding["last_seen"].as_str().unwrap()[11..16])
    };
    report.findings().iter().map(words).collect()
}

#[test]
fn times_and_periods_go_by_the_clock_as_it_last_stood() {
    for hours in [3, -3] {
        let step = hours * HOUR_IN_MILLISECONDS;
        let hour = 12 + hours;
        let early = request("early", 0, 10, "auth-required");
        let late = request("late", 1, 50, "auth-required");
        let folder = Folder::new();
        let clock = json!({"type": "clock", "time": 30 * MINUTE, "step": step});
        folder.write("plain", lines(header(NOON, Value::Null), &[&early[..], &[clock], &late].concat(), 60));
        write_segment(&folder, 1, 12, 0, lines(header(NOON, json!({"run": NOON, "start": 0})), &early, 30));
        let second = header(NOON + step, json!({"run": NOON, "start": 30 * MINUTE}));
        write_segment(&folder, 2, hour, 30, lines(second, &late, 60));

        let [early, late] = [format!("early {hour:02}:10"), format!("late {hour:02}:50")];
        for input in ["plain", "f"] {
            let of = |flag: &str, minute| seen(&folder, &format!("{input} --{flag} 2026-03-17T{hour:02}:{minute:02}"));
            assert_eq!(seen(&folder, input), [&*early, &*late], "{input}");
            assert_eq!(of("since", 5), [&*early, &*late], "{input}");
            assert_eq!(of("since", 40), [&*late], "{input}");
            assert_eq!(of("until", 20), [&*early], "{input}");
            assert!(!folder.run(&format!("proxytrace report {input}")).stdout.contains("nothing was recorded"));
        }
        folder.refuses("proxytrace report --since 2026-03-17 - <plain", "clock was stepped");
    }
}

#[test]
fn a_short_segment_that_is_missing_or_damaged_is_a_gap() {
    let gaps = |harm: &str| {
        let folder = Folder::new();
        for number in 0..3 {
            let segment = json!({"run": NOON, "start": number * 1_000_000});
            let [process, mut served] = request("pull", 0, 0, "served");
            served["time"] = json!(number * 1_000_000);
            let end = json!({"type": "end", "time": (number + 1) * 1_000_000});
            let text = [header(NOON, segment), process, served, end].map(|event| format!("{event}\n")).concat();
            write_segment(&folder, number as u32 + 1, 12, 0, text);
        }
        folder.run(harm);
        Report::parse(&folder.run("proxytrace report --format json f").stdout).0["nodes"][0]["gap_names"].clone()
    };
    assert_eq!(gaps("true"), json!([]));
    assert_eq!(gaps("rm f/*01-*"), json!([]));
    assert_eq!(gaps("rm f/*02-*"), json!(["unwatched"]));
    assert_eq!(
        gaps("printf 'rubbish%.0s' {1..9} | dd of=$(ls f/*01-*) bs=1 seek=12 conv=notrunc"),
        json!(["unread-lines"])
    );
}
