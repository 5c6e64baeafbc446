//! Folds events into tables over a window of time. Nothing here blames anyone, does I/O or reads a clock.
//!
//! Events enter through [`Model::add`], which is in `ingest.rs`.

mod carried;
mod course;
mod forgetting;
pub mod goals;
mod history;
mod processes;
mod tables;
mod tally;
mod turns;

pub use carried::CarriedRow;
pub use course::CALM;
pub use forgetting::{Claim, Size, Stake};
pub use history::History;
pub use processes::Kind;
pub use tables::{ConnectionKey, Counts, LookupKey, Model, Row};
pub use tally::{Cure, Resolution, Ruling, Tally};
