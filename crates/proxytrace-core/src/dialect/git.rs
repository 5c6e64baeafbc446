//! git, which chooses the proxy itself and leaves the list to libcurl.

use super::{
    curl,
    rules::{Dialect, Keys, Lists},
};
use crate::{
    proxy::{Tool, Variable, Variables},
    target::{Scheme, Url},
};

pub const GIT: Dialect = Dialect {
    names: &["git"],
    proxy: |variables, scheme| match scheme {
        Scheme::Http => variables.first_present(&["http_proxy", "all_proxy", "ALL_PROXY"]),
        Scheme::Https => variables.first_present(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
    },
    exemptions: |variables| variables.first_present(&["no_proxy", "NO_PROXY"]),
    keys: Keys { tool: Some(Tool::Git), proxy: key, lists: Lists::OwnFirst },
    ..curl::V7_88
};

/// The key with the longest matching host wins.
fn key<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let name = Tool::Git.proxy_key(url.scheme);
    let scoped = variables.keys(Tool::Git, name).filter(|key| key.is_scoped_to(url));
    scoped.max_by_key(|key| !key.full_name().contains('*')).or(variables.key(Tool::Git, name))
}
