//! git, which chooses the proxy itself and leaves the list to libcurl.
//!
//! The key `http.URL.proxy` comes first, then `http.proxy`. Without a key, git reads the same variables as curl, but an
//! empty variable hides those after it. Entries match as in curl 7.88.
//!
//! For example, `https_proxy=` beside `HTTPS_PROXY=http://proxy:3128` sends git direct, and curl to the proxy.

use super::{
    curl,
    rules::{Dialect, Keys, ListRule},
};
use crate::{
    proxy::{Tool, Variable, Variables},
    target::{Scheme, Url},
};

pub const GIT: Dialect = Dialect {
    names: &["git"],
    is_listed_by_default: false,
    proxy: |variables, scheme| match scheme {
        Scheme::Http => variables.first_present(&["http_proxy", "all_proxy", "ALL_PROXY"]),
        Scheme::Https => variables.first_present(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
    },
    exemptions: |variables| variables.first_present(&["no_proxy", "NO_PROXY"]),
    keys: Keys { tool: Some(Tool::Git), proxy: key, lists: ListRule::OwnFirst },
    ..curl::V7_88
};

/// A key for the URL's own host comes before one with a wildcard, and both come before `http.proxy`.
fn key<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let name = Tool::Git.proxy_key(url.scheme);
    let scoped = variables.keys(Tool::Git, name).filter(|key| key.is_scoped_to(url));
    scoped.max_by_key(|key| !key.full_name().contains('*')).or(variables.key(Tool::Git, name))
}
