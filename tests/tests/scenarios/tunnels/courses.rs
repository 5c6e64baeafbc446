//! What real clients meet after a tunnel has opened: a certificate that they distrust, a cut, or a refusal inside TLS.

use proxytrace_lab::{Node, Report, Watch, inspection::*};

use crate::files::*;

const SITE: &str = "https://registry.outside.example";

/// Node 20 has no proxy support of its own, so this opens the tunnel as a proxy agent does.
const NODE_CLIENT: &str = "const url = new URL(process.argv[2]);
const get = (socket) => require('https').get(url, { socket, agent: false }, (response) => response.resume());
if (!process.env.https_proxy) return get();
const { hostname, port } = new URL(process.env.https_proxy);
require('http').request({ hostname, port, method: 'CONNECT', path: `${url.hostname}:443` })
    .on('connect', (_, socket) => get(socket)).end();";

/// Each client's name, and the command with which it fetches `$URL`.
const CLIENTS: [(&str, &str); 7] = [
    ("curl", "curl -sS -o /dev/null $URL"),
    ("git", "git ls-remote $URL"),
    ("goclient", "goclient get -verify $URL"),
    ("java", "java -Xshare:auto -XX:TieredStopAtLevel=1 $JAVA_PROXY Get $URL"),
    ("node", "node get.js $URL"),
    ("python3", "python3 -c 'import sys, urllib.request; urllib.request.urlopen(sys.argv[1]).read()' $URL"),
    ("wget", "wget -q -t 1 -O /dev/null $URL"),
];

fn node_with_clients() -> Node {
    let node = Node::start_with_inspection();
    node.add_java_store();
    compile_java_client(&node);
    node.write("/tmp/get.js", NODE_CLIENT);
    node
}

/// A script in which each client fetches the site in a unit of its own. It prints the names of those that fail.
fn every_client(proxy: Option<&str>) -> String {
    let mut script = format!("URL={SITE}/; JAVA_PROXY=\n");
    if let Some(proxy) = proxy {
        let port = proxy.rsplit(':').next().unwrap();
        script += &exports(proxy);
        script += &format!("JAVA_PROXY='-Dhttps.proxyHost=proxy.corp.example -Dhttps.proxyPort={port}'\n");
    }
    for (name, command) in CLIENTS {
        script += &format!("in_unit {name} {command} &>{name}.log || echo {name}\n");
    }
    script
}

fn exports(proxy: &str) -> String {
    format!("export https_proxy={proxy} no_proxy={WHOLE_LIST}\n")
}

/// The units of the processes that have a warning with this code.
fn accused(report: &Report, code: &str) -> Vec<String> {
    let findings =
        report.findings().iter().filter(|finding| finding["severity"] == "warning" && finding["code"] == code);
    let mut units: Vec<String> =
        findings.map(|finding| finding["process"]["unit"].as_str().unwrap().replace(".service", "")).collect();
    units.sort();
    units
}

#[track_caller]
fn assert_all_reject(watch: &Watch, version: Tls) {
    let names = CLIENTS.map(|(name, _)| name);
    assert_eq!(watch.output.lines().collect::<Vec<_>>(), names);
    assert_eq!(accused(&watch.report, "tls-rejected"), names, "{version:?}");
    assert_eq!(watch.report.verdicts().len(), names.len());
    for finding in watch.report.findings().iter().filter(|finding| finding["code"] == "tls-rejected") {
        assert_eq!(finding["basis"], "inferred");
        let names_issuer = finding["details"].to_string().contains("Example Corp Inspection CA");
        assert_eq!(names_issuer, matches!(version, Tls::V1_2), "{finding}");
    }
}

#[track_caller]
fn assert_nothing_found(watch: &Watch) {
    assert_eq!((watch.report.outcome(), watch.report.findings()), ("clean", &[][..]));
}

/// Watches one command, and returns its status and the report.
fn wrap(node: &Node, proxy: &str, command: &str) -> (i32, Report) {
    let flags = "-w trace.jsonl --force --format json -o report.json";
    let output = node.run(&format!("{}proxytrace {flags} -- {command}", exports(proxy)));
    println!("{}", node.run("proxytrace report trace.jsonl").stdout);
    (output.status, Report::parse(&node.read("/tmp/report.json")))
}

#[test]
fn every_client_is_seen_to_reject_an_unknown_authority() {
    let node = node_with_clients();
    for version in Tls::BOTH {
        assert_all_reject(&node.watch(&every_client(Some(version.inspecting_proxy()))), version);
        node.inspect_transparently(version);
        assert_all_reject(&node.watch(&every_client(None)), version);
    }
}

#[test]
fn every_client_is_healthy_once_it_trusts_the_authority() {
    let node = node_with_clients();
    node.sh(&format!("cp {CORPORATE_CA} /usr/local/share/ca-certificates/; update-ca-certificates"));
    for version in Tls::BOTH {
        node.inspect_transparently(version);
        let clients = every_client(None) + &every_client(Some(version.inspecting_proxy()));
        let watch = node.watch(&format!("export NODE_EXTRA_CA_CERTS={CORPORATE_CA}\n{clients}"));
        // The site is no repository, so git fails after its request.
        assert_eq!(watch.output, "git\ngit\n");
        assert_nothing_found(&watch);
    }
}

#[test]
fn a_rejection_is_resolved_once_the_authority_is_installed() {
    let node = Node::start_with_inspection();
    let script = format!(
        "{}curl -s {SITE}; curl -s {SITE}; sleep 1
         cp {CORPORATE_CA} /usr/local/share/ca-certificates/; update-ca-certificates &>/dev/null
         curl -s {SITE}",
        exports(INSPECTING)
    );
    let watch = node.watch(&script);
    assert_eq!((watch.output.as_str(), watch.report.outcome()), ("hello\n", "clean"));
    assert!(watch.says("resolved[tls-rejected]: curl aborts the TLS handshake"));
}

#[test]
fn a_reset_after_the_hello_is_a_cut_for_every_client() {
    let watch = node_with_clients().watch(&every_client(Some(RESETS_AFTER_HELLO)));
    assert_eq!(accused(&watch.report, "tunnel-cut"), CLIENTS.map(|(name, _)| name));
    assert!(watch.says("was reset during the TLS handshake") && watch.says("whether the proxy or the server cut it"));
}

#[test]
fn equal_sizes_point_to_a_limit() {
    let script = format!(
        "{}URL={SITE}/bytes/9000000
         in_unit http1 curl -s --http1.1 -o /dev/null $URL
         in_unit http2 curl -s --http2 --tls-max 1.2 -o /dev/null $URL
         in_unit http2 curl -s -o /dev/null {SITE}/bytes/1000
         in_unit go goclient get -verify $URL
         in_unit wget wget -q -t 1 -O /dev/null https://registry.k8s.io/stream/9000000",
        exports(RESETS_AFTER_2_MB)
    );
    let watch = Node::start_with_inspection().watch(&script);
    assert_eq!(accused(&watch.report, "tunnel-cut"), ["go", "http1", "http2", "wget"]);
    assert!(watch.says("in the middle of an answer") && watch.says("probe --download"));
}

#[test]
fn equal_idle_times_point_to_a_limit_and_a_closed_pool_is_healthy() {
    let script = format!(
        "{}for version in 1.1 2; do for tls in 1.2 1.3; do
             in_unit waits-$version-$tls curl -s --http$version --tls-max $tls {SITE}/wait/30s &
             in_unit pool curl -s --http$version --tls-max $tls --rate 8/m -o /dev/null -o /dev/null \
                 -w '%{{num_connects}}' https://www.example.com/{{a,b}} &
         done; done
         in_unit waits-go goclient get -verify {SITE}/wait/30s &>/dev/null &
         in_unit pool timeout 5 goclient hold -verify https://www.example.com >/dev/null &
         wait",
        exports(CLOSES_AFTER_4_QUIET_SECONDS)
    );
    let watch = Node::start_with_inspection().watch(&script);
    // Each second request found its pooled tunnel closed, and opened another.
    assert_eq!(watch.output, "11111111");
    let waiting = ["waits-1.1-1.2", "waits-1.1-1.3", "waits-2-1.2", "waits-2-1.3", "waits-go"];
    assert_eq!(accused(&watch.report, "tunnel-cut"), waiting);
    assert_eq!(watch.report.findings().len(), waiting.len());
    assert!(watch.says("while a request waited for its answer") && watch.says("probe --idle"));
}

#[test]
fn a_command_that_is_refused_inside_tls_is_inconclusive() {
    let node = Node::start_with_inspection();
    node.sh(&format!("cp {CORPORATE_CA} /usr/local/share/ca-certificates/; update-ca-certificates"));
    let upgrade = "curl -s -m 1 -o /dev/null -w %{http_code} -H Connection:upgrade -H Upgrade:websocket";
    for (proxy, command) in [
        (INSPECTING, "curl -sf https://denied.outside.example/".to_owned()),
        (INSPECTING_TLS_1_2, "wget -q https://denied.outside.example/".to_owned()),
        (LIMITING, format!("curl -sf -o /dev/null {SITE}/bytes/3000000")),
        (LIMITING, format!("sh -c '{upgrade} {SITE}/exec | grep 101'")),
    ] {
        let (status, report) = wrap(&node, proxy, &command);
        assert_ne!(status, 0, "{command}");
        assert_eq!((report.outcome(), report.gaps()), ("inconclusive", vec!["failed-command"]), "{command}");
        assert!(report.0["nodes"][0]["gaps"].to_string().contains(".outside.example/` with the path that failed"));
        assert!(node.sh("proxytrace report --hosts trace.jsonl").contains("1 undecided"));
    }
    let (status, report) = wrap(&node, LIMITING, &format!("curl -sf -o /dev/null {SITE}/bytes/1000"));
    assert_eq!((status, report.outcome()), (0, "clean"));
    assert!(node.sh("proxytrace report --hosts trace.jsonl").contains("1 allowed"));
}

#[test]
fn healthy_tunnels_get_nothing_under_load() {
    let node = Node::start_with_inspection();
    node.sh(&format!("cp {CORPORATE_CA} /usr/local/share/ca-certificates/; update-ca-certificates"));
    let script = format!(
        "for proxy in $PROXY {INSPECTING} {INSPECTING_TLS_1_2}; do
             export https_proxy=$proxy no_proxy={WHOLE_LIST}
             in_unit busy curl --no-progress-meter -Z --parallel-max 16 --http1.1 -H Connection:close '{SITE}/bytes/[20001-20060]' >/dev/null &
             in_unit multiplexed curl --no-progress-meter -Z --parallel-immediate --parallel-max 16 '{SITE}/stream/[90001-90040]' >/dev/null &
             in_unit pool goclient get -verify {SITE}/bytes/{{3000000,10,0}} {SITE}/status/204 >/dev/null &
             in_unit cancelled goclient get -verify -timeout 2s {SITE}/stream/90000000000 &>/dev/null &
             in_unit interrupted curl -s {SITE}/stream/90000000000 | head -c 3000000 >/dev/null &
         done
         wait"
    );
    let watch = node.watch(&script);
    assert_eq!(watch.output, "");
    assert_nothing_found(&watch);
    assert!(watch.events("connection").iter().filter(|event| event["course"].is_object()).count() > 200);
}

#[test]
fn a_long_trace_has_few_healthy_ends_and_still_shows_a_cut() {
    let script = format!(
        "{}curl -s --http1.1 -H Connection:close '{SITE}/bytes/[1-700]' {SITE}/bytes/9000000 >/dev/null",
        exports(RESETS_AFTER_2_MB)
    );
    let watch = Node::start_with_inspection().watch(&script);
    assert_eq!(watch.report.only("warning tunnel-cut - curl")["count"], 1);
    assert_eq!(watch.report.total("connections"), 701);
    assert!(watch.trace.matches("\"course\"").count() < 550);
}

#[test]
fn apt_is_seen_to_reject_although_it_only_says_goodbye() {
    let node = Node::start_with_inspection();
    node.write("/etc/apt/sources.list", format!("deb {SITE}/ stable main\n"));
    node.sh("mkdir -p /etc/apt/{apt.conf.d,preferences.d} /var/{lib/{apt/lists/partial,dpkg},cache/apt}
        touch /var/lib/dpkg/status");
    for version in Tls::BOTH {
        let units = ["one", "three", "two"];
        let updates = units.map(|unit| format!("in_unit {unit} apt-get -o Acquire::Retries=0 update\n")).concat();
        let watch = node.watch(&(exports(version.inspecting_proxy()) + &updates));
        assert_eq!(accused(&watch.report, "tls-rejected"), units, "{version:?}");
    }
}

#[test]
fn only_a_like_run_or_a_new_store_ends_a_rejection() {
    let node = Node::start_with_inspection();
    let outcome_after = |next: &str| {
        let watch = node.watch(&format!("{}curl -s {SITE}; sleep 0.7; {next} {SITE}/wait/100ms", exports(INSPECTING)));
        watch.report.outcome().to_owned()
    };
    assert_eq!(outcome_after("curl -sk"), "faults");
    assert_eq!(outcome_after(&format!("curl -s --cacert {CORPORATE_CA}")), "faults");
    assert_eq!(outcome_after("curl -s -x $PROXY"), "faults");
    let install = format!("cp {CORPORATE_CA} /usr/local/share/ca-certificates/; update-ca-certificates");
    assert_eq!(outcome_after(&format!("{install}; curl -v")), "clean");
}
