//! Finds the entries of an `env` list whose names are nearly those of the proxy variables.

use proxytrace_core::proxy::{Purpose, spelling};

use super::Node;

/// Each such name's node, the name, and the one that was meant. Nodes for which `is_left_out` holds are not searched.
pub fn variables<'a>(node: &'a Node, is_left_out: &dyn Fn(&Node) -> bool) -> Vec<(&'a Node, &'a str, &'static str)> {
    let mut found = Vec::new();
    if is_left_out(node) {
        return found;
    }
    for (key, value) in node.members() {
        if key == "env" {
            found.extend(in_list(value));
        } else {
            found.extend(variables(value, is_left_out));
        }
    }
    for item in node.items() {
        found.extend(variables(item, is_left_out));
    }
    found
}

fn in_list(list: &Node) -> Vec<(&Node, &str, &'static str)> {
    let labels = list.items().iter().filter_map(|item| item.at(&["name"]));
    let names: Vec<(&Node, &str)> = labels.filter_map(|label| Some((label, label.text()?))).collect();
    let mut found = Vec::new();
    for (node, name) in names.iter().filter(|(_, name)| Purpose::of(name).is_none()) {
        // Beside the right name, a similar one may be the program's own.
        if let Some(meant) = spelling::meant_variable(name)
            && !names.iter().any(|(_, other)| other.eq_ignore_ascii_case(meant))
        {
            found.push((*node, *name, meant));
        }
    }
    found
}
