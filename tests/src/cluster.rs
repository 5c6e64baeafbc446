//! A real API server on a lab node, with no kubelet.

use crate::{
    node::Node,
    programs::{proxytrace, repository},
};

/// Where `cargo xtask test` installs Kubernetes.
const PROGRAMS: &str = "target/xtask/conda/kubernetes/bin";

impl Node {
    /// Starts etcd and the API server, and installs kubectl with the plugin.
    pub fn start_api_server(&self) {
        for name in ["etcd", "kube-apiserver", "kube-controller-manager", "kubectl"] {
            self.install(repository().join(PROGRAMS).join(name));
        }
        self.install(proxytrace().with_file_name("kubectl-proxytrace"));
        self.sh(include_str!("../lab/api_server.sh"));
    }

    /// The verb and the path of each request that the user `plugin` or `reader` has made since this was last called.
    pub fn take_requests(&self) -> Vec<String> {
        let log = self.sh("cat /run/cluster/requests.jsonl; : >/run/cluster/requests.jsonl");
        let events = log
            .lines()
            .filter_map(|line| serde_json::from_str::<serde_json::Value>(line.trim_start_matches('\0')).ok());
        events
            .map(|event| format!("{} {}", event["verb"].as_str().unwrap(), event["requestURI"].as_str().unwrap()))
            .collect()
    }
}
