//! The vocabulary and the knowledge that the other crates share. Nothing here does I/O.

pub mod catalog;
pub mod dialect;
pub mod edit;
pub mod event;
pub mod objects;
pub mod proxy;
pub mod target;
pub mod text;
pub mod wire;
