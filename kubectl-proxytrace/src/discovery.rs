//! The kinds of object that an audit lists: the built-in workloads, and each custom resource that the server knows.

use anyhow::{Result, ensure};

use crate::{
    api::url_encode,
    kubectl::{Kubectl, error_message},
};

/// A kind with one of these in its name holds secrets, and is never read.
const SECRET_WORDS: [&str; 4] = ["secret", "token", "credential", "password"];
/// A kind that ends so records what happened. A cluster may have a hundred thousand of one.
const RECORD_ENDINGS: [&str; 6] = ["report", "event", "metrics", "endpoint", "identity", "packagemanifest"];

/// Where the API server lists one kind.
#[derive(Clone)]
pub struct Resource {
    /// Such as `apps/v1`.
    pub version: String,
    pub plural: String,
    pub kind: String,
    pub is_namespaced: bool,
}

impl Resource {
    pub fn new(version: &str, plural: &str, kind: &str, is_namespaced: bool) -> Self {
        Self { version: version.to_owned(), plural: plural.to_owned(), kind: kind.to_owned(), is_namespaced }
    }

    pub fn group(&self) -> &str {
        self.version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The path of its list, in one namespace or in all.
    pub fn path(&self, namespace: Option<&str>) -> String {
        let root = if self.group().is_empty() { "api" } else { "apis" };
        let scope = namespace.filter(|_| self.is_namespaced).map(|name| format!("namespaces/{}/", url_encode(name)));
        format!("/{root}/{}/{}{}", self.version, scope.unwrap_or_default(), self.plural)
    }
}

pub fn workloads() -> Vec<Resource> {
    let kinds = [
        ("apps/v1", "deployments", "Deployment"),
        ("apps/v1", "statefulsets", "StatefulSet"),
        ("apps/v1", "daemonsets", "DaemonSet"),
        ("apps/v1", "replicasets", "ReplicaSet"),
        ("batch/v1", "cronjobs", "CronJob"),
        ("batch/v1", "jobs", "Job"),
        ("v1", "replicationcontrollers", "ReplicationController"),
        ("v1", "pods", "Pod"),
    ];
    kinds.map(|(version, plural, kind)| Resource::new(version, plural, kind, true)).into()
}

/// The objects that the API server calls.
pub fn extensions() -> Vec<Resource> {
    let kinds = [
        ("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations", "ValidatingWebhookConfiguration"),
        ("admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations", "MutatingWebhookConfiguration"),
        ("apiregistration.k8s.io/v1", "apiservices", "APIService"),
    ];
    kinds.map(|(version, plural, kind)| Resource::new(version, plural, kind, false)).into()
}

pub fn holds_secrets(kind: &str) -> bool {
    SECRET_WORDS.iter().any(|word| kind.to_ascii_lowercase().contains(word))
}

/// kubectl fails if one APIService is down, and still prints all the others.
pub fn custom_resources(kubectl: &Kubectl) -> Result<Vec<Resource>> {
    let output = kubectl.command(&["api-resources", "--verbs=list", "--no-headers"]).output()?;
    let table = String::from_utf8_lossy(&output.stdout);
    ensure!(output.status.success() || !table.is_empty(), "{}", error_message(&output.stderr));
    Ok(table.lines().filter_map(parse_row).filter(may_set_proxy).collect())
}

/// The column of short names may be empty.
fn parse_row(line: &str) -> Option<Resource> {
    let [plural, .., version, namespaced, kind] = line.split_whitespace().collect::<Vec<_>>()[..] else { return None };
    Some(Resource::new(version, plural, kind, namespaced == "true"))
}

fn may_set_proxy(resource: &Resource) -> bool {
    let is_custom = resource.group().contains('.') && !resource.group().ends_with(".k8s.io");
    let is_record = RECORD_ENDINGS.iter().any(|ending| resource.kind.to_ascii_lowercase().ends_with(ending));
    is_custom && !is_record && !holds_secrets(&resource.kind)
}
