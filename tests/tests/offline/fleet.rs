//! `no-proxy`, and the report of many nodes.

use std::collections::BTreeSet;

use proxytrace_lab::{Report, repository};
use serde_json::json;

use crate::running::Folder;

const RANGES: &str = "--service-cidr 10.7.0.0/16 --pod-cidr 10.8.0.0/16 --node-cidr 10.20.0.0/24";

/// The report of forty nodes, from a folder with a trace for each.
fn report(options: &str) -> Report {
    let traces = repository().join("tests/data/fleet/fleet.jsonl.gz");
    let script = format!(
        r#"mkdir traces; zcat '{}' | awk '/"type":"header"/ {{n++}} {{print >"traces/" n ".jsonl"}}'
        proxytrace report traces --format json {options}"#,
        traces.display()
    );
    Report::parse(&Folder::new().run(&script).stdout)
}

#[test]
fn equal_nodes_get_one_value_and_the_others_are_told_apart() {
    let report = report("--node-cidr 10.20.0.0/24");
    let notes = report.0["plan"]["notes"].as_array().unwrap();
    let values: BTreeSet<&str> =
        notes.iter().filter_map(|note| Some(note.as_str()?.split_once("PROXY to ")?.1)).collect();
    let expected =
        "localhost,127.0.0.1,172.20.0.0/16,100.64.0.0/14,10.20.0.0/24,api.prod.corp.example,.svc,.prod.local";
    assert_eq!(values, BTreeSet::from([expected]));
    let edits = report.0["plan"]["edits"].as_array().unwrap();
    assert!(edits.len() == 6 && edits.iter().all(|edit| edit["nodes"] == json!(["w33"])));
    let differences = report.0["differences"].as_array().unwrap();
    let mut sentences = differences.iter().filter_map(|sentence| sentence.as_str());
    assert!(sentences.any(|text| text.starts_with("w21 differs") && text.contains("oldproxy.corp.example")));
}

#[test]
fn another_proxy_is_a_fault_only_if_one_is_expected() {
    let nodes = |options: &str| {
        let report = report(options);
        let own = report.findings().iter().filter(|finding| finding["code"] == "unexpected-proxy");
        own.map(|finding| finding["nodes"].to_string()).collect::<BTreeSet<_>>()
    };
    assert_eq!(nodes("--expect-proxy http://proxy.corp.example:3128"), BTreeSet::from([r#"["w21"]"#.to_owned()]));
    assert_eq!(nodes(""), BTreeSet::new());
}

#[test]
fn the_list_has_the_cluster_and_nothing_of_this_machine() {
    let output = Folder::new().run(&format!("NO_PROXY=own.example proxytrace no-proxy {RANGES}"));
    assert_eq!(
        output.stdout,
        "localhost,127.0.0.1,10.7.0.0/16,10.8.0.0/16,10.20.0.0/24,.svc,.cluster.local,10.7.0.1\n"
    );
    assert!(output.stderr.contains("GNU wget") && !output.stderr.contains("warning"), "{output:?}");
}

#[test]
fn each_form_of_the_list_is_clean_where_it_is_meant_to_go() {
    let proxy = "{name: HTTPS_PROXY, value: 'http://proxy.corp:3128'}";
    let script = format!(
        r#"pod() {{ echo "---"; echo "{{kind: Pod, spec: {{containers: [{{name: a, $1}}]}}}}"; }}
        list() {{ proxytrace no-proxy {RANGES} --format $1; }}
        mkdir all
        (echo HTTPS_PROXY=http://proxy.corp:3128; list env) >all/a.env
        (list configmap; pod "envFrom: [{{configMapRef: {{name: no-proxy}}}}], env: [{proxy}]") >all/b.yaml
        pod "args: [-Dhttps.proxyHost=proxy.corp, '$(list java)']" >all/c.yaml
        (echo 'write_files:
- path: /etc/systemd/system/containerd.service.d/proxy.conf
  content: |'; (list drop-in; echo Environment=HTTPS_PROXY=http://proxy.corp:3128) | sed 's/^/    /') >all/d.yaml
        proxytrace audit -f all {RANGES} --strict"#
    );
    let output = Folder::new().run(&script);
    assert!(output.status == 0 && output.stdout.contains("of which 4 with a proxy"), "{output:?}");
}

#[test]
fn the_list_takes_its_ranges_from_a_definition_of_one_cluster() {
    let inputs = repository().join("tests/data/objects/inputs/declarative");
    let folder = Folder::new();
    let output = folder.run(&format!("proxytrace no-proxy -f '{}/capi.yaml'", inputs.display()));
    assert!(output.stdout.contains("10.128.0.0/12,192.168.0.0/16,api.demo.example.com"), "{output:?}");
    folder.refuses(&format!("proxytrace no-proxy -f '{}'", inputs.display()), "a second service range");
}
