//! Turns events into findings, plans and reports. Nothing here reads a node, a clock, the environment or a terminal.

#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

pub mod analysis;
pub mod diagnose;
pub mod exit_status;
pub mod flags;
mod ingest;
pub mod judge;
pub mod model;
pub mod repair;
pub mod report;
#[cfg(test)]
mod simulation;
#[expect(clippy::disallowed_types, reason = "traces are files")]
pub mod trace;
