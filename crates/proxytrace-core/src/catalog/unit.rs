//! The properties of a systemd unit that carries the cluster.

use crate::event::Syntax;

/// What stops when a unit is restarted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impact {
    /// Running pods survive.
    Nothing,
    ControlPlane,
    Containers,
}

/// A file that the unit's program reads by itself, after systemd has set its environment.
#[derive(Clone, Copy, Debug)]
pub enum OwnFile {
    /// JSON with a `proxies` object.
    DaemonJson(&'static str),
    /// A shell fragment whose every variable is exported.
    Shell(&'static str),
}

/// A unit whose files are read whether or not it runs.
#[derive(Debug)]
pub struct Unit {
    pub name: &'static str,
    /// The program that the unit runs.
    pub program: &'static str,
    /// The files that the packaged unit reads. They are used on a node where the unit file itself is not found.
    pub environment_files: &'static [&'static str],
    pub own_file: Option<OwnFile>,
    /// The file in which a missing variable belongs. Without one, it belongs in a drop-in.
    pub place_to_add: Option<(&'static str, Syntax)>,
    pub restart_stops: Impact,
    /// The unit is one of its distribution's roles, such as server or agent. A node has only one of those.
    pub is_role: bool,
    /// The unit is installed on every node but runs only on some, so nothing is predicted of it until it runs.
    pub is_optional: bool,
    /// After it starts, the program merges both spellings of `NO_PROXY`, and adds the cluster's ranges and names.
    pub extends_its_list: bool,
}

impl Unit {
    /// A unit that is configured by drop-ins, and whose restart running pods survive.
    pub const fn new(name: &'static str, program: &'static str) -> Self {
        Self {
            name,
            program,
            environment_files: &[],
            own_file: None,
            place_to_add: None,
            restart_stops: Impact::Nothing,
            is_role: false,
            is_optional: false,
            extends_its_list: false,
        }
    }
}
