//! Folds events into tables over a window of time. Nothing here judges, does I/O or reads a clock.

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
pub use tables::Row;
pub use tables::{ConnectionKey, Counts, LookupKey, Model};
pub use tally::Tally;
pub use tally::{Cure, Resolution, Ruling};

pub use proxytrace_core::catalog::{is_forwarder, is_proxy_server, is_runtime, usual_unit};
