//! Who believes what: how each part of the node would route each part of the cluster.

use std::borrow::Cow;

use serde::Serialize;

use super::{
    Case,
    attempt::{Attempt, Evidence},
    territory::{Confidence, Internal, Territory, describe},
    view::View,
};
use crate::{
    dialect::{Client, Decision, Route},
    event::{Completeness, ConsumerKind, Environment, Process, Role, Settings, Stage},
    model::{Model, is_runtime},
    proxy::Variables,
    settings::systemd::MICROK8S_CONTAINERD,
    target::{Host, Scheme, Target, Url},
    text::distinct,
};

const SHELL: &str = "shell";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Beliefs {
    pub columns: Vec<String>,
    pub rows: Vec<Belief>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Belief {
    pub who: String,
    /// A running process, or the files that would start one.
    pub source: String,
    pub cells: Vec<Cell>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Cell {
    /// `direct`, `proxy`, `partly`, `error` or `unknown`.
    pub route: &'static str,
    pub mark: Option<Mark>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    Wrong,
    /// It differs from the right route, but this program is not expected to go there.
    Harmless,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Endpoint,
    Nodes,
    Range(Role),
    ServiceNames,
    Domain,
    Outside,
}

struct Probe {
    place: Place,
    heading: String,
    /// Each host with what it stands for, and whether that is only assumed.
    hosts: Vec<(Host, String, bool)>,
    range: Option<ipnet::IpNet>,
}

/// The shell, and what the files would start where no such process runs.
pub fn imagine<'a>(model: &'a Model, views: &[View<'a>]) -> Vec<View<'a>> {
    let imagined = |name: &str, variables: Variables, settings: Option<&'a Settings>| {
        let consumer = settings.map(|settings| &settings.consumer);
        let name_if = |kind| consumer.filter(|consumer| consumer.kind == kind).map(|consumer| consumer.name.clone());
        let process = Process {
            name: name.to_owned(),
            unit: name_if(ConsumerKind::Unit),
            pod: name_if(ConsumerKind::StaticPod),
            root: consumer.and_then(|consumer| consumer.root.clone()),
            started: i64::MAX,
            client: Some(Client::Go),
            environment: Environment { variables, completeness: Completeness::Complete },
            ..Process::default()
        };
        View::imagined(process, settings)
    };
    let mut all = Vec::new();
    for settings in model.settings.values() {
        let name = settings.consumer.name.as_str();
        let program = match settings.consumer.kind {
            ConsumerKind::Shell if settings.consumer.root.is_none() => {
                let own = [Some(&model.options.shell), model.options.dropped.as_ref()]
                    .into_iter()
                    .flatten()
                    .find(|variables| variables.has_proxy());
                all.push(imagined(SHELL, own.cloned().unwrap_or_else(|| settings.variables()), Some(settings)));
                continue;
            }
            ConsumerKind::Shell => continue,
            ConsumerKind::StaticPod => settings.program.as_deref().unwrap_or(name),
            ConsumerKind::Unit if name == MICROK8S_CONTAINERD => "containerd",
            ConsumerKind::Unit if name == "docker.service" => "dockerd",
            ConsumerKind::Unit if name.starts_with("k0s") => "k0s",
            ConsumerKind::Unit => ["k3s", "rke2"]
                .into_iter()
                .find(|family| name.starts_with(family))
                .unwrap_or(name.trim_end_matches(".service")),
        };
        let runs = |view: &View| {
            view.name().split('-').next() == program.split('-').next()
                && view.settings.is_some_and(|own| std::ptr::eq(own, settings))
        };
        if !views.iter().any(|view| runs(view) && rank(view).is_some()) {
            all.push(imagined(program, settings.variables(), Some(settings)));
        }
    }
    all
}

/// The order of the table, for those that are in it.
fn rank(view: &View) -> Option<usize> {
    let programs = ["kubelet", "kube-apiserver", "kube-controller-manager", "kube-scheduler"];
    match view.name() {
        _ if !view.process.is_privileged() && view.process.root.is_none() => None,
        // kubeadm asks programs for their versions.
        _ if view.has_parent("kubeadm") => None,
        SHELL if view.is_imagined => Some(0),
        name if is_runtime(name) || name == "k0s" || view.rewrites_its_list() => Some(1),
        name => programs.iter().position(|program| *program == name).map(|index| index + 2),
    }
}

/// Whether this program goes there in the life of a cluster.
fn needs(case: &Case, view: &View, place: Place) -> bool {
    let (node, options) = (&case.model.node, &case.model.options);
    match view.name() {
        SHELL if !options.audit_only && options.command.as_deref() != Some("kubeadm") => false,
        // kubeadm copies the shell's variables into the API server's manifest.
        SHELL
            if matches!(node.installer.as_deref(), Some("kubeadm" | "kubespray")) && node.stage != Stage::Finished =>
        {
            !matches!(place, Place::Domain | Place::Outside)
        }
        "kube-apiserver" => !matches!(place, Place::Domain | Place::Outside),
        "k0s" => !matches!(place, Place::Domain),
        // Docker may be installed beside the cluster's own runtime, and runs no network plugin.
        "dockerd" => {
            place == Place::Outside
                && (!view.is_imagined || !case.views.iter().any(|other| matches!(other.name(), "containerd" | "crio")))
        }
        // Under Docker, containerd pulls nothing.
        "containerd"
            if place == Place::Outside
                && node.stage == Stage::NotStarted
                && options.command.as_deref() != Some("kubeadm")
                && !options.audit_only =>
        {
            !case.views.iter().any(|other| other.name() == "dockerd" && !other.is_imagined)
        }
        name if is_runtime(name) => matches!(place, Place::Range(Role::Service) | Place::Outside),
        _ if view.rewrites_its_list() => matches!(place, Place::Endpoint | Place::Nodes | Place::Outside),
        _ => place == Place::Endpoint,
    }
}

/// k3s and RKE2 merge both spellings after they start, and add the cluster's ranges and names.
pub fn acted_on<'b>(territory: &Territory, view: &'b View) -> Cow<'b, Variables> {
    if !view.rewrites_its_list() {
        return Cow::Borrowed(&view.variables);
    }
    let own = view.variables.spellings("no_proxy").map(|list| list.value().to_owned());
    let added = territory
        .ranges
        .iter()
        .map(|range| range.network.to_string())
        .chain([".svc".to_owned(), format!(".{}", territory.domain)]);
    Cow::Owned(view.variables.with_exemptions(&own.chain(added).collect::<Vec<_>>().join(",")))
}

fn probes(territory: &Territory) -> Vec<Probe> {
    let probe = |place, heading: &str, hosts| Probe { place, heading: heading.to_owned(), hosts, range: None };
    let named =
        |place, heading: &str, name: &str| probe(place, heading, vec![(Host::new(name), heading.to_owned(), false)]);
    let peers = |is_endpoint| -> Vec<_> {
        let peers = territory.node.peers.iter().filter(|peer| peer.is_api_endpoint == is_endpoint);
        // Components reach other nodes by address unless they are told otherwise.
        peers
            .filter(|peer| {
                is_endpoint || peer.host.address().is_some_and(|address| !territory.node.addresses.contains(&address))
            })
            .map(|peer| (peer.host.clone(), peer.host.to_string(), peer.assumed))
            .collect()
    };
    let mut endpoints = peers(true);
    if endpoints.is_empty() {
        endpoints.extend(
            territory.own_addresses().take(1).map(|address| (Host::Address(address), address.to_string(), false)),
        );
    }
    let mut probes = vec![probe(Place::Endpoint, "API server", endpoints), probe(Place::Nodes, "nodes", peers(false))];
    for range in &territory.ranges {
        let heading = range.network.to_string();
        let first =
            range.network.hosts().find(|address| *address != range.network.addr()).unwrap_or(range.network.addr());
        probes.push(Probe {
            range: Some(range.network),
            ..probe(Place::Range(range.role), &heading, vec![(Host::Address(first), heading.clone(), range.assumed)])
        });
    }
    probes.push(named(Place::ServiceNames, ".svc", "service.namespace.svc"));
    probes.push(named(
        Place::Domain,
        &format!(".{}", territory.domain),
        &format!("service.namespace.svc.{}", territory.domain),
    ));
    probes.push(named(Place::Outside, "outside", "registry.outside.invalid"));
    probes.retain(|probe| !probe.hosts.is_empty());
    probes
}

/// A range is partly covered if an entry starts or ends inside it.
fn hosts_of(probe: &Probe, view: &View) -> Vec<(Host, String, bool)> {
    let Some(range) = probe.range else { return probe.hosts.clone() };
    let inside =
        view.listed().iter().filter_map(|entry| entry.range()).filter(|listed| range.contains(listed)).take(64);
    let edges = inside
        .flat_map(|listed| [Some(listed.addr()), successor(listed.broadcast())])
        .flatten()
        .filter(|address| range.contains(address));
    let (_, subject, is_assumed) = &probe.hosts[0];
    probe
        .hosts
        .iter()
        .cloned()
        .chain(edges.map(|address| (Host::Address(address), subject.clone(), *is_assumed)))
        .collect()
}

fn successor(address: std::net::IpAddr) -> Option<std::net::IpAddr> {
    Some(match address {
        std::net::IpAddr::V4(v4) => std::net::Ipv4Addr::from_bits(v4.to_bits().checked_add(1)?).into(),
        std::net::IpAddr::V6(v6) => std::net::Ipv6Addr::from_bits(v6.to_bits().checked_add(1)?).into(),
    })
}

/// Fills the table, and adds an attempt for each wrong cell.
pub fn predict<'a>(case: &Case<'a>, attempts: &mut Vec<Attempt<'a>>) -> Beliefs {
    // Of several runs of one program, the last is the one that counts.
    let mut latest = std::collections::BTreeMap::new();
    // A daemon counts for more than the same program run by hand, as `k3s kubectl` is.
    let (daemons, by_hand): (Vec<_>, Vec<_>) = case.views.iter().partition(|view| view.process.unit.is_some());
    for view in by_hand.into_iter().chain(daemons) {
        latest.extend(rank(view).map(|rank| ((rank, &view.process.root, view.name()), view)));
    }
    let probes = probes(&case.territory);
    let mut predicted = Vec::new();
    let mut rows = Vec::new();
    for view in latest.into_values().take(32) {
        let variables = acted_on(&case.territory, view);
        let reaches_outside = attempts.iter().any(|attempt| {
            let is_outside = |target| case.territory.classify(target, attempt.address, view).is_none();
            attempt.by.owner == view.owner
                && attempt.worked()
                && attempt.proxy.is_none()
                && attempt.target.as_ref().is_some_and(is_outside)
        });
        let mut cell = |probe: &Probe| {
            let is_needed = needs(case, view, probe.place) && !(probe.place == Place::Outside && reaches_outside);
            judge(case, view, &variables, probe, is_needed, &mut predicted)
        };
        let source = match view.is_imagined {
            false => format!("pid {}", view.process.pid),
            true if view.name() == SHELL
                && (case.model.options.shell.has_proxy() || case.model.options.dropped.is_some()) =>
            {
                "yours".to_owned()
            }
            true => "files".to_owned(),
        };
        rows.push(Belief { who: view.name().to_owned(), source, cells: probes.iter().map(&mut cell).collect() });
    }
    // The API server's finding lists the other copies, so it goes before theirs.
    predicted.sort_by_key(|attempt: &Attempt| attempt.by.name() != "kube-apiserver");
    attempts.extend(predicted);
    Beliefs { columns: probes.into_iter().map(|probe| probe.heading).collect(), rows }
}

fn judge<'a>(
    case: &Case<'a>,
    view: &'a View<'a>,
    variables: &Variables,
    probe: &Probe,
    is_needed: bool,
    predicted: &mut Vec<Attempt<'a>>,
) -> Cell {
    if !view.process.environment.is_whole() {
        return Cell { route: "unknown", mark: None };
    }
    let is_outside = probe.place == Place::Outside;
    // Below k3s and its like, only containerd needs the outside.
    let is_delegated = !view.has_proxy() && view.variables.proxies().next().is_some() && !is_runtime(view.name());
    let (mut routes, mut is_wrong) = (Vec::new(), false);
    for (host, subject, is_assumed) in
        hosts_of(probe, view).into_iter().filter(|(host, ..)| is_outside || !case.territory.is_excluded(host))
    {
        let target = Target::new(host, if probe.place == Place::Endpoint { 6443 } else { 443 });
        let Some(decision) = Client::Go.decide(variables, &Url::behind(Scheme::Https, &target)) else { continue };
        routes.push(decision.route());
        let attempt =
            Attempt { client: Some(Client::Go), ..Attempt::new(view, Evidence::Predicted { subject, is_assumed }) };
        let fault = match decision {
            Decision::Fails(proxy) => Some(Attempt { proxy: proxy.url().and_then(|url| url.target), ..attempt }),
            Decision::Proxied { proxy, .. } if !is_outside => {
                let reason = match probe.place {
                    Place::Range(_) => case.territory.range_of(&target.host).map(describe),
                    Place::Endpoint | Place::Nodes => {
                        case.territory.classify(&target, None, view).map(|known| known.reason)
                    }
                    _ => None,
                };
                let internal = Internal { confidence: Confidence::Certain, reason: reason.unwrap_or_default() };
                Some(Attempt {
                    target: Some(target),
                    proxy: proxy.url().and_then(|url| url.target),
                    internal: Some(internal),
                    ..attempt
                })
            }
            Decision::Proxied { .. } => None,
            _ => (is_outside && !is_delegated && case.proxies.for_use_by(view).is_some())
                .then_some(Attempt { target: Some(target), ..attempt }),
        };
        is_wrong |= fault.is_some();
        predicted.extend(fault.filter(|_| is_needed));
    }
    let route = match distinct(routes.into_iter().map(Route::name))[..] {
        [] => "unknown",
        [route] => route,
        _ => "partly",
    };
    Cell { route, mark: is_wrong.then_some(if is_needed { Mark::Wrong } else { Mark::Harmless }) }
}
