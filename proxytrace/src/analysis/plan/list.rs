//! The whole new `NO_PROXY`: the user's entries, all of the cluster, and whatever keeps working routes.

use std::sync::Arc;

use super::{
    fix::Caveat,
    request::Request,
    traffic::{Reached, Traffic},
};
use crate::{
    analysis::{attempts::Attempt, causes::Remedy, cluster::Sign, context::Context},
    catalog::kubernetes,
    dialect::{Client, Route},
    event::Route as NodeRoute,
    proxy::{NoProxyList, Purpose, Variables, list::Entry, value::split_entries},
    target::{Host, Target},
};

/// More than this many literal hosts would make a list that nobody can keep.
const MAX_LITERALS: usize = 32;
/// How many working attempts of one actor are checked against a new list.
const MAX_CHECKED: usize = 256;

/// A new list, and what must be said of it.
pub struct NewList {
    pub value: Arc<str>,
    pub caveats: Vec<Caveat>,
}

struct Builder<'a> {
    context: &'a Context<'a>,
    list: NoProxyList,
    /// The targets that must go to the proxy afterwards.
    proxied: Vec<&'a Target>,
    literals: usize,
    caveats: Vec<Caveat>,
}

/// The one list for all of these requests.
pub fn build<'a>(context: &Context<'a>, requests: &[&Request<'a>], traffic: &Traffic<'a>) -> NewList {
    let requests: Vec<&Request> = requests.iter().copied().filter(|request| request.needs_list()).collect();
    let reached = traffic.reached_by(&requests);
    let working = reached.iter().flat_map(|reached| reached.attempts.iter().copied());
    let accused = || requests.iter().flat_map(|request| request.accused());
    // A note is about traffic that works, and its own fix is to reroute just that.
    let is_accused = |attempt: &Attempt| accused().any(|other| std::ptr::eq(other, attempt));
    let stays_proxied = working.filter(|attempt| attempt.proxy.is_some() && !is_accused(attempt));
    let needs_proxy = accused().filter(|attempt| attempt.proxy.is_none() && !attempt.is_predicted());
    let proxied = stays_proxied.chain(needs_proxy).filter_map(|attempt| attempt.target.as_ref()).collect();

    let mut builder = Builder { context, list: NoProxyList::default(), proxied, literals: 0, caveats: Vec::new() };
    for request in &requests {
        builder.add_own_entries(request);
    }
    for request in &requests {
        builder.remove_harmful_entries(request);
    }
    builder.add_cluster();
    if requests.iter().any(|request| request.adds_proxy() || request.adds_proxy_key()) {
        builder.add_for_new_proxy();
    }
    for request in &requests {
        let wrongly_proxied = request.accused().filter(|attempt| attempt.proxy.is_some() && request.sets_list());
        for attempt in wrongly_proxied.take(request.actor.max_targets(MAX_LITERALS)) {
            builder.exempt(attempt);
        }
    }
    for actor in &reached {
        builder.keep_direct(actor);
    }
    NewList { value: builder.list.to_string().into(), caveats: builder.caveats }
}

impl<'a> Builder<'a> {
    /// Nothing that a line to be replaced holds may be lost.
    fn add_own_entries(&mut self, request: &Request) {
        let actor = request.actor;
        let mut lines = actor.effective_lines(Purpose::Exemptions).peekable();
        if actor.comes_from_files() && lines.peek().is_some() {
            lines.for_each(|line| self.list.extend(line.variable.value()));
        } else {
            actor.variables.spellings("no_proxy").for_each(|list| self.list.extend(list.value()));
        }
        for line in request.blamed_lines().iter().filter(|line| line.variable.purpose() == Purpose::Exemptions) {
            let (known, _) = split_entries(line.variable.value());
            self.list.extend(&known.join(","));
        }
        // A list that the program does not read shows what its writer meant to exempt.
        for key in actor.variables.iter().filter(|key| key.is_key() && key.purpose() == Purpose::Exemptions) {
            self.list.extend(key.value());
        }
        // Whatever the node exempts beside this proxy is likely to be within the company.
        if (request.adds_proxy() || request.adds_proxy_key())
            && !actor.has_proxy()
            && let Some(known) = self.context.proxies.for_use_by(actor)
        {
            self.list.extend(&known.list);
        }
    }

    /// Takes out what would keep the accused from the proxy.
    fn remove_harmful_entries(&mut self, request: &Request) {
        if !request.adds_proxy() && !request.adds_proxy_key() && !matches!(request.remedy, Remedy::Unexempt(_)) {
            return;
        }
        let targets: Vec<&Target> = request.accused().filter_map(|attempt| attempt.target.as_ref()).collect();
        self.list.remove(|entry| targets.iter().any(|target| entry.covers_target(target)));
    }

    fn add_cluster(&mut self) {
        let cluster = &self.context.cluster;
        self.add_host(&Host::new("localhost"));
        self.add_host(&Host::new("127.0.0.1"));
        for range in &cluster.ranges {
            self.add_range(range.network);
        }
        if !cluster.has_pod_range() {
            self.caveats.push(Caveat::NoPodRange);
            for route in cluster.node.routes.iter().filter(|route| is_slice_of_pods(route)) {
                self.add_range(route.network);
            }
        }
        let peers = cluster.node.peers.iter().map(|peer| peer.host.clone());
        for host in cluster.own_addresses().map(Host::Address).chain(cluster.node.names.iter().cloned()).chain(peers) {
            if !cluster.is_outside(&host) {
                self.add_host(&host);
            }
        }
        for suffix in ["svc", &cluster.domain] {
            if !self.list.has(suffix) && !self.list.has(&format!("*.{suffix}")) {
                self.add(&format!(".{suffix}"));
            }
        }
        for entry in &cluster.declared {
            self.add(&entry.text);
        }
        if self.context.model.unlisted_nodes.iter().any(|address| !self.list.covers_host(&Host::Address(*address))) {
            self.caveats.push(Caveat::UnlistedNodes);
        }
    }

    /// What is reached directly today, though the watch may not have seen it.
    fn add_for_new_proxy(&mut self) {
        let cluster = &self.context.cluster;
        for endpoint in
            cluster.node.peers.iter().filter(|peer| peer.is_api_endpoint && !cluster.is_excluded(&peer.host))
        {
            self.add_host(&endpoint.host);
        }
        for entry in kubernetes::LINK_LOCAL_ENTRIES {
            self.add(entry);
        }
    }

    /// Adds an entry, unless it would take a target away from the proxy.
    fn add(&mut self, text: &str) {
        if self.list.has(text) {
            return;
        }
        let entry = Entry::new(text);
        match self.proxied.iter().find(|target| entry.covers_target(target)) {
            Some(target) => self.caveats.push(Caveat::LeftOut(text.to_owned(), (*target).clone())),
            None => self.list.add(text),
        }
    }

    fn add_host(&mut self, host: &Host) {
        if !self.list.covers_host(host) {
            self.add(&host.to_string());
        }
    }

    fn add_range(&mut self, range: ipnet::IpNet) {
        if !self.list.covers_range(range) {
            self.add(&range.to_string());
        }
    }

    /// Adds what this attempt's client needs before it goes direct.
    fn exempt(&mut self, attempt: &Attempt) {
        let Some(target) = &attempt.target else { return };
        // Nothing shows that this client needs more than the cluster's ranges and suffixes.
        if attempt.is_predicted() && attempt.client.is_none() && self.list.covers_host(&target.host) {
            return;
        }
        // A client that has defied its dialect gets the one form that every client knows.
        let follows_dialect = attempt.route_with(&attempt.actor.variables) == Some(Route::Proxy);
        if follows_dialect && attempt.route_with(&self.as_variables()) == Some(Route::Direct) {
            return;
        }
        let is_pod = attempt.internal.as_ref().is_some_and(|internal| matches!(internal.sign, Sign::PodRoute(_)));
        if is_pod && !self.context.cluster.has_pod_range() {
            // Pods come and go, so one's address mends nothing.
            return;
        }
        let host = target.host.to_string();
        let absolute_domain = format!(".{}.", self.context.cluster.domain);
        let takes_suffix = attempt.client == Some(Client::Go) && host.ends_with(&absolute_domain);
        self.add(if takes_suffix { &absolute_domain } else { &host });
    }

    /// Adds the hosts that this actor reaches directly, and would then send to the proxy.
    fn keep_direct(&mut self, reached: &Reached) {
        let actor = reached.actor;
        let gets_key = reached.requests.iter().any(|request| request.adds_proxy_key());
        let gets_proxy =
            gets_key || reached.requests.iter().any(|request| request.adds_proxy() || request.needs_exemptions);
        if !gets_proxy && !actor.has_proxy() {
            return;
        }
        let before = self.context.acted_on(actor);
        let mut after = self.as_variables();
        let direct = reached.attempts.iter().filter(|attempt| attempt.proxy.is_none());
        for attempt in direct.take(actor.max_targets(MAX_CHECKED)) {
            let Some(target) = &attempt.target else { continue };
            let would_change = match attempt.route_with(&before).filter(|_| !gets_key) {
                Some(Route::Direct) => attempt.route_with(&after) != Some(Route::Direct),
                // It goes direct in spite of its variables, and will again.
                Some(_) => false,
                None => {
                    (gets_proxy || self.context.listed(actor).covers_host(&target.host))
                        && !self.list.covers_host(&target.host)
                }
            };
            if would_change && self.literals < MAX_LITERALS {
                self.literals += 1;
                self.add(&target.host.to_string());
                after = self.as_variables();
            }
        }
    }

    /// The list so far, beside some proxy.
    fn as_variables(&self) -> Variables {
        let proxies = Variables::from_pairs([("http_proxy", "http://proxy:1"), ("https_proxy", "http://proxy:1")]);
        proxies.with_exemptions(&self.list.to_string())
    }
}

/// Whether the route leads to a part of the pod range, and not to one pod.
fn is_slice_of_pods(route: &NodeRoute) -> bool {
    route.is_pod_network() && route.network.prefix_len() < route.network.max_prefix_len()
}
