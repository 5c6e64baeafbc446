//! A node behind a proxy, as files, processes and the calls that they make.

use std::collections::BTreeMap;

use proxytrace_core::{
    catalog::{self, Distribution},
    dialect::{Client, Route},
    event::{ConsumerKind, Syntax},
    proxy::Variables,
    target::{Scheme, Target, Url},
};
use serde_json::{Value, json};

use crate::{
    judge,
    report::{Format, Layout},
    trace,
};

pub const PROXY: &str = "http://10.20.0.2:3128";
pub const RELOAD: &str = "systemctl daemon-reload";
pub const RESTART: &str = "systemctl try-restart ";
const PROXY_ADDRESS: &str = "10.20.0.2:3128";
/// Times are counted in steps of this many milliseconds.
const STEP: i64 = 60_000;

pub type Pairs = Vec<(String, String)>;

#[derive(Clone, Debug)]
pub struct Node {
    pub distribution: &'static Distribution,
    pub ranges: [String; 2],
    pub files: BTreeMap<String, File>,
    pub services: Vec<Service>,
    pub clock: i64,
}

/// It has one variable a line.
#[derive(Clone, Debug)]
pub struct File {
    pub syntax: Syntax,
    pub lines: Pairs,
    pub modified: i64,
}

/// A unit, a static pod or a login, and the one process that it runs.
#[derive(Clone, Debug)]
pub struct Service {
    pub kind: ConsumerKind,
    pub name: String,
    pub program: &'static str,
    /// The files that it reads, in order. A missing variable belongs in the last.
    pub paths: Vec<String>,
    /// The service whose variables are written into this one's manifest at each start.
    pub generator: Option<usize>,
    pub is_clusters: bool,
    pub peers: Vec<Peer>,
    /// Its variables and when it started, if it runs.
    pub process: Option<(Pairs, i64)>,
}

/// Something that a process calls.
#[derive(Clone, Debug)]
pub struct Peer {
    pub target: String,
    pub address: String,
    pub works_direct: bool,
    pub works_via_proxy: bool,
}

#[derive(Clone, Debug)]
pub struct Call {
    service: usize,
    pub peer: Peer,
    pub route: Route,
    pub works: bool,
}

fn variables(pairs: &Pairs) -> Variables {
    Variables::from_pairs(pairs.iter().map(|(name, value)| (name.as_str(), value.as_str())))
}

impl Node {
    pub fn is_clusters(&self, name: &str) -> bool {
        self.services.iter().any(|service| service.name == name && service.is_clusters)
    }

    pub fn readers_of<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a str> {
        let readers = self.services.iter().filter(move |service| service.paths.iter().any(|own| own == path));
        readers.map(|service| service.name.as_str())
    }

    /// Starts every service that has something to do, as a boot does.
    pub fn start_all(&mut self) {
        for index in 0..self.services.len() {
            let service = &self.services[index];
            if service.generator.is_none() && !service.peers.is_empty() {
                self.start(index);
            }
        }
    }

    /// Starts a service anew from its files, and then the pods that it generates.
    fn start(&mut self, index: usize) {
        self.clock += STEP;
        let files = self.services[index].paths.iter().filter_map(|path| self.files.get(path));
        let lines: BTreeMap<String, String> = files.flat_map(|file| file.lines.clone()).collect();
        self.services[index].process = Some((lines.into_iter().collect(), self.clock));
        for pod in 0..self.services.len() {
            if self.services[pod].generator == Some(index) {
                let lines = self.acted_on(&self.services[index]);
                let manifest = File { syntax: Syntax::Manifest, lines, modified: self.clock };
                self.files.insert(self.services[pod].paths[0].clone(), manifest);
                self.start(pod);
            }
        }
    }

    /// Changes one file, and leaves every process as it is.
    pub fn edit(&mut self, path: &str, syntax: Syntax, change: impl FnOnce(&mut Pairs)) {
        self.clock += STEP;
        let file = self.files.entry(path.to_owned()).or_insert(File { syntax, lines: Vec::new(), modified: 0 });
        file.modified = self.clock;
        change(&mut file.lines);
    }

    /// Makes a plan's edits, runs its commands, and logs in again.
    pub fn follow(&mut self, plan: &Value) {
        let edits = plan["edits"].as_array().unwrap();
        for edit in edits {
            let [path, name, value] = ["path", "variable", "value"].map(|field| edit[field].as_str().unwrap());
            let line = (name.to_owned(), value.to_owned());
            self.edit(path, serde_json::from_value(edit["syntax"].clone()).unwrap(), |lines| {
                match edit["line"].as_u64() {
                    Some(number) => lines[number as usize - 1] = line,
                    None => lines.push(line),
                }
            });
        }
        for index in 0..self.services.len() {
            let service = &self.services[index];
            let restart = Value::from(format!("{RESTART}{}", service.name));
            let restarts = match service.kind {
                ConsumerKind::Unit => plan["commands"].as_array().unwrap().contains(&restart),
                ConsumerKind::StaticPod => edits.iter().any(|edit| edit["path"] == service.paths[0]),
                _ => true,
            };
            if restarts && service.process.is_some() {
                self.start(index);
            }
        }
    }

    /// The variables of a service's process, with what it adds to them itself.
    fn acted_on(&self, service: &Service) -> Pairs {
        let mut pairs = service.process.clone().unwrap_or_default().0;
        if catalog::unit(&service.name).is_some_and(|unit| unit.extends_its_list) {
            let lists = pairs.extract_if(.., |(name, _)| name.eq_ignore_ascii_case("no_proxy"));
            let mut entries: Vec<String> = lists.map(|(_, value)| value).collect();
            entries.push(format!(".svc,.cluster.local,{}", self.ranges.join(",")));
            pairs.push(("NO_PROXY".to_owned(), entries.join(",")));
        }
        pairs
    }

    /// One call from each process to each of its peers.
    pub fn calls(&self) -> Vec<Call> {
        let mut calls = Vec::new();
        for (index, service) in self.services.iter().enumerate() {
            let variables = variables(&self.acted_on(service));
            for peer in &service.peers {
                let url = Url::behind(Scheme::Https, &Target::from_authority(&peer.target).unwrap());
                let route = Client::Go.decide(&variables, &url).unwrap().route();
                let works = if route == Route::Proxy { peer.works_via_proxy } else { peer.works_direct };
                calls.push(Call { service: index, peer: peer.clone(), route, works });
            }
        }
        calls
    }

    /// The JSON report of a watch during the calls.
    pub fn watch(&self) -> Value {
        self.report(self.calls().iter().map(connection).collect())
    }

    /// The JSON report of an audit.
    pub fn audit(&self) -> Value {
        self.report(vec![json!({"type": "options", "audit_only": true})])
    }

    fn report(&self, more: Vec<Value>) -> Value {
        let range = |role, network| json!({"role": role, "network": network, "source": "a flag", "assumed": false});
        let mut events = vec![
            json!({"type": "header", "format": "proxytrace", "version": 1, "node": "node1", "clock": self.clock + STEP}),
            json!({
                "type": "node", "names": ["node1"], "addresses": ["192.168.50.10"], "stage": "finished",
                "installer": self.distribution.name, "ranges": [range("service", &self.ranges[0]), range("pod", &self.ranges[1])],
                "peers": [{"host": "192.168.50.11", "is_api_endpoint": false, "source": "a flag", "assumed": false}],
            }),
        ];
        events.extend(self.services.iter().map(|service| self.settings(service)));
        events.extend(self.services.iter().enumerate().filter_map(process));
        events.extend(more);
        events.push(json!({"type": "end", "time": 60_000_000}));
        let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
        let report = judge::recordings(trace::Loader::default().load(lines.as_bytes(), |_, _| {}).unwrap());
        let mut json = Vec::new();
        report.write(&mut json, Format::Json, Layout::default()).unwrap();
        serde_json::from_slice(&json).unwrap()
    }

    fn settings(&self, service: &Service) -> Value {
        let mut assignments = Vec::new();
        for (path, file) in service.paths.iter().filter_map(|path| self.files.get_key_value(path)) {
            for ((name, value), line) in file.lines.iter().zip(1..) {
                assignments.push(json!({
                    "variable": {"name": name, "value": value}, "path": path, "line": line, "column": 1,
                    "syntax": file.syntax, "modified": file.modified,
                }));
            }
        }
        let own = service.paths.last().unwrap();
        json!({
            "type": "settings", "consumer": {"kind": service.kind, "name": service.name}, "assignments": assignments,
            "place_to_add": [own, self.files[own].syntax], "program": service.program,
        })
    }
}

fn process((id, service): (usize, &Service)) -> Option<Value> {
    let (pairs, started) = service.process.as_ref()?;
    let mut process = json!({
        "type": "process", "id": id, "pid": 100 + id, "name": service.program, "started": started, "client": "go",
        "environment": {"variables": variables(pairs), "completeness": "complete"},
    });
    match service.kind {
        ConsumerKind::Unit => process["unit"] = json!(service.name),
        ConsumerKind::StaticPod => process["pod"] = json!(format!("{}-node1", service.name)),
        _ => process["parents"] = json!(["bash", "sshd"]),
    }
    Some(process)
}

fn connection(call: &Call) -> Value {
    let mut event = json!({"type": "connection", "time": 1_000_000, "elapsed": 100, "process": call.service, "pid": 1});
    if call.route == Route::Proxy {
        event["peer"] = json!(PROXY_ADDRESS);
        event["request"] = json!({"protocol": "connect", "target": call.peer.target});
        event["outcome"] = json!(if call.works { "served" } else { "denied" });
        return event;
    }
    event["peer"] = json!(call.peer.address);
    event["outcome"] = json!(if call.works { "connected" } else { "unanswered" });
    if call.peer.address != call.peer.target {
        event["name"] = json!(call.peer.target.split(':').next());
    }
    event
}
