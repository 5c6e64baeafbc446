//! The consumers whose settings a probe tries, and the route that each would take.

use crate::{
    dialect::{Client, Decision},
    event::{Assignment, Process},
    proxy::{ProxyUrl, Variable, Variables},
    target::Url,
};

/// One consumer, as a process that a probe's events can name.
pub struct ProbeClient {
    /// Its `pid` is 0 if the consumer does not run.
    pub process: Process,
    pub role: ClientRole,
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

    /// An unknown client is taken for Go's, which is the commonest.
    pub fn route_to(&self, url: &Url) -> ProbeRoute<'_> {
        let own_decision = self.process.client.and_then(|client| client.decide(&self.variables, url));
        match own_decision.or_else(|| Client::Go.decide(&self.variables, url)) {
            Some(Decision::Proxied { proxy: variable, .. }) => match variable.url() {
                Some(url) => ProbeRoute::Proxied { url, variable, source: self.source_of(variable) },
                None => ProbeRoute::Unusable,
            },
            Some(Decision::Fails(_) | Decision::Rejected) | None => ProbeRoute::Unusable,
            Some(_) => ProbeRoute::Direct,
        }
    }

    fn source_of(&self, variable: &Variable) -> Option<&ValueSource> {
        let (_, source) = self.value_sources.iter().find(|(own, _)| own.is_same_setting(variable))?;
        Some(source)
    }
}
