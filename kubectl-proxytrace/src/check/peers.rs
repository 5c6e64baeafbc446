//! Finds what stands behind a host in the cluster, and asks the NetworkPolicies about the way there.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use ipnet::IpNet;
use proxytrace_core::{
    catalog::kubernetes::SYSTEM_NAMESPACE,
    target::{Host, Target},
    text::list,
};
use serde_json::{Value, json};

use super::{
    policies::{self, Connection, Direction, End, Labels, Verdict},
    subject::{Subject, pods_with},
};
use crate::{
    api::{Api, items, text, url_encode},
    kubectl::is_absent,
};

const DNS_PORT: u16 = 53;

pub struct Peers<'a> {
    api: &'a Api<'a>,
    subject: &'a Subject,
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

/// What the policies say of one connection, if any applies to it.
pub struct Passage {
    pub verdict: Verdict,
    pub text: String,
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

    /// Whether only a Service could have this name, and none has.
    pub fn lacks_service(&mut self, host: &Host) -> bool {
        let labels: Vec<&str> = host.name().unwrap_or_default().split('.').collect();
        labels.len() != 2 && !host.is_loopback() && matches!(self.look_up(host), Some(Ok(None)))
    }

    /// `None` for a host that is no name of a Service.
    fn look_up(&mut self, host: &Host) -> Option<Result<Option<Value>>> {
        let labels: Vec<&str> = host.name()?.split('.').collect();
        let (name, namespace) = match labels[..] {
            [name] => (name, self.subject.namespace.as_str()),
            [name, namespace] | [name, namespace, "svc", ..] | [_, name, namespace, "svc", ..] => (name, namespace),
            _ => return None,
        };
        Some(self.get(format!("/api/v1/namespaces/{}/services/{}", url_encode(namespace), url_encode(name))))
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
            other => {
                let address = target.host.address();
                let is_in_ranges = address.is_some_and(|own| self.ranges.iter().any(|range| range.contains(&own)));
                let may_be_pod = is_in_ranges || matches!(other, Some(Err(_)));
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
        let pod = pods_with(self.api, namespace, &spec["selector"]).ok().and_then(|pods| pods.into_iter().next());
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

    /// What the policies say of the pod's way to this host. `role` is such as `the proxy`.
    pub fn passages(&mut self, target: &Target, role: &str) -> Vec<Passage> {
        // No policy is sure to apply to the node's own network, or within a pod.
        if self.subject.pod["spec"]["hostNetwork"] == true || target.host.is_loopback() {
            return Vec::new();
        }
        self.ask_policies(target, role).unwrap_or_else(|error| {
            vec![Passage { verdict: Verdict::Unknown, text: format!("the NetworkPolicies were not read: {error}") }]
        })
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
        let mut passages = Vec::new();
        passages.extend(describe(
            policies::decide(&own_policies, Direction::Egress, &connection),
            &format!("egress to {role} {target}"),
        ));
        passages.extend(describe(
            policies::decide(&other_policies, Direction::Ingress, &connection),
            &format!("this pod's ingress to {role} {target}"),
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
