//! snapd, whose system options come before Go's variables.
//!
//! It reads the options `proxy.http`, `proxy.https` and `proxy.no-proxy`, and Go's variable for any that is not set.
//! Entries match as in Go.
//!
//! For example, after `snap set system proxy.no-proxy=.corp.example`, snapd no longer reads `NO_PROXY`.

use super::{
    go::NET_HTTP,
    rules::{Dialect, Keys, ListRule, scheme_key},
};
use crate::proxy::Tool;

pub const NEWER: Dialect = Dialect {
    names: &["snapd"],
    is_listed_by_default: false,
    keys: Keys {
        tool: Some(Tool::Snapd),
        proxy: |variables, url| scheme_key(variables, Tool::Snapd, url),
        lists: ListRule::OwnFirst,
    },
    ..NET_HTTP
};

/// An older snapd applies no list to the proxy that an option names.
pub const OLDER: Dialect = Dialect {
    names: &["snapd-older"],
    is_listed_by_default: false,
    keys: Keys { lists: ListRule::NoneForKey, ..NEWER.keys },
    ..NET_HTTP
};
