//! Finds the entries of an `env` list whose names are nearly those of the proxy variables.

use proxytrace_core::proxy::{Purpose, spelling};

use super::Node;

/// An entry whose name is nearly right.
pub struct Misspelt<'a> {
    pub name: &'a str,
    pub meant: &'static str,
    pub line: u32,
    pub value_line: Option<u32>,
}

/// Nodes for which `is_left_out` holds are not searched.
pub fn variables<'a>(node: &'a Node, is_left_out: &dyn Fn(&Node) -> bool) -> Vec<Misspelt<'a>> {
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

fn in_list(list: &Node) -> Vec<Misspelt<'_>> {
    let names: Vec<&str> = list.items().iter().filter_map(|item| item.at(&["name"])?.text()).collect();
    // Beside the right name, a similar one may be the program's own.
    let is_alone = |entry: &Misspelt| !names.iter().any(|other| other.eq_ignore_ascii_case(entry.meant));
    list.items().iter().filter_map(|item| of_entry(item)).filter(is_alone).collect()
}

fn of_entry(entry: &Node) -> Option<Misspelt<'_>> {
    let label = entry.at(&["name"])?;
    let name = label.text().filter(|name| Purpose::of(name).is_none())?;
    let value = entry.at(&["value"]);
    let meant = spelling::meant_variable(name, value.map(|value| value.text().unwrap_or_default()))?;
    Some(Misspelt { name, meant, line: label.line, value_line: value.map(|value| value.line) })
}
