//! Reads the host. The node is what PID 1 sees: its cgroup namespace, its network and its root.

pub mod binary;
pub mod cgroup;
mod cluster;
mod distribution;
mod hierarchies;
mod kubelet;
pub mod lens;
mod logs;
pub mod network;
pub mod pod;
pub mod process;
pub mod registries;
mod root;
mod survey;
pub mod tools;
pub mod users;
pub mod walk;
pub mod workload;

pub use root::{Root, open_regular, read_limited};
pub use survey::Survey;
