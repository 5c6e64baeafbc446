//! The vocabulary that the other modules share. A trace is these events, one to a line.
//!
//! Renaming or removing anything here breaks stored traces; adding with a default does not.

mod basics;
mod node;
mod process;
mod segment;
mod settings;
mod spec;
mod traffic;

use basics::is_default;
pub use basics::{LONG_STALL, SETTLE};
pub use basics::{Micros, UnixMillis};
pub use node::{Mirror, MirrorKind, Node, Peer, Range, Role, Route, Sourced, Stage};
pub use process::OwnSettings;
pub use process::{Completeness, Environment, Process, ProcessId};
use schemars::JsonSchema;
pub use segment::{Boot, Carried, Counted, Intermittent, Segment, Traffic, Tries};
use serde::{Deserialize, Serialize};
pub use settings::{Assignment, Consumer, ConsumerKind, Problem, Settings, Syntax};
pub use settings::{NEVER_EXPORTED, PAM_HAS_STOPPED};
pub use spec::{Reference, Spec};
pub use traffic::{Answer, Connection, Existing, Lookup, Outcome, Protocol, Reply, Request};

use crate::proxy::Variables;

pub const FORMAT: &str = "proxytrace";
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum Event {
    Header(Header),
    Options(Options),
    Node(Node),
    Settings(Settings),
    Process(Process),
    Existing(Existing),
    Connection(Connection),
    Lookup(Lookup),
    Lost(Lost),
    End(End),
    Spec(Spec),
    Counted(Counted),
    Carried(Carried),
    Clock(ClockStep),
}

impl Event {
    /// The process whose traffic it is.
    pub fn process(&self) -> Option<ProcessId> {
        match self {
            Self::Existing(existing) => Some(existing.process),
            Self::Connection(connection) => Some(connection.process),
            Self::Lookup(lookup) => Some(lookup.process),
            _ => None,
        }
    }

    /// The id that it defines or names.
    pub fn process_id_mut(&mut self) -> Option<&mut ProcessId> {
        match self {
            Self::Process(process) | Self::Carried(Carried { process, .. }) => Some(&mut process.id),
            Self::Existing(existing) => Some(&mut existing.process),
            Self::Connection(connection) => Some(&mut connection.process),
            Self::Lookup(lookup) => Some(&mut lookup.process),
            Self::Lost(lost) => lost.process.as_mut(),
            _ => None,
        }
    }

    /// Whether it is a connection or a DNS question that failed.
    pub fn is_failure(&self) -> bool {
        match self {
            Self::Connection(connection) => connection.outcome.is_failure(),
            Self::Lookup(lookup) => lookup.answer.is_failure(),
            _ => false,
        }
    }

    /// When it began. Descriptions have no time.
    pub fn time(&self) -> Option<Micros> {
        match self {
            Self::Connection(Connection { time, .. })
            | Self::Lookup(Lookup { time, .. })
            | Self::Counted(Counted { time, .. })
            | Self::Lost(Lost { time, .. })
            | Self::Clock(ClockStep { time, .. })
            | Self::End(End { time, .. }) => Some(*time),
            _ => None,
        }
    }

    pub fn end_time(&self) -> Option<Micros> {
        match self {
            Self::Connection(Connection { time, elapsed, .. })
            | Self::Lookup(Lookup { time, elapsed, .. })
            | Self::Lost(Lost { time, unwatched: elapsed, .. }) => Some(time.saturating_add(*elapsed)),
            _ => self.time(),
        }
    }

    /// Moves it to another clock.
    pub fn shift(&mut self, micros: i64) {
        match self {
            Self::Connection(Connection { time, .. })
            | Self::Lookup(Lookup { time, .. })
            | Self::Counted(Counted { time, .. })
            | Self::Lost(Lost { time, .. })
            | Self::Clock(ClockStep { time, .. })
            | Self::End(End { time, .. }) => *time = time.saturating_add_signed(micros),
            Self::Carried(carried) => carried.shift(micros),
            _ => {}
        }
    }
}

/// The first line of a trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Header {
    /// Always `proxytrace`.
    pub format: String,
    pub version: u32,
    pub tool_version: String,
    pub kernel: String,
    pub distribution: String,
    pub node: String,
    /// The wall clock at time 0, in milliseconds since 1970.
    pub clock: UnixMillis,
    #[serde(skip_serializing_if = "is_default")]
    pub anonymized: bool,
    /// Set if the file is one segment of a longer recording.
    #[serde(skip_serializing_if = "is_default")]
    pub segment: Option<Segment>,
}

/// A header's `distribution` where there is no node.
pub const OBJECTS: &str = "Kubernetes objects";

impl Header {
    /// When the recording begins. Only what it carries from earlier ones is older.
    pub fn start(&self) -> Micros {
        self.segment.map_or(0, |segment| segment.start)
    }

    /// Follows a step of the wall clock by so many milliseconds.
    pub fn step_clock(&mut self, step: i64) {
        self.clock = self.clock.saturating_add(step);
        if let Some(boot) = self.segment.as_mut().and_then(|segment| segment.boot.as_mut()) {
            boot.clock = boot.clock.saturating_add(step);
        }
    }

    pub fn is_of_objects(&self) -> bool {
        self.distribution == OBJECTS
    }

    /// What a report of it is about.
    pub fn title(&self) -> String {
        format!("{} {}", if self.is_of_objects() { "objects in" } else { "node" }, self.node)
    }
}

/// How proxytrace was started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Options {
    /// No traffic was watched.
    #[serde(rename = "audit_only")]
    #[schemars(with = "bool")]
    pub mode: Mode,
    /// COMMAND's file name, without its arguments.
    pub command: Option<String>,
    /// proxytrace's own variables, which COMMAND inherits.
    pub shell: Variables,
    /// The invoking process's variables, if it had a proxy and proxytrace has none.
    pub dropped: Option<Variables>,
    pub overrides: Overrides,
}

/// Where the evidence comes from. A trace holds a watch or an audit, and stores which as `audit_only`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub enum Mode {
    /// The node's traffic was observed.
    #[default]
    Watch,
    /// Only the node's files and processes were read.
    Audit,
    /// proxytrace itself made the connections, each with the settings of the process that it names.
    Probe,
    /// Kubernetes objects were read, and there is no node.
    Objects,
}

impl Mode {
    pub fn has_traffic(self) -> bool {
        matches!(self, Self::Watch | Self::Probe)
    }
}

impl From<bool> for Mode {
    fn from(audit_only: bool) -> Self {
        if audit_only { Self::Audit } else { Self::Watch }
    }
}

impl From<Mode> for bool {
    fn from(mode: Mode) -> Self {
        !mode.has_traffic()
    }
}

/// What the user said about the cluster, and which findings they silenced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Overrides {
    #[schemars(with = "Vec<String>")]
    pub service_cidr: Vec<ipnet::IpNet>,
    #[schemars(with = "Vec<String>")]
    pub pod_cidr: Vec<ipnet::IpNet>,
    pub cluster_domain: Option<String>,
    pub internal: Vec<String>,
    pub external: Vec<String>,
    /// `CODE` or `CODE:TARGET`.
    pub allow: Vec<String>,
}

impl Overrides {
    /// Lets `newer` overrule these.
    pub fn overrule(&mut self, newer: &Self) {
        for (ranges, newer) in [(&mut self.service_cidr, &newer.service_cidr), (&mut self.pod_cidr, &newer.pod_cidr)] {
            if !newer.is_empty() {
                ranges.clone_from(newer);
            }
        }
        self.cluster_domain = newer.cluster_domain.clone().or(self.cluster_domain.take());
        self.external.retain(|entry| !newer.internal.contains(entry));
        self.internal.extend_from_slice(&newer.internal);
        self.external.extend_from_slice(&newer.external);
        self.allow.extend_from_slice(&newer.allow);
    }
}

/// What was missed since the last such event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Lost {
    pub time: Micros,
    /// Connections of which nothing was seen.
    pub connections: u64,
    /// Other records that the kernel could not hand over, or that a full table dropped.
    pub records: u64,
    /// Processes that were merged with others because their owner had too many kinds. Only old traces have any.
    pub processes: u64,
    /// Dials that no hook saw, because `net_cls` had taken their sockets out of the watched cgroup.
    #[serde(skip_serializing_if = "is_default")]
    pub without_cgroup: u64,
    /// Set if the records were all this process's.
    #[serde(skip_serializing_if = "is_default")]
    pub process: Option<ProcessId>,
    /// For so long from `time` on, nothing was recorded. It comes of joining segments.
    #[serde(skip_serializing_if = "is_default")]
    pub unwatched: Micros,
    /// A watch ran during `unwatched`, and what it recorded is missing.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: bool,
    /// The hooks are gone, so this watch saw nothing later.
    #[serde(skip_serializing_if = "is_default")]
    pub detached: bool,
}

/// The wall clock was stepped. All times, the earlier ones too, are then told by the new clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClockStep {
    pub time: Micros,
    /// In milliseconds, and negative for a step back.
    pub step: i64,
}

/// The last line of a trace that was not cut short by a crash or a full disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct End {
    pub time: Micros,
    /// The recording stopped at `--max-size`, while the watch went on.
    #[serde(skip_serializing_if = "is_default")]
    pub size_limit: bool,
    /// COMMAND's exit status.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u8>,
}
