//! Turns what happens on a live Linux node into events. Nothing here judges.

pub mod capture;
pub mod collect;
pub mod node;
pub mod probe;
