//! Takes the containers, values and cluster facts out of each object. Variables are resolved after the last.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use anyhow::{Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use proxytrace_core::{
    catalog::{
        formats::Format,
        kubernetes::SYSTEM_NAMESPACE,
        objects::{
            COMPONENTS, EXTRA_ENVS, EXTRA_ENVS_IGNORED, INSTALLER_CONFIG, KIND, SERVICE, VALUES_KEY,
            VERSIONS_WITHOUT_EXTRA_ENVS,
        },
    },
    event::{Overrides, Problem},
    objects::{ObjectsRead, Rendering, Resource},
    text::file_name,
};

use super::{
    cluster::{self, ClusterFacts},
    definitions::{self, Definitions, InnerDocument, Reader},
    document::{Counter, Document},
    extensions::Extensions,
    folder::Visited,
    identity::{ObjectName, controller, has_ended, is_custom, is_of_other_tool},
    layout, managers,
    other_values::OtherValues,
    render::RenderOptions,
    selection::{self, ParsedInput},
    stores::{self, Store},
    times,
    unjudged::FoundIn,
    workloads::{Container, Workload, display_name},
};
use crate::settings::yaml::{self, Node, Stream};

/// The objects of some files, or of a cluster.
#[derive(Default)]
pub struct Objects {
    pub(super) input: ParsedInput,
    pub(super) visited: Visited,
    /// There was an object, a variable, a proxy setting, or a folder with files.
    pub(super) has_input: bool,
    pub(super) options: RenderOptions,
    pub(super) has_chart: bool,
    /// A document without a kind is read as a chart's values.
    pub(super) takes_values: bool,
    /// The keys at the top of the values of the input's charts.
    pub(super) keys_of_charts: HashSet<String>,
    /// The file or the folder that the user named, and that is being read.
    pub(super) named: PathBuf,
    other_values: OtherValues,
    extensions: Extensions,
    pub(super) is_live: bool,
    /// The names of the objects so far, if they are from a bundle. One may stand in several of its files.
    pub(super) dumped: Option<HashSet<String>>,
    pub(super) facts: ClusterFacts,
    /// What each file that defines a cluster says of that one.
    facts_by_file: HashMap<Rc<str>, ClusterFacts>,
    documents: Counter,
    stream: Stream,
}

impl Objects {
    /// For an input that has only flags.
    pub fn allow_empty(&mut self) {
        self.has_input = true;
    }

    /// `title` says in a report where the objects are from.
    pub fn new(title: &str) -> Self {
        Self { input: ParsedInput { title: title.to_owned(), ..ParsedInput::default() }, ..Self::default() }
    }

    pub(super) fn new_file_document(&mut self, path: &str) -> Document {
        self.documents.new_document(path)
    }

    /// Notes what the object says of the cluster.
    pub(super) fn learn(&mut self, identity: &ObjectName, name: &str, object: &Node) {
        self.facts.learn(identity.kind, name, object);
        self.extensions.learn(identity.kind, name, object);
        let namespace = if identity.kind == "Namespace" { &identity.bare_name } else { &identity.namespace };
        self.input.services.add_namespace(namespace);
        if identity.kind == SERVICE {
            self.input.services.add(&identity.bare_name);
        }
    }

    pub(super) fn add_yaml(
        &mut self,
        document: &Document,
        text: &str,
        lines_before: u32,
        default_kind: &str,
    ) -> Result<(), yaml::ParseError> {
        self.for_each_object(text, lines_before, |objects, object| objects.add_object(document, object, default_kind))
    }

    pub(super) fn for_each_object(
        &mut self,
        text: &str,
        lines_before: u32,
        mut visit: impl FnMut(&mut Self, &Node),
    ) -> Result<(), yaml::ParseError> {
        let mut stream = std::mem::take(&mut self.stream);
        let result = stream.read(text, lines_before, &mut |object| visit(self, object));
        self.stream = stream;
        result
    }

    fn add_object(&mut self, document: &Document, object: &Node, default_kind: &str) {
        let identity = ObjectName::of(object, default_kind);
        if self.options.counts_other_values {
            // A store's data is counted by key, once its readers are known.
            let is_store = stores::referred_kind(identity.kind).is_some();
            if let Some(counted) = if is_store { object.at(&["metadata"]) } else { Some(object) } {
                self.other_values.add_object(&document.path, counted);
            }
        }
        if identity.kind.is_empty() {
            return self.add_other_document(document, object);
        }
        self.has_input = true;
        if let Some(dumped) = &mut self.dumped
            && (stores::referred_kind(identity.kind) == Some("secret")
                || !dumped.insert(identity.name_with_namespace()))
        {
            return;
        }
        let mut document = document.clone();
        if document.is_live {
            document.path = Rc::from(identity.name_with_namespace());
        }
        let format = definitions::format_of(object, &document.path);
        let name = match format {
            Some(format) if identity.bare_name.is_empty() => name_by_file(&format.name, &document),
            _ => identity.name(),
        };
        self.learn(&identity, &name, object);
        if let Some(kind) = stores::referred_kind(identity.kind) {
            return self.add_store(&document, &identity, kind, object);
        }
        let layout = layout::of(object);
        let has_ended = has_ended(identity.kind, object);
        let known_workloads = self.input.workloads.len();
        let mut resource = None;
        if !has_ended {
            let has_settings = self.note_settings(&document, object, &layout.inner_objects, FoundIn::Object);
            if has_settings && document.is_live && is_custom(identity.kind, object, &layout) {
                resource = Some(self.input.resources.add(object));
            }
            let reader = Reader::new(&document, object, &identity.namespace, &name);
            if let Some(format) = format {
                self.learn_format(&document, format, &name, object);
                self.add_definitions(&name, reader.read_format(format));
            } else if has_settings && is_custom(identity.kind, object, &layout) {
                self.add_definitions(&name, reader.read_resource(&|node| layout.holds(node)));
            }
            for inner in &layout.inner_objects {
                self.add_object(&document, inner, "");
            }
        }
        if identity.kind == INSTALLER_CONFIG {
            self.add_components(&document, object);
        }
        let mut containers = Vec::new();
        for container in &layout.containers {
            if identity.namespace == SYSTEM_NAMESPACE {
                self.facts.learn_flags(&name, container.node);
                self.extensions.learn_container(container.name, container.node);
            }
            let mut own = Container::new(&document, container);
            own.declaration.rendering = document.origins.as_ref().map(|origins| Rendering {
                folder: origins.folder.clone(),
                patch_head: layout::patch_head(object, container),
            });
            if identity.kind == "Pod" {
                own.started = times::start_of_container(object, container.name);
            }
            containers.push(own);
        }
        if !containers.is_empty() {
            let workload = Workload::new(&identity.namespace, &name, &document, document.position(object), containers);
            let last_restart = times::last_restart(object);
            self.input.workloads.push(Workload { controller: controller(object), has_ended, last_restart, ..workload });
        }
        if document.is_live {
            self.input.workloads[known_workloads..]
                .iter_mut()
                .for_each(|own| mark_live(own, object, resource.as_ref()));
        }
    }

    /// Reads a document that has no kind.
    fn add_other_document(&mut self, document: &Document, object: &Node) {
        let has_settings = self.note_settings(document, object, &[], FoundIn::OtherFile);
        let format = definitions::format_of(object, &document.path);
        let name = name_by_file(format.map_or("values", |format| &format.name), document);
        let reader = Reader::new(document, object, "", &name);
        if let Some(format) = format {
            self.has_input = true;
            self.learn_format(document, format, &name, object);
            self.add_definitions(&name, reader.read_format(format));
        } else if has_settings && self.may_be_values(object) && object.is_map() && !is_of_other_tool(object) {
            self.add_definitions(&name, reader.read_values(object, "", false));
        }
    }

    /// Whether its file's name says so, or a chart of the input has most of its keys.
    fn may_be_values(&self, object: &Node) -> bool {
        let known = object.members().filter(|(key, _)| self.keys_of_charts.contains(*key)).count();
        self.takes_values || 2 * known > object.members().count()
    }

    fn learn_format(&mut self, document: &Document, format: &'static Format, name: &str, object: &Node) {
        let path = Path::new(&*document.path);
        let is_named = path == self.named || path.parent() == Some(&self.named);
        if is_named || !format.is_for_tests || self.named == Path::new("-") {
            self.facts.learn_format(format, name, object);
        }
        self.facts_by_file.entry(document.path.clone()).or_default().learn_format(format, name, object);
    }

    fn add_definitions(&mut self, name: &str, found: Definitions) {
        self.input.unjudged.remove(found.opened);
        self.input.problems.extend(found.problems);
        self.input.compose_files.extend(found.compose_files);
        for words in &found.commands {
            self.facts.learn_command(name, words);
        }
        for InnerDocument { document, root, is_object } in found.inner {
            let kind = root.text_at(&[KIND]).unwrap_or_default();
            if let Some(own) = self.facts_by_file.get_mut(&document.path) {
                own.learn(kind, name, &root);
            }
            if is_object && !kind.is_empty() {
                self.add_object(&document, &root, "");
            } else {
                self.facts.learn(kind, name, &root);
                self.note_settings(&document, &root, &[], FoundIn::Object);
            }
        }
        self.input.workloads.extend(found.workloads);
    }

    /// Notes each proxy setting of the object as unjudged, except in the parts that are read by themselves. Returns
    /// whether there is one.
    fn note_settings(&mut self, document: &Document, object: &Node, parts: &[&Node], found_in: FoundIn) -> bool {
        let parts: foldhash::HashSet<*const Node> = parts.iter().map(|part| std::ptr::from_ref(*part)).collect();
        let mentions = yaml::mentions::all(object, &|node| parts.contains(&std::ptr::from_ref(node)));
        for mention in &mentions {
            let column = if mention.line == mention.node.line { mention.node.column } else { 1 };
            self.input.unjudged.add(document.id(mention.node), document.position_at(mention.line, column), found_in);
            self.has_input = true;
        }
        for entry in yaml::misspelt::variables(object, &|node| parts.contains(&std::ptr::from_ref(node))) {
            self.input.unjudged.add_misspelt(document, &entry);
            self.has_input = true;
        }
        !mentions.is_empty()
    }

    fn add_store(&mut self, document: &Document, identity: &ObjectName, referred_kind: &str, object: &Node) {
        let mut parts = Vec::new();
        for (part, config) in cluster::inner_configs(&identity.name(), object) {
            if config.text_at(&[KIND]) == Some(INSTALLER_CONFIG) {
                // The lines of a text within a value are not those of the file.
                let inner = self.new_live_document(&identity.name_with_namespace());
                self.note_settings(&inner, &config, &[], FoundIn::Object);
                self.add_components(&inner, &config);
                parts.push(part);
            }
        }
        self.note_settings(document, object, &parts, FoundIn::Store);
        // Flux takes a chart's values from this key, and may add others to them.
        if let Some(values) = object.at(&["data", VALUES_KEY]).filter(|_| referred_kind == "configmap") {
            let name = identity.name();
            let found = Reader::new(document, object, &identity.namespace, &name).read_values(values, VALUES_KEY, true);
            self.add_definitions(&name, found);
        }
        if let Some(store) = Store::read(document, identity.kind, object) {
            if self.options.counts_other_values {
                self.other_values.add_store(&document.path, &identity.bare_name, &store);
            }
            self.input.stores.add(&identity.namespace, format!("{referred_kind}/{}", identity.bare_name), store);
        }
    }

    fn add_components(&mut self, document: &Document, config: &Node) {
        let is_old =
            config.text_at(&["apiVersion"]).is_some_and(|version| VERSIONS_WITHOUT_EXTRA_ENVS.contains(&version));
        let mut containers = Vec::new();
        for (program, key) in COMPONENTS {
            let Some(variables) = config.at(&[key, "extraEnvs"]) else { continue };
            let mut container = Container { name: program.to_owned(), ..Container::default() };
            if is_old {
                container.dropped = Some(EXTRA_ENVS_IGNORED);
            } else {
                container.add_unknown_import("the installer's shell", document.position(variables));
            }
            container.add_env(document, variables);
            containers.push(container);
        }
        self.input.workloads.push(Workload::new(
            SYSTEM_NAMESPACE,
            EXTRA_ENVS,
            document,
            document.position(config),
            containers,
        ));
    }

    /// Notes something that could not be read, and in which a fault could be hiding.
    pub fn note_unread(&mut self, what: &str, reason: &str) {
        self.input.problems.push(Problem::new(what, reason));
    }

    /// Notes something that limits the report, and hides no fault.
    pub fn note(&mut self, notice: String) {
        self.input.notices.push(notice);
    }

    /// Turns all that was added into events. Fails if nothing at all could be read.
    pub fn finish(self, overrides: Overrides) -> Result<ObjectsRead> {
        ensure!(
            self.has_chart || self.options.values.is_empty(),
            "--values is for a chart, and no folder there has a Chart.yaml"
        );
        if !self.has_input {
            match self.input.problems.first() {
                Some(problem) => bail!("{problem}"),
                None => bail!("no file there holds a Kubernetes object or a variable"),
            }
        }
        let has_api_server = self.extensions.has_api_server;
        let mut extensions = self.extensions.finish(&self.facts.node);
        extensions.retain(|_| self.is_live || has_api_server);
        let read = selection::read(self.input, self.facts, self.facts_by_file, overrides);
        Ok(ObjectsRead { other_values: self.other_values.finish(), extensions, has_api_server, ..read })
    }
}

/// Says of a workload that this live object is, or that stands in it, how it can be changed.
fn mark_live(workload: &mut Workload, object: &Node, resource: Option<&Arc<Resource>>) {
    workload.managed_by = managers::of(object);
    for container in &mut workload.containers {
        container.declaration.resource = resource.cloned();
        container.declaration.keeps_pods = times::keeps_pods(object);
    }
    // A patch, and values that a chart completes, have become other objects of the cluster, which are judged whole.
    let is_partial = |own: &Container| own.spec.imports.iter().any(|import| import.object.is_unknown);
    workload.has_ended |= resource.is_some() && workload.containers.iter().any(is_partial);
}

/// The name for a document that has none, such as `talos/worker.yaml`.
fn name_by_file(kind: &str, document: &Document) -> String {
    format!("{kind}/{}", display_name(file_name(&document.path)))
}
