//! Reads a live node, which is what PID 1 sees: its cgroup namespace, its network and its root.
#![deny(clippy::disallowed_methods)]

pub(crate) mod binary;
pub mod cgroup;
mod cgroup_path;
mod hierarchies;
pub(crate) mod libraries;
pub mod live;
pub mod logs;
pub mod pod;
pub mod process;
pub(crate) mod sockets;
pub mod survey;
pub(crate) mod time;
pub(crate) mod tools;
pub mod trust;
pub mod walk;
pub mod workload;
