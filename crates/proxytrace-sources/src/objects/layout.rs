//! Finds the containers of an object, and the objects within it, whatever its kind.

use proxytrace_core::catalog::objects::{KIND, POD_SPECS, STEP_TEMPLATE, STEPS};

use crate::settings::yaml::Node;

/// What one object holds.
#[derive(Default)]
pub struct Layout<'a> {
    pub containers: Vec<ContainerNode<'a>>,
    /// Such as those of a List or a Template. Their containers are their own.
    pub inner_objects: Vec<&'a Node>,
}

pub struct ContainerNode<'a> {
    pub node: &'a Node,
    /// The container's own name or, if it has none, the name of the nearest node around it.
    pub name: &'a str,
    /// The template that the container inherits its variables from.
    pub template: Option<&'a Node>,
    /// The key of its list, such as `initContainers`.
    pub key: &'a str,
    /// The volumes of its pod.
    pub volumes: Option<&'a Node>,
}

/// What is known of a node from the nodes around it.
#[derive(Clone, Copy)]
struct Surroundings<'a> {
    key: &'a str,
    is_item: bool,
    nearest_name: &'a str,
    template: Option<&'a Node>,
    volumes: Option<&'a Node>,
}

pub fn of(object: &Node) -> Layout<'_> {
    let mut layout = Layout::default();
    layout.visit_members(object, "container");
    layout
}

/// A strategic merge patch that reaches the container, up to its `env:`. `None` for a kind that takes no such patch.
pub fn patch_head(object: &Node, container: &ContainerNode) -> Option<String> {
    let kind = object.text_at(&[KIND])?;
    let (_, keys) = POD_SPECS.iter().find(|(kinds, _)| kinds.contains(&kind))?;
    let quoted = |path: &[&str]| serde_json::to_string(object.text_at(path)?).ok();
    let mut head = format!(
        "apiVersion: {}\nkind: {kind}\nmetadata:\n  name: {}\n",
        quoted(&["apiVersion"])?,
        quoted(&["metadata", "name"])?
    );
    head.extend(quoted(&["metadata", "namespace"]).map(|namespace| format!("  namespace: {namespace}\n")));
    let mut indentation = String::new();
    for key in *keys {
        head += &format!("{indentation}{key}:\n");
        indentation += "  ";
    }
    let name = serde_json::to_string(container.name).ok()?;
    Some(format!(
        "{head}{indentation}{}:\n{indentation}- name: {name}\n{indentation}  env:\n{indentation}  ",
        container.key
    ))
}

impl<'a> Layout<'a> {
    /// Whether the node is one of its containers or objects.
    pub fn holds(&self, node: &Node) -> bool {
        let mut own = self.containers.iter().map(|container| container.node).chain(self.inner_objects.iter().copied());
        own.any(|own| std::ptr::eq(own, node))
    }

    fn visit_members(&mut self, map: &'a Node, nearest_name: &'a str) {
        // Of two members with one key, only the later counts.
        let members: indexmap::IndexMap<&str, &Node> = map.members().collect();
        let volumes = members.get("volumes").copied();
        for (key, node) in members {
            if key == STEP_TEMPLATE && map.at(&[STEPS]).is_some() {
                continue;
            }
            let template = if key == STEPS { map.at(&[STEP_TEMPLATE]) } else { None };
            self.visit(node, Surroundings { key, is_item: false, nearest_name, template, volumes });
        }
    }

    fn visit(&mut self, node: &'a Node, around: Surroundings<'a>) {
        for item in node.items() {
            self.visit(item, Surroundings { is_item: true, ..around });
        }
        if !node.is_map() {
            return;
        }
        let name = node.text_at(&["name"]).unwrap_or(around.nearest_name);
        if is_object(node, around) {
            self.inner_objects.push(node);
        } else if is_container(node, around) {
            self.containers.push(ContainerNode {
                node,
                name,
                template: around.template,
                key: around.key,
                volumes: around.volumes,
            });
        } else {
            self.visit_members(node, name);
        }
    }
}

/// Whether the node is an object of its own. A mere reference to an object has a kind too, but no metadata.
fn is_object(node: &Node, around: Surroundings) -> bool {
    let is_listed = around.is_item && ["items", "objects"].contains(&around.key);
    let has_name = node.text_at(&["metadata", "name"]).or(node.text_at(&["metadata", "generateName"])).is_some();
    node.text_at(&[KIND]).is_some() && (is_listed || has_name)
}

/// Whether the node stands in a list of containers, or has an image and variables as a container has them.
fn is_container(node: &Node, around: Surroundings) -> bool {
    let is_listed = around.key == "containers" || around.key.ends_with("Containers") || around.template.is_some();
    if is_listed && around.is_item {
        return true;
    }
    let has_list = |key: &str| node.at(&[key]).is_some_and(|list| list.items().iter().any(|item| item.is_map()));
    node.text_at(&["image"]).is_some() && (has_list("env") || has_list("envFrom"))
}
