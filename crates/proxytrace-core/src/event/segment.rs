//! What only a recording in segments has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    basics::{Micros, UnixMillis, is_default},
    process::Process,
    traffic::{Connection, Lookup},
};

/// Where a segment belongs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Segment {
    /// When its watch began, in milliseconds since 1970. The segments of one watch share their process ids.
    pub run: UnixMillis,
    /// When it begins.
    pub start: Micros,
    /// The `start` of its watch's first segment. The time before that is for what the watch took from earlier ones.
    #[serde(skip_serializing_if = "is_default")]
    pub first_start: Micros,
    /// The earliest time in its `carried` events, or its start if it needs none. Old segments carry nothing, and lack it.
    #[serde(skip_serializing_if = "is_default")]
    pub carried_since: Option<Micros>,
    /// By how many milliseconds the wall clock was stepped between the watch before and this one.
    #[serde(skip_serializing_if = "is_default")]
    pub step: i64,
    #[serde(skip_serializing_if = "is_default")]
    pub boot: Option<Boot>,
}

/// It lets the next watch tell a step of the wall clock from time that has passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Boot {
    /// The start of the kernel's random boot id.
    pub id: u32,
    /// When the node booted, in milliseconds since 1970.
    pub clock: UnixMillis,
}

/// The healthy direct traffic since the last such event, which has no lines of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counted {
    pub time: Micros,
    #[serde(skip_serializing_if = "is_default")]
    pub connections: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub lookups: u32,
}

/// A process from before this segment, which has an open finding or shows the node's proxy.
/// A reader that has had the earlier segments takes from it only what it lacks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Carried {
    pub process: Process,
    /// When the first process of its kind was described.
    pub first_seen: Micros,
    /// When the newest was.
    pub last_seen: Micros,
    /// When a watch began and found none of its kind running, unless one is described later.
    #[serde(skip_serializing_if = "is_default")]
    pub ended: Option<Micros>,
    /// How many pods have run it.
    #[serde(skip_serializing_if = "is_default")]
    pub pods: u64,
    /// It has an open finding.
    #[serde(skip_serializing_if = "is_default")]
    pub accused: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tries: Vec<Tries>,
}

/// All the tries of one process that had the same peer, target and outcome.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tries {
    pub latest: Traffic,
    pub count: u64,
    /// When the first began.
    pub first: Micros,
    /// The longest that one took until its outcome.
    pub longest: Micros,
    /// The peer has served others meanwhile, so only this process's own success ends the failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub alone: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub intermittent: Option<Intermittent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Traffic {
    Connection(Connection),
    Lookup(Lookup),
}

/// How often something has failed and worked by turns.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Intermittent {
    pub since: Micros,
    pub failed: u64,
    pub worked: u64,
}

impl Carried {
    pub fn earliest(&self) -> Micros {
        let of_tries = self.tries.iter().map(|tries| match tries.intermittent {
            Some(intermittent) => intermittent.since.min(tries.first),
            None => tries.first,
        });
        of_tries.fold(self.first_seen, Micros::min)
    }

    /// Moves it to another clock.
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
