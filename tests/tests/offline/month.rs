//! A short version of the month that `cargo xtask bench` reports on. It still fills the tables several times.

use proxytrace_judge::{
    report::Format,
    trace::{self, anonymize::Anonymizer},
};
use proxytrace_lab::month::{Month, PLANTED};

use crate::traces::Render;

fn made_up(month: Month) -> Vec<u8> {
    let mut trace = Vec::new();
    month.write(&mut trace).unwrap();
    trace
}

fn json(trace: &[u8]) -> proxytrace_lab::Report {
    proxytrace_lab::Report::parse(&crate::traces::report(trace).render(Format::Json))
}

#[test]
fn a_long_run_reports_exactly_its_planted_faults() {
    let trace = made_up(Month { days: 30, pods: 6000, seed: 1, has_faults: true });
    let recordings = trace::Loader::default().load(&trace[..], |_, _| {}).unwrap();
    let model = &recordings[0].model;
    assert!(model.counts.connections > 50_000 && model.connections.len() < 9000);
    let report = proxytrace_lab::Report::parse(&proxytrace_judge::judge::recordings(recordings).render(Format::Json));
    assert_eq!(report.verdicts(), PLANTED);
    let days: Vec<&str> =
        report.findings().iter().map(|finding| &finding["first_seen"].as_str().unwrap()[..10]).collect();
    assert_eq!(days[..3], ["2026-05-28", "2026-06-12", "2026-06-27"]);
    // The rest are the two kinds of blip.
    assert!(report.findings().len() == 5 && report.total("resolved") == 2, "{:#}", report.0["findings"]);
    assert_eq!(report.total("overflowed"), 0);
}

#[test]
fn what_was_judged_before_it_was_forgotten_leaves_no_doubt() {
    let report = json(&made_up(Month { days: 10, pods: 3000, seed: 2, has_faults: false }));
    report.assert_healthy();
    assert_eq!(report.outcome(), "clean");
}

#[test]
fn replicas_are_still_replicas_once_anonymized() {
    let trace = made_up(Month { days: 2, pods: 300, seed: 3, has_faults: true });
    assert!(Anonymizer::default().check(|| Ok(&trace[..])).unwrap() > PLANTED.len());
}

#[test]
fn many_merged_nodes_keep_the_faults_of_the_last() {
    let nodes = (0..150).map(|seed| made_up(Month { days: 1, pods: 30, seed, has_faults: seed == 149 }));
    let report = json(&nodes.collect::<Vec<_>>().concat());
    assert_eq!(report.verdicts(), PLANTED);
    assert_eq!(report.findings()[0]["nodes"], serde_json::json!(["node149"]));
    assert!(report.0["plan"]["notes"].to_string().contains("only some of the nodes"));
}
