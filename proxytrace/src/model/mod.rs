//! Folds events into tables over a window of time. Nothing here judges, does I/O or reads a clock.

mod carried;
mod course;
mod forgetting;
pub(crate) mod goals;
mod history;
mod processes;
mod tables;
mod tally;
mod turns;

pub(crate) use carried::CarriedRow;
pub(crate) use course::CALM;
pub(crate) use forgetting::{Claim, Size, Stake};
pub(crate) use history::History;
pub(crate) use processes::Kind;
pub(crate) use tables::Row;
pub use tables::{ConnectionKey, Counts, LookupKey, Model};
pub use tally::Tally;
pub(crate) use tally::{Cure, Resolution, Ruling};

pub use crate::catalog::{is_forwarder, is_proxy_server, is_runtime, usual_unit};
