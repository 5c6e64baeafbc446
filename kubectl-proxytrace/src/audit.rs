//! `--audit`: judges the cluster's objects with read access alone. No Secret is asked for.

use std::collections::HashSet;

use anyhow::{Result, bail};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proxytrace_core::event::Overrides;
use proxytrace_judge::{judge, report::Report};
use proxytrace_sources::objects::Objects;
use serde_json::Value;

use crate::kubectl::Kubectl;

const PAGE_SIZE: usize = 500;
/// For more ConfigMaps than this, paging through all of them takes fewer calls.
const MAX_SINGLE_GETS: usize = 24;

/// Where the API server lists one kind of workload.
struct WorkloadApi {
    prefix: &'static str,
    resource: &'static str,
    kind: &'static str,
}

const WORKLOADS: [WorkloadApi; 8] = [
    WorkloadApi { prefix: "apis/apps/v1", resource: "deployments", kind: "Deployment" },
    WorkloadApi { prefix: "apis/apps/v1", resource: "statefulsets", kind: "StatefulSet" },
    WorkloadApi { prefix: "apis/apps/v1", resource: "daemonsets", kind: "DaemonSet" },
    WorkloadApi { prefix: "apis/apps/v1", resource: "replicasets", kind: "ReplicaSet" },
    WorkloadApi { prefix: "apis/batch/v1", resource: "cronjobs", kind: "CronJob" },
    WorkloadApi { prefix: "apis/batch/v1", resource: "jobs", kind: "Job" },
    WorkloadApi { prefix: "api/v1", resource: "replicationcontrollers", kind: "ReplicationController" },
    WorkloadApi { prefix: "api/v1", resource: "pods", kind: "Pod" },
];

struct Audit<'a> {
    kubectl: &'a Kubectl,
    objects: Objects,
    /// Whether the objects being read are audited, or only supply facts about the cluster.
    is_audited: bool,
}

fn url_encode(text: &str) -> String {
    const IN_NAME: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(text, IN_NAME).to_string()
}

fn is_absent(error: &anyhow::Error) -> bool {
    error.to_string().contains("(NotFound)")
}

pub fn run(kubectl: &Kubectl, overrides: Overrides) -> Result<Report> {
    let (scope, title) = match kubectl.chosen_namespace() {
        Some(namespace) => (format!("namespaces/{}/", url_encode(namespace)), format!("the namespace {namespace}")),
        None => (String::new(), "the cluster".to_owned()),
    };
    let mut audit = Audit { kubectl, objects: Objects::new(&title), is_audited: true };
    let mut refusals = Vec::new();
    for WorkloadApi { prefix, resource, kind } in WORKLOADS {
        let Err(error) = audit.list(&format!("/{prefix}/{scope}{resource}"), kind, |_| true) else { continue };
        let is_first_call = resource == WORKLOADS[0].resource;
        let has_server_answered = error.to_string().starts_with("Error from server");
        if is_first_call && !has_server_answered {
            bail!("cannot list the {resource}: {error}\nhelp: `kubectl get {resource}` must work with the same flags");
        }
        audit.objects.note_unread(&format!("the list of {resource}"), &error.to_string());
        refusals.push(error);
    }
    if refusals.len() == WORKLOADS.len() {
        bail!(
            "no workload could be listed: {}\nhelp: ask for the role `view`, or give -n a namespace that you may read",
            refusals[0]
        );
    }
    audit.is_audited = kubectl.chosen_namespace().is_none();
    audit.read_cluster();
    audit.is_audited = true;
    audit.read_config_maps(&scope);
    audit.objects.finish(overrides).map(judge::objects)
}

impl Audit<'_> {
    fn get(&mut self, path: &str, kind: &str) -> Result<()> {
        self.add(&self.kubectl.run(&["get", "--raw", path], "")?, kind)
    }

    fn add(&mut self, json: &str, kind: &str) -> Result<()> {
        if self.is_audited { self.objects.add_answer(json, kind) } else { self.objects.add_facts(json, kind) }
    }

    /// Reads a list one page at a time, so that only the little that is judged stays in memory.
    fn list(&mut self, path: &str, kind: &str, is_wanted: impl Fn(&Value) -> bool) -> Result<()> {
        let mut next = String::new();
        loop {
            let answer = self.kubectl.run(&["get", "--raw", &format!("{path}?limit={PAGE_SIZE}{next}")], "")?;
            let page: Value = serde_json::from_str(&answer)?;
            let items = match page.get("items") {
                Some(Value::Array(items)) => &items[..],
                Some(Value::Null) => &[],
                _ => bail!("the answer is no list"),
            };
            for item in items.iter().filter(|item| is_wanted(item)) {
                self.add(&item.to_string(), kind)?;
            }
            let token = page["metadata"]["continue"].as_str().unwrap_or_default();
            if token.is_empty() {
                return Ok(());
            }
            let following = format!("&continue={}", url_encode(token));
            if following == next {
                bail!("the server gives the same page again");
            }
            next = following;
        }
    }

    /// Reads the objects that describe the cluster. Not every cluster has each of them, and a range that stays unknown
    /// is marked as assumed.
    fn read_cluster(&mut self) {
        let mut unread = Vec::new();
        let mut note_if_unread = |name: &str, result: Result<()>| {
            if result.is_err_and(|error| !is_absent(&error)) {
                unread.push(name.to_owned());
            }
        };
        note_if_unread("servicecidrs", self.list("/apis/networking.k8s.io/v1/servicecidrs", "ServiceCIDR", |_| true));
        for (namespace, name) in Objects::cluster_config_maps() {
            let result = self.get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}"), "ConfigMap");
            note_if_unread(&format!("configmap/{name}"), result);
        }
        for (resource, kind) in [("services", "Service"), ("endpoints", "Endpoints")] {
            let result = self.get(&format!("/api/v1/namespaces/default/{resource}/kubernetes"), kind);
            note_if_unread(&format!("{resource}/kubernetes"), result);
        }
        note_if_unread("nodes", self.list("/api/v1/nodes", "Node", |_| true));
        if !unread.is_empty() {
            self.objects.note(format!(
                "these describe the cluster, and were forbidden or could not be read: {}",
                unread.join(", ")
            ));
        }
    }

    fn read_config_maps(&mut self, scope: &str) {
        let wanted: HashSet<(String, String)> = self.objects.wanted_config_maps().into_iter().collect();
        let is_wanted = |item: &Value| {
            let [namespace, name] =
                ["namespace", "name"].map(|field| item["metadata"][field].as_str().unwrap_or_default().to_owned());
            wanted.contains(&(namespace, name))
        };
        if wanted.len() > MAX_SINGLE_GETS {
            match self.list(&format!("/api/v1/{scope}configmaps"), "ConfigMap", is_wanted) {
                Ok(()) => {
                    // A ConfigMap that is still wanted was not in the list.
                    for (namespace, name) in self.objects.wanted_config_maps() {
                        self.objects.note_absent(&namespace, &name);
                    }
                }
                Err(error) => self.objects.note_unread("the list of configmaps", &error.to_string()),
            }
            return;
        }
        for (namespace, name) in self.objects.wanted_config_maps() {
            let path = format!("/api/v1/namespaces/{}/configmaps/{}", url_encode(&namespace), url_encode(&name));
            match self.get(&path, "ConfigMap") {
                Ok(()) => {}
                Err(error) if is_absent(&error) => self.objects.note_absent(&namespace, &name),
                Err(error) => self.objects.note_unread(&format!("configmap/{name} in {namespace}"), &error.to_string()),
            }
        }
    }
}
