//! Whether a process that has just started is ready: by its pod's own probe or, for the API server, by its flags.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use proxytrace_core::{
    catalog::{kubernetes, ports},
    event::{Consumer, Process},
    target::Scheme,
    text::distinct,
};
use proxytrace_judge::model::Model;
use proxytrace_linux::{node::process, probe};
use proxytrace_sources::{
    node::{Root, command_line::flag_values},
    settings::yaml,
};

/// Of several endpoints, the one with the latest variant counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Readiness {
    NotReady,
    /// It answers, but only to an authenticated client.
    Refused,
    /// It has no endpoint for readiness.
    NotAsked,
    Ready,
}

struct Endpoint {
    scheme: Scheme,
    address: SocketAddr,
    path: String,
}

/// Asks only addresses of this node.
pub fn ask(root: &Root, model: &Model, consumer: &Consumer, process: &Process) -> Readiness {
    let place = model.settings.get(consumer).and_then(|settings| settings.place_to_add.as_ref());
    // The model has just read this manifest, and names no place to add if it could not.
    let manifest = place.and_then(|(path, _)| root.text(path, &mut Vec::new()));
    let documents = yaml::parse(&manifest.unwrap_or_default()).unwrap_or_default();
    let container =
        documents.first().and_then(|pod| pod.at(&["spec", "containers"])?.items().first()).map(|first| &**first);
    let mut endpoints = if process.name == kubernetes::API_SERVER {
        of_api_server(model, container, process)
    } else {
        container.and_then(of_probe).into_iter().collect()
    };
    endpoints.retain(|endpoint| {
        endpoint.address.ip().is_loopback() || model.node.addresses.contains(&endpoint.address.ip())
    });
    let answer = |endpoint: &Endpoint| match probe::status_of(endpoint.scheme, endpoint.address, &endpoint.path) {
        Some(200..=399) => Readiness::Ready,
        Some(401 | 403) => Readiness::Refused,
        _ => Readiness::NotReady,
    };
    endpoints.iter().map(answer).max().unwrap_or(Readiness::NotAsked)
}

/// Its liveness probe passes long before it is ready, so its own path is asked.
fn of_api_server(model: &Model, container: Option<&yaml::Node>, process: &Process) -> Vec<Endpoint> {
    let mut arguments = process::arguments(process.pid);
    for key in ["command", "args"] {
        let words = container.and_then(|container| container.at(&[key])).map(yaml::Node::texts).unwrap_or_default();
        arguments.extend(words.into_iter().map(str::to_owned));
    }
    let probed = container.and_then(of_probe).map(|endpoint| endpoint.address);
    let flagged = flag_values(&arguments, "secure-port").find_map(|port| port.parse().ok());
    let port = flagged.or(probed.map(|address| address.port())).unwrap_or(ports::API_SERVER);
    let named = flag_values(&arguments, "bind-address").chain(flag_values(&arguments, "advertise-address"));
    let mut addresses: Vec<IpAddr> = named.filter_map(|address| address.parse().ok()).collect();
    addresses.extend(probed.map(|address| address.ip()));
    addresses.push(Ipv4Addr::LOCALHOST.into());
    addresses.extend(model.node.addresses.first());
    let endpoint = |address| Endpoint {
        scheme: Scheme::Https,
        address: SocketAddr::new(address, port),
        path: kubernetes::READY_PATH.to_owned(),
    };
    distinct(addresses).into_iter().map(endpoint).collect()
}

/// A probe without a host goes to the pod's own address, which only the kubelet knows.
fn of_probe(container: &yaml::Node) -> Option<Endpoint> {
    let probe = ["readinessProbe", "livenessProbe"].iter().find_map(|key| container.at(&[key, "httpGet"]))?;
    let written = probe.text_at(&["port"])?;
    let declared = container.at(&["ports"]).map(yaml::Node::items).unwrap_or_default();
    let named = declared.iter().find(|port| port.text_at(&["name"]) == Some(written));
    let port = named.and_then(|port| port.text_at(&["containerPort"])).unwrap_or(written);
    Some(Endpoint {
        scheme: if probe.text_at(&["scheme"]) == Some("HTTPS") { Scheme::Https } else { Scheme::Http },
        address: SocketAddr::new(probe.text_at(&["host"])?.parse().ok()?, port.parse().ok()?),
        path: probe.text_at(&["path"]).unwrap_or("/").to_owned(),
    })
}
