//! Builds a model from a few events, for the stages' tests.

use serde_json::{Value, json};

use super::{Analysis, Verdicts, context::Moment, find_faults, run};
use crate::model::Model;

pub const PROXY: &str = "http://10.20.0.2:3128";
/// A list that covers every internal target of the node.
pub const COMPLETE_LIST: &str =
    "localhost,127.0.0.1,10.96.0.0/12,10.244.0.0/16,192.168.50.10,node1,.svc,.cluster.local";
/// When every process started. Files are older unless a test says otherwise.
const STARTED: i64 = 1_000_000;

/// A kubeadm node, and what was seen on it. Traffic belongs to the latest process.
#[derive(Clone)]
pub struct Events {
    node: Value,
    events: Vec<Value>,
    last_process_id: u32,
}

fn with_fields(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

impl Events {
    pub fn new() -> Self {
        let range = |role, network| json!({"role": role, "network": network, "source": "a flag", "assumed": false});
        let node = json!({
            "type": "node", "names": ["node1"], "addresses": ["192.168.50.10"], "installer": "kubeadm",
            "stage": "finished", "ranges": [range("service", "10.96.0.0/12"), range("pod", "10.244.0.0/16")],
        });
        Self { node, events: Vec::new(), last_process_id: 0 }
    }

    /// A node with one process, whose only variable names [`PROXY`].
    pub fn client() -> Self {
        Self::new().process("a", json!({}), &[("HTTPS_PROXY", PROXY)])
    }

    /// Replaces fields of the node.
    pub fn node(mut self, fields: Value) -> Self {
        self.node = with_fields(self.node, fields);
        self
    }

    pub fn event(mut self, event: Value) -> Self {
        self.events.push(event);
        self
    }

    pub fn audit(self) -> Self {
        self.event(json!({"type": "options", "audit_only": true}))
    }

    /// Adds a Go program that runs as root. `fields` replace those of its event.
    pub fn process(mut self, name: &str, fields: Value, variables: &[(&str, &str)]) -> Self {
        self.last_process_id += 1;
        let variables: Vec<Value> =
            variables.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        let process = json!({
            "type": "process", "id": self.last_process_id, "name": name, "started": STARTED, "client": "go",
            "environment": {"variables": variables, "completeness": "complete"},
        });
        self.event(with_fields(process, fields))
    }

    /// Adds a consumer with one file, which has one variable a line. A value with a `$` is uncertain.
    pub fn file(self, kind: &str, name: &str, (path, syntax): (&str, &str), variables: &[(&str, &str)]) -> Self {
        let line = |((name, value), line): (&(&str, &str), u32)| {
            json!({
                "variable": {"name": name, "value": value}, "path": path, "line": line, "column": 1, "syntax": syntax,
                "modified": STARTED / 2, "uncertain": value.contains('$'),
            })
        };
        let mut settings = json!({
            "type": "settings", "consumer": {"kind": kind, "name": name}, "place_to_add": [path, syntax],
            "assignments": variables.iter().zip(1..).map(line).collect::<Vec<_>>(),
        });
        if let Some((_, program)) = name.split_once('/') {
            settings["program"] = program.into();
        }
        self.event(settings)
    }

    pub fn profile(self, variables: &[(&str, &str)]) -> Self {
        self.file("shell", "shell", ("/etc/profile", "shell"), variables)
    }

    pub fn drop_in(self, unit: &str, variables: &[(&str, &str)]) -> Self {
        self.file("unit", unit, (&format!("/etc/{unit}.conf"), "unit"), variables)
    }

    pub fn manifest(self, program: &str, variables: &[(&str, &str)]) -> Self {
        self.file(
            "static-pod",
            &format!("kube-system/{program}"),
            (&format!("/etc/{program}.yaml"), "manifest"),
            variables,
        )
    }

    /// Adds a connection, a second after the event before it.
    pub fn connection(self, fields: Value) -> Self {
        let time = self.events.len() * 1_000_000;
        let connection = json!({
            "type": "connection", "time": time, "elapsed": 100, "process": self.last_process_id, "pid": 1, "peer": "10.20.0.2:3128",
        });
        self.event(with_fields(connection, fields))
    }

    pub fn dial(self, peer: &str, outcome: &str) -> Self {
        self.connection(json!({"peer": peer, "outcome": outcome}))
    }

    /// A `CONNECT` to [`PROXY`].
    pub fn request(self, target: &str, outcome: &str) -> Self {
        self.connection(json!({"request": {"protocol": "connect", "target": target}, "outcome": outcome}))
    }

    /// Runs every stage after the last event.
    pub fn analyse<T>(&self, read: impl FnOnce(Analysis) -> T) -> T {
        run(&self.model(), read)
    }

    /// Runs the stages up to `faults` after the last event.
    pub fn find_faults<T>(&self, read: impl FnOnce(&Verdicts) -> T) -> T {
        find_faults(&self.model(), Moment::Final, read)
    }

    pub fn model(&self) -> Model {
        let end = json!({"type": "end", "time": 100_000_000});
        let events = [&self.node].into_iter().chain(&self.events).chain([&end]);
        events.map(|event| serde_json::from_value(event.clone()).unwrap()).collect()
    }
}
