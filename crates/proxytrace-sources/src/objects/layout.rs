//! Finds the containers of an object, and the objects within it, whatever its kind.

use proxytrace_core::catalog::objects::{KIND, STEP_TEMPLATE, STEPS};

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
}

/// What is known of a node from the nodes around it.
#[derive(Clone, Copy)]
struct Surroundings<'a> {
    key: &'a str,
    is_item: bool,
    nearest_name: &'a str,
    template: Option<&'a Node>,
}

pub fn of(object: &Node) -> Layout<'_> {
    let mut layout = Layout::default();
    layout.visit_members(object, "container");
    layout
}

impl<'a> Layout<'a> {
    fn visit_members(&mut self, map: &'a Node, nearest_name: &'a str) {
        // Of two members with one key, only the later counts.
        let members: indexmap::IndexMap<&str, &Node> = map.members().collect();
        for (key, node) in members {
            if key == STEP_TEMPLATE && map.at(&[STEPS]).is_some() {
                continue;
            }
            let template = if key == STEPS { map.at(&[STEP_TEMPLATE]) } else { None };
            self.visit(node, Surroundings { key, is_item: false, nearest_name, template });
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
            self.containers.push(ContainerNode { node, name, template: around.template });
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
