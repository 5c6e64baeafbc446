//! What objects say of their cluster: its ranges, its domain, its endpoint and its nodes.

use std::{net::IpAddr, rc::Rc};

use ipnet::IpNet;
use proxytrace_core::{
    catalog::{
        self, Fact,
        formats::Format,
        objects::{CONFIG_MAPS, KEYS, KIND},
    },
    event::{self, Range, Role},
    text::file_name,
};

use crate::{
    node::{
        Root,
        bundle::Bundle,
        cluster::{Certainty, ClusterReader},
    },
    settings::{
        manifest::container::fields::command_line,
        yaml::{self, Node},
    },
};

/// A list names a larger number of nodes by their network, so no fix adds each of them.
const MAX_NODES: usize = 64;

/// What is known of the cluster.
#[derive(Clone, Default)]
pub struct ClusterFacts {
    pub node: event::Node,
    /// The addresses of the nodes past [`MAX_NODES`], which are not among `node`'s peers.
    pub unlisted_nodes: Vec<IpAddr>,
    /// A service range that differs from the one in use, as that of a second cluster does.
    pub conflicting_range: Option<Range>,
    /// The networks of the nodes.
    pub node_ranges: Vec<IpNet>,
    /// The format of the first definition that has default ranges.
    with_defaults: Option<&'static Format>,
    /// The address of the Service `kubernetes`.
    api_service: Option<IpAddr>,
    /// The ranges that were added to the first. The API server's Service is in none of them.
    added_ranges: Vec<Range>,
}

impl ClusterFacts {
    fn with_cluster(&mut self, change: impl FnOnce(&mut ClusterReader)) {
        change(&mut ClusterReader { root: &Root::new(Bundle::empty(), ""), node: &mut self.node });
    }

    fn learn_fact(&mut self, fact: Fact, value: &str, source: &str) {
        self.with_cluster(|cluster| cluster.learn(fact, value, source));
    }

    /// Notes what the object says of the cluster. `name` is such as `service/kubernetes`.
    pub fn learn(&mut self, kind: &str, name: &str, object: &Node) {
        let source = name.trim_end_matches('/');
        let is_added_range = kind == "ServiceCIDR" && !["servicecidr", "servicecidr/kubernetes"].contains(&source);
        for (_, key, fact) in KEYS.iter().filter(|(own, ..)| *own == kind) {
            let values = object.at(key).map(Node::texts).unwrap_or_default().join(",");
            if is_added_range {
                self.added_ranges.extend(service_ranges(&values, source));
                continue;
            }
            if matches!(fact, Fact::Range(Role::Service)) {
                self.note_conflicting_range(&values, source);
            }
            self.learn_fact(*fact, &values, source);
        }
        for (_, config) in inner_configs(name, object) {
            let kind = config.text_at(&[KIND]).filter(|kind| kind.ends_with("Configuration"));
            self.learn(kind.unwrap_or_default(), name, &config);
        }
        let is_in_default = object.text_at(&["metadata", "namespace"]) == Some("default");
        if kind == "Node" {
            self.learn_node(source, object);
        } else if name == "service/kubernetes" && is_in_default {
            let address = object.text_at(&["spec", "clusterIP"]).and_then(|address| address.parse().ok());
            self.api_service = address.or(self.api_service);
        } else if name == "endpoints/kubernetes" && is_in_default {
            let addresses = items(object, &["subsets"]).iter().flat_map(|subset| items(subset, &["addresses"]));
            for address in addresses.filter_map(|address| address.text_at(&["ip"])) {
                self.learn_fact(Fact::ApiEndpoint, address, source);
            }
        }
    }

    /// Notes what a definition says of the cluster.
    pub fn learn_format(&mut self, format: &'static Format, name: &str, object: &Node) {
        if format.defaults.is_some() {
            self.with_defaults.get_or_insert(format);
        }
        for (_, root) in format.roots.iter().flat_map(|root| object.all_at(root)) {
            let texts =
                |path: &str| root.all_at(path).into_iter().flat_map(|(_, node)| node.texts()).collect::<Vec<_>>();
            for (path, fact) in format.facts.all() {
                let values = texts(path).join(",");
                if matches!(fact, Fact::Range(Role::Service)) {
                    self.note_conflicting_range(&values, name);
                }
                self.learn_fact(fact, &values, name);
            }
            let networks = format.facts.node_range.iter().flat_map(|path| texts(path));
            self.node_ranges.extend(networks.flat_map(str::parse::<IpNet>).filter(|network| network.prefix_len() > 0));
        }
    }

    /// Whether the input names the service range.
    pub fn has_service_range(&self) -> bool {
        self.node.ranges.iter().any(|range| range.role == Role::Service)
    }

    fn learn_node(&mut self, source: &str, object: &Node) {
        let addresses = items(object, &["status", "addresses"]).iter();
        let internal = addresses.filter(|address| address.text_at(&["type"]) == Some("InternalIP"));
        for address in internal.filter_map(|address| address.text_at(&["address"])) {
            if self.node.peers.len() < MAX_NODES {
                self.learn_fact(Fact::Node, address, source);
            } else {
                self.unlisted_nodes.extend(address.parse::<IpAddr>());
            }
        }
    }

    fn note_conflicting_range(&mut self, values: &str, source: &str) {
        let known = self.node.ranges.iter().find(|range| range.role == Role::Service);
        if let Some(known) = known
            && let Some(new) = service_ranges(values, source).into_iter().next()
            && known.network != new.network
        {
            self.conflicting_range = Some(new);
        }
    }

    /// Notes the facts in the container's flags, if it is a component of the cluster.
    pub fn learn_flags(&mut self, name: &str, container: &Node) {
        self.learn_command(name, &command_line(container).map(str::to_owned).collect::<Vec<_>>());
    }

    /// Notes the facts in a command's flags, if it is of an installer or a component.
    pub fn learn_command(&mut self, name: &str, words: &[String]) {
        if words.first().is_some_and(|program| catalog::program(file_name(program)).describes_cluster()) {
            self.with_cluster(|cluster| cluster.read_flags(words, &format!("in {name}")));
        }
    }

    /// Puts the range of the API server's Service first. Without one, the usual range is assumed.
    pub fn complete(mut self) -> Self {
        if let Some(Format { name, defaults: Some(defaults), .. }) = self.with_defaults {
            for (role, network) in [(Role::Service, defaults.service), (Role::Pod, defaults.pod)] {
                if self.node.ranges.iter().all(|range| range.role != role) {
                    self.node.ranges.push(Range {
                        role,
                        network,
                        source: format!("the default of {name}"),
                        assumed: true,
                    });
                }
            }
        }
        if !self.has_service_range() && self.api_service.is_none() {
            let source = "Kubernetes' default; give --service-cidr if yours differs";
            let usual = service_ranges(catalog::distribution(None).default_service_range, source);
            self.node.ranges.extend(usual.into_iter().map(|range| Range { assumed: true, ..range }));
        }
        for range in std::mem::take(&mut self.added_ranges) {
            self.with_cluster(|cluster| {
                cluster.add_range(Role::Service, range.network, &range.source, Certainty::Stated)
            });
        }
        if let Some(address) = self.api_service {
            let source = "service/kubernetes, which is one address in it";
            self.with_cluster(|cluster| cluster.add_range(Role::Service, address.into(), source, Certainty::Stated));
            self.node.ranges.sort_by_key(|range| !range.network.contains(&address));
        }
        self
    }
}

/// The configurations in a ConfigMap that describes the cluster, each with the value that holds it.
pub fn inner_configs<'a>(name: &str, object: &'a Node) -> Vec<(&'a Node, Rc<Node>)> {
    if !CONFIG_MAPS.iter().any(|own| name.strip_prefix("configmap/") == Some(own)) {
        return Vec::new();
    }
    let mut configs = Vec::new();
    for (_, value) in object.at(&["data"]).into_iter().flat_map(Node::members) {
        // Any other value is only searched for proxy settings, as those of all ConfigMaps are.
        if let Some(Ok(documents)) = value.text().map(yaml::parse)
            && let [config] = &documents[..]
        {
            configs.push((value, config.clone()));
        }
    }
    configs
}

/// What does not parse is left out, and the report then marks its range as assumed.
fn service_ranges(values: &str, source: &str) -> Vec<Range> {
    let range = |network: IpNet| Range {
        role: Role::Service,
        network: network.trunc(),
        source: source.to_owned(),
        assumed: false,
    };
    values.split(',').flat_map(|value| value.trim().parse()).map(range).collect()
}

fn items<'a>(node: &'a Node, path: &[&str]) -> &'a [Rc<Node>] {
    node.at(path).map(Node::items).unwrap_or_default()
}
