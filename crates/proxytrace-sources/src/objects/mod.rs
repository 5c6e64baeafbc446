//! Reads Kubernetes objects and env files, with no node. The plugin hands it a live cluster's objects.
//!
//! Each value that sets a proxy enters [`unjudged::Unjudged`] before any reader sees it, and leaves only when a
//! container is judged by it. Whatever is left at the end is a gap.
#![deny(clippy::disallowed_methods)]

mod charts;
mod cluster;
mod document;
mod environment;
mod files;
mod folder;
mod gathering;
mod input;
mod layout;
mod placeholders;
mod secrets;
mod selection;
mod shapes;
mod stores;
mod unjudged;
mod workloads;

pub use gathering::Objects;
