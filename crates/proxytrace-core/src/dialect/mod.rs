//! How each HTTP client reads the proxy variables. Each client has a file here, and a row in `table.rs`.

mod apt;
mod client;
mod curl;
mod dnf;
mod explain;
mod git;
mod go;
pub mod java;
mod logins;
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
pub use logins::LoginSupport;
pub use rules::{ClientRoute, Decision, Dialect};
pub use table::{DIALECTS, why_undecidable};
