//! Makes up the trace of a busy node: pods that come and go, their probes, restarts, scans and proxy blips.
//!
//! A fault is planted on the first, the middle and the last day. Nothing else in it deserves a warning.

use std::io::{self, Write};

use serde_json::{Value, json};

const SECOND: u64 = 1_000_000;
const DAY: u64 = 86_400 * SECOND;
const CLOCK: u64 = 1_780_000_000_000;
const PODS_AT_A_TIME: u64 = 110;
const PROXY: &str = "10.20.0.2:3128";
const LIST: &str = "localhost,127.0.0.1,10.96.0.0/12,10.244.0.0/16,192.168.50.10,node1,.svc,.cluster.local";
const KUBELET: u64 = 0;
const CONTAINERD: u64 = 1;
const SCANNER: u64 = 2;
/// It starts with the watch, and is silent until its fault on the last day.
const SLEEPER: u64 = 3;

/// The planted faults, as `SEVERITY CODE CAUSE PROCESS`.
pub const PLANTED: [&str; 3] = [
    "error internal-via-proxy missing-setting first-day",
    "error proxy-auth missing-setting middle-day",
    "warning external-direct missing-setting last-day",
];

/// What to make up.
#[derive(Clone, Copy)]
pub struct Month {
    pub days: u64,
    pub pods: u64,
    /// It also picks the node's name and address.
    pub seed: u64,
    pub has_faults: bool,
}

struct Writer<'a> {
    output: &'a mut dyn Write,
    random: fastrand::Rng,
    time: u64,
    next_process: u64,
    /// Until then the proxy fails everyone, by refusing dials or else with 503.
    blip: Option<(u64, bool)>,
}

impl Month {
    pub fn write(self, output: &mut dyn Write) -> io::Result<()> {
        let random = fastrand::Rng::with_seed(self.seed);
        let mut writer = Writer { output, random, time: 0, next_process: 0, blip: None };
        writer.begin(self.seed)?;
        let pods_a_day = self.pods / self.days;
        for pod in 0..self.pods {
            writer.time = writer.time.max(pod * (self.days * DAY / self.pods));
            writer.start_pod(pod)?;
            if let Some(oldest) = pod.checked_sub(PODS_AT_A_TIME) {
                writer.stop_pod(oldest)?;
            }
            if pod % pods_a_day == pods_a_day / 2 {
                writer.daily_noise()?;
            }
            if self.has_faults
                && let Some(index) = [3, self.pods / 2, self.pods - 3].iter().position(|at| *at == pod)
            {
                writer.plant(index)?;
            }
        }
        writer.line(json!({"type": "end", "time": writer.time}))
    }
}

fn proxied(list: &str) -> Value {
    json!([{"name": "HTTPS_PROXY", "value": format!("http://{PROXY}")}, {"name": "NO_PROXY", "value": list}])
}

/// Addresses are used again, as a node's slice has few.
fn probe_address(pod: u64) -> String {
    format!("10.244.1.{}:{}", 2 + pod % 250, 8000 + pod % 37)
}

impl Writer<'_> {
    fn line(&mut self, event: Value) -> io::Result<()> {
        writeln!(self.output, "{event}")
    }

    fn begin(&mut self, seed: u64) -> io::Result<()> {
        let name = format!("node{seed}");
        self.line(json!({"type": "header", "format": "proxytrace", "version": 1, "node": name, "clock": CLOCK}))?;
        let range = |role, network| json!({"role": role, "network": network, "source": "a flag", "assumed": false});
        let endpoint = json!({"host": "192.168.50.10", "is_api_endpoint": true, "source": "a file", "assumed": false});
        self.line(json!({
            "type": "node", "names": [name], "addresses": [format!("192.168.{}.{}", 64 + seed / 250, 1 + seed % 250)],
            "installer": "kubeadm", "stage": "finished", "resolvers": ["10.20.0.53"], "peers": [endpoint],
            "ranges": [range("service", "10.96.0.0/12"), range("pod", "10.244.0.0/16")],
        }))?;
        self.process("kubelet", json!({"unit": "kubelet.service"}), proxied(LIST))?;
        self.process("containerd", json!({"unit": "containerd.service"}), proxied(LIST))?;
        self.process("nmap", json!({"unit": "scan.service"}), json!([]))?;
        self.process("last-day", json!({"unit": "sleeper.service"}), json!([])).map(drop)
    }

    fn process(&mut self, name: &str, mut event: Value, variables: Value) -> io::Result<u64> {
        let id = self.next_process;
        self.next_process += 1;
        let fields = json!({
            "type": "process", "id": id, "name": name, "pid": 100 + id, "started": CLOCK + self.time / 1000, "client": "go",
            "environment": {"variables": variables, "completeness": "complete"},
        });
        event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.line(event).map(|()| id)
    }

    /// Written by hand, as most lines are these.
    fn connection(&mut self, process: u64, peer: &str, outcome: &str, more: &str) -> io::Result<()> {
        self.time += 100_000;
        let Self { time, .. } = *self;
        let who = format!(r#""process":{process},"pid":{}"#, 100 + process);
        writeln!(
            self.output,
            r#"{{"type":"connection","time":{time},"elapsed":900,{who},"peer":"{peer}","outcome":"{outcome}"{more}}}"#
        )
    }

    fn request(&mut self, process: u64, target: &str, outcome: &str, status: u16) -> io::Result<()> {
        let more = format!(r#","request":{{"protocol":"connect","target":"{target}"}},"reply":{{"status":{status}}}"#);
        self.connection(process, PROXY, outcome, &more)
    }

    fn fetch(&mut self, process: u64, target: &str) -> io::Result<()> {
        match self.blip.filter(|(end, _)| self.time < *end) {
            Some((_, true)) => self.connection(process, PROXY, "refused", ""),
            Some((_, false)) => self.request(process, target, "denied", 503),
            None => self.request(process, target, "served", 200),
        }
    }

    fn lookup(&mut self, process: u64, name: &str, answer: &str) -> io::Result<()> {
        self.time += 1000;
        self.line(json!({
            "type": "lookup", "time": self.time, "elapsed": 300, "process": process, "pid": 100 + process, "name": name,
            "resolver": "10.96.0.10", "answer": answer,
        }))
    }

    /// Of a Deployment, a CronJob or a StatefulSet, or one of a kind.
    fn new_pod(&mut self) -> io::Result<u64> {
        let suffix: String =
            (0..5).map(|_| char::from(*self.random.choice(b"bcdfghjklmnpqrstvwxz").unwrap())).collect();
        let number = self.random.u32(..40);
        let pod = match self.random.u32(..10) {
            0..4 => format!("shop/web{number}-7d9f8c6b54-{suffix}"),
            4..6 => format!("jobs/report{number}-{}-{suffix}", 29_000_000 + self.time / (60 * SECOND)),
            6 => format!("data/db{number}-{}", self.random.u32(..3)),
            _ => format!("ci/build{}", self.next_process),
        };
        self.process("app", json!({"pod": pod, "uid": 1000, "own_network": true}), proxied(LIST))
    }

    fn start_pod(&mut self, pod: u64) -> io::Result<()> {
        self.fetch(CONTAINERD, "registry.example.com:443")?;
        let process = self.new_pod()?;
        for outcome in ["refused", "refused", "connected", "connected"] {
            self.time += SECOND;
            self.connection(KUBELET, &probe_address(pod), outcome, "")?;
        }
        let service = self.random.u32(..200);
        self.lookup(process, &format!("api{service}.shop.ci.svc.cluster.local"), "no-such-name")?;
        self.lookup(process, &format!("api{service}.shop.svc.cluster.local"), "resolved")?;
        self.connection(process, &format!("10.96.1.{service}:443"), "connected", "")?;
        let host = self.random.u32(..5000);
        self.fetch(process, &format!("host{host}.example.com:443"))
    }

    fn stop_pod(&mut self, pod: u64) -> io::Result<()> {
        self.connection(KUBELET, &probe_address(pod), "connected", "")?;
        self.time += SECOND;
        let outcome = self.random.choice(["refused", "unreachable", "unanswered"]).unwrap();
        self.connection(KUBELET, &probe_address(pod), outcome, "")
    }

    fn daily_noise(&mut self) -> io::Result<()> {
        // The API server restarts, and the kubelet polls it.
        for outcome in ["connected", "refused", "refused", "refused", "connected"] {
            self.time += SECOND;
            self.connection(KUBELET, "192.168.50.10:6443", outcome, "")?;
        }
        let restarted = self.process("containerd", json!({"unit": "containerd.service"}), proxied(LIST))?;
        self.fetch(restarted, "registry.example.com:443")?;
        let host = self.random.u8(2..);
        for port in 1..=100 {
            self.connection(SCANNER, &format!("10.244.1.{host}:{port}"), "refused", "")?;
        }
        self.blip = Some((self.time + 20 * SECOND, self.random.bool()));
        for _ in 0..10 {
            let process = self.new_pod()?;
            self.fetch(process, &format!("host{process}.example.com:443"))?;
            self.time += SECOND;
            self.fetch(CONTAINERD, "registry.example.com:443")?;
        }
        self.time += 20 * SECOND;
        self.fetch(CONTAINERD, "registry.example.com:443")
    }

    fn plant(&mut self, index: usize) -> io::Result<()> {
        match index {
            0 => {
                // The proxy serves it, so nothing but its route is wrong.
                let process = self.process("first-day", json!({"pod": "shop/once"}), proxied("localhost"))?;
                self.request(process, "hook.shop.svc:443", "served", 200)
            }
            1 => {
                let process = self.process("middle-day", json!({"unit": "agent.service"}), proxied(LIST))?;
                self.request(process, "updates.example.com:443", "auth-required", 407)
            }
            _ => self.connection(SLEEPER, "203.0.113.9:443", "unanswered", ""),
        }
    }
}
