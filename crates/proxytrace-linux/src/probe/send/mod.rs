//! Sends the requests, and tells what came of them. It is given routes and trusted certificates, and reads no node.

mod author;
mod certificate;
mod checks;
mod dial;
mod fetch;
mod flaws;
mod follow;
mod http;
mod job;
mod local;
mod page;
mod pull;
mod quiet;
mod socks;
#[cfg(test)]
mod tests;
mod tls;
mod verdict;
mod wire;

pub use certificate::{Trust, is_public_root};
pub use checks::{Checks, try_routes};
pub use follow::{Follower, Trail, merge, works};
pub use job::{Goal, Job, Server};
pub use local::status_of;
pub use page::Page;
