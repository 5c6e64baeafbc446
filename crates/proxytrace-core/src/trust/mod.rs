//! Where systems and programs keep the authorities that they trust, and how to add one.
//!
//! The tables are in `catalog`, and the types that a trace stores are in `event`.

mod addition;
mod audit;
mod path;
mod settings;

pub use addition::Addition;
pub use settings::{VARIABLES, is_variable, names_option_file, option_in, without_secrets};

pub use crate::{
    catalog::{
        system_stores::{SYSTEM_STORES, SystemStore},
        trust_rules::{TRUST_RULES, TrustRules},
    },
    event::{Family, Origin, Source, SourceKind, TrustSettings, TrustStore},
    runtime::Runtime,
};
