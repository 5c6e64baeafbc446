//! Asks the API server who owns each accused pod, and where its variables come from. No Secret is read.

use std::collections::HashMap;

use anyhow::{Context, Result, anyhow};
use proxytrace_core::{
    event::Spec,
    text::{count, distinct},
};
use proxytrace_judge::{
    diagnose::{Subject, diagnose},
    trace::Recording,
};
use serde_json::Value;

use crate::{kubectl::Kubectl, references::Container};

const MAX_PODS: usize = 50;
/// These may have an owner in turn, which would undo a change of them.
const BUILT_IN: [&str; 7] =
    ["replicaset", "replicationcontroller", "job", "cronjob", "deployment", "statefulset", "daemonset"];
const MAX_OWNERS: usize = 4;

/// Fetches each object once.
struct Objects<'a> {
    kubectl: &'a Kubectl,
    known: HashMap<(String, String), Result<Value, String>>,
}

impl Objects<'_> {
    /// `object` is such as `pod/web`.
    fn get(&mut self, namespace: &str, object: &str) -> Result<Value> {
        let fetch = || Ok::<_, anyhow::Error>(serde_json::from_str(&self.kubectl.get(namespace, object)?)?);
        let known = self.known.entry((namespace.to_owned(), object.to_owned()));
        known.or_insert_with(|| fetch().map_err(|error| error.to_string())).clone().map_err(|error| anyhow!(error))
    }
}

/// The specs of the containers that the recording accuses. What cannot be learnt becomes one of its notices.
pub fn of_accused(kubectl: &Kubectl, recording: &mut Recording, is_interrupted: impl Fn() -> bool) -> Vec<Spec> {
    // Where a file of the node is to blame, the pod is a static one.
    let diagnosis = diagnose(&recording.model);
    let findings = diagnosis.findings().filter(|finding| finding.settings.is_empty());
    let mut subjects: Vec<Subject> = Vec::new();
    for subject in findings.map(|finding| finding.process.clone()).filter(|subject| subject.pod.is_some()) {
        if !subjects.iter().any(|known| known.pod == subject.pod && known.container == subject.container) {
            subjects.push(subject);
        }
    }
    let mut notices = Vec::new();
    if subjects.len() > MAX_PODS {
        let rest = count((subjects.len() - MAX_PODS) as u64, "pod");
        notices.push(format!("the API server was not asked about {rest}, whose owners are inferred"));
    }
    let mut objects = Objects { kubectl, known: HashMap::new() };
    let mut specs = Vec::new();
    for subject in subjects.iter().take(MAX_PODS).take_while(|_| !is_interrupted()) {
        match spec(&mut objects, subject, &mut notices) {
            Ok(spec) => specs.push(spec),
            Err(error) => notices.push(format!("a pod's owner is only inferred: {error:#}")),
        }
    }
    recording.notices.extend(distinct(notices));
    specs
}

fn spec(objects: &mut Objects, subject: &Subject, notices: &mut Vec<String>) -> Result<Spec> {
    let full_name = subject.pod.clone().unwrap_or_default();
    let (namespace, name) = full_name.split_once('/').context("it has no name")?;
    let pod = objects.get(namespace, &format!("pod/{name}"))?;
    let mut spec = Spec { pod: full_name.clone(), owner: owner(objects, namespace, &pod)?, ..Spec::default() };
    let Some(written) = container(&pod, subject.container.as_deref()) else { return Ok(spec) };
    let fetch = |config_map: &str| match objects.get(namespace, config_map) {
        Ok(found) => Some(found),
        Err(error) => {
            notices.push(format!("{config_map} in {namespace} was not read: {error:#}"));
            None
        }
    };
    let container = Container::new(written, &subject.variables, fetch);
    for (object, variable) in container.outdated() {
        notices.push(format!(
            "{object} has another {variable} than the pod {full_name} runs with: replace the pod before you change it"
        ));
    }
    spec.container = written["name"].as_str().map(str::to_owned);
    spec.references = container.references();
    Ok(spec)
}

/// The topmost controller.
fn owner(objects: &mut Objects, namespace: &str, pod: &Value) -> Result<Option<String>> {
    let mut owner = controller(pod);
    for _ in 0..MAX_OWNERS {
        let Some((kind, name)) = owner.as_ref().filter(|(kind, _)| BUILT_IN.contains(&kind.as_str())) else { break };
        let Some(above) = controller(&objects.get(namespace, &format!("{kind}/{name}"))?) else { break };
        owner = Some(above);
    }
    Ok(owner.map(|(kind, name)| format!("{kind}/{name}")))
}

/// The kind and name of what made this object. A kind from outside Kubernetes comes with its group.
fn controller(object: &Value) -> Option<(String, String)> {
    let owner = object["metadata"]["ownerReferences"].as_array()?.iter().find(|owner| owner["controller"] == true)?;
    let kind = owner["kind"].as_str()?.to_ascii_lowercase();
    let kind = match owner["apiVersion"].as_str()?.split_once('/') {
        None | Some(("apps" | "batch", _)) => kind,
        Some((group, _)) => format!("{kind}.{group}"),
    };
    Some((kind, owner["name"].as_str()?.to_owned()))
}

/// `known` is the container's name or the start of its id.
fn container<'a>(pod: &'a Value, known: Option<&str>) -> Option<&'a Value> {
    let items = |list: &'a Value| list.as_array().into_iter().flatten();
    let all: Vec<&Value> = items(&pod["spec"]["containers"]).chain(items(&pod["spec"]["initContainers"])).collect();
    if let [only] = all[..] {
        return Some(only);
    }
    let known = known?;
    let mut statuses = items(&pod["status"]["containerStatuses"]).chain(items(&pod["status"]["initContainerStatuses"]));
    let has_id = |status: &&Value| status["containerID"].as_str().is_some_and(|id| id.contains(&format!("://{known}")));
    let named = |name: &str| all.iter().copied().find(|container| container["name"] == name);
    named(known).or_else(|| named(statuses.find(has_id)?["name"].as_str()?))
}
