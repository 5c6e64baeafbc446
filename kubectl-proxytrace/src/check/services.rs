//! Decides from a Service and its pods whether anything could answer at a name and a port.

use proxytrace_core::{target::Target, text::list};
use serde_json::{Value, json};

use super::policies::Verdict;
use crate::api::{items, text};

/// Whether one step on the way is open, and why.
pub struct Passage {
    pub verdict: Verdict,
    pub text: String,
}

/// The living pods on the first page of those that a Service selects.
#[derive(Default)]
pub struct SelectedPods {
    pub pods: Vec<Value>,
    /// There is no further page.
    pub are_all: bool,
}

/// Why the Service may not answer at this target.
pub fn obstacle(service: &Value, selected: &SelectedPods, target: &Target) -> Option<Passage> {
    let pods = &selected.pods;
    let spec = &service["spec"];
    let is_headless = spec["clusterIP"] == "None";
    let blocked = |text: String| Some(Passage { verdict: Verdict::No, text });
    if let Some(label) = label_before_service(target) {
        if !is_headless {
            return blocked(format!("{} has no address: only a headless Service has names below its own", target.host));
        }
        if !pods.iter().any(|pod| has_name(pod, label)) {
            let text = format!("no pod that was read has the name {}", target.host);
            return Some(Passage { verdict: Verdict::Unknown, text });
        }
    }
    let tcp_ports = items(&spec["ports"]).iter().filter(|port| port["protocol"] == "TCP");
    let Some(port) = tcp_ports.clone().find(|port| port["port"] == json!(target.port)) else {
        if is_headless {
            return None;
        }
        let numbers: Vec<&Value> = tcp_ports.map(|port| &port["port"]).collect();
        let others = if numbers.is_empty() { String::new() } else { format!(", and only {}", list(numbers, 6)) };
        return blocked(format!("the Service of {target} has no such TCP port{others}"));
    };
    let behind = &port["targetPort"];
    if is_headless && behind.is_number() && *behind != port["port"] {
        return blocked(format!(
            "the Service of {target} is headless and so maps no port: its pods listen on {behind}"
        ));
    }
    let containers = pods.iter().flat_map(|pod| items(&pod["spec"]["containers"]));
    let mut declared = containers.flat_map(|container| items(&container["ports"]));
    if behind.is_string() && !is_headless && !pods.is_empty() && !declared.any(|own| own["name"] == *behind) {
        let leads_to = format!("the Service of {target} leads to the port {behind}");
        if selected.are_all {
            return blocked(format!("{leads_to}, which none of its pods has"));
        }
        return Some(Passage {
            verdict: Verdict::Unknown,
            text: format!("{leads_to}, which no pod that was read has"),
        });
    }
    None
}

/// The `web-0` of `web-0.web.shop.svc`.
fn label_before_service(target: &Target) -> Option<&str> {
    let labels: Vec<&str> = target.host.name()?.split('.').collect();
    if let [first, _, _, "svc", ..] = labels[..] { Some(first) } else { None }
}

/// A pod is named by its host name, or by its address with hyphens.
fn has_name(pod: &Value, label: &str) -> bool {
    pod["spec"]["hostname"] == label || text(&pod["status"]["podIP"]).replace(['.', ':'], "-") == label
}
