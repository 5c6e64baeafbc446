//! Decides whether NetworkPolicies let one connection through, by the rules of the Kubernetes API.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;

use crate::api::{items, text};

/// In this order, "and" is the lesser of two, and "or" is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    No,
    Unknown,
    Yes,
}

impl From<bool> for Verdict {
    fn from(is_so: bool) -> Self {
        if is_so { Self::Yes } else { Self::No }
    }
}

#[derive(Clone)]
pub struct Labels {
    pub known: Value,
    /// Otherwise there may be more.
    pub are_all: bool,
}

/// One end of a connection.
#[derive(Clone)]
pub enum End {
    Pod {
        namespace: String,
        namespace_labels: Labels,
        labels: Labels,
    },
    /// `may_be_pod` is for an address in the cluster's ranges, and for a Service without a selector.
    Host {
        address: Option<IpAddr>,
        may_be_pod: bool,
    },
}

pub struct Connection<'a> {
    pub from: &'a End,
    pub to: &'a End,
    pub protocol: &'static str,
    /// The port at which the other end listens, if it is known.
    pub port: Option<u16>,
    pub port_name: Option<&'a str>,
}

#[derive(Clone, Copy)]
pub enum Direction {
    Egress,
    Ingress,
}

/// The verdict of the policies of one end's namespace, with the names of those that apply to that end.
pub fn decide(policies: &[Value], direction: Direction, connection: &Connection) -> (Verdict, Vec<String>) {
    let (kind, rules, peers, own, other) = match direction {
        Direction::Egress => ("Egress", "egress", "to", connection.from, connection.to),
        Direction::Ingress => ("Ingress", "ingress", "from", connection.to, connection.from),
    };
    let End::Pod { namespace, labels, .. } = own else { return (Verdict::Yes, Vec::new()) };
    let (mut is_isolated, mut is_allowed, mut names) = (Verdict::No, Verdict::No, Vec::new());
    for policy in policies.iter().filter(|policy| items(&policy["spec"]["policyTypes"]).iter().any(|own| own == kind)) {
        let applies = selects(&policy["spec"]["podSelector"], labels);
        let allows = |rule: &Value| {
            let has_peer = any_or_empty(&rule[peers], |peer| is_peer(peer, namespace, other));
            has_peer.min(any_or_empty(&rule["ports"], |port| is_port(port, connection)))
        };
        let by_rules = items(&policy["spec"][rules]).iter().map(allows).max().unwrap_or(Verdict::No);
        is_isolated = is_isolated.max(applies);
        is_allowed = is_allowed.max(applies.min(by_rules));
        if applies != Verdict::No {
            names.push(format!("networkpolicy/{} in {namespace}", text(&policy["metadata"]["name"])));
        }
    }
    let verdict = match is_isolated {
        Verdict::No => Verdict::Yes,
        Verdict::Unknown => is_allowed.max(Verdict::Unknown),
        Verdict::Yes => is_allowed,
    };
    (verdict, names)
}

/// An empty list of peers or ports stands for all.
fn any_or_empty(list: &Value, matches: impl Fn(&Value) -> Verdict) -> Verdict {
    items(list).iter().map(matches).max().unwrap_or(Verdict::Yes)
}

fn selects(selector: &Value, labels: &Labels) -> Verdict {
    let test = |key: &str, holds: &dyn Fn(Option<&Value>) -> bool| match labels.known.get(key) {
        None if !labels.are_all => Verdict::Unknown,
        value => holds(value).into(),
    };
    let equalities = selector["matchLabels"].as_object().into_iter().flatten();
    let equalities = equalities.map(|(key, wanted)| test(key, &|value| value == Some(wanted)));
    let expressions = items(&selector["matchExpressions"]).iter().map(|expression| {
        let is_in = |value: Option<&Value>| value.is_some_and(|value| items(&expression["values"]).contains(value));
        test(text(&expression["key"]), &|value| match text(&expression["operator"]) {
            "In" => is_in(value),
            "NotIn" => !is_in(value),
            "Exists" => value.is_some(),
            _ => value.is_none(),
        })
    });
    equalities.chain(expressions).min().unwrap_or(Verdict::Yes)
}

/// `own_namespace` is that of the policy.
fn is_peer(peer: &Value, own_namespace: &str, end: &End) -> Verdict {
    match (peer.get("ipBlock"), end) {
        (Some(block), End::Host { address, .. }) => has_address(block, *address),
        // Network plugins differ in whether a block of addresses covers pods.
        (Some(_), End::Pod { .. }) | (None, End::Host { may_be_pod: true, .. }) => Verdict::Unknown,
        (None, End::Host { .. }) => Verdict::No,
        (None, End::Pod { namespace, namespace_labels, labels }) => {
            let has_namespace = match peer.get("namespaceSelector") {
                Some(selector) => selects(selector, namespace_labels),
                None => (namespace == own_namespace).into(),
            };
            has_namespace.min(selects(&peer["podSelector"], labels))
        }
    }
}

fn has_address(block: &Value, address: Option<IpAddr>) -> Verdict {
    let network = |range: &Value| text(range).parse::<IpNet>().ok();
    let exceptions = items(&block["except"]);
    let Some(address) = address else {
        let is_everything = exceptions.is_empty() && network(&block["cidr"]).is_some_and(|all| all.prefix_len() == 0);
        return if is_everything { Verdict::Yes } else { Verdict::Unknown };
    };
    let contains = |range: &Value| network(range).is_some_and(|network| network.contains(&address));
    (contains(&block["cidr"]) && !exceptions.iter().any(contains)).into()
}

fn is_port(port: &Value, connection: &Connection) -> Verdict {
    if port["protocol"].as_str().unwrap_or("TCP") != connection.protocol {
        return Verdict::No;
    }
    match (&port["port"], connection.port) {
        (Value::Null, _) => Verdict::Yes,
        (Value::String(name), _) => match (connection.port_name, connection.to) {
            (Some(own), _) => (own == name).into(),
            (None, End::Host { may_be_pod: false, .. }) => Verdict::No,
            (None, _) => Verdict::Unknown,
        },
        (_, None) => Verdict::Unknown,
        (first, Some(own)) => {
            let (first, own) = (first.as_u64().unwrap_or_default(), u64::from(own));
            (first..=port["endPort"].as_u64().unwrap_or(first)).contains(&own).into()
        }
    }
}
