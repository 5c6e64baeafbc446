//! Takes from each object the little that is judged later, when all of them are known.

use std::{net::IpAddr, path::Path, rc::Rc};

use anyhow::{Context, Result, bail};

use super::{
    cluster, input,
    judging::{self, Gathered},
    stores::{Spot, Text},
    workloads::{self, Container, Entry, Import, Origin, Workload, plain},
};
use crate::{
    catalog::{
        kubernetes::SYSTEM_NAMESPACE,
        objects::{COMPONENTS, CONFIG_MAPS, EXTRA_ENVS, KIND},
    },
    event::{Overrides, Problem},
    node::{Root, bundle::Bundle, cluster::Cluster},
    report::Report,
    settings::{
        dotenv,
        yaml::{self, Node, Stream},
    },
    text::{distinct, file_name},
};

const MAX_PROBLEMS: usize = 1000;

/// The objects of some files, or of a cluster.
pub struct Objects {
    gathered: Gathered,
    api_service: Option<IpAddr>,
    /// How many objects and env files there were.
    count: usize,
    stream: Stream,
}

impl Objects {
    /// `title` says in a report where they are from.
    pub fn new(title: &str) -> Self {
        Self {
            gathered: Gathered { title: title.to_owned(), ..Gathered::default() },
            api_service: None,
            count: 0,
            stream: Stream::default(),
        }
    }

    /// Reads a file, a folder, or standard input.
    pub(crate) fn add_path(&mut self, path: &Path) -> Result<()> {
        let cannot_use = |path: &Path| format!("cannot use {}", path.display());
        for file in input::files(path).with_context(|| cannot_use(path))? {
            let name = if file == Path::new("-") { "stdin".into() } else { file.to_string_lossy() };
            let before = (self.count, self.gathered.node.problems.len());
            match input::text(&file) {
                Ok(text) => self.add_text(name.trim_start_matches("./"), &text).with_context(|| cannot_use(&file))?,
                Err(error) if file == path => return Err(error.context(cannot_use(path))),
                Err(error) => self.note_unread(&name, &error.to_string()),
            }
            // A folder has other YAML too, but a file that is named is meant.
            if file == path && before == (self.count, self.gathered.node.problems.len()) {
                self.note_unread(&name, "it holds no Kubernetes object and no variable");
            }
        }
        Ok(())
    }

    fn add_text(&mut self, path: &str, text: &str) -> Result<()> {
        let spot = Spot { path: Rc::from(path), line: 1, column: 1 };
        if input::is_env_file(text) {
            self.add_env_file(spot, text);
            return Ok(());
        }
        for (document, lines_before) in input::documents(text) {
            if let Some(line) = self.add_document(document, lines_before, Some(&spot), "")? {
                let hint = if document.contains("{{") {
                    ": if it is a chart's template, give the output of `helm template`"
                } else {
                    ""
                };
                self.note_unread(
                    &format!("the document at {path}:{}", lines_before + 1),
                    &format!("line {line} is not valid YAML{hint}"),
                );
            }
        }
        Ok(())
    }

    /// Takes one answer of the API server: an object, or a page of a list of this kind.
    pub fn add_answer(&mut self, json: &str, kind: &str) -> Result<()> {
        match self.add_document(json, 0, None, kind)? {
            Some(_) => bail!("the answer is not valid JSON"),
            None => Ok(()),
        }
    }

    /// Returns the line at which it is broken. Without a file, it comes from a cluster.
    fn add_document(&mut self, text: &str, lines_before: u32, file: Option<&Spot>, kind: &str) -> Result<Option<u32>> {
        let mut stream = std::mem::take(&mut self.stream);
        let read = stream.read(text, lines_before, &mut |object| self.add_object(object, file, kind));
        self.stream = stream;
        match read {
            Ok(()) => Ok(None),
            Err(yaml::Fault::Syntax(line)) => Ok(Some(line)),
            Err(yaml::Fault::TooLarge) => bail!(
                "the document at line {} is past the limit: with its aliases expanded, an object may have 500,000 values, 128 levels deep",
                lines_before + 1
            ),
        }
    }

    fn add_object(&mut self, object: &Node, file: Option<&Spot>, usual_kind: &str) {
        let kind = object.text_at(&[KIND]).unwrap_or(usual_kind);
        // The items of a list that the API server gives have no kind.
        let kind = if kind.is_empty() && !workloads::pod_specs(object).is_empty() { "workload" } else { kind };
        if kind.is_empty() {
            return;
        }
        self.count += 1;
        let namespace = plain(object.text_at(&["metadata", "namespace"]).unwrap_or_default());
        let own_name = object.text_at(&["metadata", "name"]).or(object.text_at(&["metadata", "generateName"]));
        let name = format!("{}/{}", plain(&kind.to_ascii_lowercase()), plain(own_name.unwrap_or_default()));
        let spot = file.map_or_else(
            || Spot { path: Rc::from(format!("{name} in {namespace}")), line: 0, column: 0 },
            |file| file.at(object),
        );
        let root = Root::of_bundle(Bundle::empty());
        let mut cluster = Cluster { root: &root, node: &mut self.gathered.node };
        self.api_service = cluster::learn(&mut cluster, kind, &name, object).or(self.api_service);
        let mut containers = Vec::new();
        for container in workloads::pod_specs(object).into_iter().flat_map(workloads::containers_in) {
            if namespace == SYSTEM_NAMESPACE {
                cluster::learn_flags(&mut cluster, &name, container);
            }
            containers.push(Container::new(&spot, container));
        }
        match kind {
            "ConfigMap" | "Secret" => self.gathered.stores.add(&namespace, name, &spot, Some(object)),
            "ClusterConfiguration" => self.add_components(spot, object),
            _ if containers.is_empty() || has_ended(object) => {}
            _ => self.gathered.workloads.push(Workload {
                namespace,
                name,
                controller: controller(object),
                spot,
                containers,
            }),
        }
    }

    fn add_components(&mut self, spot: Spot, config: &Node) {
        let mut containers = Vec::new();
        for (program, key) in COMPONENTS {
            let Some(node) = config.at(&[key]).filter(|node| node.at(&["extraEnvs"]).is_some()) else { continue };
            let of_shell =
                Import { object: "the installer's shell".to_owned(), prefix: String::new(), spot: spot.at(node) };
            containers.push(Container {
                name: program.to_owned(),
                imports: vec![of_shell],
                ..Container::of_variables(&spot, node, "extraEnvs")
            });
        }
        let (namespace, name) = (SYSTEM_NAMESPACE.to_owned(), EXTRA_ENVS.to_owned());
        self.gathered.workloads.push(Workload { namespace, name, controller: None, spot, containers });
    }

    fn add_env_file(&mut self, spot: Spot, text: &str) {
        self.count += 1;
        let entry = |found: crate::settings::Found| {
            let spot = Spot { line: found.line, column: found.column, ..spot.clone() };
            Entry {
                name: found.name,
                origin: Origin::Literal(Text { value: (!found.uncertain).then_some(found.value), spot }),
            }
        };
        let entries = dotenv::parse(text).into_iter().map(entry).collect();
        let containers = vec![Container { name: plain(file_name(&spot.path)), entries, imports: Vec::new() }];
        self.gathered.workloads.push(Workload {
            namespace: String::new(),
            name: String::new(),
            controller: None,
            spot,
            containers,
        });
    }

    /// Notes something that could not be read, and in which a fault could be hiding.
    pub fn note_unread(&mut self, what: &str, reason: &str) {
        let problems = &mut self.gathered.node.problems;
        if problems.len() < MAX_PROBLEMS {
            problems.push(Problem::new(what, reason));
        }
    }

    /// Notes something that limits the report, and hides no fault.
    pub fn note(&mut self, notice: String) {
        self.gathered.notices.push(notice);
    }

    /// The namespace and name of each ConfigMap that describes the cluster.
    pub fn cluster_config_maps() -> impl Iterator<Item = (&'static str, &'static str)> {
        CONFIG_MAPS.into_iter().map(|name| (SYSTEM_NAMESPACE, name))
    }

    /// The namespace and name of each ConfigMap that a container takes variables from.
    pub fn wanted_config_maps(&self) -> Vec<(String, String)> {
        let of_workload = |workload: &Workload| {
            let names = workload
                .containers
                .iter()
                .flat_map(Container::objects)
                .filter_map(|object| object.strip_prefix("configmap/"));
            names.map(|name| (workload.namespace.clone(), name.to_owned())).collect::<Vec<_>>()
        };
        let mut wanted = distinct(self.gathered.workloads.iter().flat_map(of_workload));
        wanted.retain(|(namespace, name)| {
            self.gathered.stores.find(namespace, &format!("configmap/{name}"), "").is_none()
        });
        wanted
    }

    /// Notes that the cluster has no such ConfigMap, so it sets nothing.
    pub fn note_absent(&mut self, namespace: &str, name: &str) {
        let spot = Spot { path: Rc::from(name), line: 0, column: 0 };
        self.gathered.stores.add(namespace, format!("configmap/{name}"), &spot, None);
    }

    /// Fails if nothing at all could be read.
    pub fn report(mut self, overrides: Overrides) -> Result<Report> {
        if self.count == 0 {
            let first = self
                .gathered
                .node
                .problems
                .first()
                .map(|problem| format!("{} was not used: {}", problem.path, problem.reason));
            bail!("{}", first.unwrap_or("no file there holds a Kubernetes object or a variable".to_owned()));
        }
        let root = Root::of_bundle(Bundle::empty());
        cluster::complete(&mut Cluster { root: &root, node: &mut self.gathered.node }, self.api_service);
        Ok(judging::report(self.gathered, overrides))
    }
}

/// A static pod belongs to its node, which has no template.
fn controller(object: &Node) -> Option<String> {
    let owners = object.at(&["metadata", "ownerReferences"])?.items();
    let owner = owners.iter().find(|owner| owner.text_at(&["controller"]) == Some("true"))?;
    let kind = owner.text_at(&[KIND]).filter(|kind| *kind != "Node")?;
    Some(format!("{}/{}", plain(&kind.to_ascii_lowercase()), plain(owner.text_at(&["name"])?)))
}

/// Whether it is a pod or a job that is over, or a ReplicaSet that a newer one has replaced.
fn has_ended(object: &Node) -> bool {
    let is_replaced = object.text_at(&["spec", "replicas"]) == Some("0") && controller(object).is_some();
    let is_done =
        object.text_at(&["status", "phase"]) == Some("Succeeded") || object.at(&["status", "completionTime"]).is_some();
    is_replaced || is_done
}
