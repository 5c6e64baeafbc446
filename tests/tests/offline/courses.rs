//! What the courses of tunnels amount to, on made-up traces.

use proxytrace_core::event::Event;
use proxytrace_judge::{
    report::Format,
    trace::{EndThinning, Thinning},
};
use proxytrace_lab::Report;
use serde_json::{Value, json};

use crate::{running::Folder, traces::Render};

const SECOND: u64 = 1_000_000;
const PROXY: &str = "10.20.0.2:3128";
const REGISTRY: &str = "registry.example.com:443";
const ISSUER: &str = "CN=Acme Inspection CA, O=Acme";

/// A node on which one thing happens after another. Traffic belongs to the latest process.
#[derive(Clone)]
struct Trace {
    events: Vec<Value>,
    now: u64,
    process: u32,
    pid: u32,
    status: Option<u8>,
}

fn with(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

fn whole(received: u64) -> Value {
    json!({"tls": "1.3", "progress": "used", "sent": 600, "received": received, "lasted": 50_000, "ending": "by-client"})
}

fn aborted() -> Value {
    with(whole(2000), json!({"tls": "1.2", "progress": "certificate", "issuer": ISSUER, "client_alert": 48}))
}

fn unused() -> Value {
    with(whole(2000), json!({"progress": "finished"}))
}

fn reset_after(received: u64) -> Value {
    with(whole(received), json!({"lasted": 400_000, "ending": "reset", "awaited": "transfer"}))
}

fn closed_after_quiet(quiet: u64) -> Value {
    with(whole(2000), json!({"lasted": quiet + 50_000, "quiet": quiet, "ending": "closed", "awaited": "answer"}))
}

fn reset_after_hello() -> Value {
    json!({"progress": "hello", "sent": 517, "lasted": 3000, "ending": "reset", "awaited": "handshake"})
}

impl Trace {
    fn of(program: &str) -> Self {
        let range = json!({"role": "service", "network": "10.96.0.0/12", "source": "a flag", "assumed": false});
        let events = vec![
            json!({"type": "header", "format": "proxytrace", "version": 1, "node": "node1"}),
            json!({"type": "node", "names": ["node1"], "addresses": ["192.168.50.10"], "ranges": [range]}),
        ];
        Self { events, now: SECOND, process: 0, pid: 100, status: None }.then(program)
    }

    fn of_command(program: &str, status: u8) -> Self {
        let mut trace = Self { status: Some(status), ..Self::of(program) };
        trace.events.last_mut().unwrap()["command"] = true.into();
        trace.events.push(json!({"type": "options", "command": program}));
        trace
    }

    fn then(mut self, program: &str) -> Self {
        self.process += 1;
        let list = "localhost,127.0.0.1,node1,192.168.50.10,10.96.0.0/12,10.244.0.0/16,.svc,.cluster.local";
        let variables =
            json!([{"name": "HTTPS_PROXY", "value": format!("http://{PROXY}")}, {"name": "NO_PROXY", "value": list}]);
        self.events.push(json!({
            "type": "process", "id": self.process, "name": program, "client": "go", "unit": format!("{program}.service"),
            "environment": {"variables": variables, "completeness": "complete"},
        }));
        self.again()
    }

    /// Another run of the same program.
    fn again(mut self) -> Self {
        self.pid += 1;
        self
    }

    fn wait(mut self, time: u64) -> Self {
        self.now += time;
        self
    }

    fn open(mut self, fields: Value) -> Self {
        let event =
            json!({"type": "connection", "time": self.now, "elapsed": 100, "process": self.process, "pid": self.pid});
        self.events.push(with(event, fields));
        self
    }

    /// A tunnel whose end is not recorded.
    fn open_tunnel(self, target: &str) -> Self {
        self.open(json!({"peer": PROXY, "request": {"protocol": "connect", "target": target}, "outcome": "served"}))
    }

    fn end(mut self, outcome: &str, course: Value) -> Self {
        let opening = self.events.last().unwrap().clone();
        self.now += course["lasted"].as_u64().unwrap();
        let end = json!({
            "time": self.now, "elapsed": 0, "counted": true, "replaces": opening["outcome"], "outcome": outcome,
            "course": course,
        });
        self.events.push(with(opening, end));
        self.wait(10_000)
    }

    fn tunnel(self, outcome: &str, course: Value) -> Self {
        self.open_tunnel(REGISTRY).end(outcome, course)
    }

    fn tunnels(self, count: usize, outcome: &str, course: Value) -> Self {
        (0..count).fold(self, |trace, _| trace.tunnel(outcome, course.clone()).wait(SECOND))
    }

    fn direct(self, peer: &str, outcome: &str, course: Value) -> Self {
        let opening = json!({"peer": peer, "request": {"protocol": "tls"}, "outcome": "connected"});
        self.open(opening).end(outcome, course)
    }

    fn text(&self) -> String {
        let end = json!({"type": "end", "time": self.now, "status": self.status});
        self.events.iter().chain([&end]).map(|event| format!("{event}\n")).collect()
    }

    fn report(&self) -> Report {
        Report::parse(&crate::traces::report(self.text().as_bytes()).render(Format::Json))
    }

    /// The outcome, and then each finding.
    fn verdict(&self) -> String {
        let report = self.report();
        let mut parts = vec![report.outcome().to_owned()];
        for finding in report.findings() {
            let severity = if finding["resolved"] == true { "resolved" } else { finding["severity"].as_str().unwrap() };
            parts.push(format!("{severity} {}", finding["code"].as_str().unwrap()));
        }
        parts.join(", ")
    }

    #[track_caller]
    fn assert_says(&self, words: &str) {
        let report = self.report().0.to_string();
        assert!(report.contains(words), "{words} is not in {report}");
    }

    /// The trace as a segment would hold it.
    fn thinned(&self) -> Self {
        let mut thinning = Thinning::default();
        let mut lines = Vec::new();
        for event in &self.events {
            let event: Event = serde_json::from_value(event.clone()).unwrap();
            let now = event.time().unwrap_or(0);
            lines.extend(thinning.thin(vec![event], now));
        }
        lines.extend(thinning.release_all());
        Self { events: lines.iter().map(|line| json!(line)).collect(), ..self.clone() }
    }

    /// The trace as a watch would write it to one file.
    fn recorded(&self) -> Self {
        let mut thinning = EndThinning::default();
        let mut lines = Vec::new();
        for line in self.text().lines() {
            let event: Event = serde_json::from_str(line).unwrap();
            let now = event.time().unwrap_or(0);
            lines.extend(thinning.thin(vec![event], now));
        }
        assert!(matches!(lines.pop(), Some(Event::End(_))));
        Self { events: lines.iter().map(|line| json!(line)).collect(), ..self.clone() }
    }

    /// What the program prints for this trace.
    fn run(&self, arguments: &str) -> String {
        Folder::new().write("trace", self.text()).run(&format!("proxytrace {arguments} trace")).stdout
    }

    /// How many tunnels `--hosts` calls allowed, and how many undecided.
    fn allowed_and_undecided(&self) -> (u64, u64) {
        let host: Value = serde_json::from_str(&self.run("report --hosts --format jsonl")).unwrap();
        (host["allowed"].as_u64().unwrap(), host["undecided"].as_u64().unwrap())
    }
}

const REJECTED: &str = "faults, warning tls-rejected";
const CUT: &str = "faults, warning tunnel-cut";

#[test]
fn an_end_is_no_second_connection() {
    let trace = Trace::of("app").tunnels(3, "served", whole(5000)).direct("203.0.113.9:443", "connected", whole(5000));
    assert_eq!(trace.verdict(), "clean");
    assert_eq!(trace.report().total("connections"), 4);
    assert_eq!(trace.run("report --all").matches("app[").count(), 4);

    let inside = Trace::of("app").open_tunnel("10.96.0.1:443").end("served", whole(5000));
    let inside = inside.open_tunnel("10.96.0.1:443").end("cut", reset_after_hello());
    assert_eq!(inside.report().only("error internal-via-proxy client-quirk app")["count"], 2);
}

#[test]
fn an_aborted_handshake_is_rejected_only_on_the_way_to_the_outside() {
    let proxied = Trace::of("app").tunnels(3, "tls-aborted", aborted());
    assert_eq!(proxied.verdict(), REJECTED);
    assert_eq!(proxied.report().findings()[0]["basis"], "inferred");
    proxied.assert_says(ISSUER);
    let direct = |peer| Trace::of("app").direct(peer, "tls-aborted", aborted()).verdict();
    assert_eq!(direct("203.0.113.9:443"), REJECTED);
    assert_eq!(direct("10.96.0.9:443"), "innocent, note not-the-proxy");
    assert_eq!(direct("10.50.0.9:443"), "innocent, note not-the-proxy");
    assert_eq!(direct("127.0.0.1:8443"), "clean");
}

#[test]
fn an_unused_connection_is_rejected_only_with_a_second_sign() {
    let alone = Trace::of("wget").tunnels(3, "tls-unused", unused());
    assert_eq!(alone.verdict(), "clean, note tls-rejected");
    alone.assert_says("proxytrace probe https://registry.example.com/");
    assert_eq!(alone.then("curl").tunnel("tls-aborted", aborted()).report().verdicts().len(), 2);

    let failed = with(unused(), json!({"process_failed": true}));
    assert_eq!(Trace::of("wget").tunnel("tls-unused", failed.clone()).verdict(), REJECTED);
    assert_eq!(Trace::of("wget").direct("203.0.113.9:443", "tls-unused", failed).verdict(), REJECTED);
    assert_eq!(Trace::of_command("wget", 5).tunnel("tls-unused", unused()).verdict(), REJECTED);
    assert_eq!(Trace::of_command("wget", 0).tunnel("tls-unused", unused()).verdict(), "clean, note tls-rejected");
    assert_eq!(Trace::of("agent").direct("10.96.0.9:443", "tls-unused", unused()).verdict(), "clean");
}

#[test]
fn a_spare_connection_is_no_rejection_even_if_its_process_fails() {
    let failed = with(unused(), json!({"process_failed": true}));
    let used = Trace::of("app").tunnel("served", whole(5000));
    assert_eq!(used.clone().tunnel("tls-unused", unused()).verdict(), "clean");
    assert_eq!(used.clone().tunnel("tls-unused", failed.clone()).verdict(), "clean");
    assert_eq!(used.clone().tunnel("tls-aborted", aborted()).verdict(), REJECTED);
    assert_eq!(used.again().tunnel("tls-unused", failed).verdict(), REJECTED);
}

#[test]
fn a_handshake_that_is_left_without_an_alert_may_be_a_cancelled_dial() {
    let dropped = |trace: Trace| trace.tunnel("tls-aborted", with(aborted(), json!({"client_alert": null}))).verdict();
    let mut node = Trace::of("node");
    node.events.last_mut().unwrap()["client"] = Value::Null;
    assert_eq!(dropped(node.clone()), REJECTED);
    assert_eq!(dropped(node.tunnel("served", whole(5000))), "clean");
    assert_eq!(dropped(Trace::of("app")), "clean");
    assert_eq!(dropped(Trace::of_command("app", 1)), "inconclusive");
}

#[test]
fn only_a_tunnel_that_is_used_or_stays_open_resolves_a_rejection() {
    let rejected = Trace::of("app").tunnels(3, "tls-aborted", aborted());
    assert_eq!(rejected.clone().open_tunnel(REGISTRY).verdict(), REJECTED);
    assert_eq!(rejected.clone().open_tunnel(REGISTRY).wait(60 * SECOND).verdict(), "clean, resolved tls-rejected");
    assert_eq!(rejected.tunnel("served", whole(5000)).verdict(), "clean, resolved tls-rejected");
    let was_healthy = Trace::of("app").tunnels(3, "served", whole(5000)).tunnels(3, "tls-aborted", aborted());
    assert_eq!(was_healthy.wait(60 * SECOND).verdict(), REJECTED);
}

#[test]
fn a_cut_has_its_bytes_its_seconds_and_its_limit() {
    let by_size = Trace::of("app").tunnel("cut", reset_after(2_000_000)).tunnel("cut", reset_after(2_016_000));
    assert_eq!(by_size.verdict(), CUT);
    assert_eq!(by_size.report().findings()[0]["course"]["received"], 2_016_000);
    for words in ["after 0.4 s, with 2.0 MB received", "equal sizes", "probe --download", "the proxy or the server"] {
        by_size.assert_says(words);
    }
    let by_time = Trace::of("app").tunnels(2, "cut", closed_after_quiet(4 * SECOND));
    for words in ["nothing had passed for 4.0 s", "equal idle times", "probe --idle 8s"] {
        by_time.assert_says(words);
    }
    let unequal = Trace::of("app").tunnel("cut", reset_after(2_000_000)).tunnel("cut", reset_after(9_000_000));
    assert!(!unequal.report().0.to_string().contains("point to a limit"));
    let direct = |peer| Trace::of("app").direct(peer, "cut", reset_after(2_000_000)).verdict();
    assert_eq!([direct("203.0.113.9:443"), direct("10.96.0.9:443")], [CUT, "clean"]);
}

#[test]
fn only_a_neighbour_shows_that_the_proxy_made_a_cut() {
    let cut = Trace::of("app").tunnel("cut", reset_after(2_000_000));
    let beside = |target| cut.clone().open_tunnel(target).end("cut", reset_after(2_000_000));
    beside("quay.example.org:443").assert_says("the proxy cut it");
    beside("cdn.example.com:443").assert_says("whether the proxy or the server cut it");
    let opening = json!({"peer": "203.0.113.9:443", "name": "registry.example.com", "request": {"protocol": "tls"}, "outcome": "connected"});
    cut.open(opening).end("connected", whole(9_000_000)).assert_says("came further by another route");
}

#[test]
fn small_transfers_make_up_for_no_cut_at_a_limit() {
    let once = Trace::of("app").tunnel("cut", reset_after(2_000_000));
    assert_eq!(once.clone().tunnel("served", whole(5000)).verdict(), CUT);
    assert_eq!(once.clone().then("other").tunnel("served", whole(5000)).verdict(), CUT);
    assert_eq!(once.clone().tunnel("served", whole(9_000_000)).verdict(), "clean");
    let shortened = once.clone().tunnel("cut", reset_after(900_000));
    assert_eq!(shortened.tunnel("served", whole(1_500_000)).verdict(), CUT);
    let twice = once.tunnels(1, "cut", reset_after(2_000_000)).tunnels(100, "served", whole(5000));
    assert_eq!(twice.verdict(), CUT);
    assert_eq!(twice.tunnel("served", whole(9_000_000)).verdict(), "clean, resolved tunnel-cut");
}

#[test]
fn a_rare_cut_is_a_brief_outage() {
    let healthy = Trace::of("app").tunnels(100, "served", whole(5000));
    for cut in [reset_after_hello(), reset_after(2_000_000), closed_after_quiet(4 * SECOND)] {
        let cut = healthy.clone().tunnel("cut", cut);
        assert_eq!(cut.verdict(), CUT);
        assert_eq!(cut.clone().tunnel("served", whole(5000)).verdict(), "clean");
        let later = cut.wait(5 * SECOND);
        assert_eq!(later.clone().tunnel("served", whole(5000)).verdict(), "clean, resolved tunnel-cut");
        assert_eq!(later.then("other").tunnel("served", whole(5000)).verdict(), "clean, resolved tunnel-cut");
    }
    let stream = Trace::of("agent").tunnel("cut", reset_after(50_000_000)).open_tunnel(REGISTRY);
    assert_eq!(stream.wait(3600 * SECOND).verdict(), "clean");
    let by_turns = |trace: Trace, _| trace.tunnel("cut", reset_after_hello()).tunnels(2, "served", whole(5000));
    (0..5).fold(Trace::of("app"), by_turns).assert_says("at times, a tunnel to registry.example.com:443 is cut");
}

#[test]
fn a_tunnel_from_before_a_cut_does_not_make_up_for_it() {
    let mut trace = Trace::of("app").open_tunnel(REGISTRY);
    let pooled = trace.clone().end("served", with(whole(5000), json!({"lasted": 9 * SECOND}))).events.pop().unwrap();
    trace = trace.wait(SECOND).tunnel("cut", reset_after_hello());
    trace.events.push(pooled);
    assert_eq!(trace.wait(60 * SECOND).verdict(), CUT);
}

#[test]
fn a_hello_without_an_answer_is_a_fault_once_it_lasts() {
    let silent = |quiet: u64| {
        let course = json!({"progress": "hello", "lasted": quiet, "quiet": quiet, "ending": "by-client"});
        Trace::of("app").tunnel("tls-stalled", course).verdict()
    };
    assert_eq!(silent(4 * SECOND), "inconclusive, note proxy-refused");
    assert_eq!(silent(10 * SECOND), "faults, warning proxy-refused");
}

#[test]
fn a_command_that_fails_in_whole_tunnels_gets_no_all_clear() {
    let after = |status| Trace::of_command("curl", status).tunnel("served", whole(5000));
    assert_eq!(after(22).report().gaps(), ["failed-command"]);
    after(22).assert_says("proxytrace probe https://registry.example.com/");
    assert_eq!([after(0).verdict(), after(130).verdict()], ["clean", "clean"]);
    assert_eq!(after(22).tunnel("cut", reset_after_hello()).report().gaps(), [""; 0]);

    let through = |program| Trace::of_command("crictl", 1).then(program).tunnel("served", whole(5000)).verdict();
    assert_eq!([through("containerd"), through("agent")], ["inconclusive", "clean"]);
    let direct = |peer| Trace::of_command("curl", 22).direct(peer, "connected", whole(5000)).verdict();
    assert_eq!([direct("203.0.113.9:443"), direct("10.96.0.1:443")], ["inconclusive", "clean"]);
}

#[test]
fn a_trace_without_courses_claims_nothing_about_them() {
    let old = Trace::of_command("curl", 22).open_tunnel(REGISTRY);
    assert_eq!(old.verdict(), "clean");
    assert_eq!(old.allowed_and_undecided(), (1, 0));
}

#[test]
fn a_host_is_allowed_only_if_nothing_speaks_against_that() {
    let after = |status| Trace::of_command("curl", status).tunnels(2, "served", whole(5000));
    assert_eq!(after(0).allowed_and_undecided(), (2, 0));
    assert_eq!(after(22).allowed_and_undecided(), (0, 2));
    let failed = after(0).tunnel("cut", reset_after_hello()).tunnel("tls-aborted", aborted());
    assert_eq!(failed.allowed_and_undecided(), (2, 2));
}

#[test]
fn unfollowed_tunnels_are_a_gap_and_put_no_dial_in_doubt() {
    let mut trace = Trace::of("app").open(json!({"peer": PROXY, "outcome": "refused"}));
    trace.events.push(json!({"type": "lost", "time": 2 * SECOND, "tunnels": 7}));
    assert_eq!(trace.verdict(), "faults, error proxy-unreachable");
    assert_eq!(trace.report().gaps(), ["unfollowed-tunnels"]);
    assert_eq!(trace.report().total("lost_events"), 0);
}

#[test]
fn an_issuer_stays_text_and_is_anonymized() {
    let issuer = "CN=Acme\x1b[2J <b>|`x`";
    let trace = Trace::of("app").tunnel("tls-aborted", with(aborted(), json!({"issuer": issuer})));
    assert!(trace.run("report").contains(r"Acme\u{1b}[2J"));
    assert!(!trace.run("report --format markdown").contains('\x1b'));
    let anonymized = trace.run("anonymize -w -");
    assert!(anonymized.contains("issuer") && !anonymized.contains("Acme"), "{anonymized}");
}

#[test]
fn healthy_ends_take_few_lines() {
    let round = |trace: Trace, _| {
        let trace = trace.tunnel("served", whole(5000)).direct("203.0.113.9:443", "connected", whole(5000));
        trace.direct("10.96.0.9:443", "tls-unused", unused()).direct("203.0.113.8:443", "tls-unused", unused())
    };
    let trace = (0..500).fold(Trace::of("app"), round);
    for (thinned, most_ends) in [(trace.thinned(), 15), (trace.recorded(), 515)] {
        assert!(thinned.text().matches("course").count() <= most_ends);
        assert_eq!(thinned.report().total("connections"), 2000);
        assert_eq!(thinned.report().findings()[0]["count"], 500);
    }
    let cut = trace.tunnel("cut", reset_after(2_000_000)).wait(SECOND).tunnels(3, "served", whole(5000));
    assert_eq!(cut.recorded().verdict(), "clean, note tls-rejected, resolved tunnel-cut");
}

#[test]
fn thinned_courses_give_the_same_findings() {
    let mut verdicts = std::collections::BTreeSet::new();
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut trace = Trace::of("app");
        for _ in 0..random.u8(1..8) {
            let (outcome, course) = match random.u8(..9) {
                0 => ("cut", reset_after(2_000_000)),
                1 => ("cut", reset_after_hello()),
                2 => ("tls-aborted", aborted()),
                3 => ("tls-unused", unused()),
                _ => ("served", whole(random.u64(..3_000_000))),
            };
            trace = trace.tunnels(random.choice([1, 2, 25]).unwrap(), outcome, course);
        }
        assert_eq!(trace.thinned().verdict(), trace.verdict(), "seed {seed}");
        verdicts.insert(trace.verdict());
    }
    assert!(verdicts.len() > 5, "{verdicts:?}");
}
