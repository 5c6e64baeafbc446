//! One reading of the node's files: the cluster, and every consumer's settings.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    net::IpAddr,
};

use super::{
    Root,
    cluster::{Cluster, flag_values, is_cluster_program},
    installers, network,
};
use crate::{
    event::{Header, Node, Settings},
    settings::{env_file, manifest, profile, systemd},
    target::Host,
    text::file_name,
};

const MAX_UNITS: usize = 64;
const MAX_NESTED_INITS: usize = 8;

pub struct Survey {
    pub root: Root,
    home: String,
    /// Units that were seen at work, by the nested init they run under.
    units: BTreeMap<Option<u32>, BTreeSet<String>>,
    /// The command line and directory of each cluster program, kept after it exits.
    commands: BTreeMap<String, (Vec<String>, String)>,
}

pub struct Reading {
    pub node: Node,
    pub settings: Vec<Settings>,
    pub hosts: Vec<(IpAddr, Vec<Host>)>,
}

impl Survey {
    pub fn new() -> io::Result<Self> {
        let root = Root::of_node()?;
        let invoker = std::env::var("SUDO_USER").ok().and_then(|user| {
            let accounts = root.text("/etc/passwd")?;
            Some(accounts.lines().find(|line| line.split(':').next() == Some(&user))?.split(':').nth(5)?.to_owned())
        });
        let home = invoker.or(std::env::var("HOME").ok()).filter(|home| home.len() > 1).unwrap_or("/root".to_owned());
        Ok(Self { root, home, units: BTreeMap::from([(None, BTreeSet::new())]), commands: BTreeMap::new() })
    }

    /// Returns whether this adds to what is read.
    pub fn notice_unit(&mut self, unit: Option<&str>, init: Option<u32>) -> bool {
        let is_new_root = !self.units.contains_key(&init);
        if is_new_root && self.units.len() > MAX_NESTED_INITS {
            return false;
        }
        let units = self.units.entry(init).or_default();
        unit.is_some_and(|unit| {
            (units.len() < MAX_UNITS || systemd::KNOWN_UNITS.contains(&unit)) && units.insert(unit.to_owned())
        }) || is_new_root
    }

    /// Only for processes that belong to the node: a command line names files to read.
    pub fn notice_command(&mut self, program: &str, arguments: Vec<String>, directory: String) {
        // `kubeadm version` must not displace `kubeadm init`.
        let is_telling = program != "kubeadm"
            || flag_values(&arguments, "config").next().is_some()
            || arguments.iter().any(|word| word == "init" || word == "join");
        if is_cluster_program(program) && is_telling && arguments.len() > 1 && self.commands.len() < 32 {
            self.commands.insert(program.to_owned(), (arguments, directory));
        }
    }

    pub fn read(&self) -> Reading {
        let (mut node, hosts) = (Node::default(), network::hosts(&self.root));
        network::describe(&self.root, &mut node);
        let mut settings = vec![profile::read(&self.root, &self.home)];
        let mut cluster = Cluster { root: &self.root, node: &mut node };
        for (program, (arguments, directory)) in self.commands.iter().rev() {
            cluster.read_command(program, arguments, directory);
        }
        let running: Vec<&str> = self.commands.keys().map(String::as_str).collect();
        let mut nested_roots = Vec::new();
        for (init, units) in &self.units {
            let prefix = init.map(|init| format!("/proc/{init}/root"));
            let nested = match &prefix {
                Some(prefix) if let Ok(root) = Root::open(prefix, prefix) => Some(root),
                Some(_) => continue,
                None => None,
            };
            let mut cluster = Cluster { root: nested.as_ref().unwrap_or(&self.root), node: &mut node };
            read_consumers(&mut cluster, units, prefix, &mut settings);
            nested_roots.extend(nested);
        }
        // Seen from its host, a kind node is where the cluster is described.
        let root = nested_roots.iter().find(|root| root.exists("/kind")).unwrap_or(&self.root);
        installers::read(&mut Cluster { root, node: &mut node }, &running, &hosts);
        Reading { node, settings, hosts }
    }

    pub fn header(&self) -> Header {
        let release = env_file::parse(&self.root.text("/etc/os-release").unwrap_or_default());
        let mut node = Node::default();
        network::describe(&self.root, &mut node);
        Header {
            format: crate::event::FORMAT.to_owned(),
            version: crate::event::FORMAT_VERSION,
            tool_version: env!("CARGO_PKG_VERSION").to_owned(),
            kernel: rustix::system::uname().release().to_string_lossy().into_owned(),
            distribution: release
                .into_iter()
                .find(|found| found.name == "PRETTY_NAME")
                .map(|found| found.value)
                .unwrap_or_default(),
            node: node.names.first().map_or("unnamed".to_owned(), Host::to_string),
            clock: super::process::wall_clock(),
            anonymized: false,
        }
    }
}

fn read_consumers(
    cluster: &mut Cluster,
    seen_units: &BTreeSet<String>,
    prefix: Option<String>,
    settings: &mut Vec<Settings>,
) {
    for manifest in manifest::DIRECTORIES
        .iter()
        .flat_map(|directory| manifest::read_all(cluster.root, directory, prefix.as_deref()))
        .collect::<Vec<_>>()
    {
        match manifest {
            Ok(manifest) => {
                if manifest.settings.program.as_deref().is_some_and(is_cluster_program) {
                    cluster.read_flags(&manifest.command, &format!("in {}", file_name(&manifest.path)));
                }
                settings.push(manifest.settings);
            }
            Err(problem) => cluster.node.problems.push(problem),
        }
    }
    let names: BTreeSet<&str> = systemd::KNOWN_UNITS.into_iter().chain(seen_units.iter().map(String::as_str)).collect();
    for name in names {
        let unit = systemd::read(cluster.root, name, prefix.clone());
        if let Some(program) =
            unit.command.first().map(|program| file_name(program)).filter(|program| is_cluster_program(program))
        {
            cluster.read_command(program, &unit.command, "/");
        }
        if unit.exists || seen_units.contains(name) || !unit.settings.problems.is_empty() {
            settings.push(unit.settings);
        }
    }
}
