//! Where each installer leaves the cluster's ranges, and what they are by default.

use std::net::IpAddr;

use ipnet::IpNet;

use super::cluster::{Cluster, Fact};
use crate::{
    event::{Role, Stage},
    settings::{Files, env_file},
    target::{Host, Url},
};

struct Installer {
    name: &'static str,
    /// Any one of these paths shows that it is in use.
    marks: &'static [&'static str],
    read: fn(&mut Cluster),
    services: &'static str,
    pods: Option<&'static str>,
}

pub const K0S_KEYS: [(&[&str], Fact); 5] = [
    (&["spec", "network", "serviceCIDR"], Fact::Range(Role::Service)),
    (&["spec", "network", "podCIDR"], Fact::Range(Role::Pod)),
    (&["spec", "network", "clusterDomain"], Fact::Domain),
    (&["spec", "api", "address"], Fact::ApiEndpoint),
    (&["spec", "api", "externalAddress"], Fact::ApiEndpoint),
];

/// The first whose mark is found is the node's; kubeadm is the one without a mark.
const INSTALLERS: [Installer; 9] = [
    Installer {
        name: "k3s",
        marks: &[
            "/etc/rancher/k3s",
            "/etc/systemd/system/k3s.service",
            "/etc/systemd/system/k3s.service.env",
            "/etc/systemd/system/k3s-agent.service.env",
        ],
        read: |cluster| read_rancher(cluster, "/etc/rancher/k3s/config.yaml"),
        services: "10.43.0.0/16",
        pods: Some("10.42.0.0/16"),
    },
    Installer {
        name: "rke2",
        marks: &["/etc/rancher/rke2", "/var/lib/rancher/rke2", "/etc/default/rke2-server", "/etc/default/rke2-agent"],
        read: |cluster| read_rancher(cluster, "/etc/rancher/rke2/config.yaml"),
        services: "10.43.0.0/16",
        pods: Some("10.42.0.0/16"),
    },
    Installer {
        name: "microk8s",
        marks: &["/var/snap/microk8s"],
        read: read_microk8s,
        services: "10.152.183.0/24",
        pods: Some("10.1.0.0/16"),
    },
    Installer {
        name: "k0s",
        marks: &[
            "/etc/k0s",
            "/var/lib/k0s",
            "/etc/systemd/system/k0scontroller.service.d",
            "/etc/systemd/system/k0sworker.service.d",
        ],
        read: |cluster| cluster.read_keys("/etc/k0s/k0s.yaml", &K0S_KEYS),
        services: "10.96.0.0/12",
        pods: Some("10.244.0.0/16"),
    },
    Installer {
        name: "kind",
        marks: &["/kind"],
        read: |cluster| cluster.read_kubeadm_config("/kind/kubeadm.conf"),
        services: "10.96.0.0/16",
        pods: Some("10.244.0.0/16"),
    },
    Installer {
        name: "minikube",
        marks: &["/var/tmp/minikube", "/var/lib/minikube"],
        read: |cluster| cluster.read_kubeadm_config("/var/tmp/minikube/kubeadm.yaml"),
        services: "10.96.0.0/12",
        pods: Some("10.244.0.0/16"),
    },
    Installer {
        name: "openshift",
        marks: &["/etc/mco", "/etc/origin"],
        read: |_| {},
        services: "172.30.0.0/16",
        pods: Some("10.128.0.0/14"),
    },
    Installer {
        name: "kubespray",
        marks: &["/etc/kubernetes/kubeadm-config.yaml", "/etc/kubernetes/kubeadm-client.conf"],
        read: |cluster| {
            cluster.read_kubeadm_config("/etc/kubernetes/kubeadm-config.yaml");
            cluster.read_kubeadm_config("/etc/kubernetes/kubelet-config.yaml");
        },
        services: "10.233.0.0/18",
        pods: Some("10.233.64.0/18"),
    },
    Installer { name: "kubeadm", marks: &[], read: |_| {}, services: "10.96.0.0/12", pods: None },
];

/// Reads the node's files after the command lines, and fills what is left with defaults.
pub fn read(cluster: &mut Cluster, running: &[&str], hosts: &[(IpAddr, Vec<Host>)]) {
    let is_in_use = |installer: &&Installer| {
        installer.marks.iter().any(|mark| cluster.root.exists(mark))
            || running.iter().any(|program| program.starts_with(installer.name))
    };
    let installer = INSTALLERS.iter().find(is_in_use).unwrap_or(&INSTALLERS[INSTALLERS.len() - 1]);
    cluster.node.installer = Some(installer.name.to_owned());
    (installer.read)(cluster);
    let cluster_dns = read_kubelet(cluster).map(|address| (address, "the kubelet's clusterDNS"));
    let service = cluster_dns.or_else(|| Some((calico_service(cluster)?, "Calico's kubeconfig")));
    read_cni(cluster);
    read_hosts(cluster, hosts);

    let default = |installer: &Installer| installer.services.parse::<IpNet>().ok();
    if !cluster.has(Role::Service) {
        match service.filter(|(address, _)| default(installer).is_some_and(|range| !range.contains(address))) {
            Some((address, source)) => {
                let usual = INSTALLERS.iter().rev().filter_map(default).find(|range| range.contains(&address));
                let around = IpNet::new(address, if address.is_ipv4() { 24 } else { 112 }).ok();
                usual.or(around).into_iter().for_each(|range| cluster.add_range(Role::Service, range, source, true));
            }
            None => default(installer).into_iter().for_each(|range| {
                cluster.add_range(Role::Service, range, &format!("{}'s default", installer.name), true)
            }),
        }
    }
    if let Some(range) = installer.pods.filter(|_| !cluster.has(Role::Pod)).and_then(|range| range.parse().ok()) {
        cluster.add_range(Role::Pod, range, &format!("{}'s default", installer.name), true);
    }
}

/// Later files of `config.yaml.d` win, so they are read first.
fn read_rancher(cluster: &mut Cluster, path: &str) {
    for name in cluster.root.list(&format!("{path}.d")).iter().rev().take(32) {
        cluster.read_flag_keys(&format!("{path}.d/{name}"));
    }
    cluster.read_flag_keys(path);
}

fn read_microk8s(cluster: &mut Cluster) {
    for program in ["kube-apiserver", "kube-proxy", "kubelet"] {
        let path = format!("/var/snap/microk8s/current/args/{program}");
        let text = cluster.root.text(&path).unwrap_or_default();
        let words = text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace);
        cluster.read_flags(&words.map(str::to_owned).collect::<Vec<_>>(), &format!("in {path}"));
    }
}

/// Returns the cluster's DNS service address, which hints at the service range on a worker.
fn read_kubelet(cluster: &mut Cluster) -> Option<IpAddr> {
    for path in ["/etc/kubernetes/kubelet.conf", "/etc/kubernetes/bootstrap-kubelet.conf"] {
        // The kubelet's own file names only this cluster; a user's kubeconfig may name others.
        for document in cluster.documents(path) {
            let first = document.at(&["clusters"]).and_then(|clusters| clusters.items().first());
            first
                .and_then(|first| first.text_at(&["cluster", "server"]))
                .into_iter()
                .for_each(|server| cluster.learn(Fact::ApiEndpoint, server, path));
        }
    }
    // kubeadm points the kubelet at its rotating certificate as one of its last steps.
    cluster.node.stage = match cluster.root.text("/etc/kubernetes/kubelet.conf") {
        Some(text) if text.contains("client-certificate-data") => Stage::Unfinished,
        Some(_) => Stage::Finished,
        None => Stage::NotStarted,
    };
    let path = "/var/lib/kubelet/config.yaml";
    let config = cluster.documents(path).into_iter().next()?;
    config
        .text_at(&["clusterDomain"])
        .into_iter()
        .for_each(|domain| cluster.learn(Fact::Domain, domain, &format!("clusterDomain in {path}")));
    let address: IpAddr = config.at(&["clusterDNS"])?.texts().first()?.parse().ok()?;
    // A link-local one is a node-local cache.
    (!matches!(address, IpAddr::V4(v4) if v4.is_link_local())).then_some(address)
}

/// Calico's plugin reaches the API server at its service address, which hints at the range too.
fn calico_service(cluster: &Cluster) -> Option<IpAddr> {
    let text = cluster.root.text("/etc/cni/net.d/calico-kubeconfig")?;
    let server: Url =
        text.lines().find_map(|line| line.trim().strip_prefix("server:"))?.trim().trim_matches('"').parse().ok()?;
    server.target.host.address().filter(|_| server.port() == 443)
}

/// A network plugin may use another range than the one the cluster was told.
fn read_cni(cluster: &mut Cluster) {
    let path = "/run/flannel/subnet.env";
    for found in env_file::parse(&cluster.root.text(path).unwrap_or_default()) {
        if let ("FLANNEL_NETWORK" | "FLANNEL_IPV6_NETWORK", Ok(network)) = (found.name.as_str(), found.value.parse()) {
            cluster.add_range(Role::Pod, network, path, false);
        }
    }
    // The runtime uses the first file.
    let names = cluster.root.list("/etc/cni/net.d");
    let Some(name) = names.iter().find(|name| [".conf", ".conflist", ".json"].iter().any(|end| name.ends_with(end)))
    else {
        return;
    };
    let path = format!("/etc/cni/net.d/{name}");
    let text = cluster.root.text(&path).unwrap_or_default();
    let strings: Vec<&str> = text.split('"').skip(1).step_by(2).collect();
    for network in strings
        .windows(2)
        .filter(|pair| matches!(pair[0], "subnet" | "ipv4_pools"))
        .filter_map(|pair| pair[1].parse().ok())
    {
        cluster.add_range(Role::Pod, network, &path, false);
    }
}

/// Installers list the other nodes in `/etc/hosts`, but so does anyone list anything.
fn read_hosts(cluster: &mut Cluster, hosts: &[(IpAddr, Vec<Host>)]) {
    let stem = |host: &Host| {
        host.name()
            .and_then(|name| name.split(|c: char| c.is_ascii_digit() || c == '.').next())
            .unwrap_or_default()
            .to_owned()
    };
    let own_stem = cluster.node.names.first().map(stem).filter(|stem| stem.len() > 1);
    for (address, names) in hosts.iter().filter(|(address, _)| !address.is_loopback()) {
        if cluster.node.addresses.contains(address) && names.iter().any(|name| cluster.node.names.contains(name)) {
            cluster.node.names = crate::text::distinct(cluster.node.names.iter().chain(names).cloned());
            continue;
        }
        let is_on_link = cluster.node.routes.iter().any(|route| route.network.contains(address));
        let is_node_like = |name: &Host| {
            let stem = stem(name);
            Some(&stem) == own_stem.as_ref()
                || ["node", "worker", "master", "control-plane"].iter().any(|word| stem.contains(word))
        };
        if is_on_link && names.iter().any(is_node_like) {
            for host in [Host::Address(*address)].iter().chain(names) {
                cluster.add_peer(host.clone(), false, "/etc/hosts", true);
            }
        }
    }
}
