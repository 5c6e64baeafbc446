//! A node behind a proxy, as files, processes and the calls that they make.

use std::collections::BTreeMap;

use proxytrace_core::{
    catalog::{self, Distribution},
    dialect::{Client, ClientRoute},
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
const CLOCK_STEP: i64 = 60_000;

/// Variables, each as a name and a value.
pub type Assignments = Vec<(String, String)>;

#[derive(Clone, Debug)]
pub struct Node {
    pub distribution: &'static Distribution,
    pub service_range: String,
    pub pod_range: String,
    pub files: BTreeMap<String, File>,
    pub consumers: Vec<Consumer>,
    pub clock: i64,
}

/// A file with one variable a line.
#[derive(Clone, Debug)]
pub struct File {
    pub syntax: Syntax,
    pub lines: Assignments,
    pub modified: i64,
}

/// A unit, a static pod or a login, and the one process that it runs.
#[derive(Clone, Debug)]
pub struct Consumer {
    pub kind: ConsumerKind,
    pub name: String,
    pub program: &'static str,
    /// The files that it reads, in order. A missing variable belongs in the last.
    pub paths: Vec<String>,
    /// The consumer whose variables are written into this one's manifest at each start.
    pub generator: Option<usize>,
    pub is_part_of_cluster: bool,
    pub peers: Vec<Peer>,
    /// `None` if it is not running.
    pub process: Option<Process>,
}

#[derive(Clone, Debug)]
pub struct Process {
    variables: Assignments,
    started: i64,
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
    consumer: usize,
    pub peer: Peer,
    pub route: ClientRoute,
    pub works: bool,
}

fn variables(assignments: &Assignments) -> Variables {
    Variables::from_pairs(assignments.iter().map(|(name, value)| (name.as_str(), value.as_str())))
}

impl Node {
    pub fn is_part_of_cluster(&self, name: &str) -> bool {
        self.consumers.iter().any(|consumer| consumer.name == name && consumer.is_part_of_cluster)
    }

    pub fn readers_of<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a str> {
        let readers = self.consumers.iter().filter(move |consumer| consumer.paths.iter().any(|own| own == path));
        readers.map(|consumer| consumer.name.as_str())
    }

    /// Starts every consumer that has something to do, as a boot does.
    pub fn start_all(&mut self) {
        for index in 0..self.consumers.len() {
            let consumer = &self.consumers[index];
            if consumer.generator.is_none() && !consumer.peers.is_empty() {
                self.start(index);
            }
        }
    }

    /// Starts a consumer anew from its files, and then the pods that it generates.
    fn start(&mut self, index: usize) {
        self.clock += CLOCK_STEP;
        let files = self.consumers[index].paths.iter().filter_map(|path| self.files.get(path));
        let lines: BTreeMap<String, String> = files.flat_map(|file| file.lines.clone()).collect();
        self.consumers[index].process = Some(Process { variables: lines.into_iter().collect(), started: self.clock });
        for pod in 0..self.consumers.len() {
            if self.consumers[pod].generator == Some(index) {
                let lines = self.effective_variables(&self.consumers[index]);
                let manifest = File { syntax: Syntax::Manifest, lines, modified: self.clock };
                self.files.insert(self.consumers[pod].paths[0].clone(), manifest);
                self.start(pod);
            }
        }
    }

    /// Changes one file, and leaves every process as it is.
    pub fn edit(&mut self, path: &str, syntax: Syntax, change: impl FnOnce(&mut Assignments)) {
        self.clock += CLOCK_STEP;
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
        for index in 0..self.consumers.len() {
            let consumer = &self.consumers[index];
            let restart = Value::from(format!("{RESTART}{}", consumer.name));
            let restarts = match consumer.kind {
                ConsumerKind::Unit => plan["commands"].as_array().unwrap().contains(&restart),
                ConsumerKind::StaticPod => edits.iter().any(|edit| edit["path"] == consumer.paths[0]),
                _ => true,
            };
            if restarts && consumer.process.is_some() {
                self.start(index);
            }
        }
    }

    /// The variables of a consumer's process, with what it adds to them itself.
    fn effective_variables(&self, consumer: &Consumer) -> Assignments {
        let mut assignments = consumer.process.as_ref().map(|process| process.variables.clone()).unwrap_or_default();
        if catalog::unit(&consumer.name).is_some_and(|unit| unit.extends_its_list) {
            let lists = assignments.extract_if(.., |(name, _)| name.eq_ignore_ascii_case("no_proxy"));
            let mut entries: Vec<String> = lists.map(|(_, value)| value).collect();
            entries.push(format!(".svc,.cluster.local,{},{}", self.service_range, self.pod_range));
            assignments.push(("NO_PROXY".to_owned(), entries.join(",")));
        }
        assignments
    }

    /// One call from each process to each of its peers.
    pub fn calls(&self) -> Vec<Call> {
        let mut calls = Vec::new();
        for (index, consumer) in self.consumers.iter().enumerate() {
            let variables = variables(&self.effective_variables(consumer));
            for peer in &consumer.peers {
                let url = Url::for_target(Scheme::Https, &Target::from_authority(&peer.target).unwrap());
                let route = Client::GO.decide(&variables, &url).unwrap().route();
                let works = if route == ClientRoute::Proxy { peer.works_via_proxy } else { peer.works_direct };
                calls.push(Call { consumer: index, peer: peer.clone(), route, works });
            }
        }
        calls
    }

    /// The JSON report of a watch during the calls.
    pub fn watch(&self) -> Value {
        self.report(self.calls().iter().map(connection_event).collect())
    }

    /// The JSON report of an audit.
    pub fn audit(&self) -> Value {
        self.report(vec![json!({"type": "options", "audit_only": true})])
    }

    fn report(&self, more: Vec<Value>) -> Value {
        let range = |role, network| json!({"role": role, "network": network, "source": "a flag", "assumed": false});
        let mut events = vec![
            json!({"type": "header", "format": "proxytrace", "version": 1, "node": "node1", "clock": self.clock + CLOCK_STEP}),
            json!({
                "type": "node", "names": ["node1"], "addresses": ["192.168.50.10"], "stage": "finished",
                "installer": self.distribution.name, "ranges": [range("service", &self.service_range), range("pod", &self.pod_range)],
                "peers": [{"host": "192.168.50.11", "is_api_endpoint": false, "source": "a flag", "assumed": false}],
            }),
        ];
        events.extend(self.consumers.iter().map(|consumer| self.settings_event(consumer)));
        events.extend(self.consumers.iter().enumerate().filter_map(|(id, consumer)| process_event(id, consumer)));
        events.extend(more);
        events.push(json!({"type": "end", "time": 60_000_000}));
        let lines: String = events.iter().map(|event| format!("{event}\n")).collect();
        let report = judge::recordings(trace::Loader::default().load(lines.as_bytes(), |_, _| {}).unwrap());
        let mut json = Vec::new();
        report.write(&mut json, Format::Json, Layout::default()).unwrap();
        serde_json::from_slice(&json).unwrap()
    }

    fn settings_event(&self, consumer: &Consumer) -> Value {
        let mut assignments = Vec::new();
        for (path, file) in consumer.paths.iter().filter_map(|path| self.files.get_key_value(path)) {
            for ((name, value), line) in file.lines.iter().zip(1..) {
                assignments.push(json!({
                    "variable": {"name": name, "value": value}, "path": path, "line": line, "column": 1,
                    "syntax": file.syntax, "modified": file.modified,
                }));
            }
        }
        let own = consumer.paths.last().unwrap();
        json!({
            "type": "settings", "consumer": {"kind": consumer.kind, "name": consumer.name}, "assignments": assignments,
            "place_to_add": [own, self.files[own].syntax], "program": consumer.program,
        })
    }
}

fn process_event(id: usize, consumer: &Consumer) -> Option<Value> {
    let running = consumer.process.as_ref()?;
    let mut process = json!({
        "type": "process", "id": id, "pid": 100 + id, "name": consumer.program, "started": running.started, "client": "go",
        "environment": {"variables": variables(&running.variables), "completeness": "complete"},
    });
    match consumer.kind {
        ConsumerKind::Unit => process["unit"] = json!(consumer.name),
        ConsumerKind::StaticPod => process["pod"] = json!(format!("{}-node1", consumer.name)),
        _ => process["parents"] = json!(["bash", "sshd"]),
    }
    Some(process)
}

fn connection_event(call: &Call) -> Value {
    let mut event =
        json!({"type": "connection", "time": 1_000_000, "elapsed": 100, "process": call.consumer, "pid": 1});
    if call.route == ClientRoute::Proxy {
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
