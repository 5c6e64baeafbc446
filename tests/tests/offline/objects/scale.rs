//! Many workloads that share one list are one mistake.

use proxytrace_lab::{Report, proxytrace, unwrapped};

use super::Folder;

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
fn a_long_list_that_hundreds_share_takes_little_memory() {
    let script = format!("ulimit -d {}; '{}' audit -f a.yaml", 96 << 10, proxytrace().display());
    let output = Folder::new().write("a.yaml", sharing(1024, 300)).run(&script);
    let text = unwrapped(&output.stdout);
    assert!(output.status == 1 && text.contains("and 299 more would send"), "{}", output.stderr);
    assert!(text.contains("summary: 1 warning"));
}

#[test]
fn the_plan_has_every_workload_and_each_finding_only_its_own() {
    let folder = Folder::new();
    let output = folder.write("a.yaml", sharing(1, 200)).run("proxytrace audit -f a.yaml --format json");
    let report = Report::parse(&output.stdout);
    assert_eq!((report.findings().len(), report.edits().len()), (200, 1 + 200));
    assert!(report.findings().iter().all(|finding| finding["fix"]["edits"].as_array().unwrap().len() == 2));
}
