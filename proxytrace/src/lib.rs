//! proxytrace as a library: `docs/architecture.md` is the map.
//!
//! The command line and the trace format are the supported interfaces. These modules are public
//! for the project's own plugin, tests and fuzz targets.

mod analysis;
#[cfg(feature = "node")]
mod apply;
#[cfg(feature = "node")]
mod capture;
#[cfg_attr(not(feature = "node"), allow(dead_code, unused_imports, reason = "part of it is for reading a node"))]
mod catalog;
#[cfg(feature = "node")]
pub mod cli;
#[cfg(feature = "node")]
mod collect;
pub mod diagnose;
pub mod dialect;
pub mod event;
pub mod judging;
pub mod model;
#[cfg(feature = "node")]
mod node;
#[cfg(feature = "node")]
mod probe;
pub mod proxy;
pub mod report;
pub mod settings;
#[cfg(test)]
mod simulation;
pub mod target;
pub mod text;
pub mod trace;
pub mod wire;
