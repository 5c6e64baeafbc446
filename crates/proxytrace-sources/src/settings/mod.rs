//! Parses the files that set a proxy, each as its real reader does. No file is ever run.
//!
//! Nothing is skipped in silence. A folder's names come only with its problems, a cap is [`at_most`], and each line
//! that [`mention`] finds in a file is a problem until a parser has understood it.
#![deny(clippy::disallowed_methods)]

mod builder;
pub mod cron;
mod cursor;
pub mod docker;
pub(crate) mod dotenv;
pub mod edit;
pub(crate) mod env_file;
mod files;
mod found;
pub(crate) mod glob;
pub mod java;
mod json;
pub(crate) mod kubeconfig;
pub(crate) mod listed;
pub mod managed;
pub mod manifest;
pub(crate) mod mention;
pub mod openrc;
pub(crate) mod pam;
pub mod profile;
pub mod proxy_option;
mod redaction;
mod scripts;
pub mod shell;
mod sysconfig;
pub mod systemd;
#[cfg(test)]
pub(crate) mod testing;
mod text;
pub mod tools;
pub mod trust;
pub mod unit;
pub(crate) mod unit_file;
pub mod units;
pub(crate) mod unjudged;
pub(crate) mod wrapper;
pub mod yaml;

pub(crate) use builder::SettingsBuilder;
use builder::may_affect_route;
use cursor::{Cursor, Position, is_blank};
use files::is_set_aside;
pub use files::{File, Files, Listing, at_most, report};
pub(crate) use found::BOM;
pub use found::RawAssignment;
use found::{BOM_REASON, bom_reason};
use text::{indent, offset_in, unquoted};
