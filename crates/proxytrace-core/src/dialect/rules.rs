//! What a dialect consists of, and how it decides.

use serde::Serialize;

use crate::{
    proxy::{ProxyUrl, Tool, Variable, Variables},
    target::{Scheme, Url},
};

/// The rules by which one client chooses between the proxy and a direct dial.
pub struct Dialect {
    /// The names by which `check` knows the dialect. The first is the one that is printed.
    pub names: &'static [&'static str],
    /// `check` prints the dialect even if it was not asked for, and its program has no keys.
    pub is_listed_by_default: bool,
    /// Picks the variable that names the proxy for a scheme.
    pub(super) proxy: fn(&Variables, Scheme) -> Option<&Variable>,
    /// Picks the variable that holds the list.
    pub(super) exemptions: fn(&Variables) -> Option<&Variable>,
    /// Finds the entry of a list that exempts the URL.
    pub(super) exempts: fn(&str, &Url) -> Option<String>,
    /// The client reaches loopback direct, whatever the list says.
    pub(super) exempts_loopback: bool,
    /// Whether the client fails on the URL or on the list, before it chooses a route.
    pub(super) rejects: fn(&Variables, &Url) -> bool,
    /// What the client does with a proxy's URL, when it requests a URL of this scheme.
    pub(super) accepts: fn(&ProxyUrl, Scheme) -> Acceptance,
    pub(super) keys: Keys,
}

/// The keys in a client's own configuration, which come before the variables.
#[derive(Clone, Copy)]
pub(super) struct Keys {
    pub tool: Option<Tool>,
    /// Picks the key that chooses the route. A key that names no proxy chooses the direct route.
    pub proxy: for<'a> fn(&'a Variables, &Url) -> Option<&'a Variable>,
    pub lists: ListRule,
}

/// Which lists can exempt a host.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ListRule {
    /// The client's own list counts. The variable counts only if there is no such list.
    OwnFirst,
    /// The client's own list and the variable both count.
    Both,
    /// No list counts if a key names the proxy.
    NoneForKey,
}

impl Keys {
    pub const NONE: Self = Self { tool: None, proxy: |_, _| None, lists: ListRule::OwnFirst };
}

/// The tool's key for this URL's scheme, unless it is empty.
pub(super) fn scheme_key<'a>(variables: &'a Variables, tool: Tool, url: &Url) -> Option<&'a Variable> {
    variables.key(tool, tool.proxy_key(url.scheme)).filter(|key| key.url().is_some())
}

/// What a client does with a proxy URL.
pub(super) enum Acceptance {
    Uses,
    Ignores,
    Fails,
}

impl Acceptance {
    /// For a client that either uses a URL or fails on it.
    pub fn uses_or_fails(is_usable: bool) -> Self {
        if is_usable { Self::Uses } else { Self::Fails }
    }
}

/// The way that a request takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ClientRoute {
    Proxy,
    Direct,
    Error,
}

impl ClientRoute {
    /// The route as `check` prints it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Proxy => "proxy",
            Self::Direct => "direct",
            Self::Error => "error",
        }
    }
}

/// A route, with the variable or entry that chose it.
#[derive(Clone, Debug, PartialEq)]
pub enum Decision<'a> {
    NoProxy,
    /// The client fails before it chooses a route.
    Rejected,
    Loopback,
    Exempt {
        list: &'a Variable,
        entry: String,
    },
    /// The client silently ignores this value.
    Ignored(&'a Variable),
    Fails(&'a Variable),
    Proxied {
        proxy: &'a Variable,
        list: Option<&'a Variable>,
    },
}

impl Decision<'_> {
    /// Where the request goes.
    pub fn route(&self) -> ClientRoute {
        match self {
            Self::Proxied { .. } => ClientRoute::Proxy,
            Self::Fails(_) | Self::Rejected => ClientRoute::Error,
            _ => ClientRoute::Direct,
        }
    }
}

impl Dialect {
    /// The dialect of a client that reads no proxy variable.
    pub(super) const fn ignoring_variables(names: &'static [&'static str]) -> Self {
        Self {
            names,
            is_listed_by_default: true,
            proxy: |_, _| None,
            exemptions: |_| None,
            exempts: |_, _| None,
            exempts_loopback: false,
            rejects: |_, _| false,
            accepts: |_, _| Acceptance::Ignores,
            keys: Keys::NONE,
        }
    }

    /// What this client does with the URL, given these variables.
    pub fn decide<'a>(&self, variables: &'a Variables, url: &Url) -> Decision<'a> {
        if (self.rejects)(variables, url) {
            return Decision::Rejected;
        }
        let key = (self.keys.proxy)(variables, url);
        if let Some(key) = key
            && key.url().is_none()
        {
            return Decision::Exempt { list: key, entry: key.value().to_owned() };
        }
        let Some(proxy) = key.or((self.proxy)(variables, url.scheme)) else { return Decision::NoProxy };
        let Some(proxy_url) = proxy.url() else { return Decision::NoProxy };
        let ignores_lists = key.is_some() && self.keys.lists == ListRule::NoneForKey;
        let is_loopback = url.target.host.is_loopback() && !url.target.host.to_string().ends_with('.');
        if self.exempts_loopback && is_loopback && !ignores_lists {
            return Decision::Loopback;
        }
        let lists = if ignores_lists { [None, None] } else { self.lists(variables) };
        for list in lists.into_iter().flatten() {
            if let Some(entry) = (self.exempts)(list.value(), url) {
                return Decision::Exempt { list, entry };
            }
        }
        let list = lists[0];
        match (self.accepts)(&proxy_url, url.scheme) {
            Acceptance::Uses => Decision::Proxied { proxy, list },
            Acceptance::Ignores => Decision::Ignored(proxy),
            Acceptance::Fails => Decision::Fails(proxy),
        }
    }

    /// The lists that the client reads, in the order in which it tries them.
    fn lists<'a>(&self, variables: &'a Variables) -> [Option<&'a Variable>; 2] {
        let variable = (self.exemptions)(variables);
        match self.keys.tool.and_then(|tool| variables.list_key(tool)) {
            Some(own) if self.keys.lists == ListRule::Both => [Some(own), variable],
            Some(own) => [Some(own), None],
            None => [variable, None],
        }
    }

    /// The program whose own configuration the client reads.
    pub fn tool(&self) -> Option<Tool> {
        self.keys.tool
    }
}
