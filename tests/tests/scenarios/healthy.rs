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

/// Relays port 9 of the proxy's address to `port`, and holds each connection back first.
fn start_slow_proxy(node: &Node, port: u16, seconds: f32) {
    node.outside(&format!(
        r"socat TCP-LISTEN:9,bind=10.20.0.2,fork 'SYSTEM:sleep {seconds}; exec socat - TCP\:10.20.0.2\:{port}' >/dev/null 2>&1 &
          until (: </dev/tcp/10.20.0.2/9) 2>/dev/null; do sleep 0.02; done"
    ));
}

#[test]
fn a_proxy_of_any_kind_is_slow() {
    for (scheme, port) in [("socks5h", 1080), ("http", 3128)] {
        let node = node();
        start_slow_proxy(&node, port, 4.0);
        let watch =
            assert_healthy(&node, &format!("https_proxy={scheme}://10.20.0.2:9 curl -sSk https://203.0.113.10"));
        assert_eq!((watch.report.findings().len(), watch.report.outcome()), (0, "clean"));
        assert!(!watch.text.contains("note["));
    }
}

#[test]
fn a_client_cancels_before_the_proxy_answers() {
    for (scheme, port) in [("socks5h", 1080), ("http", 3128)] {
        let node = node();
        start_slow_proxy(&node, port, 0.3);
        let script = format!(
            "export https_proxy={scheme}://10.20.0.2:9
             curl -sk https://203.0.113.10; curl -skm 0.1 https://k8s.gcr.io; sleep 1"
        );
        assert!(assert_healthy(&node, &script).report.findings().is_empty());
    }
}

#[test]
fn a_sidecar_or_a_gateway_takes_the_connection() {
    let script = "serve 10.96.0.9; printf 'HTTP/1.1 200 OK\\r\\n\\r\\n' >reply
         socat TCP-LISTEN:15001,fork SYSTEM:'read line; cat reply' >/dev/null 2>&1 & await bash -c ': </dev/tcp/127.0.0.1/15001'
         in_pod shop/cart python3 -S /run/odd_clients.py tunnel 10.96.0.9:15001 orders.shop.svc:443
         in_pod shop/cart env -i python3 -S /run/odd_clients.py tunnel 127.0.0.1:15001 k8s.gcr.io:443";
    assert_healthy(&node(), script);
}

#[test]
fn rke2_installs_the_units_of_both_roles() {
    for role in ["server", "agent"] {
        let node = Node::start();
        for unit in ["server", "agent"] {
            let text = format!("[Service]\nEnvironmentFile=-/etc/default/%N\nExecStart=/usr/local/bin/rke2 {unit}\n");
            node.write(&format!("/etc/systemd/system/rke2-{unit}.service"), text);
        }
        let variables =
            format!("HTTPS_PROXY={PROXY}\nNO_PROXY=127.0.0.0/8,10.0.0.0/8,192.168.0.0/16,.svc,.cluster.local\n");
        node.write(&format!("/etc/default/rke2-{role}"), variables);
        node.audit("").assert_healthy();
        let pull =
            format!("go_as rke2; in_unit rke2-{role} env $(cat /etc/default/rke2-{role}) rke2 get https://k8s.gcr.io");
        node.watch(&pull).report.assert_healthy();
    }
}

#[test]
fn a_command_prints_the_list() {
    let node = Node::start();
    node.write(PROFILE, profile(&format!("$(echo {WHOLE_LIST})")));
    assert_healthy(&node, "serve 10.96.0.1; goclient get https://10.96.0.1 https://k8s.gcr.io");
}

#[test]
fn a_tunnel_goes_to_a_peer_that_no_setting_names() {
    assert_healthy(
        &node(),
        "printf 'HTTP/1.1 200 OK\\r\\n\\r\\n' >reply; socat TCP-LISTEN:8131,fork SYSTEM:'read line; cat reply; cat >/dev/null' >/dev/null 2>&1 & await odd tunnel 127.0.0.1:8131 10.96.0.9:443",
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
