//! What was read from Kubernetes objects: events, and the facts that no event holds. Nothing in it is judged yet.

use std::{net::IpAddr, sync::Arc};

use crate::{
    catalog::{self, Destination},
    dialect::Client,
    event::{Assignment, Event, Node, Problem, Range, Settings, Spec},
    proxy::{LISTS, Purpose, Variable, Variables, spelling},
    target::{Target, Url},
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
    /// The webhooks and APIServices, if the input is a live cluster or has an API server.
    pub extensions: Vec<Extension>,
    /// The input has an API server, with or without a proxy.
    pub has_api_server: bool,
}

/// A webhook or an APIService, which the API server calls.
pub struct Extension {
    /// Such as `apiservice/v1beta1.metrics.k8s.io`.
    pub name: String,
    /// What the API server asks its client for. `None` if that is an address which is not known.
    pub url: Option<Url>,
    /// Why it is not available, if its status says so.
    pub failure: Option<String>,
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
    /// The variables whose values a YAML alias repeats, perhaps for something that is no proxy setting.
    pub aliased: Vec<&'static str>,
    /// Set if proxytrace has rendered it from a chart or an overlay.
    pub rendering: Option<Rendering>,
    /// The objects that it takes variables from, and that are not in the input.
    pub unknown_objects: Vec<String>,
    /// A variable whose ConfigMap was changed after one of its pods had started.
    pub stale_variable: Option<String>,
    /// The client that the user has named for it.
    pub client: Option<Client>,
    /// Its workload replaces no pod when the template changes.
    pub keeps_pods: bool,
    /// Set if no other workload has its proxy, and most have another.
    pub lone_proxy: Option<LoneProxy>,
    /// The custom resource of a live cluster that it stands in.
    pub resource: Option<Arc<Resource>>,
    /// The variable with its JVM's proxy, if all of that may be shown.
    pub java_variable: Option<JavaVariable>,
}

#[derive(Clone)]
pub struct LoneProxy {
    pub own: Target,
    pub usual: Target,
    /// How many workloads have the usual one.
    pub others: usize,
}

impl LoneProxy {
    pub fn is_misspelt(&self) -> bool {
        self.own.port == self.usual.port
            && spelling::is_misspelt_host(&self.own.host.to_string(), &self.usual.host.to_string())
    }
}

#[derive(Clone)]
pub struct JavaVariable {
    pub name: String,
    pub options: Vec<String>,
    /// A start script hands it to the JVM.
    pub is_for_script: bool,
}

/// A custom resource, and where it has proxy settings.
pub struct Resource {
    /// Empty for one that has none.
    pub namespace: String,
    /// As kubectl takes it, such as `runner.ci.example.com/build`.
    pub name: String,
    pub keys: Vec<ResourceKey>,
}

pub struct ResourceKey {
    pub variable: Variable,
    /// Such as `spec.values.env[0]`.
    pub place: String,
    /// The JSON pointer of the item or of the key.
    pub pointer: String,
    pub form: KeyForm,
}

#[derive(Clone, Copy, PartialEq)]
pub enum KeyForm {
    /// An item with `name` and `value`.
    Item,
    Text,
    /// A key with a list of entries.
    List,
    /// It stands in a text, so no patch reaches it.
    Embedded,
}

impl Resource {
    /// The key that has a part of this list or, failing that, this proxy.
    pub fn key_for(&self, variables: &Variables) -> Option<&ResourceKey> {
        let feeds = |key: &&ResourceKey| {
            let mut alike = variables.iter().filter(|own| own.purpose() == key.variable.purpose());
            !key.variable.value().is_empty() && alike.any(|own| own.value().contains(key.variable.value()))
        };
        let is_list = |key: &&ResourceKey| key.variable.purpose() == Purpose::Exemptions;
        self.keys.iter().filter(feeds).find(is_list).or(self.keys.iter().find(feeds))
    }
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
