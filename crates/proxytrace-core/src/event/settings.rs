use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::basics::{UnixMillis, is_default};
use crate::proxy::{Variable, Variables, value::Value};

/// What the node's files give to one consumer. It replaces an earlier event for the same one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    pub consumer: Consumer,
    /// In the order in which they take effect.
    pub assignments: Vec<Assignment>,
    /// The file to create or extend when a proxy is missing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub place_to_add: Option<(String, Syntax)>,
    /// The program that a static pod runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub program: Option<String>,
    /// A tool that will overwrite these files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub problems: Vec<Problem>,
}

impl Settings {
    pub fn new(consumer: Consumer) -> Self {
        Self {
            consumer,
            assignments: Vec::new(),
            place_to_add: None,
            program: None,
            managed_by: None,
            problems: Vec::new(),
        }
    }

    /// The assignments that no later one replaces.
    pub fn effective(&self) -> impl Iterator<Item = &Assignment> {
        self.assignments.iter().enumerate().filter_map(|(index, assignment)| {
            let replaces =
                |later: &Assignment| later.dropped.is_none() && later.variable.is_same_setting(&assignment.variable);
            (assignment.dropped.is_none() && !self.assignments[index + 1..].iter().any(replaces)).then_some(assignment)
        })
    }

    /// Whether the consumer's files are gone, which an event without any content says.
    pub fn is_gone(&self) -> bool {
        self.assignments.is_empty() && self.place_to_add.is_none() && self.program.is_none()
    }

    /// The lines of other files that define the same static pod.
    pub fn second_manifest(&self) -> impl Iterator<Item = &Assignment> {
        self.assignments.iter().filter(|line| line.syntax == Syntax::Manifest && line.cancelled)
    }

    pub fn variables(&self) -> Variables {
        self.effective().map(|assignment| assignment.variable.clone()).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Consumer {
    pub kind: ConsumerKind,
    /// A unit's name, a static pod's `namespace/name`, `shell`, a program's name, or a cron job's `path:line`.
    pub name: String,
    /// Set under a nested init.
    #[serde(default, skip_serializing_if = "is_default")]
    pub root: Option<String>,
}

const OF_USER: &str = " of uid ";

impl Consumer {
    /// The program with this name, as this user runs it.
    pub fn of_user(kind: ConsumerKind, name: &str, uid: u32) -> Self {
        let name = if uid == 0 { name.to_owned() } else { format!("{name}{OF_USER}{uid}") };
        Self { kind, name, root: None }
    }

    /// `owner` is such as `deployment/web`, and empty for an env file.
    pub fn of_workload(namespace: &str, owner: &str, container: &str) -> Self {
        Self { kind: ConsumerKind::Workload, name: format!("{namespace}/{owner}/{container}"), root: None }
    }

    /// A workload's namespace, owner and container.
    pub fn workload(&self) -> Option<(&str, &str, &str)> {
        let (namespace, rest) = self.name.split_once('/').filter(|_| self.kind == ConsumerKind::Workload)?;
        let (owner, container) = rest.rsplit_once('/')?;
        Some((namespace, owner, container))
    }

    /// A name that stands for a workload's pods.
    pub fn pod(&self) -> Option<String> {
        let (namespace, owner, _) = self.workload()?;
        Some(format!("{}/{}", if namespace.is_empty() { "default" } else { namespace }, owner.split_once('/')?.1))
    }

    /// Whether someone other than root chooses its settings.
    pub fn is_users(&self) -> bool {
        self.name.contains(OF_USER)
    }

    /// Its name without the user.
    pub fn program(&self) -> &str {
        self.name.split(OF_USER).next().unwrap_or(&self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ConsumerKind {
    Shell,
    Unit,
    StaticPod,
    /// A program with settings of its own.
    Tool,
    CronJob,
    /// The containers that Docker's client starts.
    Container,
    /// One container of a Kubernetes object, or an env file.
    Workload,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Assignment {
    /// With the value that the file's reader arrives at.
    pub variable: Variable,
    pub path: String,
    pub line: u32,
    /// Of the value, from 1.
    pub column: u32,
    pub syntax: Syntax,
    /// The file's modification time, in milliseconds since 1970.
    pub modified: UnixMillis,
    /// Why the reader never applies it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dropped: Option<String>,
    /// It is dropped on purpose, by a later reset or `unset`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelled: bool,
    /// It depends on a condition or a command, and no file is ever run. In a list, each piece that
    /// is not known stands as `$(…)`, or as it is written if that cannot hold a secret.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uncertain: bool,
    /// It only repeats another proxy variable, as in `no_proxy=$NO_PROXY`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub derived: bool,
}

/// Why pam_env drops a line, and any that would be added after it.
pub const PAM_HAS_STOPPED: &str = "pam_env before Linux-PAM 1.6 stops reading the file at a line of over 8 KiB";

/// Why a shell's variable reaches no program. It may be meant only for the script itself.
pub const NEVER_EXPORTED: &str = "it is never exported, so no program sees it";

impl Assignment {
    pub fn cancel(&mut self, reason: &str) {
        self.dropped = Some(reason.to_owned());
        self.cancelled = true;
    }

    /// How much is known of the value that this line gives.
    pub fn value(&self) -> Value<'_> {
        if !self.uncertain {
            return Value::Known(self.variable.value());
        }
        // A URL whose host is not known is masked whole.
        if self.variable.url().is_some_and(|url| url.target.is_none()) {
            return Value::Unknown;
        }
        Value::of_uncertain(self.variable.value())
    }

    /// `path:line`, or only the path where that names an object of a live cluster.
    pub fn location(&self) -> String {
        if self.line == 0 {
            return self.path.clone();
        }
        format!("{}:{}", self.path, self.line)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Syntax {
    Unit,
    /// `DefaultEnvironment=`.
    Manager,
    EnvironmentFile,
    /// `/etc/environment`.
    Pam,
    Shell,
    Manifest,
    DockerJson,
    /// `proxies` in `~/.docker/config.json`.
    DockerClient,
    Crontab,
    /// SUSE's `/etc/sysconfig/proxy`.
    Sysconfig,
    Apt,
    Git,
    /// `key = value`, as dnf, pip, npm, curl and wget read it.
    KeyValue,
    Kubeconfig,
    /// snapd's state, which only `snap set` may change.
    SnapState,
    /// A `-D` option within the line's value.
    JavaOption,
}

/// A file, or a part of one, that could not be used, and why.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub path: String,
    pub reason: String,
    /// Set if only a part of the file was not used.
    #[serde(default, skip_serializing_if = "is_default")]
    pub line: Option<u32>,
}

impl Problem {
    pub fn new(path: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { path: path.into(), reason: reason.into(), line: None }
    }

    /// Narrows it to a line. Line 0 stands for none, as in an object of a live cluster.
    pub fn at(self, line: u32) -> Self {
        Self { line: if line == 0 { None } else { Some(line) }, ..self }
    }

    /// `path:line`, or the path alone.
    pub fn place(&self) -> String {
        match self.line {
            Some(line) => format!("{}:{line}", self.path),
            None => self.path.clone(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} was not used: {}", self.place(), self.reason)
    }
}
