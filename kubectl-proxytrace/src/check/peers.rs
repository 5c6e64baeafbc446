//! Finds what stands behind a host in the cluster, and asks the NetworkPolicies about the way there.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use ipnet::IpNet;
use proxytrace_core::{
    catalog::kubernetes::SYSTEM_NAMESPACE,
    target::{Host, Target, is_private},
    text::list,
};
use serde_json::{Value, json};

use super::{
    policies::{self, Connection, Direction, End, Labels, Verdict},
    services::{self, Passage, SelectedPods},
    subject::{Subject, living_pods, pods_path},
};
use crate::{
    api::{Api, items, text, url_encode},
    kubectl::is_absent,
};

const DNS_PORT: u16 = 53;

pub struct Peers<'a> {
    api: &'a Api<'a>,
    pub subject: &'a Subject,
    /// The service and pod ranges, as far as they are known.
    ranges: Vec<IpNet>,
    /// Each answer by its path. An object that does not exist is `None`.
    answers: HashMap<String, Result<Option<Value>, String>>,
    destinations: HashMap<Target, Destination>,
}

/// Where a connection ends.
#[derive(Clone)]
struct Destination {
    end: End,
    port: Option<u16>,
    port_name: Option<String>,
}

impl<'a> Peers<'a> {
    pub fn new(api: &'a Api<'a>, subject: &'a Subject) -> Self {
        Self { api, subject, ranges: Vec::new(), answers: HashMap::new(), destinations: HashMap::new() }
    }

    pub fn set_ranges(&mut self, ranges: Vec<IpNet>) {
        self.ranges = ranges;
    }

    fn get(&mut self, path: String) -> Result<Option<Value>> {
        let answer = self.answers.entry(path).or_insert_with_key(|path| match self.api.get(path) {
            Err(error) if is_absent(&error) => Ok(None),
            answer => answer.map(Some).map_err(|error| error.to_string()),
        });
        answer.clone().map_err(|error| anyhow!(error))
    }

    /// The Service that the pod would reach under this name.
    pub fn service(&mut self, host: &Host) -> Option<Value> {
        self.look_up(host)?.ok()?
    }

    /// Whether this host is a Service that selects pods, and none of those is ready.
    pub fn lacks_ready_pod(&mut self, host: &Host) -> bool {
        let Some(service) = self.service(host).filter(|service| service["spec"]["selector"].is_object()) else {
            return false;
        };
        let is_ready = |pod: &Value| {
            items(&pod["status"]["conditions"]).iter().any(|own| own["type"] == "Ready" && own["status"] == "True")
        };
        self.pods_of(&service).is_some_and(|selected| selected.are_all && !selected.pods.iter().any(is_ready))
    }

    /// `None` if they could not be read.
    fn pods_of(&mut self, service: &Value) -> Option<SelectedPods> {
        let path = pods_path(text(&service["metadata"]["namespace"]), &service["spec"]["selector"])?;
        let page = self.get(path).ok()??;
        Some(SelectedPods { pods: living_pods(&page), are_all: text(&page["metadata"]["continue"]).is_empty() })
    }

    /// Whether only something in the cluster could be this host. A name of two labels may be a site's.
    pub fn is_of_cluster(&self, host: &Host) -> bool {
        match (host.name(), host.address()) {
            (Some(name), _) => {
                let labels: Vec<&str> = name.split('.').collect();
                !host.is_loopback()
                    && (labels.len() == 1 || labels.iter().skip(2).take(2).any(|label| ["svc", "pod"].contains(label)))
            }
            (_, address) => address.is_some_and(|own| self.ranges.iter().any(|range| range.contains(&own))),
        }
    }

    /// `None` for a host that no Service can have.
    fn look_up(&mut self, host: &Host) -> Option<Result<Option<Value>>> {
        if host.address().is_some() {
            return self.find_by_address("services", "spec.clusterIP", host);
        }
        let labels: Vec<&str> = host.name()?.split('.').collect();
        let (name, namespace) = match labels[..] {
            [name] => (name, self.subject.namespace.as_str()),
            [name, namespace] | [name, namespace, "svc", ..] | [_, name, namespace, "svc", ..] => (name, namespace),
            _ => return None,
        };
        Some(self.get(format!("/api/v1/namespaces/{}/services/{}", url_encode(namespace), url_encode(name))))
    }

    /// `None` for a host that is no private address.
    fn find_by_address(&mut self, plural: &str, field: &str, host: &Host) -> Option<Result<Option<Value>>> {
        let address = host.address().filter(|address| is_private(*address) || self.is_of_cluster(host))?;
        let list = self.get(format!("/api/v1/{plural}?fieldSelector={}", url_encode(&format!("{field}={address}"))));
        Some(list.map(|list| items(&list.unwrap_or_default()["items"]).first().cloned()))
    }

    fn pod_at(&mut self, host: &Host) -> Option<Value> {
        self.find_by_address("pods", "status.podIP", host)?.ok()?.filter(|pod| pod["spec"]["hostNetwork"] != true)
    }

    /// Why the pod may not reach this host, if that is in the cluster, whatever the policies say.
    fn obstacle_at(&mut self, target: &Target, is_proxy: bool) -> Option<Passage> {
        let host = &target.host;
        let doubt = |text: String| Some(Passage { verdict: Verdict::Unknown, text });
        let service = match self.look_up(host) {
            Some(Ok(Some(service))) => service,
            // A pod's address changes, so nobody names a proxy by it.
            _ if !is_proxy && let Some(Err(error)) = self.find_by_address("pods", "status.podIP", host) => {
                return doubt(format!("{host} may be a pod's, whose policies were not read: {error}"));
            }
            _ if !self.is_of_cluster(host) || self.pod_at(host).is_some() => return None,
            Some(Err(error)) => return doubt(format!("the Service of {host} was not read: {error}")),
            _ => return doubt(format!("no Service answers to {host}")),
        };
        let spec = &service["spec"];
        if host.name().is_some() && !self.subject.resolves_services() {
            return doubt(format!("its dnsPolicy gives the pod the node's resolver, which seldom knows {host}"));
        }
        if let Some(alias) = spec["externalName"].as_str() {
            return doubt(format!("{host} is only an alias of {alias}, whose route may be another: check that too"));
        }
        let pods = self.pods_of(&service).unwrap_or_default();
        services::obstacle(&service, &pods, target)
    }

    fn pod_end(&mut self, namespace: &str, labels: Labels) -> End {
        let namespace_labels = match self.get(format!("/api/v1/namespaces/{}", url_encode(namespace))) {
            Ok(Some(object)) => Labels { known: object["metadata"]["labels"].clone(), are_all: true },
            _ => Labels { known: json!({"kubernetes.io/metadata.name": namespace}), are_all: false },
        };
        End::Pod { namespace: namespace.to_owned(), namespace_labels, labels }
    }

    fn destination(&mut self, target: &Target) -> Destination {
        if let Some(known) = self.destinations.get(target) {
            return known.clone();
        }
        let destination = match self.look_up(&target.host) {
            Some(Ok(Some(service))) => self.behind_service(&service, target.port),
            _ if let Some(pod) = self.pod_at(&target.host) => {
                let labels = Labels { known: pod["metadata"]["labels"].clone(), are_all: true };
                Destination {
                    end: self.pod_end(text(&pod["metadata"]["namespace"]), labels),
                    port: target.port,
                    port_name: None,
                }
            }
            _ => {
                let address = target.host.address();
                let may_be_pod = self.is_of_cluster(&target.host);
                // A policy sees the port that a Service has turned this one into.
                let port = target.port.filter(|_| !may_be_pod);
                Destination {
                    end: End::Host { address: address.filter(|_| !may_be_pod), may_be_pod },
                    port,
                    port_name: None,
                }
            }
        };
        self.destinations.insert(target.clone(), destination.clone());
        destination
    }

    fn behind_service(&mut self, service: &Value, port: Option<u16>) -> Destination {
        let (namespace, spec) = (text(&service["metadata"]["namespace"]), &service["spec"]);
        if spec.get("externalName").is_some() {
            return Destination { end: End::Host { address: None, may_be_pod: true }, port, port_name: None };
        }
        let own_port = items(&spec["ports"]).iter().find(|own| own["port"] == json!(port));
        let target_port =
            own_port.filter(|_| spec["clusterIP"] != "None").map_or(json!(port), |own| own["targetPort"].clone());
        let pod = self.pods_of(service).and_then(|selected| selected.pods.into_iter().next());
        let containers = pod.iter().flat_map(|pod| items(&pod["spec"]["containers"]));
        let mut declared = containers.flat_map(|container| items(&container["ports"]));
        let declared = declared.find(|own| own["name"] == target_port || own["containerPort"] == target_port);
        let number = declared.map_or(&target_port, |own| &own["containerPort"]).as_u64();
        let port_name = declared.map_or(&target_port, |own| &own["name"]).as_str().map(str::to_owned);
        let end = match &pod {
            Some(pod) if pod["spec"]["hostNetwork"] == true => End::Host { address: None, may_be_pod: true },
            Some(pod) => self.pod_end(namespace, Labels { known: pod["metadata"]["labels"].clone(), are_all: true }),
            None if spec["selector"].is_null() => End::Host { address: None, may_be_pod: true },
            None => self.pod_end(namespace, Labels { known: spec["selector"].clone(), are_all: false }),
        };
        Destination { end, port: number.and_then(|number| u16::try_from(number).ok()), port_name }
    }

    fn policies(&mut self, namespace: &str) -> Result<Vec<Value>> {
        let list =
            self.get(format!("/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies", url_encode(namespace)))?;
        Ok(items(&list.unwrap_or_default()["items"]).to_vec())
    }

    /// What stands in the pod's way to this host.
    pub fn passages(&mut self, target: &Target, is_proxy: bool) -> Vec<Passage> {
        let role = if is_proxy { "the proxy" } else { "the target" };
        let mut passages: Vec<Passage> = self.obstacle_at(target, is_proxy).into_iter().collect();
        // No policy is sure to apply to the node's own network, or within a pod.
        if self.subject.pod["spec"]["hostNetwork"] == true || target.host.is_loopback() {
            return passages;
        }
        passages.extend(self.ask_policies(target, role).unwrap_or_else(|error| {
            vec![Passage { verdict: Verdict::Unknown, text: format!("the NetworkPolicies were not read: {error}") }]
        }));
        passages
    }

    fn ask_policies(&mut self, target: &Target, role: &str) -> Result<Vec<Passage>> {
        let subject = self.subject;
        let own_policies = self.policies(&subject.namespace)?;
        let Destination { end, port, port_name } = self.destination(target);
        let other_policies = if let End::Pod { namespace, .. } = &end { self.policies(namespace)? } else { Vec::new() };
        if own_policies.is_empty() && other_policies.is_empty() {
            return Ok(Vec::new());
        }
        let labels = Labels { known: subject.pod["metadata"]["labels"].clone(), are_all: !subject.pod.is_null() };
        let from = &self.pod_end(&subject.namespace, labels);
        let connection = Connection { from, to: &end, protocol: "TCP", port, port_name: port_name.as_deref() };
        let behind = port.filter(|own| Some(*own) != target.port).map(|own| format!(", at its pods' port {own},"));
        let role = format!("{role} {target}{}", behind.unwrap_or_default());
        let mut passages = Vec::new();
        passages.extend(describe(
            policies::decide(&own_policies, Direction::Egress, &connection),
            &format!("egress to {role}"),
        ));
        passages.extend(describe(
            policies::decide(&other_policies, Direction::Ingress, &connection),
            &format!("ingress from this pod to {role}"),
        ));
        if target.host.name().is_some() {
            let to = &self.pod_end(SYSTEM_NAMESPACE, Labels { known: json!({"k8s-app": "kube-dns"}), are_all: false });
            let query = Connection { from, to, protocol: "UDP", port: Some(DNS_PORT), port_name: None };
            let (verdict, names) = policies::decide(&own_policies, Direction::Egress, &query);
            if verdict == Verdict::No {
                passages.extend(describe((verdict, names), &format!("the DNS query for {}", target.host)));
            }
        }
        Ok(passages)
    }
}

fn describe((verdict, policies): (Verdict, Vec<String>), traffic: &str) -> Option<Passage> {
    if policies.is_empty() {
        return None;
    }
    let policies = list(policies, 4);
    let text = match verdict {
        Verdict::Yes => format!("{traffic} is allowed under {policies}"),
        Verdict::No => format!("{traffic} is blocked: no rule in {policies} allows it"),
        Verdict::Unknown => {
            format!("{traffic} may be blocked by {policies}: that depends on an address or a label that is not known")
        }
    };
    Some(Passage { verdict, text })
}
