//! The proxy variables and their values.

mod garble;
pub mod list;
pub(crate) mod login;
mod no_proxy;
mod pool;
pub(crate) mod tool;
mod url;
pub(crate) mod value;
mod variable;
mod variables;

pub use garble::Garble;
pub(crate) use no_proxy::NoProxyList;
pub(crate) use pool::VariablePool;
pub(crate) use tool::Tool;
pub use url::{Flaw, ProxyScheme, ProxyUrl};
pub use variable::{Purpose, Variable};
pub use variables::Variables;
