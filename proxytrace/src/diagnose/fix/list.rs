//! The whole new `NO_PROXY`: the user's entries, and all of the cluster.

use crate::{
    diagnose::{Case, attempt::Attempt, cause::Why, view::View},
    dialect::{Client, Route},
    proxy::{
        Purpose,
        list::{Entry, intended},
    },
    target::Host,
    text::distinct,
};

/// More than this many literal hosts would make a list that nobody can keep.
const MAX_LITERALS: usize = 32;

struct List(Vec<Entry>);

impl List {
    fn new(case: &Case, by: &View, why: &Why, beside: &str, unwanted: Option<&str>) -> Self {
        // Nothing that a line to be replaced holds may be lost.
        let in_files =
            by.assignments(Purpose::Exemptions).filter(|line| by.is_effective(line) && by.comes_from_files());
        let in_files =
            in_files.chain(why.lines.iter().copied().filter(|line| line.variable.purpose() == Purpose::Exemptions));
        let values = by
            .variables
            .spellings("no_proxy")
            .chain(in_files.map(|line| &line.variable))
            .map(|variable| variable.value());
        let own = distinct(values.chain([beside]).flat_map(intended))
            .into_iter()
            .filter(|entry| Some(entry.as_str()) != unwanted);
        let mut list = Self(own.map(|entry| Entry::new(&entry)).collect());

        let (territory, node) = (&case.territory, &case.model.node);
        ["localhost", "127.0.0.1"].into_iter().for_each(|host| list.add_host(&Host::new(host)));
        for range in &territory.ranges {
            if !list.0.iter().filter_map(Entry::range).any(|listed| listed.contains(&range.network)) {
                list.add(&range.network.to_string());
            }
        }
        let hosts = territory.own_addresses().map(Host::Address).chain(node.names.iter().cloned());
        hosts
            .chain(node.peers.iter().map(|peer| peer.host.clone()))
            .filter(|host| !territory.is_excluded(host))
            .for_each(|host| list.add_host(&host));
        for suffix in ["svc", &territory.domain] {
            if !list.has(suffix) && !list.has(&format!("*.{suffix}")) {
                list.add(&format!(".{suffix}"));
            }
        }
        territory.declared.iter().for_each(|entry| list.add(&entry.text));
        list
    }

    fn has(&self, text: &str) -> bool {
        self.0.iter().any(|entry| entry.text.eq_ignore_ascii_case(text))
    }

    fn add(&mut self, text: &str) {
        if !self.has(text) && intended(text) == [text] {
            self.0.push(Entry::new(text));
        }
    }

    fn add_host(&mut self, host: &Host) {
        if !self.0.iter().any(|entry| entry.covers(host) && entry.port().is_none()) {
            self.add(&host.to_string());
        }
    }

    /// Adds what this client needs before it goes direct.
    fn cover(&mut self, case: &Case, attempt: &Attempt) {
        let Some(url) = attempt.url() else { return };
        let client = attempt.client.filter(|client| !client.ignores_variables());
        let route = |client: Client, variables| client.decide(variables, &url).map(|decision| decision.route());
        let proposed = attempt.by.variables.with_exemptions(&self.to_string());
        let follows_its_dialect = |client| route(client, &attempt.by.variables) != Some(Route::Direct);
        if client.is_some_and(|client| follows_its_dialect(client) && route(client, &proposed) == Some(Route::Direct)) {
            return;
        }
        let (host, absolute) = (url.target.host.to_string(), format!(".{}.", case.territory.domain));
        self.add(if host.ends_with(&absolute) && client == Some(Client::Go) { &absolute } else { &host });
    }
}

impl std::fmt::Display for List {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.0.iter().map(|entry| entry.text.as_str()).collect::<Vec<_>>().join(","))
    }
}

pub fn whole(case: &Case, by: &View, why: &Why, accused: &[&Attempt]) -> String {
    let mut list = List::new(case, by, why, "", None);
    accused.iter().take(by.affords(MAX_LITERALS)).for_each(|attempt| list.cover(case, attempt));
    list.to_string()
}

pub fn without(case: &Case, by: &View, why: &Why, entry: &str) -> String {
    List::new(case, by, why, "", Some(entry)).to_string()
}

/// What the process reached directly must stay direct once it has a proxy.
pub fn beside_new_proxy(case: &Case, by: &View, why: &Why, all: &[Attempt]) -> String {
    let beside = case.proxies.for_use_by(by).filter(|_| !by.has_proxy()).map_or("", |known| &known.list);
    let mut list = List::new(case, by, why, beside, Some("*"));
    let worked =
        all.iter().filter(|attempt| attempt.by.owner == by.owner && attempt.proxy.is_none() && attempt.worked());
    worked
        .filter_map(|attempt| attempt.target.as_ref())
        .take(MAX_LITERALS)
        .for_each(|target| list.add_host(&target.host));
    list.to_string()
}
