//! Parses the first bytes of a connection. Nothing but hosts, ports and codes is kept.

mod challenge;
pub mod course;
pub mod dns;
pub mod http;
pub mod phrase;
pub mod socks;
pub mod tls;

use crate::event::{Outcome, Reply};

/// The outcome that a peer's answer shows, with the status that it had.
#[derive(Debug, PartialEq)]
pub struct Verdict {
    pub outcome: Outcome,
    pub reply: Option<Reply>,
}

impl Verdict {
    pub const WRONG_PROTOCOL: Self = Self { outcome: Outcome::WrongProtocol, reply: None };
}
