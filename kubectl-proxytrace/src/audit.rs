//! `--audit`: judges the cluster's objects with read access alone. No Secret is asked for.

use std::collections::HashSet;

use anyhow::{Result, bail};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proxytrace_core::event::Overrides;
use proxytrace_judge::{judge, report::Report};
use proxytrace_sources::objects::Objects;
use serde_json::Value;

use crate::kubectl::Kubectl;

const PAGE: usize = 500;
/// For more ConfigMaps than this, paging through all of them takes fewer calls.
const MAX_SINGLE_GETS: usize = 24;
/// The API's prefix, the resource and its kind.
const WORKLOADS: [(&str, &str, &str); 8] = [
    ("apis/apps/v1", "deployments", "Deployment"),
    ("apis/apps/v1", "statefulsets", "StatefulSet"),
    ("apis/apps/v1", "daemonsets", "DaemonSet"),
    ("apis/apps/v1", "replicasets", "ReplicaSet"),
    ("apis/batch/v1", "cronjobs", "CronJob"),
    ("apis/batch/v1", "jobs", "Job"),
    ("api/v1", "replicationcontrollers", "ReplicationController"),
    ("api/v1", "pods", "Pod"),
];

struct Audit<'a> {
    kubectl: &'a Kubectl,
    objects: Objects,
    /// Whether what is read is audited, or only says what the cluster is like.
    is_audited: bool,
}

fn encoded(text: &str) -> String {
    const IN_NAME: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    utf8_percent_encode(text, IN_NAME).to_string()
}

fn is_absent(error: &anyhow::Error) -> bool {
    error.to_string().contains("(NotFound)")
}

pub fn run(kubectl: &Kubectl, overrides: Overrides) -> Result<Report> {
    let scope =
        kubectl.chosen_namespace().map(|namespace| format!("namespaces/{}/", encoded(namespace))).unwrap_or_default();
    let title =
        kubectl.chosen_namespace().map_or("the cluster".to_owned(), |namespace| format!("the namespace {namespace}"));
    let mut audit = Audit { kubectl, objects: Objects::new(&title), is_audited: true };
    let mut refusals = Vec::new();
    for (prefix, resource, kind) in WORKLOADS {
        let Err(error) = audit.list(&format!("/{prefix}/{scope}{resource}"), kind, |_| true) else { continue };
        if !error.to_string().starts_with("Error from server") && resource == WORKLOADS[0].1 {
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

    /// One page at a time, so that only the little that is judged stays in memory.
    fn list(&mut self, path: &str, kind: &str, is_wanted: impl Fn(&Value) -> bool) -> Result<()> {
        let mut next = String::new();
        loop {
            let answer = self.kubectl.run(&["get", "--raw", &format!("{path}?limit={PAGE}{next}")], "")?;
            let page: Value = serde_json::from_str(&answer)?;
            let items = match page.get("items") {
                Some(Value::Array(items)) => &items[..],
                Some(Value::Null) => &[],
                _ => bail!("the answer is no list"),
            };
            for item in items.iter().filter(|item| is_wanted(item)) {
                self.add(&item.to_string(), kind)?;
            }
            let Some(token) = page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()) else {
                return Ok(());
            };
            let following = format!("&continue={}", encoded(token));
            if following == next {
                bail!("the server gives the same page again");
            }
            next = following;
        }
    }

    /// Not every cluster has each of these, and a range that stays unknown is marked as assumed.
    fn read_cluster(&mut self) {
        let mut results = vec![(
            "servicecidrs".to_owned(),
            self.list("/apis/networking.k8s.io/v1/servicecidrs", "ServiceCIDR", |_| true),
        )];
        for (namespace, name) in Objects::cluster_config_maps() {
            let result = self.get(&format!("/api/v1/namespaces/{namespace}/configmaps/{name}"), "ConfigMap");
            results.push((format!("configmap/{name}"), result));
        }
        for (resource, kind) in [("services", "Service"), ("endpoints", "Endpoints")] {
            let result = self.get(&format!("/api/v1/namespaces/default/{resource}/kubernetes"), kind);
            results.push((format!("{resource}/kubernetes"), result));
        }
        results.push(("nodes".to_owned(), self.list("/api/v1/nodes", "Node", |_| true)));
        let unread: Vec<String> = results
            .into_iter()
            .filter(|(_, result)| result.as_ref().is_err_and(|error| !is_absent(error)))
            .map(|(what, _)| what)
            .collect();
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
            return match self.list(&format!("/api/v1/{scope}configmaps"), "ConfigMap", is_wanted) {
                Ok(()) => self
                    .objects
                    .wanted_config_maps()
                    .iter()
                    .for_each(|(namespace, name)| self.objects.note_absent(namespace, name)),
                Err(error) => self.objects.note_unread("the list of configmaps", &error.to_string()),
            };
        }
        for (namespace, name) in self.objects.wanted_config_maps() {
            match self
                .get(&format!("/api/v1/namespaces/{}/configmaps/{}", encoded(&namespace), encoded(&name)), "ConfigMap")
            {
                Ok(()) => {}
                Err(error) if is_absent(&error) => self.objects.note_absent(&namespace, &name),
                Err(error) => self.objects.note_unread(&format!("configmap/{name} in {namespace}"), &error.to_string()),
            }
        }
    }
}
