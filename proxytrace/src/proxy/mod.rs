//! The proxy variables and their values.

pub mod list;
pub(crate) mod login;
mod no_proxy;
mod pool;
mod url;
pub(crate) mod value;
mod variable;

pub(crate) use no_proxy::NoProxyList;
pub(crate) use pool::VariablePool;
pub use url::{Flaw, ProxyScheme, ProxyUrl};
pub use variable::{Purpose, Variable, Variables};
