//! When a ConfigMap's keys were last written, and when a container read them. It reads them only as it starts.

use foldhash::HashMap;
use jiff::Timestamp;
use proxytrace_core::catalog::deployers::RESTARTED_AT;

use crate::settings::yaml::Node;

fn time_at(node: &Node, path: &[&str]) -> Option<Timestamp> {
    node.text_at(path)?.parse().ok()
}

/// The API server keeps one time for all the keys that one client has written.
pub fn of_keys(config_map: &Node) -> HashMap<String, Timestamp> {
    let mut times = HashMap::default();
    for entry in config_map.at(&["metadata", "managedFields"]).map(Node::items).unwrap_or_default() {
        let Some((time, fields)) = time_at(entry, &["time"]).zip(entry.at(&["fieldsV1", "f:data"])) else { continue };
        for key in fields.members().filter_map(|(field, _)| field.strip_prefix("f:")) {
            // Of several that have set one value, the first has changed it.
            let known = times.entry(key.to_owned()).or_insert(time);
            *known = time.min(*known);
        }
    }
    times
}

/// `None` for a container that does not run, or whose pod is going away.
pub fn start_of_container(pod: &Node, name: &str) -> Option<Timestamp> {
    let is_unscheduled = pod.all_at("status.conditions.*").iter().any(|(_, condition)| {
        condition.text_at(&["type"]) == Some("PodScheduled") && condition.text_at(&["status"]) == Some("False")
    });
    if is_unscheduled || time_at(pod, &["metadata", "deletionTimestamp"]).is_some() {
        return None;
    }
    let statuses = [pod.all_at("status.containerStatuses.*"), pod.all_at("status.initContainerStatuses.*")].concat();
    if statuses.is_empty() {
        return time_at(pod, &["status", "startTime"]).or(time_at(pod, &["metadata", "creationTimestamp"]));
    }
    let (_, status) = statuses.into_iter().find(|(_, status)| status.text_at(&["name"]) == Some(name))?;
    time_at(status, &["state", "running", "startedAt"])
}

/// When the workload was last told to replace its pods.
pub fn last_restart(workload: &Node) -> Option<Timestamp> {
    time_at(workload, &["spec", "template", "metadata", "annotations", RESTARTED_AT]).filter(|_| !keeps_pods(workload))
}

/// Whether a change of the workload's template leaves its pods as they are.
pub fn keeps_pods(workload: &Node) -> bool {
    workload.text_at(&["spec", "updateStrategy", "type"]) == Some("OnDelete")
        || workload.text_at(&["spec", "paused"]) == Some("true")
}
