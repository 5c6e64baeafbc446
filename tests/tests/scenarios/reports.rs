//! Public bug reports, each rebuilt from the files and the process that such a node would have.
//!
//! `data/reports.jsonl` has each one's source, variables and target. Where the real library is
//! not in the lab, `$TUNNEL` sends the request that the report shows it sending.

use proxytrace_lab::{Node, Report};
use serde_json::Value;

use crate::files::*;

/// `$VARIABLES` and `$TARGET` are the report's. Also returns whether a finding has the report's label.
fn diagnose(id: &str, prepare: impl FnOnce(&Node, &[(&str, &str)]), script: &str) -> (Report, bool) {
    let mut all =
        include_str!("../../data/reports.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let source = all.find(|report| report["id"] == id.replace('_', "-")).unwrap();
    let variables: Vec<(&str, &str)> = source["env"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str().unwrap()))
        .collect();
    let node = Node::start();
    // Squid stands at whatever address and port the report names.
    node.outside("for address in 10.0.0.50 172.17.0.1; do ip address add $address dev lo; done
         for port in 80 433 8080 9080; do socat TCP-LISTEN:$port,bind=10.20.0.2,fork TCP:10.20.0.2:3128 >/dev/null 2>&1 & done; sleep 0.1");
    prepare(&node, &variables);
    let words: Vec<_> =
        variables.iter().map(|(name, value)| proxytrace::text::shell_word(&format!("{name}={value}"))).collect();
    let script = script
        .replace("$VARIABLES", &format!("env {}", words.join(" ")))
        .replace("$TARGET", source["target"].as_str().unwrap_or_default());
    let report = node.watch(&script.replace("$TUNNEL", "python3 -S /run/odd_clients.py tunnel")).report;
    let expected = &source["expected_verdict"];
    let is_right =
        report.findings().iter().any(|finding| finding["code"] == *expected || finding["cause"] == *expected);
    (report, is_right)
}

macro_rules! diagnosed {
    ($($id:ident: $verdict:literal, $prepare:expr, $script:literal;)*) => {$(
        #[test]
        fn $id() {
            let (report, is_right) = diagnose(stringify!($id), $prepare, $script);
            let first = report.findings().first().expect("no finding");
            assert_eq!(["severity", "code", "cause"].map(|field| first[field].as_str().unwrap_or("-")).join(" "), $verdict);
            assert!(is_right, "the report's own label differs");
        }
    )*};
}

fn nothing(_: &Node, _: &[(&str, &str)]) {}

fn assignments(variables: &[(&str, &str)]) -> String {
    variables.iter().map(|(name, value)| format!("{name}='{value}'\n")).collect()
}

fn k3s(node: &Node, variables: &[(&str, &str)]) {
    node.write("/etc/systemd/system/k3s.service.env", assignments(variables));
    node.sh("go_as k3s-server containerd");
}

fn containerd(node: &Node, variables: &[(&str, &str)]) {
    node.write(DROP_IN, drop_in(variables));
    node.sh("go_as containerd calico");
}

fn api_server(node: &Node, variables: &[(&str, &str)]) {
    write_manifest(node, "kube-apiserver", &[], variables);
    node.sh("go_as kube-apiserver");
}

diagnosed! {
    node_client_no_cidr: "error internal-via-proxy client-quirk", nothing,
        "in_pod app/node $VARIABLES KUBERNETES_SERVICE_HOST=10.96.0.1 $TUNNEL $PROXY $TARGET";
    kubelet_probe_default_environment: "error internal-via-proxy missing-setting", |node, _| {
        node.write("/etc/systemd/system.conf", format!("[Manager]\nDefaultEnvironment=http_proxy={PROXY}\n"));
        node.write("/run/flannel/subnet.env", "FLANNEL_NETWORK=10.254.0.0/16\n");
    }, "go_as kubelet; in_unit kubelet $VARIABLES kubelet get http://$TARGET";
    kubectl_attach_spdy_no_cidr: "error internal-via-proxy client-quirk", nothing, "$VARIABLES $TUNNEL $PROXY $TARGET";
    apt_407_in_kind_node: "error proxy-auth missing-setting", |node, _| {
        node.outside("nft 'add table ip relay; add chain ip relay in { type nat hook prerouting priority -100; }
                           add rule ip relay in ip daddr 172.17.0.1 tcp dport 3128 dnat to 10.20.0.2:3129'");
    }, "$VARIABLES curl -so /dev/null -A 'Debian APT-HTTP/1.3' http://$TARGET";
    metadata_answered_by_proxy_host: "error internal-via-proxy missing-setting",
        |node, _| node.outside("ip address add 169.254.169.254 dev lo; /dev/shm/origin serve 169.254.169.254 >/dev/null 2>&1 &"),
        "$VARIABLES python3 -c 'import urllib.request as r; r.urlopen(\"http://$TARGET\")'";
    curl_ipv6_cidr_ignored: "error internal-via-proxy client-quirk", nothing, "$VARIABLES $TUNNEL $PROXY '$TARGET'";
    calico_cni_inherits_containerd_env: "error internal-via-proxy missing-setting", |node, variables| {
        containerd(node, variables);
        node.write("/etc/cni/net.d/calico-kubeconfig", "clusters:\n- cluster:\n    server: https://[172.20.0.1]:443\n");
    }, "in_unit containerd $VARIABLES containerd run calico get https://$TARGET";
    k3s_logs_node_ip_missing: "error internal-via-proxy missing-setting", k3s, "in_unit k3s $VARIABLES k3s-server get https://$TARGET";
    k3s_containerd_no_proxy_lost: "warning internal-via-proxy shadowed-setting", |node, _| {
        k3s(node, &[("CONTAINERD_HTTPS_PROXY", PROXY), ("CONTAINERD_NO_PROXY", ".docker.io")]);
    }, "sleep 0.1; in_unit k3s $VARIABLES HTTPS_PROXY=$PROXY k3s-server run containerd get https://$TARGET";
    trailing_dot_name: "error internal-via-proxy client-quirk", nothing, "in_pod flux-system/kustomize $VARIABLES goclient get http://$TARGET";
    fabric8_one_digit_prefix: "error internal-via-proxy client-quirk", nothing,
        "in_pod app/operator $VARIABLES KUBERNETES_SERVICE_HOST=10.0.100.1 $TUNNEL proxy.corp.example:433 $TARGET";
    fabric8_proxy_url_without_port: "note malformed-setting malformed-setting", nothing,
        "cp /bin/sleep /usr/local/bin/java; in_pod app/keycloak $VARIABLES java 0.1";
    quotes_inside_no_proxy: "error internal-via-proxy malformed-setting", nothing, "$VARIABLES goclient get http://$TARGET";
    proxy_inside_docker_bridge_range: "error proxy-unreachable -",
        |node, _| _ = node.sh("ip link add docker0 type veth peer name stub; ip address add 172.17.0.1/16 dev docker0; ip link set docker0 up; ip link set stub up"),
        "go_as dockerd; in_unit docker $VARIABLES dockerd get -timeout 4s https://$TARGET";
    tls_intercepting_proxy: "warning tls-rejected -", nothing, "go_as dockerd; in_unit docker $VARIABLES dockerd get -verify https://$TARGET";
    k3s_etcd_peers_via_proxy: "error internal-via-proxy missing-setting", k3s, "in_unit k3s $VARIABLES k3s-server get https://$TARGET";
    kubelet_dialled_by_hostname: "error internal-via-proxy missing-setting", k3s, "in_unit k3s $VARIABLES k3s-server get https://$TARGET";
    static_pod_keeps_old_list: "error internal-via-proxy stale-setting", |node, variables| {
        api_server(node, variables);
        node.sh(&format!("touch -d yesterday {API_SERVER}"));
        node.write(PROFILE, profile("localhost,.svc,.svc.cluster.local,.0,.1,.2,.10,.255"));
    }, "in_pod kube-system/kube-apiserver-node1 $VARIABLES kube-apiserver get https://$TARGET";
    sudo_drops_proxy: "error external-direct missing-setting", nothing,
        "HTTP_PROXY=$PROXY curl -sk https://203.0.113.11; go_as dockerd; in_unit docker dockerd get -timeout 1s https://$TARGET";
    proxy_on_wrong_runtime: "error external-direct missing-setting",
        |node, _| node.write("/etc/systemd/system/docker.service.d/http-proxy.conf", drop_in(&[("HTTPS_PROXY", PROXY)])),
        "go_as containerd; in_unit containerd containerd get -timeout 1s https://$TARGET";
    old_curl_no_cidr_rancher_agent: "error internal-via-proxy client-quirk", nothing, "$VARIABLES curl -s --noproxy '' -A curl/7.68.0 https://$TARGET";
    service_dot_namespace_name: "error internal-via-proxy missing-setting", nothing, "in_pod fleet/agent $VARIABLES goclient get https://$TARGET";
    pod_does_not_inherit_node_proxy: "warning external-direct missing-setting",
        |node, _| node.write("/etc/environment", format!("HTTP_PROXY={PROXY}\n")), "in_pod default/shell curl -sm 1 http://$TARGET";
    python_client_discards_no_proxy: "error internal-via-proxy client-quirk", nothing, "$VARIABLES $TUNNEL $PROXY $TARGET";
    k0s_quotes_inside_proxy_url: "warning proxy-unreachable malformed-setting",
        |node, _| node.write("/etc/systemd/system/k0sworker.service.d/k0sctl.conf", "[Service]\nEnvironment='CONTAINERD_HTTPS_PROXY=\"http://proxy.corp.example:8080\"'\n"),
        "go_as k0s containerd; in_unit k0sworker k0s run $VARIABLES containerd get https://$TARGET";
    kubespray_list_of_characters: "error internal-via-proxy malformed-setting", |node, variables| {
        containerd(node, variables);
        node.write("/etc/kubernetes/kubeadm-config.yaml", "networking:\n  serviceSubnet: 10.233.0.0/18\n");
    }, "in_unit containerd $VARIABLES containerd run calico get https://$TARGET";
    proxy_name_does_not_resolve: "error proxy-unreachable -", nothing, "go_as kubectl; $VARIABLES kubectl get https://$TARGET";
    innocent_swap_stops_kubelet: "warning not-the-proxy -", nothing, "go_as kubeadm; $VARIABLES kubeadm get http://$TARGET";
    innocent_k3d_bridge_blocked: "warning not-the-proxy -",
        |node, _| node.outside("ip address add 172.22.0.2 dev lo; nft add rule inet firewall input ip daddr 172.22.0.2 reject with icmp host-unreachable"),
        "$VARIABLES socat /dev/null TCP:$TARGET";
    innocent_vm_dns_refused: "warning not-the-proxy -", |node, _| node.write("/etc/resolv.conf", "nameserver 192.168.50.1\n"),
        "go_as dockerd; in_unit docker dockerd get https://$TARGET";
    proxy_url_without_scheme: "note malformed-setting malformed-setting", nothing, "$VARIABLES python3 -c pass";
    api_name_listed_but_ip_dialled: "error internal-via-proxy missing-setting", nothing,
        "in_pod cert-manager/controller $VARIABLES KUBERNETES_SERVICE_HOST=10.43.0.1 goclient get https://$TARGET";
    metrics_server_pod_range_missing: "error internal-via-proxy missing-setting", |node, variables| {
        api_server(node, variables);
        write_manifest(node, "kube-controller-manager", &["--cluster-cidr=10.233.64.0/18"], &[]);
    }, "in_pod kube-system/kube-apiserver-node1 $VARIABLES kube-apiserver get https://$TARGET";
    fluent_bit_exact_names_only: "error internal-via-proxy client-quirk", nothing,
        "in_pod logging/fluent-bit $VARIABLES $TUNNEL $PROXY $TARGET";
    url_as_no_proxy_entry: "error proxy-unreachable -", nothing, "in_pod openshift/deployer $VARIABLES goclient get https://$TARGET";
}

/// The client exits before it dials, and the value is right for every other client.
#[test]
fn all_proxy_http_scheme_is_beyond_it() {
    let (report, is_right) =
        diagnose("all-proxy-http-scheme", nothing, "cp /bin/true /usr/local/bin/docker; $VARIABLES docker");
    assert!(!is_right && report.findings().is_empty());
}

/// The 502 comes from inside k3s, over a connection that works.
#[test]
fn innocent_k3s_agent_tunnel_missing_is_beyond_it() {
    let (report, is_right) = diagnose(
        "innocent-k3s-agent-tunnel-missing",
        k3s,
        "serve 127.0.0.1; in_unit k3s k3s-server get https://127.0.0.1:6443/unavailable",
    );
    assert!(!is_right && report.findings().is_empty());
}
