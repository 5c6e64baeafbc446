//! dnf and yum, which leave the variables to libcurl.

use super::{
    curl,
    rules::{Dialect, Keys, Lists},
};
use crate::{
    proxy::{Tool, Variable, Variables},
    target::Url,
};

pub const DNF: Dialect = Dialect {
    names: &["dnf", "yum"],
    keys: Keys { tool: Some(Tool::Dnf), proxy: key, lists: Lists::OwnFirst },
    ..curl::V7_88
};

/// A repository's key hides that of `[main]`. One that names no proxy leaves the choice to the variables.
fn key<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let name = Tool::Dnf.proxy_key(url.scheme);
    let of_repository = variables.keys(Tool::Dnf, name).find(|key| key.is_scoped_to(url));
    of_repository.or(variables.key(Tool::Dnf, name)).filter(|key| key.url().is_some())
}
