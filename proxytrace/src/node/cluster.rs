//! Gathers the cluster's ranges, domain and endpoints. The first source to give one wins.

use std::rc::Rc;

use ipnet::IpNet;

use super::Root;
use crate::{
    event::{Node, Peer, Range, Role, Sourced},
    settings::{Files, yaml},
    target::{Host, Url},
};

const MAX_PEERS: usize = 512;

/// Whether its command line may describe the cluster.
pub fn is_cluster_program(name: &str) -> bool {
    let programs = ["kubeadm", "kubelet", "kube-apiserver", "kube-controller-manager", "kube-proxy", "etcd"];
    programs.contains(&name) || ["k3s", "rke2", "k0s"].iter().any(|prefix| name.starts_with(prefix))
}

/// The values of `--name=value` and `--name value`.
pub fn flag_values<'a>(arguments: &'a [String], flag: &'a str) -> impl Iterator<Item = &'a str> {
    arguments.iter().enumerate().filter_map(move |(index, argument)| {
        match argument.strip_prefix("--")?.strip_prefix(flag)? {
            "" => arguments.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        }
    })
}

#[derive(Clone, Copy)]
pub enum Fact {
    Range(Role),
    Domain,
    ApiEndpoint,
    Node,
}

/// Flags of kubeadm and the components, which are also the keys of k3s's and RKE2's config files.
pub const FLAGS: [(&str, Fact); 15] = [
    ("service-cidr", Fact::Range(Role::Service)),
    ("service-cluster-ip-range", Fact::Range(Role::Service)),
    ("pod-network-cidr", Fact::Range(Role::Pod)),
    ("cluster-cidr", Fact::Range(Role::Pod)),
    ("service-dns-domain", Fact::Domain),
    ("cluster-domain", Fact::Domain),
    ("apiserver-advertise-address", Fact::ApiEndpoint),
    ("advertise-address", Fact::ApiEndpoint),
    ("control-plane-endpoint", Fact::ApiEndpoint),
    ("server", Fact::ApiEndpoint),
    ("etcd-servers", Fact::Node),
    ("initial-cluster", Fact::Node),
    ("node-ip", Fact::Node),
    ("node-name", Fact::Node),
    ("hostname-override", Fact::Node),
];

const KUBEADM_KEYS: [(&[&str], Fact); 9] = [
    (&["networking", "serviceSubnet"], Fact::Range(Role::Service)),
    (&["networking", "podSubnet"], Fact::Range(Role::Pod)),
    (&["networking", "dnsDomain"], Fact::Domain),
    (&["clusterDomain"], Fact::Domain),
    (&["controlPlaneEndpoint"], Fact::ApiEndpoint),
    (&["localAPIEndpoint", "advertiseAddress"], Fact::ApiEndpoint),
    (&["discovery", "bootstrapToken", "apiServerEndpoint"], Fact::ApiEndpoint),
    (&["nodeRegistration", "name"], Fact::Node),
    (&["etcd", "external", "endpoints"], Fact::Node),
];

pub struct Cluster<'a> {
    pub root: &'a Root,
    pub node: &'a mut Node,
}

impl Cluster<'_> {
    /// Takes a comma-separated list. What does not parse as the fact is not kept.
    pub fn learn(&mut self, fact: Fact, values: &str, source: &str) {
        for value in values.split(',').map(|value| value.trim().trim_matches(['"', '\''])) {
            match fact {
                Fact::Range(role) => {
                    let is_settled = self.node.ranges.iter().any(|range| range.role == role && range.source != source);
                    value
                        .parse()
                        .into_iter()
                        .filter(|_| !is_settled)
                        .for_each(|network| self.add_range(role, network, source, false));
                }
                Fact::Domain => {
                    let name = Host::new(value.trim_matches('.'));
                    if self.node.domain.is_none() && name.is_plain() {
                        self.node.domain = Some(Sourced { name, source: source.to_owned() });
                    }
                }
                Fact::ApiEndpoint | Fact::Node => {
                    // etcd lists its members as NAME=URL.
                    if let Ok(url) = value.rsplit('=').next().unwrap_or(value).parse::<Url>() {
                        self.add_peer(url.target.host, matches!(fact, Fact::ApiEndpoint), source, false);
                    }
                }
            }
        }
    }

    pub fn add_range(&mut self, role: Role, network: IpNet, source: &str, assumed: bool) {
        let is_known = self.node.ranges.iter().any(|range| range.role == role && range.network.contains(&network));
        if !is_known && network.prefix_len() > 0 && self.node.ranges.len() < 32 {
            self.node.ranges.push(Range { role, network: network.trunc(), source: source.to_owned(), assumed });
        }
    }

    pub fn add_peer(&mut self, host: Host, is_api_endpoint: bool, source: &str, assumed: bool) {
        if let Some(known) = self.node.peers.iter_mut().find(|peer| peer.host == host) {
            known.is_api_endpoint |= is_api_endpoint;
            return;
        }
        let is_nowhere = host.is_loopback() || host.address().is_some_and(|address| address.is_unspecified());
        if host.is_plain() && !is_nowhere && self.node.peers.len() < MAX_PEERS {
            self.node.peers.push(Peer { host, is_api_endpoint, source: source.to_owned(), assumed });
        }
    }

    pub fn has(&self, role: Role) -> bool {
        self.node.ranges.iter().any(|range| range.role == role)
    }

    /// `place` completes "--flag …".
    pub fn read_flags(&mut self, arguments: &[String], place: &str) {
        for (flag, fact) in FLAGS {
            for value in flag_values(arguments, flag) {
                self.learn(fact, value, &format!("--{flag} {place}"));
            }
        }
    }

    /// A command line, with the config file that it names.
    pub fn read_command(&mut self, program: &str, arguments: &[String], directory: &str) {
        self.read_flags(arguments, &format!("of {program}"));
        if program == "kubeadm" && arguments.iter().any(|argument| argument == "join") {
            let is_endpoint = |argument: &&String| {
                !argument.starts_with(['-', '/'])
                    && !argument.starts_with("sha256")
                    && argument.parse::<Url>().is_ok_and(|url| url.target.port.is_some())
            };
            if let Some(endpoint) = arguments.iter().find(is_endpoint) {
                self.learn(Fact::ApiEndpoint, endpoint, "kubeadm join");
            }
        }
        for path in flag_values(arguments, "config").take(4) {
            let path = if path.starts_with('/') {
                path.to_owned()
            } else {
                format!("{}/{path}", directory.trim_end_matches('/'))
            };
            match program {
                "kubeadm" | "kubelet" => self.read_keys(&path, &KUBEADM_KEYS),
                "k0s" => self.read_keys(&path, &super::installers::K0S_KEYS),
                _ => self.read_flag_keys(&path),
            }
        }
    }

    pub fn read_kubeadm_config(&mut self, path: &str) {
        self.read_keys(path, &KUBEADM_KEYS);
    }

    pub fn read_flag_keys(&mut self, path: &str) {
        let documents = self.documents(path);
        for (key, fact) in FLAGS {
            self.learn_at(&documents, &[key], fact, path);
        }
    }

    pub fn read_keys(&mut self, path: &str, keys: &[(&[&str], Fact)]) {
        let documents = self.documents(path);
        for (key, fact) in keys {
            self.learn_at(&documents, key, *fact, path);
        }
    }

    fn learn_at(&mut self, documents: &[Rc<yaml::Node>], key: &[&str], fact: Fact, path: &str) {
        for value in documents.iter().filter_map(|document| document.at(key)).flat_map(yaml::Node::texts) {
            self.learn(fact, value, &format!("{} in {path}", key[key.len() - 1]));
        }
    }

    pub fn documents(&mut self, path: &str) -> Vec<Rc<yaml::Node>> {
        let parsed = self.root.read(path).and_then(|file| match file {
            Some(file) => yaml::parse(&file.text).map_err(|reason| crate::event::Problem { path: file.path, reason }),
            None => Ok(Vec::new()),
        });
        parsed.unwrap_or_else(|problem| {
            if !self.node.problems.contains(&problem) {
                self.node.problems.push(problem);
            }
            Vec::new()
        })
    }
}
