//! The proxy variables and their values.

pub mod list;
mod url;
mod variable;

pub use url::{Flaw, ProxyScheme, ProxyUrl};
pub use variable::{Purpose, Variable, Variables};
