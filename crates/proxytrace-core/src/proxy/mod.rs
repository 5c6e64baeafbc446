//! The proxy variables and their values.

mod garble;
pub mod list;
mod list_mask;
pub mod login;
mod no_proxy;
mod overrun;
pub mod placeholder;
mod pool;
pub mod spelling;
pub mod tool;
mod url;
pub mod value;
mod variable;
mod variables;

pub use garble::Garble;
pub use no_proxy::NoProxyList;
pub use pool::VariablePool;
pub use tool::Tool;
pub use url::{Flaw, ProxyScheme, ProxyUrl};
pub use variable::{KEPT_VARIABLES, Purpose, Variable};
pub use variables::{LISTS, PROXIES, Variables};
