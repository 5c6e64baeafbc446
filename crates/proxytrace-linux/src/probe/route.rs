//! A route with all that it takes to try it: the proxy's address, and its login with the password.

use percent_encoding::percent_decode_str;
use proxytrace_core::{
    probe::{ProbeRoute, ValueSource},
    proxy::{ProxyScheme, Variable, login},
    target::{Target, Url},
};
use proxytrace_sources::node::Root;

use crate::node::process::{self, Running};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Route {
    pub url: Url,
    pub proxy: Option<Proxy>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Proxy {
    pub scheme: ProxyScheme,
    pub target: Target,
    pub login: Option<Login>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Login {
    pub user: Vec<u8>,
    pub password: Vec<u8>,
}

impl Route {
    /// The error says why the route cannot be tried.
    pub(super) fn new(root: &Root, url: &Url, route: ProbeRoute) -> Result<Self, &'static str> {
        let (proxy_url, variable, source) = match route {
            ProbeRoute::Direct => return Ok(Self { url: url.clone(), proxy: None }),
            ProbeRoute::Unusable => return Err("its client cannot use its settings"),
            ProbeRoute::Proxied { url, variable, source } => (url, variable, source),
        };
        let host = proxy_url.target.clone().ok_or("its proxy's address is not known")?.host;
        let scheme = proxy_url.scheme.unwrap_or(ProxyScheme::Http);
        if matches!(scheme, ProxyScheme::Socks("socks4" | "socks4a")) {
            return Err("proxytrace does not speak SOCKS 4");
        }
        let mut proxy = Proxy { scheme, target: Target::new(host, proxy_url.ports()[0]), login: None };
        if proxy_url.has_credentials {
            proxy.login = Some(read_login(root, variable, source).ok_or("its password could not be read")?);
        }
        Ok(Self { url: url.clone(), proxy: Some(proxy) })
    }

    pub fn target(&self) -> Target {
        Target::new(self.url.target.host.clone(), self.url.port())
    }
}

fn read_login(root: &Root, variable: &Variable, source: Option<&ValueSource>) -> Option<Login> {
    let value = unmasked_value(root, variable, source?)?;
    let login = login::in_url(&value)?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    Some(Login { user: percent_decode_str(user).collect(), password: percent_decode_str(password).collect() })
}

fn unmasked_value(root: &Root, variable: &Variable, source: &ValueSource) -> Option<String> {
    // A password goes only to the proxy that it is written beside.
    let of_process =
        |pid| process::variable(pid, variable.name()).filter(|value| variable.rewritten(value) == *variable);
    match source {
        ValueSource::Line(line) => root.overlay.unmasked_value(line),
        ValueSource::Process(pid) => of_process(*pid),
        ValueSource::Invoker => {
            let own = Running::read(std::process::id())?;
            let ancestors = own.ancestors().map(|ancestor| ancestor.pid);
            [own.pid].into_iter().chain(ancestors).find_map(of_process)
        }
    }
}
