//! How each HTTP client reads the proxy variables. Each client is one file in the crate's folder `clients/`.

mod client;
mod explain;
mod facts;
pub mod java;
mod key_rules;
mod list_forms;
mod list_rules;
mod rules;
mod signs;
mod table;
mod url_rules;
mod variable_order;
mod version;

pub use client::Client;
pub use facts::{LoginSupport, PackageKind};
pub use rules::{ClientRoute, Decision, Dialect};
pub use signs::Library;
pub use version::Version;
