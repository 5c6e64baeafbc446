//! Reads the authority that the user gives, and the stores of authorities that programs read.
//!
//! `locate` says which files a program reads, `store` reads them, and `audit` does both for every consumer of a node.
#![deny(clippy::disallowed_methods)]

mod asn1;
mod audit;
mod authorities;
mod binary;
mod certificate;
mod java;
mod keystore;
mod keystore_edit;
mod launch;
mod locate;
mod node;
mod pem;
mod python;
mod registries;
mod selection;
mod store;
mod system;
#[cfg(test)]
mod tests;

pub use audit::{Login, RunningProgram, audit};
pub use authorities::{parse_authorities, read_authorities};
pub use binary::holds_text;
pub use certificate::{Certificate, pem_of};
pub use keystore::keystore_certificates;
pub use keystore_edit::{extend_keystore, is_keystore, new_keystore};
pub use launch::Launch;
pub use locate::describe;
pub use pem::pem_certificates;
pub use store::{Store, read};
pub use system::family;
