//! The files that installers leave on a node.

use proxytrace_lab::Node;
use serde_json::Value;

pub const PROXY: &str = "http://proxy.corp.example:3128";
pub const WHOLE_LIST: &str = "localhost,127.0.0.1,node1,192.168.50.10,10.96.0.0/12,10.244.0.0/16,.svc,.cluster.local";
pub const PROFILE: &str = "/etc/profile.d/proxy.sh";
pub const API_SERVER: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";
pub const DROP_IN: &str = "/etc/systemd/system/containerd.service.d/http-proxy.conf";

pub fn profile(list: &str) -> String {
    format!("export http_proxy={PROXY}\nexport https_proxy={PROXY}\nexport no_proxy={list}\n")
}

pub fn drop_in(variables: &[(&str, &str)]) -> String {
    variables
        .iter()
        .fold("[Service]\n".to_owned(), |text, (name, value)| format!("{text}Environment=\"{name}={value}\"\n"))
}

/// The value of the first variable is on line 13 plus the number of flags, and each next one two lines on.
pub fn write_manifest(node: &Node, program: &str, flags: &[&str], variables: &[(&str, &str)]) {
    let flags: String = flags.iter().map(|flag| format!("    - {flag}\n")).collect();
    let variables: String =
        variables.iter().map(|(name, value)| format!("    - name: {name}\n      value: {value}\n")).collect();
    let head = format!(
        "apiVersion: v1\nkind: Pod\nmetadata:\n  name: {program}\n  namespace: kube-system\nspec:\n  containers:\n"
    );
    let container = format!("  - name: {program}\n    command:\n    - {program}\n{flags}    env:\n{variables}");
    node.write(&format!("/etc/kubernetes/manifests/{program}.yaml"), head + &container);
}

/// A finding's settings as `path:line`.
pub fn places(finding: &Value) -> Vec<String> {
    let all = finding["settings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|place| format!("{}:{}", place["path"].as_str().unwrap(), place["line"]));
    proxytrace_core::text::distinct(all)
}

pub fn new_list(finding: &Value) -> &str {
    let edits = finding["fix"]["edits"].as_array().unwrap();
    edits.iter().find(|edit| edit["variable"].as_str().unwrap().eq_ignore_ascii_case("no_proxy")).unwrap()["value"]
        .as_str()
        .unwrap()
}

/// Puts `Get.class` in `/tmp`, which fetches each URL with `HttpURLConnection`.
pub fn compile_java_client(node: &Node) {
    node.write("/tmp/Get.java", include_str!("../../lab/Get.java"));
    node.sh("javac Get.java");
}

/// A kubeconfig whose `extra` line, if any, is line 7.
pub fn kubeconfig(server: &str, extra: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Config\nclusters:\n- name: a\n  cluster:\n    server: {server}\n    {extra}\n    \
         insecure-skip-tls-verify: true\nusers: [{{name: a, user: {{token: a}}}}]\n\
         contexts: [{{name: a, context: {{cluster: a, user: a}}}}]\ncurrent-context: a\n"
    )
}

/// Puts an authority that the node trusts in `/tmp/ca.crt`, and a certificate for the lab's names in `/tmp/own.crt`.
pub fn make_certificates(node: &Node) {
    node.sh("new() { openssl req -config /dev/null -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 \"$@\" 2>/dev/null; }
        new -subj '/O=Corp/CN=Inspection CA' -addext basicConstraints=critical,CA:TRUE -keyout ca.key -out ca.crt
        new -subj /CN=a -CA ca.crt -CAkey ca.key -keyout own.key -out own.crt \
            -addext subjectAltName=DNS:registry.k8s.io,DNS:mirror.example.com,DNS:proxy.corp.example
        mkdir -p /etc/ssl/certs; cp ca.crt /etc/ssl/certs/ca-certificates.crt");
}
