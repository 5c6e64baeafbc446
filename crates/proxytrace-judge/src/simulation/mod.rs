//! Property tests of the whole judge, on seeded random nodes that are made from the catalog.

mod generate;
mod node;

use serde_json::Value;

use node::{Call, Node};

const SEEDS: u64 = 300;

fn errors_and_warnings(report: &Value) -> Vec<&Value> {
    report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] != "note").collect()
}

fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().unwrap().iter().map(|text| text.as_str().unwrap())
}

fn faulty_nodes() -> impl Iterator<Item = (u64, Node)> {
    (0..SEEDS).map(|seed| (seed, generate::faulty(&mut fastrand::Rng::with_seed(seed))))
}

#[test]
fn a_healthy_node_gets_no_error_and_no_warning() {
    for seed in 0..SEEDS {
        let node = generate::healthy(&mut fastrand::Rng::with_seed(seed));
        assert!(node.calls().iter().all(|call| call.works), "seed {seed} is not healthy: {node:#?}");
        for report in [node.watch(), node.audit()] {
            assert_eq!(errors_and_warnings(&report), [&Value::Null; 0], "seed {seed}: {node:#?}");
            assert_eq!(report["summary"]["outcome"], "clean", "seed {seed}: {}", report["nodes"][0]["gaps"]);
        }
    }
}

#[test]
fn a_plan_repairs_its_node_and_changes_no_route_that_worked() {
    let mut repaired = 0;
    for (seed, mut node) in faulty_nodes() {
        let before = node.calls();
        let report = node.watch();
        let has_failures = before.iter().any(|call| !call.works);
        assert!(!has_failures || report["summary"]["outcome"] == "faults", "seed {seed}: {report:#}");
        if node.distribution.manager.is_some() {
            continue;
        }
        let plan = &report["plan"];
        let accused: Vec<&str> =
            errors_and_warnings(&report).iter().flat_map(|finding| strings(&finding["targets"])).collect();
        let is_acceptable = |old: &Call, new: &Call| {
            let may_change = !old.works || accused.contains(&old.peer.target.as_str());
            new.works && (may_change || old.route == new.route)
        };
        let mut unfixed = node.clone();
        node.follow(plan);
        for (old, new) in before.iter().zip(node.calls()) {
            assert!(is_acceptable(old, &new), "seed {seed}: {new:?} after {plan:#}");
        }

        // At the next boot, an edit also reaches the units that were not restarted.
        unfixed.start_all();
        node.start_all();
        for ((old, booted), new) in before.iter().zip(unfixed.calls()).zip(node.calls()) {
            assert!(
                is_acceptable(old, &new) || is_acceptable(&booted, &new),
                "seed {seed}: {new:?} after {plan:#} and a boot"
            );
        }
        assert_eq!(errors_and_warnings(&node.watch()), [&Value::Null; 0], "seed {seed}: after {plan:#}");
        repaired += u64::from(has_failures);
    }
    assert!(repaired > SEEDS / 2, "only {repaired} nodes had a failure");
}

#[test]
fn a_plan_destroys_nothing_and_touches_only_the_cluster_and_the_accused() {
    for (seed, node) in faulty_nodes() {
        for report in [node.watch(), node.audit()] {
            let accused: Vec<&Value> =
                errors_and_warnings(&report).iter().map(|finding| &finding["process"]["unit"]).collect();
            let may_touch = |name: &str| node.is_part_of_cluster(name) || accused.contains(&&Value::from(name));
            for command in strings(&report["plan"]["commands"]).filter(|command| *command != node::RELOAD) {
                let unit = command.strip_prefix(node::RESTART);
                assert!(unit.is_some_and(may_touch), "seed {seed}: {command}");
            }
            for edit in report["plan"]["edits"].as_array().unwrap() {
                let mut readers = node.readers_of(edit["path"].as_str().unwrap());
                assert!(readers.any(may_touch), "seed {seed}: {edit}");
            }
            assert!(!report["plan"]["commands"].to_string().contains(generate::DATABASE), "seed {seed}");
            assert!(!report.to_string().contains("reset"), "seed {seed}");
        }
    }
}

#[test]
fn a_plan_edits_no_file_that_a_tool_writes() {
    for (seed, node) in faulty_nodes() {
        let report = node.watch();
        let manager = node.distribution.manager.as_ref();
        let written = manager.and_then(|manager| manager.file).or(node.distribution.generated_manifests);
        for edit in report["plan"]["edits"].as_array().unwrap() {
            let path = edit["path"].as_str().unwrap();
            assert!(written.is_none_or(|written| !path.starts_with(written)), "seed {seed}: {edit}");
        }
    }
}
