//! A failure of any kind, planted in a healthy trace, leaves it `clean` only by a rule that really applies.
//!
//! The oracle reads the drawn events alone. For each rule it has what must at least be true of them.

use std::{collections::BTreeSet, net::SocketAddr};

use fastrand::Rng;
use proxytrace_judge::report::Format;
use proxytrace_lab::{Report, repository};
use serde_json::{Value, json};

use crate::traces::Render;

const SEEDS: u64 = 1500;
const SECOND: u64 = 1_000_000;
const PLANTED_AT: u64 = 100 * SECOND;
const LIST: &str = "localhost,127.0.0.1,::1,192.168.50.0/24,10.96.0.0/12,10.244.0.0/16,node1,.svc,.cluster.local";

const HTTP_PROXY: &str = "10.20.0.2:3128";
const HTTPS_PROXY: &str = "10.20.0.2:3129";
const PEERS: [&str; 14] = [
    "10.96.0.9:8443",
    "10.244.1.7:8443",
    "10.244.1.7:3128",
    "127.0.0.1:8443",
    "[::1]:8443",
    "192.168.50.10:6443",
    "192.168.50.20:8443",
    "169.254.169.254:80",
    "10.50.0.5:443",
    "10.50.0.5:7000",
    "203.0.113.9:443",
    "203.0.113.9:8443",
    "203.0.113.9:22",
    "[2001:db8::9]:8443",
];
const TARGETS: [&str; 6] =
    ["quay.io:443", "quay.io:8443", "mirror.example.com:80", "registry:443", "10.50.0.5:443", "[2001:db8::9]:443"];
const NAMES: [&str; 7] =
    ["quay.io", "quay.example.com", "quay.io.corp.test", "db", "node1", "db.shop.svc.cluster.local", "api.corp.test"];

/// Each program with its unit or pod, and whether it gets the node's proxy.
const PROGRAMS: [(&str, &str, bool); 10] = [
    ("containerd", "containerd.service", true),
    ("kubelet", "kubelet.service", true),
    ("agent", "agent.service", true),
    ("backup", "backup.service", false),
    ("ssh", "backup.service", false),
    ("dig", "backup.service", false),
    ("squid", "squid.service", false),
    ("web", "shop/web", true),
    ("cart", "shop/cart", false),
    ("ztunnel", "istio-system/ztunnel", false),
];

/// The traffic of one process on one node.
struct Story {
    has_proxy: bool,
    program: (&'static str, &'static str, bool),
    healthy: Vec<Value>,
    failure: Value,
    repeats: u64,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn dial(peer: &str, outcome: &str) -> Value {
    json!({"type": "connection", "elapsed": 1000, "peer": peer, "outcome": outcome})
}

fn request(peer: &str, protocol: &str, target: Option<&str>, outcome: &str) -> Value {
    let mut event = dial(peer, outcome);
    event["request"] = json!({"protocol": protocol, "target": target});
    event
}

fn question(name: &str, answer: &str) -> Value {
    json!({"type": "lookup", "elapsed": 1000, "name": name, "resolver": "10.20.0.53", "answer": answer})
}

/// Successes are drawn from the same few hosts and ports as failures, so that many nearly excuse one.
fn success(random: &mut Rng, has_proxy: bool) -> Value {
    let target = Some(pick(random, &TARGETS[..3]));
    match random.u8(..if has_proxy { 6 } else { 3 }) {
        0 => dial(pick(random, &PEERS), "connected"),
        1 => request(pick(random, &PEERS), "tls", None, "connected"),
        2 => question(pick(random, &NAMES), pick(random, &["resolved", "resolved", "empty"])),
        3 => dial(pick(random, &[HTTP_PROXY, HTTPS_PROXY]), "connected"),
        kind => {
            let (proxy, protocol) = if kind == 4 { (HTTP_PROXY, "http") } else { (HTTPS_PROXY, "connect") };
            let mut event = request(proxy, protocol, target, "served");
            event["reply"] = json!({"status": 200});
            event["credentials"] = random.bool().into();
            event
        }
    }
}

fn failure(random: &mut Rng) -> Value {
    let proxy = pick(random, &[HTTP_PROXY, HTTPS_PROXY, HTTPS_PROXY, "10.50.0.5:7000"]);
    let target = if random.u8(..4) == 0 { None } else { Some(pick(random, &TARGETS)) };
    let of_dial = pick(random, &["refused", "unreachable", "no-route", "blocked", "unanswered"]);
    let of_handshake = pick(random, &["stalled", "closed", "wrong-protocol"]);
    let mut event = match random.u8(..10) {
        0..3 => dial(pick(random, &PEERS), of_dial),
        3 => dial(proxy, of_dial),
        4 => {
            let peer = if random.bool() { proxy } else { pick(random, &PEERS) };
            request(peer, "tls", None, of_handshake)
        }
        5 | 6 => {
            let outcome = pick(random, &["denied", "denied", "auth-required", "tls-aborted", of_handshake]);
            let mut event = request(proxy, pick(random, &["connect", "http", "socks"]), target, outcome);
            event["credentials"] = random.bool().into();
            if outcome == "denied" {
                event["reply"] = json!({"status": pick(random, &[2, 302, 400, 403, 404, 429, 502, 503])});
            }
            event
        }
        7 => {
            let mut event = request(proxy, "http", target, "served");
            event["reply"] = json!({"status": pick(random, &[302, 403, 451, 500, 503])});
            event
        }
        _ => {
            let answers = ["no-such-name", "server-failure", "refused", "unanswered", "other-unanswered"];
            question(pick(random, &NAMES), pick(random, &answers))
        }
    };
    if event["outcome"] == "stalled" {
        event["elapsed"] = pick(random, &[SECOND, 4 * SECOND, 12 * SECOND]).into();
    }
    event
}

impl Story {
    fn draw(random: &mut Rng) -> Self {
        let has_proxy = random.u8(..8) > 0;
        let program = pick(random, &PROGRAMS);
        let mut healthy = vec![dial("127.0.0.1:1", "connected")];
        healthy.extend((0..random.u8(..16)).map(|_| success(random, has_proxy && program.2)));
        for event in &mut healthy {
            let offset = pick(random, &[-60_000, -2000, 100, 2000, 20_000, 60_000]);
            event["time"] = PLANTED_AT.strict_add_signed(offset * 1000).into();
        }
        Self { has_proxy, program, healthy, failure: failure(random), repeats: pick(random, &[1, 1, 2, 5]) }
    }

    /// The failure's repeats come before it.
    fn report(&self, repeats: u64) -> Report {
        let mut traffic = self.healthy.clone();
        for earlier in 0..repeats {
            traffic.push(self.failure.clone());
            traffic.last_mut().unwrap()["time"] = (PLANTED_AT - earlier * 1000).into();
        }
        traffic.sort_by_key(|event| event["time"].as_u64());
        for event in &mut traffic {
            event["process"] = 1.into();
            event["pid"] = 1.into();
        }
        let events = self.opening().into_iter().chain(traffic).chain([json!({"type": "end", "time": 200 * SECOND})]);
        let trace: String = events.map(|event| format!("{event}\n")).collect();
        Report::parse(&crate::traces::report(trace.as_bytes()).render(Format::Json))
    }

    fn opening(&self) -> Vec<Value> {
        let range = |role, network| json!({"role": role, "network": network, "source": "a flag", "assumed": false});
        let process = |id, (name, place, gets_proxy): (&str, &str, bool)| {
            let mut variables = json!([]);
            if gets_proxy && self.has_proxy {
                variables = json!([
                    {"name": "HTTP_PROXY", "value": format!("http://{HTTP_PROXY}")},
                    {"name": "HTTPS_PROXY", "value": format!("http://{HTTPS_PROXY}")},
                    {"name": "NO_PROXY", "value": LIST},
                ]);
            }
            let is_pod = place.contains('/');
            json!({
                "type": "process", "id": id, "name": name, "client": "go", "own_network": is_pod,
                (if is_pod { "pod" } else { "unit" }): place,
                "environment": {"variables": variables, "completeness": "complete"},
            })
        };
        vec![
            json!({"type": "header", "format": "proxytrace", "version": 1, "node": "node1"}),
            json!({
                "type": "node", "names": ["node1"], "addresses": ["192.168.50.10"], "installer": "kubeadm",
                "stage": "finished", "resolvers": ["10.20.0.53"], "search_domains": ["corp.test"],
                "routes": [{"network": "192.168.50.0/24", "device": "eth0"}],
                "ranges": [range("service", "10.96.0.0/12"), range("pod", "10.244.0.0/16")],
            }),
            process(0, ("other", "other.service", true)),
            process(1, self.program),
        ]
    }

    fn later(&self) -> impl Iterator<Item = &Value> {
        self.healthy.iter().filter(|event| event["time"].as_u64().unwrap() > PLANTED_AT)
    }

    /// Whether the same thing was tried again, and worked.
    fn worked_later(&self) -> bool {
        let failure = &self.failure;
        if let Some(name) = failure["name"].as_str() {
            return self.later().any(|event| match event["name"].as_str() {
                Some(other) if failure["answer"] == "other-unanswered" => !other.is_empty(),
                Some(other) if failure["answer"] == "unanswered" => other == name || is_search_for(other, name),
                Some(other) => event["answer"] == "resolved" && (other == name || is_search_for(other, name)),
                None => event["request"]["target"].as_str().is_some_and(|target| target.starts_with(name)),
            });
        }
        let request = &failure["request"];
        self.later().any(|event| match (request["protocol"].as_str(), request["target"].as_str()) {
            (_, Some(target)) => event["request"]["target"] == target || event["peer"] == target,
            (None, _) => event["peer"] == failure["peer"],
            (Some("tls"), _) if failure["outcome"] == "wrong-protocol" && !self.is_at_proxy() => {
                event["peer"] == failure["peer"]
            }
            (Some("tls"), _) => event["peer"] == failure["peer"] && event["request"]["protocol"] == "tls",
            _ => false,
        })
    }

    fn is_at_proxy(&self) -> bool {
        self.has_proxy && [HTTP_PROXY, HTTPS_PROXY].iter().any(|proxy| self.failure["peer"] == *proxy)
    }

    /// What must be true for this rule to leave the node `clean`.
    fn bears_out(&self, rule: &str) -> bool {
        let failure = &self.failure;
        let peer = failure["peer"].as_str().unwrap_or_default();
        let name = failure["name"].as_str().unwrap_or_default();
        let protocol = &failure["request"]["protocol"];
        let is_on_node = ["127.0.0.1:", "[::1]:", "192.168.50.10:"].iter().any(|own| peer.starts_with(own));
        let is_bare_dial = !peer.is_empty() && protocol.is_null();
        match rule {
            "later-success" | "recovered" => self.worked_later() || self.bears_out("other-family"),
            "port-opened" => failure["outcome"] == "refused" && self.worked_later(),
            "other-family" => {
                let is_ever_enough = failure["outcome"] == "no-route" && peer.starts_with('[');
                let is_partner =
                    |event: &Value| event["peer"].as_str().is_some_and(|other| may_be_one_host(peer, other));
                let has_ever_worked = self.healthy.iter().any(|event| is_partner(event) || event["peer"] == peer);
                is_bare_dial && (self.later().any(is_partner) || (is_ever_enough && has_ever_worked))
            }
            "login-round" => {
                let is_alike = |event: &Value| event["peer"] == peer && event["request"]["protocol"] == *protocol;
                let has_logged_in = self.healthy.iter().any(|event| is_alike(event) && event["credentials"] == true);
                let is_challenge = failure["credentials"] != true && self.repeats <= 2;
                failure["outcome"] == "auth-required" && has_logged_in && (is_challenge || self.later().any(is_alike))
            }
            "search-list" => {
                let may_be_guess = name.ends_with(".corp.test") || name.ends_with(".local") || !name.contains('.');
                let label = name.split('.').next();
                let has_label =
                    |event: &Value| event["name"].as_str().is_some_and(|other| other.split('.').next() == label);
                (may_be_guess || self.program.1.contains('/')) && self.healthy.iter().any(has_label)
            }
            "cancelled" => failure["outcome"] == "stalled" && failure["elapsed"].as_u64() < Some(3 * SECOND),
            "pod-probe" => self.program.0 == "kubelet" && (is_on_node || peer.starts_with("10.244.")),
            "closed-port" => {
                let is_near = is_on_node || peer.starts_with("192.168.50.") || peer.starts_with("169.254.");
                failure["outcome"] == "refused" && is_near && !peer.ends_with(":6443")
            }
            "own-server" => protocol == "tls" && is_on_node,
            "unknown-local-name" => {
                let is_answered = !failure["answer"].as_str().unwrap_or_default().ends_with("unanswered");
                let is_missing_service = name.ends_with(".cluster.local") && failure["answer"] == "no-such-name";
                is_missing_service || (is_answered && !name.trim_end_matches(".corp.test").contains('.'))
            }
            "relayed" => self.program.0 == "squid" || (self.program.0 == "ztunnel" && !is_bare_dial),
            "not-a-proxy" => protocol == "socks" && !self.is_at_proxy() && failure["outcome"] != "denied",
            "origins-answer" => {
                let has_plain_answer = self.healthy.iter().any(|event| event["request"]["protocol"] == "http");
                let has_tunnel = self.later().any(|event| event["request"]["protocol"] == "connect");
                failure["outcome"] == "served"
                    && (has_plain_answer || (failure["reply"]["status"] == 302 && has_tunnel))
            }
            // A note: it is not clear that a proxy would help.
            "external-direct" => {
                let only_looked_up = !name.is_empty() && self.program.2;
                !self.has_proxy || self.program.0 == "dig" || peer.ends_with(":7000") || only_looked_up
            }
            // A note on the route, of a failure that is excused.
            "internal-via-proxy" => {
                ["cancelled", "login-round", "origins-answer"].iter().any(|rule| self.bears_out(rule))
            }
            _ => false,
        }
    }

    /// Whether a status that may be a block page's stands in one row with a good answer for the same target.
    fn shares_row_with_success(&self) -> bool {
        let is_same = |event: &Value| ["peer", "request", "outcome"].iter().all(|key| event[key] == self.failure[key]);
        self.failure["outcome"] == "served" && self.healthy.iter().any(is_same)
    }
}

fn is_search_for(guess: &str, name: &str) -> bool {
    guess.starts_with(&format!("{name}."))
}

/// Whether two addresses can be the two families of one server.
fn may_be_one_host(first: &str, second: &str) -> bool {
    let (Ok(first), Ok(second)) = (first.parse::<SocketAddr>(), second.parse::<SocketAddr>()) else { return false };
    let is_service = first.to_string().starts_with("10.96.");
    first.port() == second.port()
        && first.is_ipv4() != second.is_ipv4()
        && first.ip().is_loopback() == second.ip().is_loopback()
        && !is_service
}

/// The rules that a report names: its excuses, and the codes of its notes. A finding that is over is `recovered`.
fn rules_in(report: &Report) -> Vec<String> {
    let mut rules: Vec<String> = report.0["nodes"][0]["excused"].as_object().unwrap().keys().cloned().collect();
    for finding in report.findings() {
        let code = finding["code"].as_str().unwrap();
        rules.push(if finding["resolved"] == true { "recovered" } else { code }.to_owned());
    }
    rules
}

#[test]
fn a_planted_failure_is_never_clean_without_a_rule_that_applies() {
    let mut used_rules = BTreeSet::new();
    let mut outcomes = BTreeSet::new();
    let mut wrong = Vec::new();
    for seed in 0..SEEDS {
        let story = Story::draw(&mut Rng::with_seed(seed));
        let report = story.report(story.repeats);
        outcomes.insert(report.outcome().to_owned());
        if report.outcome() != "clean" {
            continue;
        }
        let rules = rules_in(&report);
        let is_borne_out = !rules.is_empty() && rules.iter().all(|rule| story.bears_out(rule));
        if !is_borne_out && !story.shares_row_with_success() {
            wrong.push(format!("seed {seed}: {rules:?} for {} of {}", story.failure, story.program.0));
        }
        used_rules.extend(rules);
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert_eq!(outcomes.len(), 4);
    assert!(used_rules.len() >= 12, "{used_rules:?}");
    let manual = std::fs::read_to_string(repository().join("docs/findings.md")).unwrap();
    for rule in used_rules {
        assert!(manual.contains(&format!("`{rule}`")), "docs/findings.md lacks {rule}");
    }
}

#[test]
fn without_its_failure_each_trace_is_clean() {
    for seed in 0..SEEDS / 10 {
        let report = Story::draw(&mut Rng::with_seed(seed)).report(0);
        assert_eq!((report.outcome(), rules_in(&report)), ("clean", Vec::new()), "seed {seed}");
    }
}
