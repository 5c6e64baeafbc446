//! What only a recording in segments has.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::basics::{Micros, UnixMillis, is_default};

/// Where a segment belongs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Segment {
    /// When its watch began, in milliseconds since 1970. The segments of one watch share their process ids.
    pub(crate) run: UnixMillis,
    /// When it begins.
    pub(crate) start: Micros,
}

/// The healthy direct traffic since the last such event, which has no lines of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Counted {
    pub(crate) time: Micros,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) connections: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) lookups: u32,
}
