//! The recorded traffic that a fix is checked against: what worked, which it must not reroute, and what proxies did.

use std::{mem::discriminant, net::SocketAddr};

use foldhash::HashSet;
use indexmap::IndexMap;
use proxytrace_core::{
    event::{LoginOffer, Outcome},
    proxy::{ProxyScheme, ProxyUrl},
    target::Target,
    text::distinct,
};

use super::request::FixRequest;
use crate::{
    analysis::{
        actors::Actor,
        attempts::Attempt,
        faults::{Fault, Symptom},
        verdict::Severity,
    },
    model::Model,
};

/// The attempts that a fix is checked against.
pub struct Traffic<'a> {
    /// By actor, the attempts that worked, except those that an error, a warning or a resolved fault is about.
    working: Vec<(&'a Actor<'a>, Vec<&'a Attempt<'a>>)>,
    /// Every attempt that was seen to go to a proxy, however it ended.
    proxied: Vec<&'a Attempt<'a>>,
    /// What each peer offered in a 407. A challenge that its client answered is in no attempt.
    login_offers: Vec<(SocketAddr, &'a LoginOffer)>,
    /// Each proxy with a protocol that it was seen not to speak.
    wrong_schemes: Vec<(&'a Target, ProxyScheme)>,
}

/// What the traffic shows of a proxy that a fix would set.
pub enum ProxyHealth {
    Serves,
    Unknown,
    WantsLogin,
    /// It offers no login scheme that a password in its URL would satisfy.
    NeedsRelay,
    /// The proxy was never reached, or it refused every target that the fix is for.
    Fails,
}

impl<'a> Traffic<'a> {
    /// Sorts out the attempts that worked, and those that went to a proxy.
    pub fn new(model: &'a Model, attempts: &'a [Attempt<'a>], faults: &[Fault<'a>]) -> Self {
        let serious = faults.iter().filter(|fault| fault.severity > Severity::Note || fault.resolution.is_some());
        let accused: HashSet<*const Attempt> = serious.map(|fault| std::ptr::from_ref(fault.attempt)).collect();
        let mut by_actor = IndexMap::new();
        for attempt in attempts.iter().filter(|attempt| attempt.worked() && attempt.target.is_some()) {
            // No proxy variable has an effect on such attempts.
            let is_beyond_variables =
                attempt.has_unnamed_proxy || (attempt.proxy.is_none() && attempt.non_http_service().is_some());
            if !is_beyond_variables && !accused.contains(&std::ptr::from_ref(attempt)) {
                let (_, working) = by_actor.entry(attempt.actor.process.id).or_insert((attempt.actor, Vec::new()));
                working.push(attempt);
            }
        }
        let proxied = attempts.iter().filter(|attempt| attempt.proxy.is_some() && !attempt.is_predicted());
        let rows = model.connections.iter();
        let login_offers = rows.filter_map(|(key, tally)| Some((key.peer, tally.reply.as_ref()?.login.as_deref()?)));
        let wrong_scheme = |fault: &Fault<'a>| match fault.symptom {
            Symptom::ProxyScheme { spoken, .. } => Some((fault.attempt.proxy.as_ref()?, spoken)),
            _ => None,
        };
        Self {
            wrong_schemes: distinct(faults.iter().filter_map(wrong_scheme)),
            working: by_actor.into_values().collect(),
            proxied: proxied.collect(),
            login_offers: login_offers.collect(),
        }
    }

    /// Whether the proxy was seen not to speak the protocol that this URL asks for.
    pub fn has_wrong_scheme(&self, url: &ProxyUrl) -> bool {
        let scheme = url.scheme.unwrap_or(ProxyScheme::Http);
        self.wrong_schemes.iter().any(|(proxy, spoken)| {
            let is_same_host = url.target.as_ref().is_some_and(|target| target.host == proxy.host);
            let is_same_port = proxy.port.is_some_and(|port| url.ports().contains(&port));
            // The kinds of SOCKS differ only in what the client asks for.
            is_same_host && is_same_port && discriminant(spoken) == discriminant(&scheme)
        })
    }

    /// How this proxy has treated other clients, as far as that matters for the request.
    pub fn health_of(&self, proxy: &Target, request: &FixRequest) -> ProxyHealth {
        let is_at_proxy = |attempt: &&Attempt| {
            let Some(used) = &attempt.proxy else { return false };
            let is_same_proxy = used.host == proxy.host && (used.port.is_none() || used.port == proxy.port);
            // A failure with a flawed URL says nothing about the proxy.
            is_same_proxy && attempt.proxy_setting().is_none_or(|setting| setting.url.flaws.is_empty())
        };
        let seen: Vec<&Attempt> = self.proxied.iter().copied().filter(is_at_proxy).collect();
        let is_refused = |accused: &Attempt| {
            let is_for_same = |attempt: &&&Attempt| attempt.target.is_some() && attempt.target == accused.target;
            let outcomes: Vec<_> = seen.iter().filter(is_for_same).map(|attempt| attempt.outcome()).collect();
            !outcomes.is_empty() && outcomes.iter().all(|outcome| *outcome == Some(Outcome::Denied))
        };
        if request.was_observed() && request.accused().all(is_refused) {
            return ProxyHealth::Fails;
        }
        if self.needs_relay(&seen, request.actor) {
            return ProxyHealth::NeedsRelay;
        }
        if seen.iter().any(|attempt| attempt.worked()) {
            return ProxyHealth::Serves;
        }
        if seen.iter().any(|attempt| attempt.outcome() == Some(Outcome::AuthRequired)) {
            return ProxyHealth::WantsLogin;
        }
        // A pod has routes and a resolver of its own, so its failure to reach the proxy proves nothing for the node.
        let mut from_node = seen.iter().filter(|attempt| !attempt.actor.process.own_network).peekable();
        let is_unreached =
            |attempt: &&Attempt| attempt.has_failed() && attempt.outcome().is_none_or(Outcome::is_failed_dial);
        if from_node.peek().is_some() && from_node.all(is_unreached) {
            ProxyHealth::Fails
        } else {
            ProxyHealth::Unknown
        }
    }

    /// Whether the proxy of these attempts lets in only clients that speak a scheme which this actor does not.
    fn needs_relay(&self, seen: &[&Attempt], actor: &Actor) -> bool {
        if seen.iter().any(|attempt| attempt.worked() && !attempt.sent_credentials) {
            return false;
        }
        let peers: HashSet<SocketAddr> = seen.iter().filter_map(|attempt| attempt.peer()).collect();
        let mut offers = self.login_offers.iter().filter(|(peer, _)| peers.contains(peer));
        offers.any(|(_, offer)| offer.rules_out_password(actor.process.client))
    }

    /// Each actor that would get new values, with the requests that reach it and its working attempts.
    pub fn affected_by<'b>(&'b self, requests: &[&'b FixRequest<'a>]) -> Vec<AffectedActor<'a, 'b>> {
        let mut affected = Vec::new();
        for (actor, attempts) in &self.working {
            let requests: Vec<&FixRequest> =
                requests.iter().copied().filter(|request| request.affects(actor)).collect();
            if !requests.is_empty() {
                affected.push(AffectedActor { actor, requests, attempts });
            }
        }
        affected
    }
}

/// An actor that would get new values from a fix.
pub struct AffectedActor<'a, 'b> {
    pub actor: &'a Actor<'a>,
    pub requests: Vec<&'b FixRequest<'a>>,
    pub attempts: &'b [&'a Attempt<'a>],
}
