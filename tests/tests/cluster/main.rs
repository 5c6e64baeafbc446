//! The kubectl plugin against a real etcd and kube-apiserver.

mod audit;
mod check;

use proxytrace_lab::{Node, Report, repository};

const PROXY: &str = "{name: HTTPS_PROXY, value: 'http://proxy.corp.example:3128'}";

/// An API server that has the objects of `tests/data/objects/cluster.yaml`.
fn cluster() -> Node {
    let node = Node::start();
    node.start_api_server();
    for path in ["tests/data/objects/cluster.yaml", "deploy/reader.yaml"] {
        apply(&node, &std::fs::read_to_string(repository().join(path)).unwrap());
    }
    node.sh("kubectl create clusterrolebinding reader --clusterrole proxytrace-reader --user reader
             kubectl wait crd --all --for condition=Established");
    node
}

fn apply(node: &Node, objects: &str) {
    node.write("/tmp/objects.yaml", objects);
    node.sh("kubectl apply -f objects.yaml");
}

/// `metadata` and `container` are further keys, in YAML's flow style.
fn deployment(name: &str, metadata: &str, container: &str) -> String {
    let labels = format!("{{app: {name}}}");
    format!(
        "---\n{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}, namespace: shop, {metadata}}}, spec: \
         {{selector: {{matchLabels: {labels}}}, template: {{metadata: {{labels: {labels}}}, spec: {{containers: \
         [{{name: main, image: app, {container}}}]}}}}}}}}\n"
    )
}

fn audit(node: &Node, options: &str) -> Report {
    let output = node.run(&format!("kubectl proxytrace --audit --token plugin --format json {options}"));
    assert_ne!(output.status, 2, "{output:?}");
    Report::parse(&output.stdout)
}
