//! The events about the recording itself: its start, its losses, steps of its clock, and its end.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    basics::{Micros, UnixMillis, is_default},
    process::ProcessId,
    segment::Segment,
};

/// The first line of a trace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Header {
    /// The name of the format, which is always `proxytrace`.
    pub format: String,
    /// The version of the trace format.
    pub version: u32,
    /// The version of proxytrace that wrote the trace.
    pub tool_version: String,
    /// The release of the node's kernel.
    pub kernel: String,
    /// The node's Linux distribution.
    pub distribution: String,
    /// The node's name.
    pub node: String,
    /// The wall-clock time at time 0, in milliseconds since 1970.
    pub clock: UnixMillis,
    /// The names and addresses in the trace were replaced.
    #[serde(skip_serializing_if = "is_default")]
    pub anonymized: bool,
    /// This is present if the file is one segment of a longer recording.
    #[serde(skip_serializing_if = "is_default")]
    pub segment: Option<Segment>,
}

/// The `distribution` of a header that describes objects, and no node.
pub const OBJECTS: &str = "Kubernetes objects";

impl Header {
    /// When the recording begins. Only events that were carried over from earlier recordings are older.
    pub fn start(&self) -> Micros {
        self.segment.map_or(0, |segment| segment.start)
    }

    /// The wall clock at this time of the recording.
    pub fn clock_at(&self, time: Micros) -> UnixMillis {
        self.clock.saturating_add((time / 1000) as i64)
    }

    /// Follows a step of the wall clock by `step` milliseconds.
    pub fn step_clock(&mut self, step: i64) {
        self.clock = self.clock.saturating_add(step);
        if let Some(boot) = self.segment.as_mut().and_then(|segment| segment.boot.as_mut()) {
            boot.clock = boot.clock.saturating_add(step);
        }
    }
}

/// What was missed since the previous `lost` event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Lost {
    /// When the loss was counted, in microseconds since time 0.
    pub time: Micros,
    /// The number of connections of which nothing was seen.
    pub connections: u64,
    /// The number of other records that the kernel could not hand over, or that a full table dropped.
    pub records: u64,
    /// The number of processes that were merged with others, because their owner had too many kinds of process. Only
    /// traces from older releases have any.
    pub processes: u64,
    /// The number of dials that no hook saw, because `net_cls` had taken their sockets out of the watched cgroup.
    #[serde(skip_serializing_if = "is_default")]
    pub without_cgroup: u64,
    /// The number of tunnels and TLS connections that were not followed to their end, because too many were open.
    #[serde(skip_serializing_if = "is_default")]
    pub tunnels: u64,
    /// The process to which all the lost records belonged, if they had only one.
    #[serde(skip_serializing_if = "is_default")]
    pub process: Option<ProcessId>,
    /// Nothing was recorded for this many microseconds from `time` on. It arises when segments are joined.
    #[serde(skip_serializing_if = "is_default")]
    pub unwatched: Micros,
    /// A watch was running during `unwatched`, and what it recorded is missing.
    #[serde(skip_serializing_if = "is_default")]
    pub missing: bool,
    /// The hooks were detached, so the watch saw nothing after this.
    #[serde(skip_serializing_if = "is_default")]
    pub detached: bool,
}

/// The wall clock was stepped. From then on, all times are shown by the new clock, including earlier ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClockStep {
    /// When the step was noticed, in microseconds since time 0.
    pub time: Micros,
    /// The size of the step in milliseconds. It is negative for a step back.
    pub step: i64,
}

/// The last line of a trace that was not cut short by a crash or a full disk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct End {
    /// When the recording ended, in microseconds since time 0.
    pub time: Micros,
    /// The recording stopped at `--max-size`, while the watch went on.
    #[serde(skip_serializing_if = "is_default")]
    pub size_limit: bool,
    /// The exit status of COMMAND.
    #[serde(skip_serializing_if = "is_default")]
    pub status: Option<u8>,
}
