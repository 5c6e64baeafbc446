//! Cuts the containers of Kubernetes objects into small models, and joins what is found in each.
//!
//! Some of the analysis compares each actor with every other, so one large model would be slow. But the containers that
//! share a list make one mistake, and are never parted.

use foldhash::HashSet;
use indexmap::IndexMap;
use proxytrace_core::{objects::ContainerEvents, text::distinct};

use crate::{diagnose::Diagnosis, model::Model};

/// A batch with this many containers takes no further group.
const BATCH_SIZE: usize = 128;

/// What a model tells containers apart by.
#[derive(PartialEq, Eq, Hash)]
struct ContainerKey {
    /// Empty for a daemon. A node runs each daemon once, so two with one name are judged apart.
    pod: String,
    container: Option<String>,
}

impl ContainerKey {
    fn of(container: &ContainerEvents) -> Self {
        let pod = if container.is_daemon { String::new() } else { container.spec.pod.clone() };
        Self { pod, container: container.spec.container.clone() }
    }
}

/// Takes the containers out of the model, and adds what `judge` finds in them to the model's diagnosis.
pub(super) fn judge_containers(
    model: &mut Model,
    diagnosis: &mut Diagnosis,
    mut judge: impl FnMut(&Model) -> Diagnosis,
) {
    for_each_batch(std::mem::take(&mut model.objects.containers), |containers| {
        let mut batch: Model = model.objects.cluster.iter().cloned().collect();
        if let Some(own) = containers.first().and_then(|container| container.cluster.as_deref()) {
            batch.node = own.clone();
        }
        for container in containers {
            batch.add_container(container);
        }
        let found = judge(&batch);
        diagnosis.mistakes.extend(found.mistakes);
        diagnosis.proxies.extend(found.proxies);
        diagnosis.allowed += found.allowed;
        diagnosis.outcome.append(found.outcome);
    });
    diagnosis.proxies = distinct(std::mem::take(&mut diagnosis.proxies));
    diagnosis.outcome.remove_repeated_gaps();
}

/// No batch has two containers with one key, or of two clusters. There is always at least one batch.
fn for_each_batch(containers: Vec<ContainerEvents>, mut visit: impl FnMut(Vec<ContainerEvents>)) {
    let mut groups = IndexMap::<_, Vec<ContainerEvents>>::new();
    for container in containers {
        groups.entry(container.declaration.place_of_list(&container.settings)).or_default().push(container);
    }
    let mut batch = Vec::new();
    let mut keys = HashSet::default();
    for group in groups.into_values() {
        let has_other_cluster = batch.first().is_some_and(|first: &ContainerEvents| first.cluster != group[0].cluster);
        if batch.len() >= BATCH_SIZE
            || has_other_cluster
            || group.iter().any(|container| keys.contains(&ContainerKey::of(container)))
        {
            visit(std::mem::take(&mut batch));
            keys.clear();
        }
        for container in group {
            let key = ContainerKey::of(&container);
            // Two files may define one workload.
            if keys.contains(&key) {
                visit(std::mem::take(&mut batch));
                keys.clear();
            }
            keys.insert(key);
            batch.push(container);
        }
    }
    visit(batch);
}
