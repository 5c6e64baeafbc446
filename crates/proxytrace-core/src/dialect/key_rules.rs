//! The keys in a client's own configuration, which come before the variables.

use serde::Deserialize;

use crate::{
    proxy::{
        Tool, Variable, Variables,
        tool::{JAVA_FALLBACKS, WGET_SWITCH},
    },
    target::{Scheme, Url},
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct KeyRules {
    pub tool: Option<Tool>,
    pub lists: CountedLists,
    /// A key counts only for a URL that the variables would not proxy.
    pub come_after_variables: bool,
    /// The tool's keys that this client does not act on.
    unread: Vec<String>,
    /// Only some programs with this client read the tool's files.
    pub are_hidden_in_check: bool,
}

/// Which lists can exempt a host.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum CountedLists {
    /// The client's own list counts. The variable counts only if there is no such list.
    #[default]
    OwnFirst,
    /// The client's own list and the variable both count.
    Both,
    /// No list counts if a key names the proxy.
    NoneForKey,
}

impl KeyRules {
    /// The key that chooses the route. One that names no proxy chooses the direct route.
    pub fn key_for<'a>(&self, variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
        let key = match self.tool? {
            Tool::Apt => of_apt(variables, url),
            Tool::Dnf => of_dnf(variables, url),
            Tool::Git => of_git(variables, url),
            Tool::Java => of_java(variables, url),
            Tool::Kubeconfig => of_kubeconfig(variables, url),
            Tool::Npm => of_npm(variables),
            Tool::Wget => of_wget(variables, url),
            Tool::Curl => variables.key(Tool::Curl, Tool::Curl.proxy_key(url.scheme)),
            tool @ (Tool::Pip | Tool::Snapd | Tool::Zypper) => of_scheme(variables, tool, url.scheme),
        };
        key.filter(|key| !self.unread.iter().any(|name| name == key.name()))
    }
}

/// The tool's key for this scheme, unless it is empty.
fn of_scheme(variables: &Variables, tool: Tool, scheme: Scheme) -> Option<&Variable> {
    variables.key(tool, tool.proxy_key(scheme)).filter(|key| key.url().is_some())
}

/// A host's own key comes first. What is not set for `https` is taken from `http`.
fn of_apt<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let names = [url.scheme, Scheme::Http].map(|scheme| Tool::Apt.proxy_key(scheme));
    let keys =
        || names.into_iter().flat_map(|name| variables.keys(Tool::Apt, name)).filter(|key| !key.value().is_empty());
    keys().find(|key| key.is_scoped_to(url)).or_else(|| keys().find(|key| key.scope().is_none()))
}

/// A repository's key hides that of `[main]`. A key that names no proxy leaves the choice to the variables.
fn of_dnf<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let name = Tool::Dnf.proxy_key(url.scheme);
    let of_repository = variables.keys(Tool::Dnf, name).find(|key| key.is_scoped_to(url));
    of_repository.or(variables.key(Tool::Dnf, name)).filter(|key| key.url().is_some())
}

/// A key for the URL's own host comes before one with a wildcard, and both come before `http.proxy`.
fn of_git<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let name = Tool::Git.proxy_key(url.scheme);
    let scoped = variables.keys(Tool::Git, name).filter(|key| key.is_scoped_to(url));
    scoped.max_by_key(|key| !key.full_name().contains('*')).or(variables.key(Tool::Git, name))
}

fn of_java<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let mut fallbacks = JAVA_FALLBACKS.into_iter().filter_map(|name| variables.key(Tool::Java, name));
    of_scheme(variables, Tool::Java, url.scheme).or_else(|| fallbacks.find(|key| key.url().is_some()))
}

fn of_kubeconfig<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let mut keys = variables.keys(Tool::Kubeconfig, Tool::Kubeconfig.proxy_key(url.scheme));
    keys.find(|key| key.is_scoped_to(url) && key.url().is_some())
}

/// Either key serves both schemes.
fn of_npm(variables: &Variables) -> Option<&Variable> {
    of_scheme(variables, Tool::Npm, Scheme::Https).or_else(|| of_scheme(variables, Tool::Npm, Scheme::Http))
}

fn of_wget<'a>(variables: &'a Variables, url: &Url) -> Option<&'a Variable> {
    let off = variables.key(Tool::Wget, WGET_SWITCH).filter(|switch| switch.value() == "off");
    off.or_else(|| of_scheme(variables, Tool::Wget, url.scheme))
}
