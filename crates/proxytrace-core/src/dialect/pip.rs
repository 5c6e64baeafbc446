//! pip, which builds on requests.
//!
//! It reads the same variables as requests, and matches entries in the same way. No list applies to its `proxy` key.
//!
//! For example, with `proxy` in `pip.conf`, pip sends `pypi.corp.example` to that proxy even if `no_proxy` names the
//! host.

use super::{
    python::REQUESTS,
    rules::{Decision, Dialect, Keys, ListRule, scheme_key},
};
use crate::proxy::Tool;

/// In a newer pip, the key wins over the variables.
pub const NEWER: Dialect = Dialect {
    names: &["pip"],
    is_listed_by_default: false,
    keys: Keys {
        tool: Some(Tool::Pip),
        proxy: |variables, url| scheme_key(variables, Tool::Pip, url),
        lists: ListRule::NoneForKey,
    },
    ..REQUESTS
};

/// pip 23 uses its key only for URLs that the variables would not proxy.
pub const OLDER: Dialect = Dialect {
    names: &["pip-23"],
    is_listed_by_default: false,
    keys: Keys {
        proxy: |variables, url| match REQUESTS.decide(variables, url) {
            Decision::NoProxy | Decision::Exempt { .. } => scheme_key(variables, Tool::Pip, url),
            _ => None,
        },
        ..NEWER.keys
    },
    ..REQUESTS
};
