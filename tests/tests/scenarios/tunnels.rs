//! Connections that end abruptly, or carry nothing, on a healthy node.

mod courses;

use proxytrace_lab::{Node, Watch};

use crate::files::*;

#[track_caller]
fn assert_clean(node: &Node, script: &str) -> Watch {
    node.write(PROFILE, profile(WHOLE_LIST));
    let watch = node.watch_with("--strict", &format!(". {PROFILE}\n{script}"));
    assert_eq!((watch.report.outcome(), watch.report.findings().len()), ("clean", 0));
    watch
}

/// Runs a server beside the proxy, on port 4443, which the proxy's own dials to port 443 then reach.
fn node_with_origin(server: &str) -> Node {
    let node = Node::start();
    make_certificates(&node);
    node.outside(&format!(
        "cd /dev/shm; cat >own.pem <<END\n{}END
         {server} &>/dev/null &
         nft 'add table ip tls; add chain ip tls out {{ type nat hook output priority -100; }}; add rule ip tls out tcp dport 443 redirect to 4443'
         until (: </dev/tcp/127.0.0.1/4443) 2>/dev/null; do sleep 0.02; done",
        node.sh("cat own.key own.crt")
    ));
    node
}

#[test]
fn the_proxy_closes_pooled_tunnels() {
    let node = node_with_origin("(./origin webhook own.pem own.pem & socat TCP-LISTEN:4443,fork TCP:127.0.0.1:8443)");
    node.outside(
        "socat -T 0.5 TCP-LISTEN:9,bind=10.20.0.2,fork TCP:10.20.0.2:3128 &>/dev/null &
         until (: </dev/tcp/10.20.0.2/9 && : </dev/tcp/127.0.0.1/8443) 2>/dev/null; do sleep 0.02; done",
    );
    // Each second request finds its pooled tunnel closed, and opens another.
    let script = "for version in 1.1 2; do
             https_proxy=http://10.20.0.2:9 curl -s --http$version --rate 1/s -o /dev/null -o /dev/null \
                 -w '%{http_version} %{num_connects}\\n' https://registry.k8s.io/{a,b} --cacert ca.crt
         done";
    assert_eq!(assert_clean(&node, script).output, "1.1 1\n1.1 1\n2 1\n2 1\n");
}

#[test]
fn a_pull_is_cancelled() {
    let node = node_with_origin(
        "printf 'HTTP/1.1 200 OK\\r\\n\\r\\n' >head; socat OPENSSL-LISTEN:4443,cert=own.pem,verify=0,fork 'SYSTEM:cat head /dev/zero'",
    );
    let watch =
        assert_clean(&node, "go_as containerd; in_unit containerd containerd get -timeout 1s https://registry.k8s.io");
    assert_eq!(watch.outcomes(), ["registry.k8s.io:443 served"]);
}

#[test]
fn a_client_opens_spare_connections() {
    let watch = assert_clean(&Node::start(), "odd dial 10.20.0.2 3128; odd tunnel $PROXY k8s.gcr.io:443");
    assert_eq!(watch.outcomes(), ["10.20.0.2:3128 connected", "k8s.gcr.io:443 served"]);
}

#[test]
fn a_health_check_opens_tls_and_closes_it() {
    let script =
        "serve 10.96.0.9; for options in '-proxy 10.20.0.2:3128 -connect k8s.gcr.io:443' '-connect 10.96.0.9:443'; do
             openssl s_client -brief $options </dev/null 2>&1 | grep -c 'CONNECTION ESTABLISHED'
         done";
    let node = Node::start();
    node.write(PROFILE, profile(WHOLE_LIST));
    let watch = node.watch_with("--strict", &format!(". {PROFILE}\n{script}"));
    assert_eq!((watch.output.as_str(), watch.report.outcome()), ("1\n1\n", "clean"));
    let [note] = watch.report.findings() else { panic!("the check through the proxy has no note of its own") };
    assert!(note["severity"] == "note" && watch.says("proxytrace probe https://k8s.gcr.io/"));
}

#[test]
fn everyone_trusts_an_inspecting_proxy() {
    let node = node_with_origin("socat OPENSSL-LISTEN:4443,cert=own.pem,verify=0,fork TCP:203.0.113.10:80");
    let script = "curl -sS https://registry.k8s.io; goclient get -verify https://registry.k8s.io";
    assert_eq!(assert_clean(&node, script).output, "hello\n200 OK\n");
}
