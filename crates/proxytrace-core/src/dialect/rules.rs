//! What a dialect consists of, and how it decides.

use serde::Serialize;

use crate::{
    proxy::{NoProxyList, ProxyUrl, Purpose, Tool, Variable, Variables},
    target::{Scheme, Url},
};

/// The rules by which one client chooses between the proxy and a direct dial.
pub struct Dialect {
    /// The first is the one that is printed.
    pub names: &'static [&'static str],
    pub(super) proxy: fn(&Variables, Scheme) -> Option<&Variable>,
    pub(super) exemptions: fn(&Variables) -> Option<&Variable>,
    /// The entry of the list that exempts the URL.
    pub(super) exempts: fn(&str, &Url) -> Option<String>,
    pub(super) exempts_loopback: bool,
    pub(super) rejects: fn(&Variables, &Url) -> bool,
    pub(super) accepts: fn(&ProxyUrl, Scheme) -> Acceptance,
    pub(super) keys: Keys,
}

/// How a client's own settings come before the variables.
#[derive(Clone, Copy)]
pub(super) struct Keys {
    pub tool: Option<Tool>,
    /// The key that chooses the route. One that names no proxy chooses the direct one.
    pub proxy: for<'a> fn(&'a Variables, &Url) -> Option<&'a Variable>,
    pub lists: Lists,
}

/// Which lists exempt a host.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lists {
    /// Its own list or, without one, the variable.
    OwnFirst,
    Both,
    /// None, once a key names the proxy.
    NoneForKey,
}

impl Keys {
    pub const NONE: Self = Self { tool: None, proxy: |_, _| None, lists: Lists::OwnFirst };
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

/// The way that a request takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    Proxy,
    Direct,
    Error,
}

impl Route {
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
    /// It fails before it chooses a route.
    Rejected,
    Loopback,
    Exempt {
        list: &'a Variable,
        entry: String,
    },
    /// The client drops this value without a word.
    Ignored(&'a Variable),
    Fails(&'a Variable),
    Proxied {
        proxy: &'a Variable,
        list: Option<&'a Variable>,
    },
}

impl Decision<'_> {
    /// Where the request goes.
    pub fn route(&self) -> Route {
        match self {
            Self::Proxied { .. } => Route::Proxy,
            Self::Fails(_) | Self::Rejected => Route::Error,
            _ => Route::Direct,
        }
    }
}

impl Dialect {
    /// What this client does with the URL, given these variables.
    pub fn decide<'a>(&self, variables: &'a Variables, url: &Url) -> Decision<'a> {
        if (self.rejects)(variables, url) {
            return Decision::Rejected;
        }
        let key = (self.keys.proxy)(variables, url);
        if let Some(key) = key.filter(|key| key.url().is_none()) {
            return Decision::Exempt { list: key, entry: key.value().to_owned() };
        }
        let Some(proxy) = key.or((self.proxy)(variables, url.scheme)) else { return Decision::NoProxy };
        let Some(proxy_url) = proxy.url() else { return Decision::NoProxy };
        let is_absolute = key.is_some() && self.keys.lists == Lists::NoneForKey;
        let is_loopback = url.target.host.is_loopback() && !url.target.host.to_string().ends_with('.');
        if self.exempts_loopback && is_loopback && !is_absolute {
            return Decision::Loopback;
        }
        let lists = if is_absolute { [None, None] } else { self.lists(variables) };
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

    fn lists<'a>(&self, variables: &'a Variables) -> [Option<&'a Variable>; 2] {
        let variable = (self.exemptions)(variables);
        match self.keys.tool.and_then(|tool| variables.list_key(tool)) {
            Some(own) if self.keys.lists == Lists::Both => [Some(own), variable],
            Some(own) => [Some(own), None],
            None => [variable, None],
        }
    }

    /// The program whose own settings it reads.
    pub fn tool(&self) -> Option<Tool> {
        self.keys.tool
    }

    /// The decision in words, with the entry or variable that made it.
    pub fn explain(&self, variables: &Variables, url: &Url) -> String {
        let flaw = |proxy: &Variable| {
            let flaw = proxy.url().and_then(|url| url.flaws.first().copied());
            format!(
                "{} {}",
                proxy.full_name(),
                flaw.map_or("is a kind of proxy URL that it cannot use", |flaw| flaw.problem())
            )
        };
        match self.decide(variables, url) {
            Decision::NoProxy => match variables.proxies().next() {
                Some((set, _)) if !set.is_key() && !self.reads_variables() => "ignores the proxy variables".to_owned(),
                Some((set, _)) => format!("does not use {} for this URL", set.name()),
                None => "no proxy variable is set".to_owned(),
            },
            Decision::Rejected => "fails on this URL, or on an entry of the list".to_owned(),
            Decision::Loopback => "never proxies loopback".to_owned(),
            Decision::Exempt { list, entry } if list.purpose() == Purpose::Proxy => {
                format!("{} is \"{entry}\"", list.full_name())
            }
            Decision::Exempt { list, entry } => format!("{} has {entry}", list.name()),
            Decision::Ignored(proxy) => format!("{}, so it is ignored", flaw(proxy)),
            Decision::Fails(proxy) => flaw(proxy),
            Decision::Proxied { proxy, list } => {
                let via = proxy.url().map(|url| url.to_string()).unwrap_or_default();
                let why = match (list, variables.spellings("no_proxy").find(|list| !list.value().is_empty())) {
                    (Some(list), _) => match NoProxyList::parse(list.value()).entry_for(&url.target) {
                        Some(entry) => format!("it does not take {} in {} as a match", entry.written(), list.name()),
                        None => format!("nothing in {} matches", list.name()),
                    },
                    (None, Some(unread)) => format!("it does not read {}", unread.name()),
                    (None, None) if proxy.is_key() => "nothing exempts the host".to_owned(),
                    (None, None) => "NO_PROXY is not set".to_owned(),
                };
                format!("{} is {via}; {why}", proxy.full_name())
            }
        }
    }

    fn reads_variables(&self) -> bool {
        (self.proxy)(&Variables::from_pairs([("http_proxy", "a:1"), ("https_proxy", "a:1")]), Scheme::Https).is_some()
    }
}
