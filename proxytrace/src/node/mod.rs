//! Reads the host. The node is what PID 1 sees: its cgroup namespace, its network and its root.

pub mod binary;
pub mod cgroup;
mod cluster;
mod distribution;
mod hierarchies;
mod kubelet;
mod logs;
mod network;
pub mod pod;
pub mod process;
mod root;
mod survey;
pub mod tools;
pub mod users;
pub mod workload;

pub use root::Root;
pub use survey::Survey;
