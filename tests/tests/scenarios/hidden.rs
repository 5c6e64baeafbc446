//! Failures that a success, a mesh or a filter could hide.

use proxytrace_lab::{Node, Watch};
use serde_json::{Value, json};

use crate::files::*;

const RANGES: &str = "--service-cidr 10.96.0.0/12 --pod-cidr 10.244.0.0/16";

fn gap_names(watch: &Watch) -> &Value {
    &watch.report.0["nodes"][0]["gap_names"]
}

#[test]
fn loopback_in_the_other_family_does_not_excuse_a_dropped_dial_to_a_service() {
    let node = Node::start();
    node.sh("drop ip daddr 10.96.0.9
         socat 'TCP6-LISTEN:8443,bind=[::1],fork' SYSTEM:true &>/dev/null & await bash -c ': </dev/tcp/::1/8443'");
    let watch = node.watch_with(RANGES, "in_pod shop/cart curl -sm 0.3 http://10.96.0.9:8443 'http://[::1]:8443'");
    assert!(watch.outcomes().contains(&"[::1]:8443 connected".to_owned()));
    assert_eq!(watch.report.only("warning not-the-proxy - curl")["targets"], json!(["10.96.0.9:8443"]));
}

#[test]
fn a_request_for_something_that_is_no_host_is_a_finding() {
    let node = Node::start();
    node.sh("odd fake_proxy 8131 503 &>/dev/null & await bash -c ': </dev/tcp/127.0.0.1/8131'");
    for proxy in [PROXY, "http://127.0.0.1:8131"] {
        let script = format!(
            "export HTTPS_PROXY={proxy}; for target in svc:CANARY a:b:CANARY; do odd tunnel {proxy} \"$target\"; done"
        );
        let watch = node.watch(&script);
        let finding = watch.report.only("warning unexplained-failure - python3");
        assert!(finding["count"] == 2 && finding["fix"].is_null() && !watch.trace.contains("CANARY"), "{finding}");
        assert_eq!((watch.status, gap_names(&watch)), (3, &json!(["unexplained-failure"])));
        assert_eq!(node.run("proxytrace report --allow unexplained-failure trace.jsonl").status, 0);
    }
}

#[test]
fn one_port_of_the_proxy_is_dead_and_the_other_works() {
    let watch = Node::start().watch(
        "HTTP_PROXY=$PROXY HTTPS_PROXY=http://proxy.corp.example:3130 goclient get https://k8s.gcr.io http://www.example.com",
    );
    assert_eq!(watch.report.only("error proxy-unreachable - goclient")["proxy"], "proxy.corp.example:3130");
}

#[test]
fn a_socks_proxy_that_only_a_flag_names_refuses() {
    let watch = Node::start().watch("curl -s -x socks5h://10.20.0.2:1080 https://203.0.113.10:444");
    watch.report.only("warning proxy-refused - curl");
}

/// A proxy on loopback that gives these heads in turn on each connection, as a filter that marks no page does.
fn start_filter(node: &Node, heads: &[&str]) {
    let answer = |head| format!("await_request; printf 'HTTP/1.1 {head}\\r\\nContent-Length: 0\\r\\n\\r\\n'\n");
    let answers: String = heads.iter().map(answer).collect();
    node.write(
        "/tmp/filter.sh",
        format!("await_request() {{ while read -r line && ((${{#line}} > 1)); do :; done; }}\n{answers}"),
    );
    node.sh(
        "socat TCP-LISTEN:8131,fork 'EXEC:bash filter.sh' &>/dev/null & await bash -c ': </dev/tcp/127.0.0.1/8131'",
    );
}

const TWO_PAGES: &str = "http_proxy=http://127.0.0.1:8131 curl -s http://mirror.example.com/{a,b}";

#[test]
fn a_filter_answers_every_plain_request() {
    for head in ["403 Forbidden", "302 Found\\r\\nLocation: http://login.corp.test/"] {
        let node = Node::start();
        start_filter(&node, &[head, head]);
        let watch = node.watch(TWO_PAGES);
        assert_eq!((watch.status, gap_names(&watch)), (3, &json!(["unclear-answers"])));
        assert!(watch.says(&format!("every plain HTTP request of curl got a status such as {}", &head[..3])));
    }
}

#[test]
fn an_origin_forbids_one_page_or_redirects_within_its_site() {
    for heads in [["403 Forbidden", "200 OK"], ["302 Found\\r\\nLocation: https://mirror.example.com/"; 2]] {
        let node = Node::start();
        start_filter(&node, &heads);
        assert_eq!(node.watch(TWO_PAGES).report.outcome(), "clean");
    }
}

#[test]
fn a_firewall_accepts_the_dial_and_cuts_the_handshake() {
    let node = Node::start();
    node.write(PROFILE, profile(WHOLE_LIST));
    node.outside(
        "socat TCP-LISTEN:443,bind=203.0.113.20,fork 'SYSTEM:head -c 1 >/dev/null' &>/dev/null &
         nft insert rule inet firewall input ip daddr 203.0.113.20 accept
         until (: </dev/tcp/203.0.113.20/443) 2>/dev/null; do sleep 0.02; done",
    );
    let watch = node.watch("in_pod shop/cart goclient get https://203.0.113.20");
    watch.report.only("warning external-direct missing-setting goclient");
    assert!(watch.says("1 direct TLS hello to 203.0.113.20:443, closed without an answer"));
}

#[test]
fn the_node_rewrites_the_proxys_service_to_a_dead_pod() {
    let node = Node::start();
    node.sh("drop ip daddr 10.244.1.7; keep odd rewrite_dials 10.96.30.30 10.244.1.7");
    let script = "HTTPS_PROXY=http://10.96.30.30:3128 in_pod shop/web goclient get -timeout 300ms https://k8s.gcr.io";
    let watch = node.watch_with(RANGES, script);
    assert_eq!(watch.outcomes(), ["10.244.1.7:3128 blocked"]);
    assert_eq!(watch.report.only("error proxy-unreachable - goclient")["proxy"], "10.96.30.30:3128");
}

#[test]
fn a_mesh_on_the_node_dials_for_a_pod_that_lacks_the_proxy() {
    let node = Node::start();
    node.write(PROFILE, profile(WHOLE_LIST));
    // As in Istio's ambient mode, the mesh has a pod of its own, and listens and dials in the other's network.
    node.sh(
        "ln -s /run /var/run; ip netns add pod; ip link add cni0 up type veth peer name eth0 netns pod; ip address add 10.244.0.1/24 dev cni0
         printf '%s\\n' 'link set lo up' 'link set eth0 up' 'address add 10.244.0.5/24 dev eth0' \
             'route add default via 10.244.0.1' | ip -netns pod -batch -
         nsenter --net=/run/netns/pod nft 'add table ip mesh; add chain ip mesh out { type nat hook output priority -100; }
             add rule ip mesh out meta skgid != 1337 meta l4proto tcp redirect to 15001'
         cp $(command -v socat) /usr/local/bin/ztunnel
         in_pod istio-system/ztunnel-q7b2z nsenter --net=/run/netns/pod setpriv --regid 1337 --clear-groups \
             ztunnel TCP-LISTEN:15001,fork TCP:203.0.113.10:80,connect-timeout=0.3 &>/dev/null &
         await nsenter --net=/run/netns/pod grep -q :3A99 /proc/net/tcp",
    );
    let watch = node.watch(
        "go_as web; CONTAINER=web in_pod shop/web-6d5f8c7b9d-x2k4q nsenter --net=/run/netns/pod web get http://203.0.113.10",
    );
    watch.report.only("warning external-direct missing-setting web");
    assert!(watch.says("ztunnel dialled for this pod") && !watch.report.0["plan"].to_string().contains("ztunnel"));
}

#[test]
fn squids_refusal_of_an_ftp_url_is_seen() {
    let watch = Node::start().watch("ftp_proxy=http://proxy.corp.example:3129 curl -s ftp://www.example.com/");
    let [finding] = watch.report.findings() else { panic!("{}", watch.text) };
    assert!(finding["code"] == "proxy-auth" && watch.says("www.example.com:21"), "{}", watch.text);
}
