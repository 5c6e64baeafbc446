//! What the courses of one row's connections add up to, and the limit that a cut points to.

use proxytrace_core::{
    event::{Connection, Course, Micros, Outcome, Progress},
    text::shorten,
};

/// How many cuts of one row are kept, to compare their sizes and their quiet times.
const COMPARED_CUTS: usize = 4;
const MAX_ISSUER: usize = 256;
/// No proxy has a limit below these. A handshake and a short answer stay under both.
const LEAST_SIZE_LIMIT: u64 = 32 << 10;
const LEAST_IDLE_LIMIT: Micros = 1_000_000;
/// Two measurements of one limit differ by up to this fraction, because of buffers and coarse timers.
const TOLERANCE_DIVISOR: u64 = 10;

/// A limit of the far side at which a connection may have been cut.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// So many bytes had passed in the busier direction.
    Size(u64),
    /// Nothing had passed for so long.
    Idle(Micros),
}

impl Limit {
    /// The limit that would explain this cut. `None` if the cut came too early for any.
    pub fn of(cut: &Course) -> Option<Self> {
        if cut.progress < Progress::Used {
            return None;
        }
        if cut.quiet >= LEAST_IDLE_LIMIT {
            return Some(Self::Idle(cut.quiet));
        }
        let bytes = cut.sent.max(cut.received);
        if bytes >= LEAST_SIZE_LIMIT { Some(Self::Size(bytes)) } else { None }
    }

    pub fn is_about(self, other: Self) -> bool {
        match (self, other) {
            (Self::Size(one), Self::Size(other)) | (Self::Idle(one), Self::Idle(other)) => {
                one.abs_diff(other) <= one.max(other) / TOLERANCE_DIVISOR
            }
            _ => false,
        }
    }

    /// Whether connections that came this far show that there is no such limit.
    pub fn is_exceeded_by(self, extent: Extent) -> bool {
        let (limit, reached) = match self {
            Self::Size(bytes) => (bytes, extent.bytes),
            Self::Idle(time) => (time, extent.time_in_use),
        };
        reached > limit.saturating_add(limit / TOLERANCE_DIVISOR)
    }
}

/// How far connections came. A value that is too small for any limit is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extent {
    /// The bytes in the busier direction.
    pub bytes: u64,
    /// The time until the last data, which leaves out the wait in a pool.
    pub time_in_use: Micros,
}

impl Extent {
    pub fn of(course: &Course) -> Self {
        let bytes = course.sent.max(course.received);
        let time_in_use = course.lasted.saturating_sub(course.quiet);
        Self {
            bytes: if bytes < LEAST_SIZE_LIMIT { 0 } else { bytes },
            time_in_use: if time_in_use < LEAST_IDLE_LIMIT { 0 } else { time_in_use },
        }
    }

    /// The greater of each measure.
    pub fn max(self, other: Self) -> Self {
        Self { bytes: self.bytes.max(other.bytes), time_in_use: self.time_in_use.max(other.time_in_use) }
    }
}

/// The latest of the connections that carried a request.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastUse {
    pub start: Micros,
    pub end: Micros,
    /// The process whose connection ended at `end`.
    pub pid: u32,
}

/// The courses of one row.
#[derive(Clone, Debug, Default)]
pub struct Courses {
    /// The course that ended last.
    pub latest: Course,
    pub latest_end: Micros,
    /// How many of the connections carried a request.
    pub used: u64,
    pub last_use: Option<LastUse>,
    pub furthest: Extent,
    /// What the latest few cuts point to.
    pub limits: Vec<Limit>,
}

impl Courses {
    /// The limit that the latest cut points to. A reset discards what is still on its way, so of several sizes the
    /// largest is nearest to the limit.
    pub fn limit(&self) -> Option<Limit> {
        let latest = Limit::of(&self.latest)?;
        let Limit::Size(mut largest) = latest else { return Some(latest) };
        for limit in &self.limits {
            if let Limit::Size(bytes) = limit {
                largest = largest.max(*bytes);
            }
        }
        Some(Limit::Size(largest))
    }

    pub(super) fn add(&mut self, connection: &Connection, course: &Course) {
        let end = connection.time;
        if end >= self.latest_end {
            self.latest_end = end;
            self.latest.clone_from(course);
            self.latest.issuer = course.issuer.as_ref().map(|issuer| shorten(issuer, MAX_ISSUER));
        }
        self.furthest = self.furthest.max(Extent::of(course));
        if course.shows_use() {
            self.used = self.used.saturating_add(connection.stands_for());
            let last_use = self.last_use.get_or_insert_default();
            last_use.start = last_use.start.max(connection.start());
            if end >= last_use.end {
                last_use.end = end;
                last_use.pid = connection.pid;
            }
        }
        if connection.outcome == Outcome::Cut
            && let Some(limit) = Limit::of(course)
        {
            self.limits.insert(0, limit);
            self.limits.truncate(COMPARED_CUTS);
        }
    }
}
