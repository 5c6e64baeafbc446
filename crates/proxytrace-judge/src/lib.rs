//! Turns events into findings, plans and reports. Nothing here reads a node or a clock.

pub mod analysis;
pub mod diagnose;
pub mod exit_status;
pub mod flags;
mod ingest;
pub mod judge;
pub mod model;
pub mod report;
#[cfg(test)]
mod simulation;
pub mod trace;
