//! Tests of the plan stage: a few events in, and the proposed edits and restarts out.

use serde_json::json;

use super::{ChangeLocation, Proposal, Step};
use crate::analysis::{
    Analysis,
    testing::{COMPLETE_LIST, Events, PROXY},
};

/// Each proposal's changes, restarts and safety, a line each.
fn plan(events: Events) -> Vec<String> {
    events.analyse(lines_of)
}

fn lines_of(analysis: Analysis) -> Vec<String> {
    let mut lines = Vec::new();
    for (_, proposal) in analysis.mistakes {
        let fix = match proposal {
            Proposal::Fix(fix) => fix,
            Proposal::Withheld(withheld, _) => {
                lines.push(format!("{withheld:?}"));
                continue;
            }
            Proposal::Nothing => continue,
        };
        for change in &fix.changes {
            let place = match change.place {
                ChangeLocation::Line(line) => line.location(),
                ChangeLocation::NewLine { path, .. } => format!("{path}:+"),
                ChangeLocation::Environment => "environment".to_owned(),
                ChangeLocation::Managed(_) => "managed".to_owned(),
                ChangeLocation::Options(_) | ChangeLocation::Object(_) => "elsewhere".to_owned(),
            };
            lines.push(format!("{place} {}={}", change.name, change.value.replace(COMPLETE_LIST, "WHOLE")));
        }
        for step in &fix.steps {
            if let Step::Restart { unit, .. } = step {
                lines.push(format!("restart {unit}"));
            }
        }
        lines.push(format!("{:?}", fix.safety()));
    }
    lines
}

fn with_list(list: &str) -> [(&str, &str); 2] {
    [("HTTPS_PROXY", PROXY), ("NO_PROXY", list)]
}

#[test]
fn an_installers_copies_change_together_and_a_copy_that_is_right_stays() {
    let variables = with_list("localhost,127.0.0.1,10.96.0.0/12");
    let events = Events::new().profile(&variables).manifest("kube-apiserver", &variables);
    let events = events.drop_in("containerd.service", &variables).drop_in("postgresql.service", &variables);
    let api_server = "/etc/kube-apiserver.yaml";
    assert_eq!(
        plan(events),
        [
            &format!("{api_server}:2 NO_PROXY=WHOLE"),
            &format!("{api_server}:+ no_proxy=WHOLE"),
            "/etc/profile:2 NO_PROXY=WHOLE",
            "Disruptive"
        ]
    );
}

#[test]
fn an_edit_keeps_what_is_not_known() {
    let edited = |in_file| {
        let events = Events::new().profile(&with_list(in_file)).process("a", json!({}), &with_list("localhost,node1"));
        plan(events.request("a.b.svc:443", "denied"))
    };
    let other_spelling = "/etc/profile:+ no_proxy=${NO_PROXY}";
    assert_eq!(edited("localhost,$(hostname)"), ["/etc/profile:2 NO_PROXY=WHOLE,$(hostname)", other_spelling, "Safe"]);
    for unprintable in ["localhost,$(…)", "localhost,$(reboot)"] {
        assert_eq!(edited(unprintable), ["/etc/profile:+ NO_PROXY=${NO_PROXY},WHOLE", other_spelling, "Safe"]);
    }
}

#[test]
fn a_new_proxy_keeps_the_routes_that_work() {
    let events = Events::new().profile(&[("HTTPS_PROXY", PROXY)]).drop_in("a.service", &[]);
    let events = events.process("a", json!({"unit": "a.service"}), &[]);
    let lines = plan(events.dial("10.30.0.5:443", "connected").dial("203.0.113.9:443", "unanswered"));
    assert_eq!(lines[4], "/etc/a.service.conf:+ NO_PROXY=WHOLE,169.254.0.0/16,169.254.169.254,10.30.0.5");
    assert_eq!(lines[6..], ["restart a.service", "Disruptive"]);
}

#[test]
fn a_url_with_a_password_is_not_written_over() {
    let variables = [("HTTP_PROXY", "http://u:p@10.20.0.2:3128"), ("NO_PROXY", COMPLETE_LIST)];
    let events = Events::new().drop_in("a.service", &variables).process("a", json!({"unit": "a.service"}), &variables);
    let lines = plan(events.dial("203.0.113.9:443", "unanswered"));
    assert!(lines.iter().all(|line| !line.contains(":1 ")), "{lines:?}");
    assert_eq!(lines.last().unwrap(), "Manual");
}

#[test]
fn a_range_is_left_out_if_it_would_reroute_what_works() {
    let events = Events::new().process("a", json!({}), &with_list("localhost"));
    let lines = plan(events.request("10.244.0.9:443", "served").request("a.b.svc:443", "denied"));
    assert_eq!(lines[0], format!("environment NO_PROXY={}", COMPLETE_LIST.replace("10.244.0.0/16,", "")));
}

#[test]
fn one_pods_address_is_no_fix() {
    let node = json!({"ranges": [], "routes": [{"network": "10.9.0.7/32", "device": "cali1"}]});
    let events = Events::new().node(node).process("a", json!({}), &with_list("localhost"));
    assert_eq!(plan(events.request("10.9.0.7:443", "denied")), ["RepairsNothing"]);
}

#[test]
fn a_unit_that_is_not_the_clusters_is_not_restarted_on_a_prediction() {
    let variables = with_list("10.*");
    let events = Events::new().drop_in("postgresql.service", &variables);
    let lines = plan(events.process("postgres", json!({"unit": "postgresql.service"}), &variables));
    assert_eq!(lines.len(), 3, "{lines:?}");
    assert_eq!(lines[2], "Safe");
}

#[test]
fn a_restart_that_brings_a_proxy_keeps_the_routes_that_work() {
    let events = Events::new().drop_in("crio.service", &with_list(COMPLETE_LIST));
    let events = events.process("crio", json!({"unit": "crio.service"}), &[]).dial("203.0.113.9:443", "unanswered");
    assert_eq!(plan(events.clone()), ["restart crio.service", "Safe"]);
    let lines = plan(events.dial("10.30.0.5:443", "connected"));
    assert_eq!(lines[0], "/etc/crio.service.conf:2 NO_PROXY=WHOLE,10.30.0.5");
}

#[test]
fn an_upgrade_or_a_provisioning_run_is_not_interrupted() {
    for (unit, is_restarted) in
        [("agent.service", true), ("apt-daily-upgrade.service", false), ("cloud-final.service", false)]
    {
        let events = Events::new().drop_in(unit, &with_list("a")).process("a", json!({"unit": unit}), &with_list("a"));
        let lines = plan(events.request("a.b.svc:443", "denied"));
        assert_eq!(lines.contains(&format!("restart {unit}")), is_restarted, "{lines:?}");
    }
}

#[test]
fn a_proxy_that_failed_others_is_not_offered() {
    let with_shell = |outcome: &str| {
        let events = Events::new().profile(&with_list(COMPLETE_LIST)).drop_in("containerd.service", &[]);
        let events =
            events.process("curl", json!({}), &with_list(COMPLETE_LIST)).request("registry.example.com:443", outcome);
        let events = events.process("containerd", json!({"unit": "containerd.service"}), &[]);
        plan(
            events.connection(
                json!({"peer": "203.0.113.9:443", "name": "registry.example.com", "outcome": "unanswered"}),
            ),
        )
    };
    assert!(with_shell("served").contains(&"Safe".to_owned()));
    assert!(with_shell("denied").contains(&"ProxyFails".to_owned()));
    assert!(!with_shell("auth-required").contains(&"Safe".to_owned()));
}

#[test]
fn a_restart_that_brings_a_proxy_first_exempts_the_mirrors() {
    let mirrors = json!([{"host": "mirror.acme.com", "kind": "images", "is_own": true}]);
    let events = Events::new().audit().node(json!({"mirrors": mirrors}));
    let events = events.drop_in("containerd.service", &with_list(COMPLETE_LIST));
    let lines = plan(events.process("containerd", json!({"unit": "containerd.service"}), &[]));
    assert_eq!(lines[0], "/etc/containerd.service.conf:2 NO_PROXY=WHOLE,mirror.acme.com");
}

#[test]
fn nodes_with_the_same_files_get_the_same_value() {
    let of_node = |own: &str, other: &str| {
        let peer = json!({"host": other, "is_api_endpoint": false, "source": "a trace", "assumed": true});
        let events = Events::new().node(json!({"names": [own], "addresses": [], "peers": [peer]}));
        plan(events.manifest("kube-apiserver", &with_list("localhost")))
    };
    assert!(of_node("w1", "w2")[0].contains("w1,w2"));
    assert_eq!(of_node("w1", "w2"), of_node("w2", "w1"));
}

#[test]
fn no_list_is_offered_for_one_that_was_not_read_whole() {
    let variables = json!([{"name": "HTTPS_PROXY", "value": PROXY}, {"name": "NO_PROXY", "value": "own.example"}]);
    let cut = json!({"variables": variables, "completeness": "cut"});
    let process = |events: Events, unit: Option<&str>| {
        events.process("a", json!({"unit": unit, "environment": cut}), &[]).request("10.96.0.1:443", "denied")
    };
    assert_eq!(plan(process(Events::new(), None)), ["ListUnread"]);
    let with_files = plan(process(Events::new().drop_in("a.service", &with_list("own.example")), Some("a.service")));
    assert!(with_files[0].contains("NO_PROXY=own.example,"), "{with_files:?}");
}
