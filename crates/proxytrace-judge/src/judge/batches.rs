//! Cuts the containers of Kubernetes objects into small models, and joins what is found in each.
//!
//! Some of the analysis compares each actor with every other, so one large model would be slow. But the containers that
//! share a list make one mistake, and are never parted.

use foldhash::HashSet;
use indexmap::IndexMap;
use proxytrace_core::{objects::ContainerEvents, proxy::Purpose, text::distinct};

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
        for container in containers {
            batch.add_container(container.settings, container.spec);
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

/// No batch has two containers with one key. There is always at least one batch.
fn for_each_batch(containers: Vec<ContainerEvents>, mut visit: impl FnMut(Vec<ContainerEvents>)) {
    let mut groups = IndexMap::<_, Vec<ContainerEvents>>::new();
    for container in containers {
        groups.entry(list_position(&container)).or_default().push(container);
    }
    let mut batch = Vec::new();
    let mut keys = HashSet::default();
    for group in groups.into_values() {
        if batch.len() >= BATCH_SIZE || group.iter().any(|container| keys.contains(&ContainerKey::of(container))) {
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

/// The path, line and column at which the container's list is written, or else its proxy.
fn list_position(container: &ContainerEvents) -> Option<(String, u32, u32)> {
    let lines = &container.settings.assignments;
    let line = lines.iter().find(|line| line.variable.purpose() == Purpose::Exemptions).or(lines.first())?;
    Some((line.path.clone(), line.line, line.column))
}
