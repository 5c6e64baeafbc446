//! Nodes on which something looks wrong, and nothing is.

use proxytrace_lab::Node;

use crate::files::*;

#[track_caller]
fn assert_healthy(node: &Node, script: &str) -> proxytrace_lab::Watch {
    let watch = node.watch_with("--strict", &format!(". {PROFILE}\n{script}"));
    watch.report.assert_healthy();
    assert!(watch.report.total("connections") > 0 && watch.status == 0);
    assert!(
        !watch.text.contains("error[") && !watch.text.contains("warning["),
        "a finding was shown, and then withdrawn"
    );
    watch
}

fn node() -> Node {
    let node = Node::start();
    node.write(PROFILE, profile(WHOLE_LIST));
    node
}

#[test]
fn kubeadm_polls_ports_before_they_listen() {
    let polls = "http://127.0.0.1:10248 http://127.0.0.1:10257 http://127.0.0.1:2379 https://192.168.50.10:6443";
    let script = format!(
        "go_as kubeadm; for _ in 1 2 3 4; do kubeadm get {polls}; sleep 0.4; done
         for port in 10248 10257 2379; do socat TCP-LISTEN:$port,fork,reuseaddr TCP:192.168.50.10:80 >/dev/null 2>&1 & done
         serve 192.168.50.10; await kubeadm get {polls}"
    );
    assert_healthy(&node(), &script);
}

#[test]
fn half_of_happy_eyeballs_loses() {
    let script = "socat TCP4-LISTEN:3128,fork,bind=127.0.0.1 TCP:10.20.0.2:3128 >/dev/null 2>&1 & await bash -c ': </dev/tcp/127.0.0.1/3128'
         for proxy in dual.corp.example localhost; do
             export https_proxy=http://$proxy:3128; curl -6sk https://k8s.gcr.io; curl -sk https://k8s.gcr.io; goclient get https://k8s.gcr.io
         done";
    let watch = assert_healthy(&node(), script);
    assert!(
        watch.outcomes().contains(&"[::1]:3128 refused".to_owned())
            && watch.outcomes().contains(&"[2001:db8::2]:3128 no-route".to_owned())
    );
}

#[test]
fn search_lists_and_forwarders_meet_nxdomain() {
    let node = node();
    node.write(
        "/etc/resolv.conf",
        "nameserver 127.0.0.53\nsearch default.svc.cluster.local svc.cluster.local corp.test\noptions ndots:5\n",
    );
    node.sh("dnsmasq -C /dev/null --pid-file= --no-resolv --server=10.20.0.53 --listen-address=127.0.0.53 --bind-interfaces");
    let watch =
        assert_healthy(&node, "go_as containerd; containerd get https://k8s.gcr.io; curl -sk https://k8s.gcr.io");
    assert!(watch.trace.contains(r#""name":"proxy.corp.example.corp.test""#));
}

#[test]
fn a_proxy_on_the_node_dials_direct() {
    let script = "(unset http_proxy https_proxy; microsocks -i 127.0.0.1 -p 1080 >/dev/null 2>&1 &); await bash -c ': </dev/tcp/127.0.0.1/1080'
         export http_proxy=socks5h://127.0.0.1:1080; curl -so /dev/null http://proxy.example.com:3128
         curl -sk --noproxy '' -x socks5h://127.0.0.1:1080 https://203.0.113.11";
    let watch = node().watch(&format!(". {PROFILE}; {script}"));
    // The client's own failure is real; the proxy's dial for it is not a second one.
    assert!(watch.report.findings().iter().all(|finding| finding["process"]["name"] != "microsocks"));
    assert!(watch.outcomes().contains(&"203.0.113.11:443 refused".to_owned()));
    assert_healthy(&node(), script.rsplit_once('\n').unwrap().0);
}

#[test]
fn a_challenge_comes_before_the_login() {
    let script = "export https_proxy=http://proxy.corp.example:3129; for _ in 1 2; do curl -sk --proxy-anyauth -U 'alice:right horse' https://k8s.gcr.io; done";
    assert!(assert_healthy(&node(), script).trace.contains("auth-required"));
}

#[test]
fn a_tunnel_goes_to_a_peer_that_no_setting_names() {
    assert_healthy(
        &node(),
        "printf 'HTTP/1.1 200 OK\\r\\n\\r\\n' >reply; socat TCP-LISTEN:8131,fork SYSTEM:'read line; cat reply' >/dev/null 2>&1 & await odd tunnel 127.0.0.1:8131 10.96.0.9:443",
    );
}

#[test]
fn a_registry_with_one_label_is_proxied_on_purpose() {
    let watch = assert_healthy(&node(), "go_as containerd; containerd get https://registry/v2/");
    assert_eq!(watch.report.findings()[0]["severity"], "note");
}

#[test]
fn the_origin_itself_is_unavailable() {
    assert_eq!(
        assert_healthy(&node(), "goclient get http://www.example.com/unavailable 2>/dev/null").output,
        "503 Service Unavailable\n"
    );
}

#[test]
fn an_air_gapped_node_checks_for_updates() {
    let node = Node::start();
    node.write(PROFILE, "");
    assert_healthy(
        &node,
        "go_as containerd; containerd get -timeout 1s https://k8s.gcr.io; curl -s https://updates.missing.example https://203.0.113.11",
    );
}

#[test]
fn a_client_is_set_up_right() {
    assert_healthy(
        &node(),
        "serve 10.96.0.1; curl -sk https://10.96.0.1 https://k8s.gcr.io; goclient get https://10.96.0.1 https://k8s.gcr.io",
    );
}

#[test]
fn seeing_nothing_is_not_called_healthy() {
    assert!(Node::start().watch("").text.contains("no connections were seen"));
}
