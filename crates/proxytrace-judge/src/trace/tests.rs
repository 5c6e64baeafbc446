//! Thinning leaves the findings and the totals as they were, on seeded traffic.

use fastrand::Rng;
use proxytrace_core::event::{Event, Micros};
use serde_json::{Value, json};

use super::Thinning;
use crate::{diagnose::diagnose, model::Model};

const BATCH: Micros = 600_000;
const PROCESSES: u32 = 3;

fn event(value: Value) -> Event {
    serde_json::from_value(value).unwrap()
}

fn node() -> Vec<Event> {
    let variables =
        json!([{"name": "HTTPS_PROXY", "value": "http://10.20.0.2:3128"}, {"name": "NO_PROXY", "value": "*"}]);
    let process = |id| {
        event(json!({"type": "process", "id": id, "name": format!("app{id}"), "client": "go",
            "environment": {"variables": variables, "completeness": "complete"}}))
    };
    (0..PROCESSES).map(process).collect()
}

/// A search list and a dial. Each host fails in one of several ways, with the chance that it has just now.
fn step(random: &mut Rng, time: Micros, chances: &[f32]) -> Vec<Event> {
    let process = random.u32(..PROCESSES);
    let host = random.usize(..chances.len());
    let name = format!("h{host}.example.com");
    let lookup = |offset, name: &str, answer| {
        event(
            json!({"type": "lookup", "time": time + offset, "elapsed": 10, "process": process, "pid": 1, "name": name,
            "resolver": "10.96.0.10", "answer": answer}),
        )
    };
    let dial = |offset, peer: String, outcome| {
        event(json!({"type": "connection", "time": time + offset, "elapsed": 10, "process": process, "pid": 1,
            "peer": peer, "name": name, "outcome": outcome}))
    };
    let address = format!("203.0.113.{host}:443");
    let mut events = vec![lookup(0, &format!("{name}.svc.cluster.local"), "no-such-name")];
    let has_failed = random.f32() < chances[host];
    events.push(lookup(
        100,
        &name,
        if has_failed && host < 2 { ["no-such-name", "server-failure"][host] } else { "resolved" },
    ));
    match host {
        _ if !has_failed => events.push(dial(200, address, "connected")),
        0 | 1 => {}
        2 => events.push(dial(200, address, "refused")),
        3 => events.extend([dial(200, "[2001:db8::3]:443".to_owned(), "no-route"), dial(300, address, "connected")]),
        _ => events.push(dial(200, address, "unanswered")),
    }
    events
}

fn findings(model: &Model) -> Vec<String> {
    let words = |finding: &crate::diagnose::Finding| {
        let mut targets = finding.targets.clone();
        targets.sort();
        format!(
            "{:?}",
            (finding.code, finding.severity, finding.resolved, &finding.process.name, targets, finding.count)
        )
    };
    let mut all: Vec<String> = diagnose(model).findings().map(words).collect();
    all.sort();
    all
}

#[test]
fn thinned_traffic_gives_the_same_findings_and_totals() {
    let (mut events, mut lines, mut found) = (0, 0, 0);
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let mut whole: Model = node().into_iter().collect();
        let mut thinned: Model = node().into_iter().collect();
        let mut thinning = Thinning::default();
        let mut chances = [0.0; 6];
        for number in 1..=150 {
            if random.u8(..12) == 0 {
                chances = [0.0; 6];
                chances[random.usize(..6)] = random.choice([0.0, 0.03, 0.4, 1.0]).unwrap();
            }
            let times = (0..6).map(|index| (number - 1) * BATCH + index * 50_000);
            let batch: Vec<Event> = times.flat_map(|time| step(&mut random, time, &chances)).collect();
            events += batch.len();
            batch.iter().for_each(|event| _ = whole.add(event.clone()));
            for line in thinning.thin(batch, number * BATCH) {
                lines += 1;
                thinned.add(line);
            }
            assert_eq!(thinned.counts.connections, whole.counts.connections);
        }
        thinning.release_all().into_iter().for_each(|line| _ = thinned.add(line));
        assert_eq!(thinned.counts, whole.counts, "seed {seed}");
        assert_eq!(findings(&thinned), findings(&whole), "seed {seed}");
        found += findings(&whole).len();
    }
    assert!(found > 30 && lines < events / 3, "{found} findings, {lines} lines of {events} events");
}

#[test]
fn a_flood_of_new_routes_is_counted_too() {
    let dial = |port: u32| {
        event(json!({"type": "connection", "time": 1, "elapsed": 1, "process": 0, "pid": 1,
            "peer": format!("10.0.0.1:{port}"), "outcome": "connected"}))
    };
    let lines = Thinning::default().thin((1..=5000).map(dial).collect(), BATCH);
    assert!(lines.len() < 1100);
    assert_eq!(node().into_iter().chain(lines).collect::<Model>().counts.connections, 5000);
}
