//! The one list for a cluster that `no-proxy` prints, and which clients cannot read its entries.

use indexmap::IndexMap;
use proxytrace_core::{
    catalog::objects::api_service_in,
    dialect::{Client, ClientRoute, java},
    event::{Event, Role},
    proxy::{NoProxyList, Tool, Variables, list::ListEntry},
    target::{Scheme, Url},
    text::{distinct, list},
};

use crate::{
    analysis::{
        context::{Context, Moment},
        plan,
    },
    diagnose::Detail,
    model::Model,
};

/// How the list is printed.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Form {
    /// The entries alone
    #[default]
    Bare,
    /// NO_PROXY=… and no_proxy=…
    Env,
    /// A drop-in for a systemd unit
    DropIn,
    /// A ConfigMap for envFrom
    #[value(name = "configmap")]
    ConfigMap,
    /// Java's option -Dhttp.nonProxyHosts
    Java,
}

pub struct ClusterList {
    entries: NoProxyList,
    /// What was assumed, and what the list lacks.
    pub doubts: Vec<Detail>,
}

impl ClusterList {
    /// `events` describe only a cluster.
    pub fn new(events: Vec<Event>) -> Self {
        let model: Model = events.into_iter().collect();
        let context = Context::new(&model, &[], Moment::Final);
        let cluster = &context.cluster;
        let mut entries = NoProxyList::parse(&plan::list_of_cluster(&context).value);
        let mut doubts = Vec::new();
        for range in cluster.ranges.iter().filter(|range| range.assumed) {
            doubts.push(Detail::new("assumed", format!("{}, from {}", range.network, range.source)));
        }
        // Every client in a pod dials this address, and some take no range.
        if let Some(range) = cluster.ranges.iter().find(|range| range.role == Role::Service) {
            entries.add(&api_service_in(range.network).to_string());
        }
        if !cluster.has_pod_range() {
            doubts.push(Detail::new("unknown", "the list has no pod range: give --pod-cidr"));
        }
        if cluster.node_ranges.is_empty() {
            let text = "the list has no network of the nodes, which the API server dials: give --node-cidr";
            doubts.push(Detail::new("unknown", text));
        }
        Self { entries, doubts }
    }

    pub fn render(&self, form: Form) -> String {
        let value = self.entries.to_string();
        match form {
            Form::Bare => format!("{value}\n"),
            Form::Env => format!("NO_PROXY={value}\nno_proxy={value}\n"),
            Form::DropIn => format!("[Service]\nEnvironment=\"NO_PROXY={value}\"\nEnvironment=\"no_proxy={value}\"\n"),
            Form::ConfigMap => format!(
                "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: no-proxy\ndata:\n  NO_PROXY: \"{value}\"\n  no_proxy: \"{value}\"\n"
            ),
            Form::Java => {
                let patterns = distinct(self.entries.entries().iter().flat_map(java::patterns));
                format!("-D{}={}\n", Tool::Java.list_key().unwrap_or_default(), patterns.join("|"))
            }
        }
    }

    /// A sentence for each set of clients that miss some entries, or throw on them.
    pub fn unread_entries(&self, form: Form) -> Vec<String> {
        let entries = self.entries.entries();
        if form == Form::Java {
            let unread: Vec<&str> =
                entries.iter().filter(|entry| java::patterns(entry).is_empty()).map(|entry| &*entry.text).collect();
            return if unread.is_empty() {
                Vec::new()
            } else {
                vec![format!("Java has no pattern for {}", list(unread, 8))]
            };
        }
        let mut clients_by_problem = IndexMap::<_, Vec<&str>>::new();
        for client in Client::all().flat_map(Client::releases).filter(|client| !client.ignores_variables()) {
            let texts = |is_wanted: &dyn Fn(&ListEntry) -> bool| {
                entries.iter().filter(|entry| is_wanted(entry)).map(|entry| &entry.text).collect::<Vec<_>>()
            };
            let fatal = texts(&|entry| client.throws_on(&entry.text));
            let unread = texts(&|entry| misses(client, entry));
            for problem in [("throw on", fatal), ("do not read", unread)].into_iter().filter(|(_, own)| !own.is_empty())
            {
                clients_by_problem.entry(problem).or_default().push(client.library_name());
            }
        }
        let sentence = |((verb, entries), clients)| {
            format!("some or all releases of {} {verb} {}", list(distinct(clients), 40), list(entries, 8))
        };
        clients_by_problem.into_iter().map(sentence).collect()
    }
}

/// Whether the client would send the proxy a host that this entry is meant to cover.
fn misses(client: Client, entry: &ListEntry) -> bool {
    let Some(target) = entry.example() else { return false };
    let proxies =
        Variables::from_pairs(["http_proxy", "https_proxy", "HTTPS_PROXY"].map(|name| (name, "http://proxy:1")));
    let variables = proxies.with_exemptions(&entry.text);
    let decision = client.decide(&variables, &Url { scheme: Scheme::Https, target });
    decision.is_some_and(|decision| decision.route() == ClientRoute::Proxy)
}
