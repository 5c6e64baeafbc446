//! `--audit`: judges the cluster's objects with read access alone.

use anyhow::{Result, bail};
use proxytrace_core::{event::Overrides, text::list};
use proxytrace_judge::{judge, report::Report};

use crate::{
    api::Api,
    discovery::{self, Resource},
    kubectl::{Kubectl, is_absent},
    reading::{Reading, service_ranges},
};

pub fn run(kubectl: &Kubectl, overrides: Overrides) -> Result<Report> {
    let api = Api::new(kubectl)?;
    let scope = kubectl.chosen_namespace();
    let title = scope.map_or("the cluster".to_owned(), |namespace| format!("the namespace {namespace}"));
    let mut reading = Reading::new(&api, &title, scope);
    read_workloads(&mut reading)?;
    read_custom_resources(&mut reading);

    let mut facts = vec![
        Resource::new("v1", "services", "Service", true),
        service_ranges(),
        Resource::new("v1", "nodes", "Node", false),
    ];
    if scope.is_none() {
        facts.extend(discovery::extensions());
    }
    let has_api_service = reading.learn_all(&facts)[0] && scope.is_none_or(|namespace| namespace == "default");
    let kinds = [("services", "Service"), ("endpoints", "Endpoints")];
    reading.learn_api_server(&kinds[usize::from(has_api_service)..]);
    reading.read_config_maps();
    reading.finish().finish(kubectl.add_to(overrides)).map(judge::objects)
}

fn read_workloads(reading: &mut Reading) -> Result<()> {
    let resources = discovery::workloads();
    let results = reading.judge_all(&resources);
    if let Some(Err(error)) = results.first().filter(|_| results.iter().all(Result::is_err)) {
        let help = if error.to_string().contains("(Forbidden)") {
            "ask for the role in deploy/reader.yaml, or give -n a namespace that you may read"
        } else {
            "`kubectl get deployments` must work with the same flags"
        };
        bail!("no workload could be listed: {error}\nhelp: {help}");
    }
    for (resource, result) in resources.iter().zip(results) {
        if let Err(error) = result {
            reading.objects.note_unread(&format!("the list of {}", resource.plural), &error.to_string());
        }
    }
    Ok(())
}

fn read_custom_resources(reading: &mut Reading) {
    const NAME: &str = "custom-resources";
    let mut resources = match discovery::custom_resources(reading.api.kubectl) {
        Ok(resources) => resources,
        Err(error) => return reading.objects.note_unread(NAME, &format!("their kinds are not known: {error}")),
    };
    resources.retain(|resource| resource.is_namespaced || reading.scope.is_none());
    let results = reading.judge_all(&resources);
    let unread =
        resources.iter().zip(results).filter(|(_, result)| result.as_ref().is_err_and(|error| !is_absent(error)));
    let names: Vec<String> = unread.map(|(resource, _)| format!("{}.{}", resource.plural, resource.group())).collect();
    if !names.is_empty() {
        let reason = format!("these were forbidden or could not be listed: {}", list(names, 40));
        reading.objects.note_unread(NAME, &reason);
    }
}
