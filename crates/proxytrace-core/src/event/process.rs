use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    basics::{UnixMillis, is_default},
    settings::Assignment,
};
use crate::{
    dialect::Client,
    proxy::{Variable, Variables},
};

pub type ProcessId = u32;

/// A kind of process: every run with the same program, owner and variables shares one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Process {
    pub id: ProcessId,
    /// The program's file name.
    pub name: String,
    /// Of the first such process.
    pub pid: u32,
    /// Of the first such process, in milliseconds since 1970.
    pub started: UnixMillis,
    pub uid: u32,
    /// `namespace/name`.
    #[serde(skip_serializing_if = "is_default")]
    pub pod: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub container: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub unit: Option<String>,
    /// The names of its ancestors, nearest first.
    #[serde(skip_serializing_if = "is_default")]
    pub parents: Vec<String>,
    /// It is COMMAND, or descends from it.
    #[serde(skip_serializing_if = "is_default")]
    pub command: bool,
    /// It has a network namespace other than the node's.
    #[serde(skip_serializing_if = "is_default")]
    pub own_network: bool,
    /// Where its files are, if it runs under a nested init.
    #[serde(skip_serializing_if = "is_default")]
    pub root: Option<String>,
    /// As recognised from its binary.
    #[serde(skip_serializing_if = "is_default")]
    pub client: Option<Client>,
    pub environment: Environment,
    #[serde(skip_serializing_if = "is_default")]
    pub own_settings: OwnSettings,
}

/// The keys that a program had when it started, beside its variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OwnSettings {
    /// The lines of its own files that take effect.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Assignment>,
    /// The proxy's part of its options.
    #[serde(skip_serializing_if = "is_default")]
    pub options: Variables,
}

impl OwnSettings {
    /// The keys whose values are known.
    pub fn keys(&self) -> impl Iterator<Item = &Variable> {
        let certain = self.lines.iter().filter(|line| !line.uncertain);
        certain.map(|line| &line.variable).chain(self.options.iter())
    }

    pub fn bytes(&self) -> usize {
        let bytes = |line: &Assignment| size_of::<Assignment>() + line.path.len() + line.variable.value().len();
        self.lines.iter().map(bytes).sum::<usize>() + self.options.bytes()
    }
}

impl Process {
    /// Its variables, and its program's keys.
    pub fn variables_and_keys(&self) -> Variables {
        let mut variables = self.environment.variables.clone();
        for key in self.own_settings.keys() {
            variables.set(key.clone());
        }
        variables
    }

    /// Its pod, container or unit.
    pub fn place(&self) -> Option<&str> {
        self.pod.as_deref().or(self.container.as_deref()).or(self.unit.as_deref())
    }

    pub fn is_contained(&self) -> bool {
        self.pod.is_some() || self.container.is_some() && self.root.is_none()
    }

    /// Whether it belongs to the node itself, and not to a user or a workload.
    pub fn is_privileged(&self) -> bool {
        self.uid == 0 && self.pod.as_ref().map_or(self.container.is_none(), |pod| pod.starts_with("kube-system/"))
    }

    /// Whether it is the node's own, or that of a node nested in it.
    pub fn belongs_to_node(&self) -> bool {
        self.is_privileged() || self.root.is_some()
    }

    /// Who would be crowding others out if there were too many of it.
    pub fn tenant(&self) -> String {
        match self.pod.as_ref().or(self.container.as_ref()) {
            Some(place) => place.clone(),
            None if self.uid == 0 => self.unit.clone().unwrap_or_default(),
            None => self.uid.to_string(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Environment {
    pub variables: Variables,
    pub completeness: Completeness,
}

impl Environment {
    pub fn is_whole(&self) -> bool {
        self.completeness == Completeness::Complete
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Completeness {
    Complete,
    /// Past a limit: variables may be missing.
    Cut,
    /// The program overwrote it before it could be read.
    Wiped,
    #[default]
    Unreadable,
}
