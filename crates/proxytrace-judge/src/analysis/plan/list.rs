//! The whole new `NO_PROXY`: the user's entries, all of the cluster, and whatever keeps working routes.

use std::{collections::BTreeSet, sync::Arc};

use proxytrace_core::{
    catalog::kubernetes,
    dialect::{Client, Route},
    event::{ConsumerKind, Route as NodeRoute},
    proxy::{
        NoProxyList, Purpose, Variable, Variables,
        list::{self, Entry, MASK},
        value::split_entries,
    },
    target::{Host, Target},
    text::distinct,
};

use super::{
    fix::Caveat,
    mirrors, replay,
    request::Request,
    traffic::{Reached, Traffic},
};
use crate::analysis::{
    actors::{Actor, Line},
    attempts::Attempt,
    causes::Remedy,
    cluster::Sign,
    context::Context,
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

/// All that a new list takes from a container's spec. Thousands of workloads may have the same.
#[derive(PartialEq, Eq, Hash)]
pub struct Needs<'a> {
    /// Each with whether it is uncertain, and why it is dropped.
    lines: Vec<(&'a Variable, bool, Option<&'a str>)>,
    accused: Vec<(Option<&'a Target>, Option<Client>)>,
}

impl<'a> Needs<'a> {
    /// `None` where traffic or other files may have a part in the list too.
    pub fn of(request: &Request<'a>) -> Option<Self> {
        let actor = request.actor;
        if !actor.is_spec() || actor.is_daemon() || !matches!(request.remedy, Remedy::Exempt) {
            return None;
        }
        let lines = actor.settings?.assignments.iter();
        Some(Self {
            lines: lines.map(|line| (&line.variable, line.uncertain, line.dropped.as_deref())).collect(),
            accused: request.accused().map(|attempt| (attempt.target.as_ref(), attempt.client)).collect(),
        })
    }
}

struct Builder<'a> {
    context: &'a Context<'a>,
    list: NoProxyList,
    /// The targets that must go to the proxy afterwards.
    proxied: Vec<&'a Target>,
    literals: usize,
    /// The words of the old lists that are no entries, and stay as they are.
    kept_words: Vec<String>,
    caveats: Vec<Caveat>,
}

/// The one list for all of these requests.
pub fn build<'a>(context: &Context<'a>, requests: &[&Request<'a>], traffic: &Traffic<'a>) -> NewList {
    let mut requests: Vec<&Request> = requests.iter().copied().filter(|request| request.needs_list()).collect();
    let mut seen = foldhash::HashSet::default();
    requests.retain(|request| Needs::of(request).is_none_or(|needs| seen.insert(needs)));
    let reached = traffic.reached_by(&requests);
    let working = reached.iter().flat_map(|reached| reached.attempts.iter().copied());
    let accused = || requests.iter().flat_map(|request| request.accused());
    // A note is about traffic that works, and its own fix is to reroute just that.
    let is_accused = |attempt: &Attempt| accused().any(|other| std::ptr::eq(other, attempt));
    let stays_proxied = working.filter(|attempt| attempt.proxy.is_some() && !is_accused(attempt));
    let needs_proxy = accused().filter(|attempt| attempt.proxy.is_none() && !attempt.is_predicted());
    let proxied = stays_proxied.chain(needs_proxy).filter_map(|attempt| attempt.target.as_ref()).collect();

    let mut builder = Builder {
        context,
        list: NoProxyList::default(),
        proxied,
        literals: 0,
        kept_words: Vec::new(),
        caveats: Vec::new(),
    };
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
    builder.keep_mirrors(&requests);
    let words: Vec<String> = [builder.list.to_string()].into_iter().chain(builder.kept_words).collect();
    NewList { value: words.join(",").into(), caveats: builder.caveats }
}

impl<'a> Builder<'a> {
    /// Nothing that a line to be replaced holds may be lost.
    fn add_own_entries(&mut self, request: &Request) {
        let actor = request.actor;
        let mut lines = actor.effective_lines(Purpose::Exemptions).peekable();
        if actor.comes_from_files() && lines.peek().is_some() {
            for line in lines {
                if let Some(caveat) = Caveat::of_other_text(&line.variable, Some(line.assignment)) {
                    self.warn(caveat);
                    continue;
                }
                self.list.extend(line.variable.value());
                // The edit itself keeps the pieces that the line's reader expands.
                let known = split_entries(line.variable.value()).0.join(",");
                self.keep_words(if line.assignment.uncertain { &known } else { line.variable.value() });
            }
        } else {
            for list in actor.variables.spellings("no_proxy") {
                if let Some(caveat) = Caveat::of_other_text(list, None) {
                    self.warn(caveat);
                    continue;
                }
                self.list.extend(list.value());
                self.keep_words(list.value());
            }
        }
        self.add_dropped_entries(request);
        self.add_entries_in_use(actor);
        for line in request.blamed_lines().iter().filter(|line| line.variable.purpose() == Purpose::Exemptions) {
            if line.variable.garble().is_some() {
                continue;
            }
            let (known, _) = split_entries(line.variable.value());
            self.list.extend(&known.join(","));
        }
        // A list that the program does not read shows what its writer meant to exempt.
        for key in actor.variables.iter().filter(|key| key.is_key() && key.purpose() == Purpose::Exemptions) {
            if let Some(caveat) = Caveat::of_other_text(key, actor.origin(key)) {
                self.warn(caveat);
                continue;
            }
            self.list.extend(key.value());
            self.name_lost_words(key.value());
        }
        // Whatever the node exempts beside this proxy is likely to be within the company.
        if (request.adds_proxy() || request.adds_proxy_key())
            && !actor.has_proxy()
            && let Some(known) = self.context.proxies.for_use_by(actor)
        {
            self.list.extend(&known.list);
        }
    }

    /// The entries after a space, which the edit replaces too, and those of a list that was dropped with its proxy.
    fn add_dropped_entries(&mut self, request: &Request) {
        let actor = request.actor;
        if !actor.comes_from_files() {
            return;
        }
        let is_dropped = |line: &&Line| line.assignment.dropped.is_some() && !line.assignment.cancelled;
        for line in actor.lines(Purpose::Exemptions).filter(is_dropped) {
            let mut effective = actor.effective_lines(Purpose::Exemptions);
            let is_split = effective.any(|kept| kept.has_same_start(line.assignment));
            if is_split && let Some(caveat) = Caveat::of_other_text(&line.variable, Some(line.assignment)) {
                self.warn(caveat);
            } else if is_split {
                self.list.extend(line.variable.value());
                self.keep_words(line.variable.value());
            } else if request.adds_proxy() && line.variable.garble().is_none() {
                self.list.extend(line.variable.value());
            }
        }
    }

    /// A process may still run with entries that its files have lost.
    fn add_entries_in_use(&mut self, actor: &Actor) {
        if let Some(variables) = &actor.running_with
            && !actor.is_daemon()
        {
            for list in variables.spellings("no_proxy").filter(|list| list.value() != "*" && list.garble().is_none()) {
                self.list.extend(list.value());
            }
        }
        let Some(settings) = actor.settings else { return };
        let is_its_daemon = |other: &&Actor| {
            let has_same_files = other.settings.is_some_and(|own| own.consumer == settings.consumer);
            has_same_files && other.is_running() && other.is_daemon()
        };
        let Some(daemon) = self.context.actors.iter().filter(is_its_daemon).max_by_key(|other| other.order()) else {
            return;
        };
        // A supervisor adds to the list that it hands on.
        if daemon.unit.is_some_and(|unit| unit.extends_its_list) || daemon.kind() == Some(ConsumerKind::Shell) {
            return;
        }
        for list in daemon.variables.spellings("no_proxy") {
            let is_in_files = daemon.effective_lines(Purpose::Exemptions).any(|line| line.gives(list));
            if !is_in_files && list.value() != "*" && list.garble().is_none() {
                self.list.extend(list.value());
            }
        }
    }

    /// Keeps the words of a list that are no entries. Only their writer knows what they were meant to be.
    fn keep_words(&mut self, value: &str) {
        for word in list::not_understood(value).into_iter().filter(|word| can_be_written(word)) {
            if !self.kept_words.iter().any(|kept| kept == word) {
                self.kept_words.push(word.to_owned());
                self.warn(Caveat::KeepsEntry(word.to_owned()));
            }
        }
        self.name_lost_words(value);
    }

    fn name_lost_words(&mut self, value: &str) {
        for word in list::not_understood(value).into_iter().filter(|word| !can_be_written(word)) {
            self.warn(Caveat::CannotKeepEntry(word.to_owned()));
        }
    }

    /// Adds the mirrors that the requests would send to the proxy.
    fn keep_mirrors(&mut self, requests: &[&Request]) {
        let mut kept = Vec::new();
        let mut unknown = Vec::new();
        for request in requests {
            let after = replay::variables_after(self.context, request, Some(&self.list.to_string()));
            for mirror in mirrors::rerouted(self.context, request.actor, &after) {
                if self.proxied.iter().any(|target| target.host == mirror.host) {
                    continue;
                }
                if mirrors::works_direct(self.context, mirror) {
                    self.add(&mirror.host.to_string());
                    kept.push(mirror.host.clone());
                } else {
                    unknown.push(mirror.host.clone());
                }
            }
        }
        if !kept.is_empty() {
            self.warn(Caveat::KeepsDirect(distinct(kept)));
        }
        if !unknown.is_empty() {
            self.warn(Caveat::ProxiesUnknown(distinct(unknown)));
        }
    }

    fn warn(&mut self, caveat: Caveat) {
        if !self.caveats.contains(&caveat) {
            self.caveats.push(caveat);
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
        let own = cluster.own_addresses().map(Host::Address).chain(cluster.node.names.iter().cloned());
        // In one order, so that nodes with the same files get the same value.
        for host in own.chain(peers).collect::<BTreeSet<Host>>() {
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

/// Whether the word is whole, and means the same to every file's reader.
fn can_be_written(word: &str) -> bool {
    !word.contains(MASK) && word.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:/[]*".contains(c))
}
