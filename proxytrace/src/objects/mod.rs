//! Judges Kubernetes objects and env files, with no node. The plugin hands it a live cluster's objects.

mod cluster;
mod environment;
mod gathering;
mod input;
mod judging;
mod stores;
mod workloads;

pub use gathering::Objects;
