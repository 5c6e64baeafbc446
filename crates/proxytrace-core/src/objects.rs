//! What was read from Kubernetes objects: events, and the facts that no event holds. Nothing in it is judged yet.

use std::net::IpAddr;

use crate::{
    catalog::{self, Destination},
    event::{Event, Problem, Range, Settings, Spec},
    proxy::{LISTS, Variable},
};

/// All that a set of objects says about proxies.
#[derive(Default)]
pub struct ObjectsRead {
    /// The events of a recording that describes only the cluster.
    pub cluster: Vec<Event>,
    /// The containers that have a proxy, or may have one.
    pub containers: Vec<ContainerEvents>,
    /// The parts of the input that could not be read or understood.
    pub problems: Vec<Problem>,
    /// The addresses of the nodes for which the `node` event has no room.
    pub unlisted_nodes: Vec<IpAddr>,
    /// A service range that differs from the one in the `node` event, as that of a second cluster does.
    pub conflicting_range: Option<Range>,
    /// The objects that containers without a proxy take variables from, and that are not in the input.
    pub unknown_objects: Vec<String>,
    /// A name or a reference suggests that one of the unknown objects holds a proxy.
    pub expects_proxy: bool,
    /// How much was read, and what was skipped without hiding a fault.
    pub notices: Vec<String>,
}

/// The two events that describe one container.
pub struct ContainerEvents {
    pub settings: Settings,
    pub spec: Spec,
    /// The container is one of the cluster's daemons.
    pub is_daemon: bool,
}

impl ContainerEvents {
    /// Whether the container is one of the cluster's daemons, and has this destination.
    pub fn dials(&self, destination: Destination) -> bool {
        let name = self.spec.container.as_deref().unwrap_or_default();
        self.is_daemon && catalog::program(name).destinations.contains(&destination)
    }

    /// The container's list, in the spelling that Go prefers.
    pub fn list(&self) -> Option<Variable> {
        self.settings.variables().first_of(&LISTS).cloned()
    }
}
