//! The consumers whose settings a probe tries, and the route that each would take.

use crate::{
    catalog,
    dialect::{Client, Decision},
    event::{Assignment, Process},
    proxy::{ProxyUrl, Variable, Variables},
    target::Url,
};

/// One consumer, as a process that a probe's events can name.
pub struct ProbeClient {
    /// Its `pid` is 0 if the consumer does not run.
    pub process: Process,
    /// How the output names it, such as `node in shop.service`.
    pub label: String,
    pub role: ClientRole,
    pub is_daemon: bool,
    pub needs_api_server: bool,
    /// This client stands for the next start of a consumer that has other proxies now.
    pub is_next_start: bool,
    pub variables: Variables,
    /// Where each of its proxies can be read with the password.
    pub value_sources: Vec<(Variable, ValueSource)>,
}

/// What a consumer must be able to reach.
#[derive(Clone, Copy, PartialEq)]
pub enum ClientRole {
    /// The registries, with or without a proxy.
    Runtime,
    /// The URLs that the user names, with or without a proxy.
    Shell,
    /// The same as the shell. The user has asked for this consumer alone.
    Chosen,
    /// Its proxy, and through that the URLs that the user names.
    Other,
    /// Only its proxy, which serves packages.
    Packages,
}

/// Where a value can be read with its password, which events mask.
#[derive(Clone)]
pub enum ValueSource {
    Process(u32),
    /// The environment of proxytrace or of one of its ancestors.
    Invoker,
    Line(Assignment),
}

/// The route that a client's settings give it to one URL.
pub enum ProbeRoute<'a> {
    Direct,
    Proxied {
        url: ProxyUrl,
        variable: &'a Variable,
        source: Option<&'a ValueSource>,
    },
    /// The client fails before it dials. A finding about its setting says why.
    Unusable,
}

impl ProbeClient {
    pub fn is_running(&self) -> bool {
        self.process.pid != 0
    }

    /// Node itself ignores the variables, but a program that is given them mostly has a library that reads them.
    pub fn is_assumed_to_read_variables(&self) -> bool {
        self.process.client == Some(Client::NODE) && self.variables.has_proxy()
    }

    /// A shell's commands and the cluster's daemons are known to read the variables, even without a recognised client.
    fn is_unknown_program(&self) -> bool {
        let is_shell = self.role == ClientRole::Shell || catalog::program(&self.process.name).is_shell;
        self.process.client.is_none() && !is_shell && !self.is_daemon
    }

    pub fn may_lack_socks(&self) -> bool {
        self.process.client.map_or(self.is_unknown_program(), |client| !client.speaks_socks())
    }

    /// Whether the program may take another route than [`Self::route_to`] gives.
    pub fn is_route_assumed(&self, url: &Url) -> bool {
        let is_proxied = matches!(self.route_to(url), ProbeRoute::Proxied { .. });
        match self.process.client {
            Some(Client::NODE) => is_proxied,
            Some(client) => client.decide(&self.variables, url).is_none(),
            None => is_proxied && self.is_running() && self.is_unknown_program(),
        }
    }

    /// An unknown client is taken for Go's, which is the commonest.
    pub fn route_to(&self, url: &Url) -> ProbeRoute<'_> {
        let client = if self.is_assumed_to_read_variables() { None } else { self.process.client };
        let own_decision = client.and_then(|client| client.decide(&self.variables, url));
        match own_decision.or_else(|| Client::GO.decide(&self.variables, url)) {
            Some(Decision::Proxied { proxy: variable, .. }) => match variable.url() {
                Some(url) => ProbeRoute::Proxied { url, variable, source: self.source_of(variable) },
                None => ProbeRoute::Unusable,
            },
            Some(Decision::Fails(_) | Decision::Rejected | Decision::Throws { .. }) | None => ProbeRoute::Unusable,
            Some(_) => ProbeRoute::Direct,
        }
    }

    fn source_of(&self, variable: &Variable) -> Option<&ValueSource> {
        let (_, source) = self.value_sources.iter().find(|(own, _)| own.is_same_setting(variable))?;
        Some(source)
    }
}
