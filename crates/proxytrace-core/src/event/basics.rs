//! The units of time, and the time limits, that all events share.

/// Microseconds since the watch began, on a clock that is never stepped.
pub type Micros = u64;
/// Milliseconds since 1970.
pub type UnixMillis = i64;

/// Whether a field may be left out of a trace.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A proxy that is silent for this long has failed, however slow it usually is. The request is then reported again.
pub const LONG_STALL: Micros = 10_000_000;

/// How long a failure waits for a success that would excuse it, before it becomes a finding.
pub const EXCUSE_WAIT: Micros = 600_000;
