//! pip, which builds on requests.

use super::{
    python::REQUESTS,
    rules::{Decision, Dialect, Keys, Lists, scheme_key},
};
use crate::proxy::Tool;

/// Its key wins over the variables.
pub const NEWER: Dialect = Dialect {
    names: &["pip"],
    keys: Keys {
        tool: Some(Tool::Pip),
        proxy: |variables, url| scheme_key(variables, Tool::Pip, url),
        lists: Lists::NoneForKey,
    },
    ..REQUESTS
};

/// Its key takes only what the variables would send direct.
pub const OLDER: Dialect = Dialect {
    names: &["pip-23"],
    keys: Keys {
        proxy: |variables, url| match REQUESTS.decide(variables, url) {
            Decision::NoProxy | Decision::Exempt { .. } => scheme_key(variables, Tool::Pip, url),
            _ => None,
        },
        ..NEWER.keys
    },
    ..REQUESTS
};
