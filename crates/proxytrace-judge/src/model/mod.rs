//! Folds events into tables over a window of time. Nothing here blames anyone, does I/O or reads a clock.
//!
//! Events enter through [`Model::add`], which is in `ingest.rs`.

mod carried;
mod courses;
mod ends;
mod failure_pattern;
mod forgetting;
mod history;
mod history_updates;
pub(crate) mod operations;
mod processes;
mod tables;
mod tally;
mod usage;

pub use carried::CarriedRow;
pub use courses::{Courses, Extent, Limit};
pub use failure_pattern::{LONG_STREAK, QUIET_PERIOD};
pub use forgetting::{LossIfEvicted, RetentionRequest, TableSizes};
pub use history::History;
pub use processes::ProcessKind;
pub use tables::{ConnectionKey, Counts, Fleet, LookupKey, Model, Row};
pub use tally::{Resolution, ResolvedBy, StoredVerdict, Tally};
