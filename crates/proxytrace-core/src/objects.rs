//! What was read from Kubernetes objects: events, and the facts that no event holds. Nothing in it is judged yet.

use std::{net::IpAddr, sync::Arc};

use crate::{
    catalog::{self, Destination},
    event::{Assignment, Event, Node, Problem, Range, Settings, Spec},
    proxy::{LISTS, Purpose, Variable},
    target::Url,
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
    /// The networks of the nodes that a definition names.
    pub node_ranges: Vec<ipnet::IpNet>,
    /// A service range that differs from the one in the `node` event, as that of a second cluster does.
    pub conflicting_range: Option<Range>,
    /// The objects that containers without a proxy take variables from, and that are not in the input.
    pub unknown_objects: Vec<String>,
    /// A name or a reference suggests that one of the unknown objects holds a proxy.
    pub expects_proxy: bool,
    /// How much was read, and what was skipped without hiding a fault.
    pub notices: Vec<String>,
    /// The values that are no proxy's. Only `fix -f` asks for them.
    pub other_values: ValueCounts,
}

/// How often each file, or each folder that was rendered, has each text.
pub type ValueCounts = foldhash::HashMap<(String, String), usize>;

/// One container, or whatever else a definition gives proxy settings to.
pub struct ContainerEvents {
    pub settings: Settings,
    pub spec: Spec,
    /// The container is one of the cluster's daemons.
    pub is_daemon: bool,
    pub declaration: Declaration,
    /// Its own cluster, if its file defines one. A repository may define several.
    pub cluster: Option<Arc<Node>>,
}

/// What the input says of a container beside its variables.
#[derive(Clone, Default)]
pub struct Declaration {
    /// Set for what is no container of a pod.
    pub definition: Option<Definition>,
    /// It runs outside any cluster, so it needs none of a cluster's ranges and names.
    pub is_outside_cluster: bool,
    /// Its format has default ranges, so no other distribution's can be meant.
    pub has_default_ranges: bool,
    /// The destinations that its platform adds to its list.
    pub exempted: Vec<Destination>,
    /// Its platform refuses a list unless each entry is an address, a range or a plain name.
    pub has_strict_entries: bool,
    /// Its platform refuses a space after a comma too.
    pub refuses_spaces: bool,
    /// The URLs that its arguments, variables and ConfigMaps name.
    pub dials: Vec<Dial>,
    /// The variables whose values a tool has generated, and that were not traced to a source.
    pub generated: Vec<Generated>,
    /// Set if proxytrace has rendered it from a chart or an overlay.
    pub rendering: Option<Rendering>,
}

/// Where settings stand that are no container's `env`.
#[derive(Clone)]
pub struct Definition {
    /// Who gets them, such as `containerd` or `a command from the shell`.
    pub subject: String,
    /// The keys above them, such as `spec.values.extraEnv`.
    pub place: String,
    /// What had to be assumed of the way from there to a process.
    pub inference: Option<&'static str>,
}

/// A URL that a workload is given, without its login and its path.
#[derive(Clone)]
pub struct Dial {
    pub url: Url,
    /// What names it, such as `its arguments` or `configmap/app`.
    pub source: String,
    pub certainty: DialCertainty,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DialCertainty {
    /// An argument or a variable names it.
    Given,
    /// It is given, and the input shows that its host is `SERVICE.NAMESPACE`.
    Service,
    /// It stands in a mounted file, where it may be an example.
    InFile,
    /// The workload depends on this service, which may speak any protocol.
    Dependency,
}

#[derive(Clone, Debug)]
pub struct Generated {
    pub variable: String,
    /// The template that wrote it, such as `shop/templates/web.yaml`, or else the overlay's file.
    pub template: String,
    /// The chart's name, or the overlay's folder.
    pub package: String,
}

#[derive(Clone)]
pub struct Rendering {
    /// The folder of the chart or the overlay.
    pub folder: String,
    /// A strategic merge patch that reaches the container, up to its `env:`.
    pub patch_head: Option<String>,
}

/// One variable's new value, for `fix -f` to write where the old one is kept.
#[derive(Clone)]
pub struct SourceChange {
    /// Tells the container from all others of the input.
    pub container: String,
    pub name: String,
    pub value: Arc<str>,
    /// `None` for a variable to add.
    pub old: Option<Assignment>,
    /// The line of the proxy, beside which a new variable goes.
    pub proxy: Assignment,
    /// The template that the value is taken to stand in, if it was not traced to a source.
    pub template: Option<String>,
    pub rendering: Option<Rendering>,
}

impl Declaration {
    /// What generated this variable or, if that is not set, what generated the proxy beside which it would go.
    pub fn generator_of(&self, settings: &Settings, name: &str) -> Option<&Generated> {
        if settings.effective().any(|line| line.variable.name() == name) {
            return self.generated.iter().find(|generated| generated.variable == name);
        }
        let neighbour = main_line(settings)?;
        self.generated.iter().find(|generated| generated.variable == neighbour.variable.name())
    }

    /// The place of the container's list, or else of its proxy. Containers that share it have one mistake.
    pub fn place_of_list(&self, settings: &Settings) -> Option<String> {
        let line = main_line(settings)?;
        Some(match self.generator_of(settings, line.variable.name()) {
            Some(generated) => format!("{} {}", generated.package, line.variable.value()),
            None => format!("{}:{}:{}", line.path, line.line, line.column),
        })
    }

    /// Tells the container from one of the same name in another file, chart or overlay.
    pub fn identity(&self, settings: &Settings) -> String {
        let folder = self.rendering.as_ref().map(|rendering| &rendering.folder);
        let file = folder.or(settings.place_to_add.as_ref().map(|(path, _)| path));
        let place = self.definition.as_ref().map_or("", |definition| &definition.place);
        format!("{} {place} in {}", settings.consumer.name, file.map_or("", String::as_str))
    }
}

/// The line of the list, or else that of the proxy.
fn main_line(settings: &Settings) -> Option<&Assignment> {
    let list = settings.effective().find(|line| line.variable.purpose() == Purpose::Exemptions);
    list.or(settings.effective().next()).or(settings.assignments.first())
}

impl ContainerEvents {
    /// Whether the container is one of the cluster's daemons, and its own list must cover this destination.
    pub fn dials(&self, destination: Destination) -> bool {
        let name = self.spec.container.as_deref().unwrap_or_default();
        let is_exempted = self.declaration.exempted.contains(&destination);
        self.is_daemon && !is_exempted && catalog::program(name).destinations.contains(&destination)
    }

    /// The container's list, in the spelling that Go prefers.
    pub fn list(&self) -> Option<Variable> {
        self.settings.variables().first_of(&LISTS).cloned()
    }
}
