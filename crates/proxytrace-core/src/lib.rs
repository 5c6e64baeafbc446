//! The vocabulary and the knowledge that the other crates share. Nothing here does I/O.

// `clippy.toml` lists the ways to reach files, clocks, sockets, processes and the environment.
#![deny(clippy::disallowed_methods, clippy::disallowed_types, clippy::print_stdout, clippy::print_stderr)]

pub mod catalog;
pub mod dialect;
pub mod edit;
pub mod event;
pub mod image;
pub mod objects;
pub mod probe;
pub mod proxy;
mod runtime;
pub mod target;
pub mod text;
pub mod trust;
pub mod wire;
