//! What was read from Kubernetes objects, ready to be judged.

use crate::event::{Event, Node, Settings, Spec};

pub struct ObjectsRead {
    /// The events that describe the cluster.
    pub start: Vec<Event>,
    /// The cluster, with all that could not be read as its problems.
    pub node: Node,
    pub candidates: Vec<Candidate>,
    /// The daemons that dial the API server, whose address is not known.
    pub without_endpoint: Vec<String>,
    /// The objects that may hold a proxy, and are not in the input.
    pub unknown_objects: Option<String>,
    pub notices: Vec<String>,
}

/// One container that has a proxy, or may have one.
pub struct Candidate {
    pub settings: Settings,
    pub spec: Spec,
    /// A node runs each daemon once, so two with one name are judged apart.
    pub is_daemon: bool,
}
