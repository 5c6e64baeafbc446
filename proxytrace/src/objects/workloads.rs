//! The containers of any kind of workload, and what their specs say of their variables.

use super::stores::{Spot, Text};
use crate::{proxy::Purpose, settings::yaml::Node, text::shorten};

const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];
/// A CronJob's pods lie at depth 5, and a custom resource may wrap one.
const MAX_DEPTH: usize = 8;
const LONGEST_NAME: usize = 253;

pub struct Workload {
    /// Empty where it names none.
    pub namespace: String,
    /// Such as `deployment/web`. Empty for an env file.
    pub name: String,
    /// What made it, in the same form.
    pub controller: Option<String>,
    pub spot: Spot,
    pub containers: Vec<Container>,
}

#[derive(Default)]
pub struct Container {
    pub name: String,
    pub imports: Vec<Import>,
    pub entries: Vec<Entry>,
}

/// One of `envFrom`.
pub struct Import {
    /// Such as `configmap/proxy`.
    pub object: String,
    pub prefix: String,
    pub spot: Spot,
}

/// One of `env`.
pub struct Entry {
    pub name: String,
    pub origin: Origin,
}

pub enum Origin {
    /// The kubelet expands each `$(NAME)` in it.
    Literal(Text),
    Key {
        object: String,
        key: String,
        spot: Spot,
    },
}

/// A name as reports show it, in which no slash is taken for a separator.
pub fn plain(name: &str) -> String {
    shorten(&name.replace('/', "_"), LONGEST_NAME)
}

/// Each map with a list of containers, wherever its kind keeps that.
pub fn pod_specs(object: &Node) -> Vec<&Node> {
    let mut specs = Vec::new();
    let mut open: Vec<(&Node, usize)> =
        ["spec", "template"].iter().filter_map(|key| Some((object.at(&[key])?, 1))).collect();
    while let Some((node, depth)) = open.pop() {
        if containers_in(node).next().is_some() {
            specs.push(node);
        } else if depth < MAX_DEPTH {
            let children = node.members().map(|(_, child)| child).chain(node.items().iter().map(|item| &**item));
            open.extend(children.map(|child| (child, depth + 1)));
        }
    }
    specs
}

pub fn containers_in(spec: &Node) -> impl Iterator<Item = &Node> {
    let items = CONTAINER_LISTS.iter().filter_map(|key| spec.at(&[key])).flat_map(Node::items);
    items.map(|item| &**item).filter(|container| container.text_at(&["name"]).is_some())
}

impl Container {
    pub fn new(object: &Spot, node: &Node) -> Self {
        let imports = items(node, "envFrom").filter_map(|import| {
            let (name, _) = referred(import, "configMapRef", "secretRef")?;
            Some(Import {
                object: name,
                prefix: import.text_at(&["prefix"]).unwrap_or_default().to_owned(),
                spot: object.at(import),
            })
        });
        let mut container = Self { imports: imports.collect(), ..Self::of_variables(object, node, "env") };
        container.name = plain(node.text_at(&["name"]).unwrap_or_default());
        // The others matter only where a proxy's variable may refer to them.
        if container.entries.iter().all(|entry| Purpose::of(&entry.name).is_none()) {
            container.entries = Vec::new();
        }
        container
    }

    /// With the variables under this key, which are written as `env` is.
    pub fn of_variables(object: &Spot, node: &Node, key: &str) -> Self {
        Self { entries: items(node, key).filter_map(|entry| Entry::new(object, entry)).collect(), ..Self::default() }
    }

    /// The ConfigMaps and Secrets that it takes variables from.
    pub fn objects(&self) -> impl Iterator<Item = &String> {
        let by_key = self
            .entries
            .iter()
            .filter_map(|entry| if let Origin::Key { object, .. } = &entry.origin { Some(object) } else { None });
        self.imports.iter().map(|import| &import.object).chain(by_key)
    }
}

impl Entry {
    fn new(object: &Spot, node: &Node) -> Option<Self> {
        let name = node.text_at(&["name"])?.to_owned();
        let origin = match (node.at(&["valueFrom"]).filter(|from| !from.is_null()), node.at(&["value"])) {
            (Some(from), _) => match referred(from, "configMapKeyRef", "secretKeyRef") {
                Some((name, reference)) => Origin::Key {
                    object: name,
                    key: reference.text_at(&["key"]).unwrap_or_default().to_owned(),
                    spot: object.at(from),
                },
                // A field of the pod, which only the running one has.
                None => Origin::Literal(Text { value: None, spot: object.at(from) }),
            },
            (None, Some(value)) => Origin::Literal(Text::new(object, value)),
            (None, None) => Origin::Literal(Text { value: Some(String::new()), spot: object.at(node) }),
        };
        Some(Self { name, origin })
    }
}

fn items<'a>(node: &'a Node, key: &str) -> impl Iterator<Item = &'a Node> + use<'a> {
    node.at(&[key]).map(Node::items).unwrap_or_default().iter().map(|item| &**item)
}

fn referred<'a>(node: &'a Node, of_config_map: &str, of_secret: &str) -> Option<(String, &'a Node)> {
    [("configmap", of_config_map), ("secret", of_secret)].into_iter().find_map(|(kind, key)| {
        let reference = node.at(&[key])?;
        Some((format!("{kind}/{}", plain(reference.text_at(&["name"]).unwrap_or_default())), reference))
    })
}
