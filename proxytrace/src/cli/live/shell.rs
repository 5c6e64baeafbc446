//! Reads the proxy variables of the shell that started proxytrace.

use std::os::unix::ffi::OsStrExt;

use proxytrace_core::{
    catalog::{self, ProgramRole},
    proxy::Variables,
};
use proxytrace_linux::node::{
    pod,
    process::{self, Running},
};

/// The variables that this process has.
pub fn own() -> Variables {
    Variables::from_block(&own_block())
}

/// All variables of this process, separated by NULs. They may hold secrets, and never enter an event.
pub fn own_block() -> Vec<u8> {
    std::env::vars_os().flat_map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat()).collect()
}

/// Like [`dropped`], but only if sudo or doas started this process.
pub fn dropped_by_sudo() -> Option<Variables> {
    let is_under_sudo = std::env::var_os("SUDO_USER").is_some() || std::env::var_os("DOAS_USER").is_some();
    if is_under_sudo { dropped() } else { None }
}

/// The invoking process's variables, if it has a proxy that did not reach this one.
pub fn dropped() -> Option<Variables> {
    // In a pod, the parent process is the runtime and not a user's shell.
    if own().has_proxy() || pod::is_in_pod() {
        return None;
    }
    for parent in Running::read(std::process::id())?.ancestors() {
        let variables = process::environment(parent.pid).variables;
        if variables.has_proxy() {
            return Some(variables);
        }
        if catalog::program(&parent.name).role != ProgramRole::Elevator {
            break;
        }
    }
    None
}
