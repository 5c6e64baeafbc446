//! Many workloads that share one list are one mistake.

use proxytrace_lab::{Report, proxytrace, unwrapped};

use super::{Folder, PROXY, pod};

/// A ConfigMap with a faulty list of so many addresses, and so many workloads that take it.
fn sharing(addresses: usize, workloads: usize) -> String {
    let list: Vec<String> = (0..addresses).map(|number| format!("192.168.{}.{}", number / 250, number % 250)).collect();
    let mut text = format!(
        "kind: ConfigMap\nmetadata: {{name: proxy}}\ndata: {{HTTPS_PROXY: 'http://proxy.corp:3128', NO_PROXY: '{}'}}\n",
        list.join(",")
    );
    for number in 0..workloads {
        text += &format!(
            "---\nkind: Deployment\nmetadata: {{name: app{number}x}}\n\
             spec: {{template: {{spec: {{containers: [{{name: app, {BY_KEY}}}]}}}}}}\n"
        );
    }
    text
}

const BY_KEY: &str = "env: [{name: HTTPS_PROXY, valueFrom: {configMapKeyRef: {name: proxy, key: HTTPS_PROXY}}}, \
                      {name: NO_PROXY, valueFrom: {configMapKeyRef: {name: proxy, key: NO_PROXY}}}]";

#[test]
fn a_long_list_that_a_thousand_share_takes_little_memory() {
    let script = format!("ulimit -d {}; '{}' audit -f a.yaml", 48 << 10, proxytrace().display());
    let output = Folder::new().write("a.yaml", sharing(1024, 1000)).run(&script);
    let text = unwrapped(&output.stdout);
    assert!(output.status == 1 && text.contains("and 999 more would send"), "{}", output.stderr);
    assert!(text.contains("summary: 1 warning"));
}

#[test]
fn a_long_list_that_each_workload_repeats_is_not_printed_for_each() {
    let list: Vec<String> = (0..250).map(|number| format!("192.168.0.{number}")).collect();
    let variables = format!("env: [{PROXY}, {{name: NO_PROXY, value: '{}'}}]", list.join(","));
    let pods: String = (0..10).map(|number| pod(&format!("app{number}"), &variables)).collect();
    let folder = Folder::new();
    let sarif = folder.write("a.yaml", pods).run("proxytrace audit -f a.yaml --format sarif").stdout;
    assert!(sarif.contains("to the long list") && !sarif.contains("192.168.0.249"));
    let output = folder.run("proxytrace audit -f a.yaml");
    assert_eq!(output.stdout.matches("192.168.0.249").count(), 2);
    assert_eq!(unwrapped(&output.stdout).matches("set no_proxy to the same value").count(), 9);
}

#[test]
fn the_plan_has_every_workload_and_each_finding_only_its_own() {
    let folder = Folder::new();
    let output = folder.write("a.yaml", sharing(1, 200)).run("proxytrace audit -f a.yaml --format json");
    let report = Report::parse(&output.stdout);
    assert_eq!((report.findings().len(), report.edits().len()), (200, 1 + 200));
    assert!(report.findings().iter().all(|finding| finding["fix"]["edits"].as_array().unwrap().len() == 2));
}
