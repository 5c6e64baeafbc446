//! snapd, whose system options come before Go's variables.

use super::{
    go::NET_HTTP,
    rules::{Dialect, Keys, Lists, scheme_key},
};
use crate::proxy::Tool;

pub const NEWER: Dialect = Dialect {
    names: &["snapd"],
    keys: Keys {
        tool: Some(Tool::Snapd),
        proxy: |variables, url| scheme_key(variables, Tool::Snapd, url),
        lists: Lists::OwnFirst,
    },
    ..NET_HTTP
};

/// It applies no list to the proxy of an option.
pub const OLDER: Dialect =
    Dialect { names: &["snapd-older"], keys: Keys { lists: Lists::NoneForKey, ..NEWER.keys }, ..NET_HTTP };
