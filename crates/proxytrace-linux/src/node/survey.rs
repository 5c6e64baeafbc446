//! What a survey of the live node needs beside its files: who started proxytrace, and the kernel's network tables.

use std::{ffi::OsString, fs, io};

use proxytrace_core::{
    event::Problem,
    proxy::{Purpose, spelling},
};
use proxytrace_sources::node::{
    Invoker, Root, Survey,
    network::Tables,
    users::{self, User},
};

use super::{live, process};

pub fn open() -> io::Result<Survey> {
    let root = live::node_root()?;
    let mut problems = misspelt_variables();
    let user = invoker(&root, &mut problems);
    let is_privileged = rustix::process::geteuid().is_root();
    Ok(Survey::new(root, network_tables, Invoker { user, is_privileged, problems }))
}

/// The shell's variables that are nearly proxy variables. COMMAND inherits them, and the kernel side keeps none.
fn misspelt_variables() -> Vec<Problem> {
    let misspelt = |(name, value): (OsString, OsString)| {
        let name = name.to_str().filter(|name| Purpose::of(name).is_none())?;
        let meant = spelling::meant_variable(name, Some(value.to_str()?))?;
        let is_set = std::env::var_os(meant).is_some();
        if is_set { None } else { Some(Problem::new("a variable of this shell", spelling::misspelling(name, meant))) }
    };
    std::env::vars_os().filter_map(misspelt).collect()
}

/// Whoever started proxytrace, also through sudo.
pub fn invoker(root: &Root, problems: &mut Vec<Problem>) -> User {
    let name = std::env::var("SUDO_USER").ok();
    let is_sudo_user = |user: &User| Some(&user.name) == name.as_ref() && !user.home.is_empty();
    if let Some(user) = users::all(root, problems).into_iter().find(is_sudo_user) {
        return user;
    }
    let home = std::env::var("HOME").ok().filter(|home| home.len() > 1).unwrap_or(User::root().home);
    User { name: String::new(), uid: rustix::process::getuid().as_raw(), home }
}

fn network_tables(root: &Root) -> Tables {
    let own_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let shares_name =
        process::namespace(1, "uts").is_none_or(|uts| Some(uts) == process::namespace(std::process::id(), "uts"));
    let name = if shares_name { Some(own_name) } else { root.label_text("/etc/hostname") };
    let mut problems = Vec::new();
    let tables = Tables::from_proc(name, |name| {
        let path = format!("/proc/1/net/{name}");
        fs::read_to_string(&path).unwrap_or_else(|error| {
            // A kernel without IPv6 has no tables for it.
            if error.kind() != io::ErrorKind::NotFound || !name.contains('6') {
                problems.push(Problem::new(path, error.to_string()));
            }
            String::new()
        })
    });
    Tables { problems, ..tables }
}
