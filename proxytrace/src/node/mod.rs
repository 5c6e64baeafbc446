//! Reads a node, live or from a bundle of its files. A live one is what PID 1 sees: its cgroup namespace, its network and its root.
#![deny(clippy::disallowed_methods)]

pub mod bundle;
pub mod cluster;
mod distribution;
mod kubelet;
pub mod lens;
mod mirrors;
pub mod network;
mod obfuscation;
pub mod offline;
pub mod registries;
mod root;
mod survey;
pub mod users;

#[cfg(feature = "node")]
pub mod binary;
#[cfg(feature = "node")]
pub mod cgroup;
#[cfg(feature = "node")]
mod hierarchies;
#[cfg(feature = "node")]
pub mod live;
#[cfg(feature = "node")]
mod logs;
#[cfg(feature = "node")]
pub mod pod;
#[cfg(feature = "node")]
pub mod process;
#[cfg(feature = "node")]
pub mod tools;
#[cfg(feature = "node")]
pub mod walk;
#[cfg(feature = "node")]
pub mod workload;

pub use root::Root;
pub use survey::Survey;
