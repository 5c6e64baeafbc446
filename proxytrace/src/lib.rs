//! proxytrace as a library: `docs/architecture.md` is the map.
//!
//! The command line and the trace format are the supported interfaces. These modules are public
//! for the project's own plugin, tests and fuzz targets.
#![cfg_attr(not(feature = "node"), allow(dead_code, unused_imports, reason = "much of it is for a live node"))]

mod analysis;
mod apply;
#[cfg(feature = "node")]
mod capture;
mod catalog;
pub mod cli;
#[cfg(feature = "node")]
mod collect;
pub mod diagnose;
pub mod dialect;
pub mod event;
pub mod judging;
pub mod model;
mod node;
#[doc(hidden)]
pub mod objects;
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
