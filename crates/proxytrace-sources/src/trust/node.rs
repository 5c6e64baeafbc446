//! Chooses Node's store. That depends on how it was built, which the text of its `--help` shows.

use proxytrace_core::{
    catalog::trust_rules::{
        NODE_BUILT_IN_STORE, NODE_OPENSSL_STORE, NODE_OPTIONS, NODE_SYSTEM_STORE, NODE_SYSTEM_VARIABLE,
    },
    event::Problem,
    trust::option_in,
};

use super::{binary::holds_text, selection::Selection};
use crate::settings::glob;

const BUILT_IN_IS_DEFAULT: &str = "use bundled CA store (default)";
const OPENSSL_IS_DEFAULT: &str = "use OpenSSL's default CA store (default)";

pub fn add_store(selection: &mut Selection) {
    let options = selection.settings.get(NODE_OPTIONS).unwrap_or_default();
    let has = |option| selection.settings.get(option).is_some() || option_in(options, option).is_some();
    let wants_openssl = has(NODE_OPENSSL_STORE);
    let wants_built_in = has(NODE_BUILT_IN_STORE);
    // A release before 22.19 ignores the variable.
    let has_variable = selection.settings.get(NODE_SYSTEM_VARIABLE) == Some("1");
    let adds_system = has(NODE_SYSTEM_STORE) || (has_variable && is_built_with(selection, NODE_SYSTEM_VARIABLE));

    if !wants_openssl && (wants_built_in || is_built_with(selection, BUILT_IN_IS_DEFAULT)) {
        selection.store.has_built_in_roots = true;
        if adds_system {
            selection.add_plain_openssl_store();
        }
    } else if wants_openssl || is_built_with(selection, OPENSSL_IS_DEFAULT) {
        selection.add_plain_openssl_store();
    } else {
        let program = selection.launch.executable.as_deref().unwrap_or("Node's file");
        let reason = "it does not show whether this Node reads the system's store or its own";
        selection.store.problems.push(Problem::new(program, reason));
    }
}

/// Distributions keep nearly all of Node in a library.
fn is_built_with(selection: &Selection, text: &'static str) -> bool {
    let (Some(executable), Some(prefix)) = (&selection.launch.executable, selection.prefix()) else { return false };
    let holds = |path: &str, text| holds_text(selection.root, path, text) == Some(true);
    if holds(executable, text) {
        return true;
    }
    if !holds(executable, "libnode.so") {
        return false;
    }
    let patterns = ["lib", "lib64", "lib/*-linux-*"].map(|folder| format!("{prefix}/{folder}/libnode.so.*"));
    let mut libraries = patterns.iter().flat_map(|pattern| glob::matching(selection.root, pattern, &mut Vec::new()));
    libraries.any(|library| holds(&library, text))
}
