//! dnf and yum, which leave the variables to libcurl.
//!
//! A repository's `proxy` key comes first, then that of `[main]`. Without a key they read the same variables as curl.
//! Entries match as in curl 7.88, and also apply to a key's proxy.
//!
//! For example, `no_proxy=.corp.example` sends `mirror.corp.example` direct, even with `proxy=` set in `dnf.conf`.

use super::{
    curl,
    rules::{Dialect, Keys, ListRule},
};
use crate::{
    proxy::{Tool, Variable, Variables},
    target::Url,
};

pub const DNF: Dialect = Dialect {
    names: &["dnf", "yum"],
    is_listed_by_default: false,
    keys: Keys { tool: Some(Tool::Dnf), proxy: key, lists: ListRule::OwnFirst },
    ..curl::V7_88
};

/// A repository's key hides that of `[main]`. A key that names no proxy leaves the choice to the variables.
fn key<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let name = Tool::Dnf.proxy_key(url.scheme);
    let of_repository = variables.keys(Tool::Dnf, name).find(|key| key.is_scoped_to(url));
    of_repository.or(variables.key(Tool::Dnf, name)).filter(|key| key.url().is_some())
}
