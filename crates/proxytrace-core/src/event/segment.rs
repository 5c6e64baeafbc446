//! The events and fields that occur only in the segments of a standing watch.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    basics::{Micros, UnixMillis, is_default},
    process::Process,
    traffic::{Connection, Lookup},
};

/// The place of a segment in the recording of a standing watch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Segment {
    /// When the watch that wrote the segment began, in milliseconds since 1970. The segments of one watch share their
    /// process ids.
    pub run: UnixMillis,
    /// When the segment begins, in microseconds since time 0.
    pub start: Micros,
    /// The `start` of this watch's first segment. Times before it belong to events that were carried over from earlier
    /// watches.
    #[serde(skip_serializing_if = "is_default")]
    pub first_start: Micros,
    /// The earliest time in the segment's `carried` events, or its `start` if it needs none. It is absent in segments
    /// from older releases, which carry nothing.
    #[serde(skip_serializing_if = "is_default")]
    pub carried_since: Option<Micros>,
    /// The number of milliseconds by which the wall clock was stepped between the previous watch and this one.
    #[serde(skip_serializing_if = "is_default")]
    pub step: i64,
    /// The boot of the node during which the segment was written.
    #[serde(skip_serializing_if = "is_default")]
    pub boot: Option<Boot>,
}

/// One boot of the node. It lets the next watch tell a step of the wall clock from time that has really passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Boot {
    /// The start of the kernel's random boot id.
    pub id: u32,
    /// When the node booted, in milliseconds since 1970.
    pub clock: UnixMillis,
}

/// The totals of healthy direct traffic since the previous `counted` event. That traffic has no events of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counted {
    /// When the totals were taken, in microseconds since time 0.
    pub time: Micros,
    /// The number of healthy direct connections.
    #[serde(skip_serializing_if = "is_default")]
    pub connections: u32,
    /// The number of healthy DNS queries.
    #[serde(skip_serializing_if = "is_default")]
    pub lookups: u32,
}

/// A kind of process from before this segment, which has an open finding or shows which proxy the node uses. A program
/// that has read the earlier segments takes from this event only what it lacks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Carried {
    pub process: Process,
    /// When the first process of this kind was described, in microseconds since time 0.
    pub first_seen: Micros,
    /// When the newest process of this kind was described, in microseconds since time 0.
    pub last_seen: Micros,
    /// When a watch began and found no process of this kind running. It no longer holds once such a process is
    /// described again.
    #[serde(skip_serializing_if = "is_default")]
    pub ended: Option<Micros>,
    /// The number of pods that have run this kind of process.
    #[serde(skip_serializing_if = "is_default")]
    pub pods: u64,
    /// This kind of process has an open finding.
    #[serde(skip_serializing_if = "is_default")]
    pub accused: bool,
    /// The totals of its connections and DNS queries.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tries: Vec<Tries>,
}

/// The totals of one kind of process's connections, or DNS queries, that had the same peer, target and outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tries {
    /// The most recent of these tries.
    pub latest: Traffic,
    /// The number of tries.
    pub count: u64,
    /// When the first try began, in microseconds since time 0.
    pub first: Micros,
    /// The longest time that a try took until its outcome, in microseconds.
    pub longest: Micros,
    /// The peer has served other processes in the meantime, so only a success of this process ends the failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alone: bool,
    /// This is present if the tries have failed and worked by turns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub intermittent: Option<Intermittent>,
}

/// One connection or one DNS query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::large_enum_variant, reason = "most are connections, so a box would save nothing")]
pub enum Traffic {
    Connection(Connection),
    Lookup(Lookup),
}

/// The counts of tries that have failed and worked by turns.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Intermittent {
    /// When the counting began, in microseconds since time 0.
    pub since: Micros,
    /// The number of tries that failed.
    pub failed: u64,
    /// The number of tries that worked.
    pub worked: u64,
}

impl Carried {
    /// The earliest time in the event.
    pub fn earliest(&self) -> Micros {
        let of_tries = self.tries.iter().map(|tries| match tries.intermittent {
            Some(intermittent) => intermittent.since.min(tries.first),
            None => tries.first,
        });
        of_tries.fold(self.first_seen, Micros::min)
    }

    /// Adds `micros` to every time in the event.
    pub fn shift(&mut self, micros: i64) {
        let mut times = vec![&mut self.first_seen, &mut self.last_seen];
        times.extend(&mut self.ended);
        for tries in &mut self.tries {
            let (Traffic::Connection(Connection { time, .. }) | Traffic::Lookup(Lookup { time, .. })) =
                &mut tries.latest;
            times.extend([time, &mut tries.first]);
            times.extend(tries.intermittent.as_mut().map(|intermittent| &mut intermittent.since));
        }
        for time in times {
            *time = time.saturating_add_signed(micros);
        }
    }
}

impl Traffic {
    pub fn time(&self) -> Micros {
        let (Self::Connection(Connection { time, .. }) | Self::Lookup(Lookup { time, .. })) = self;
        *time
    }
}
