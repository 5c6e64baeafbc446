//! How each HTTP client reads the proxy variables. One file a client, one row in [`DIALECTS`].

mod apt;
mod client;
mod curl;
mod dnf;
mod git;
mod go;
pub mod java;
mod node;
mod npm;
mod pip;
mod python;
mod reqwest;
mod rules;
mod snapd;
mod table;
mod wget;

pub use client::Client;
pub use rules::{Decision, Dialect, Route};
pub use table::DIALECTS;
pub use table::OF_TOOLS;
