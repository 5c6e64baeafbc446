//! Public bug reports, each rebuilt from the files and the process that such a node would have.
//!
//! `data/reports.jsonl` has each one's source, variables and target. Where the real library is
//! not in the lab, `$TUNNEL` stands for it: it exempts only the hosts that a list spells out.

use std::collections::BTreeMap;

use proxytrace_core::{target::Target, text::shell_word};
use proxytrace_lab::{Node, Report, Watch};
use serde_json::Value;

use crate::files::*;

/// Where a named target listens once it is dialled directly.
const SERVICE_ADDRESS: &str = "10.96.0.77";

/// What comes of following the plan.
#[derive(Clone, Copy, PartialEq)]
enum Cure {
    /// The client dials its target itself.
    GoesDirect,
    /// The proxy serves the client.
    IsServed,
    /// The fault is in no setting, and the plan is empty.
    NeedsNoEdit,
    /// A miss: the report had a cure, and the plan has none.
    IsMissed,
}

/// A node that is set up as one report tells.
struct Case {
    node: Node,
    source: Value,
    variables: BTreeMap<String, String>,
    /// `$VARIABLES` and `$TARGET` are the report's.
    script: &'static str,
}

impl Case {
    fn new(id: &str, prepare: impl FnOnce(&Node, &[(&str, &str)]), script: &'static str) -> Self {
        // No test dials a cloud's metadata address, even in the lab. Any link-local one is judged alike.
        let reports = include_str!("../../data/reports.jsonl").replace("169.254.169.254", "169.254.7.7");
        let mut all = reports.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let source = all.find(|report| report["id"] == id.replace('_', "-")).unwrap();
        let variables: BTreeMap<String, String> = serde_json::from_value(source["env"].clone()).unwrap();
        let node = Node::start();
        // Squid stands at whatever address and port the report names.
        node.outside("for address in 10.0.0.50 172.17.0.1; do ip address add $address dev lo; done
             for port in 80 433 8080 9080; do socat TCP-LISTEN:$port,bind=10.20.0.2,fork TCP:10.20.0.2:3128 >/dev/null 2>&1 & done; sleep 0.1");
        prepare(&node, &variables.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect::<Vec<_>>());
        Self { node, source, variables, script }
    }

    fn target(&self) -> &str {
        self.source["target"].as_str().unwrap_or_default()
    }

    fn watch(&self) -> Watch {
        let words: Vec<_> = self.variables.iter().map(|(name, value)| shell_word(&format!("{name}={value}"))).collect();
        let script = self.script.replace("$VARIABLES", &format!("env {}", words.join(" ")));
        let script = script.replace("$TUNNEL", "python3 -S /run/odd_clients.py literal_tunnel");
        self.node.watch(&script.replace("$TARGET", self.target()))
    }

    fn has_label(&self, report: &Report) -> bool {
        let label = &self.source["expected_verdict"];
        report.findings().iter().any(|finding| finding["code"] == *label || finding["cause"] == *label)
    }

    /// Edits the files, and gives the next process the values. Were the two to differ, it would be called stale.
    fn follow(&mut self, report: &Report) {
        self.node.follow(report);
        for edit in report.0["plan"]["edits"].as_array().unwrap() {
            let name = edit["variable"].as_str().unwrap().trim_start_matches("CONTAINERD_");
            let value = edit["value"].as_str().unwrap().replace("USER:PASSWORD", "alice:right%20horse");
            self.variables.insert(name.to_owned(), value);
        }
    }

    /// Makes the target listen on the node, and returns its address and port.
    fn start_target(&self) -> String {
        let target = Target::from_authority(self.target()).unwrap();
        let port = target.port.unwrap();
        let (address, socket) = match target.host.name() {
            Some(_) => (SERVICE_ADDRESS.to_owned(), format!("{SERVICE_ADDRESS}:{port}")),
            None => (target.host.to_string(), target.to_string()),
        };
        if let Some(name) = target.host.name() {
            self.node.sh(&format!("echo {address} {name} >>/etc/hosts"));
        }
        let server_port = if self.script.contains("http://") { 80 } else { 443 };
        self.node.sh(&format!(
            "serve 127.0.0.2; ip route add local {address} dev lo || true
             socat TCP-LISTEN:{port},bind={},fork TCP:127.0.0.2:{server_port} >/dev/null 2>&1 &
             await bash -c ': </dev/tcp/{address}/{port}'",
            if address.contains(':') { format!("[{address}],pf=ip6") } else { address.clone() }
        ));
        socket
    }

    #[track_caller]
    fn check(mut self, verdict: &str, place: &str, cure: Cure) {
        let report = self.watch().report;
        let first = report.findings().first().expect("no finding");
        assert_eq!(["severity", "code", "cause"].map(|field| first[field].as_str().unwrap_or("-")).join(" "), verdict);
        assert_eq!(places(first).first().map_or("-", String::as_str), place);
        assert!(self.has_label(&report), "the report's own label differs");

        self.follow(&report);
        let reached = match cure {
            Cure::GoesDirect => self.start_target(),
            Cure::IsServed => self.target().to_owned(),
            Cure::NeedsNoEdit | Cure::IsMissed => return assert_eq!(report.edits(), [""; 0]),
        };
        let healed = self.watch();
        let outcomes = healed.outcomes();
        let has_worked = ["connected", "served"].iter().any(|word| outcomes.contains(&format!("{reached} {word}")));
        assert!(has_worked, "{outcomes:?}");
        healed.report.assert_healthy();
    }
}

macro_rules! reports {
    ($($id:ident: $verdict:literal at $place:literal, $cure:ident, $prepare:expr, $script:literal;)*) => {
        const CURES: &[Cure] = &[$(Cure::$cure,)*];
        $(
            #[test]
            fn $id() {
                Case::new(stringify!($id), $prepare, $script).check($verdict, $place, Cure::$cure);
            }
        )*
    };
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

reports! {
    node_client_no_cidr: "error internal-via-proxy client-quirk" at "-",
        GoesDirect, nothing,
        "in_pod app/node $VARIABLES KUBERNETES_SERVICE_HOST=10.96.0.1 $TUNNEL $PROXY $TARGET";
    kubelet_probe_default_environment: "error internal-via-proxy missing-setting" at "/etc/systemd/system.conf:2",
        GoesDirect, |node, _| {
        node.write("/etc/systemd/system.conf", format!("[Manager]\nDefaultEnvironment=http_proxy={PROXY}\n"));
        node.write("/run/flannel/subnet.env", "FLANNEL_NETWORK=10.254.0.0/16\n");
    }, "go_as kubelet; in_unit kubelet $VARIABLES kubelet get http://$TARGET";
    kubectl_attach_spdy_no_cidr: "error internal-via-proxy client-quirk" at "-",
        GoesDirect, nothing, "$VARIABLES $TUNNEL $PROXY $TARGET";
    apt_407_in_kind_node: "error proxy-auth missing-setting" at "-",
        IsServed, |node, _| {
        node.outside("nft 'add table ip relay; add chain ip relay in { type nat hook prerouting priority -100; }
                           add rule ip relay in ip daddr 172.17.0.1 tcp dport 3128 dnat to 10.20.0.2:3129'");
    }, "$VARIABLES curl -so /dev/null -A 'Debian APT-HTTP/1.3' http://$TARGET";
    metadata_answered_by_proxy_host: "error internal-via-proxy missing-setting" at "-",
        GoesDirect,
        |node, _| _ = node.outside("ip address add 169.254.7.7 dev lo; /dev/shm/origin serve 169.254.7.7 >/dev/null 2>&1 &"),
        "$VARIABLES python3 -c 'import urllib.request as r; r.urlopen(\"http://$TARGET\")'";
    curl_ipv6_cidr_ignored: "error internal-via-proxy client-quirk" at "-",
        GoesDirect, nothing, "$VARIABLES $TUNNEL $PROXY '$TARGET'";
    calico_cni_inherits_containerd_env: "error internal-via-proxy missing-setting" at "/etc/systemd/system/containerd.service.d/http-proxy.conf:4",
        GoesDirect, |node, variables| {
        containerd(node, variables);
        node.write("/etc/cni/net.d/calico-kubeconfig", "clusters:\n- cluster:\n    server: https://[172.20.0.1]:443\n");
    }, "in_unit containerd $VARIABLES containerd run calico get https://$TARGET";
    k3s_logs_node_ip_missing: "error internal-via-proxy missing-setting" at "/etc/systemd/system/k3s.service.env:1",
        GoesDirect, k3s, "in_unit k3s $VARIABLES k3s-server get https://$TARGET";
    k3s_containerd_no_proxy_lost: "warning internal-via-proxy shadowed-setting" at "/etc/systemd/system/k3s.service.env:2",
        GoesDirect, |node, _| {
        k3s(node, &[("CONTAINERD_HTTPS_PROXY", PROXY), ("CONTAINERD_NO_PROXY", ".docker.io")]);
    }, "sleep 0.1; in_unit k3s $VARIABLES HTTPS_PROXY=$PROXY k3s-server run containerd get https://$TARGET";
    trailing_dot_name: "error internal-via-proxy client-quirk" at "-",
        GoesDirect, nothing, "in_pod flux-system/kustomize $VARIABLES goclient get http://$TARGET";
    fabric8_one_digit_prefix: "error internal-via-proxy client-quirk" at "-",
        GoesDirect, nothing,
        "in_pod app/operator $VARIABLES KUBERNETES_SERVICE_HOST=10.0.100.1 $TUNNEL proxy.corp.example:433 $TARGET";
    fabric8_proxy_url_without_port: "note malformed-setting malformed-setting" at "-",
        IsMissed, nothing,
        "cp /bin/sleep /usr/local/bin/java; in_pod app/keycloak $VARIABLES java 0.1";
    quotes_inside_no_proxy: "error internal-via-proxy malformed-setting" at "-",
        GoesDirect, nothing, "$VARIABLES goclient get http://$TARGET";
    proxy_inside_docker_bridge_range: "error proxy-unreachable -" at "-",
        NeedsNoEdit,
        |node, _| _ = node.sh("ip link add docker0 type veth peer name stub; ip address add 172.17.0.1/16 dev docker0; ip link set docker0 up; ip link set stub up"),
        "go_as dockerd; in_unit docker $VARIABLES dockerd get -timeout 4s https://$TARGET";
    tls_intercepting_proxy: "warning tls-rejected -" at "-",
        NeedsNoEdit, nothing, "go_as dockerd; in_unit docker $VARIABLES dockerd get -verify https://$TARGET";
    k3s_etcd_peers_via_proxy: "error internal-via-proxy missing-setting" at "/etc/systemd/system/k3s.service.env:3",
        GoesDirect, k3s, "in_unit k3s $VARIABLES k3s-server get https://$TARGET";
    kubelet_dialled_by_hostname: "error internal-via-proxy missing-setting" at "/etc/systemd/system/k3s.service.env:3",
        GoesDirect, k3s, "in_unit k3s $VARIABLES k3s-server get https://$TARGET";
    static_pod_keeps_old_list: "error internal-via-proxy stale-setting" at "/etc/kubernetes/manifests/kube-apiserver.yaml:17",
        GoesDirect, |node, variables| {
        api_server(node, variables);
        node.sh(&format!("touch -d yesterday {API_SERVER}"));
        node.write(PROFILE, profile("localhost,.svc,.svc.cluster.local,.0,.1,.2,.10,.255"));
    }, "in_pod kube-system/kube-apiserver-node1 $VARIABLES kube-apiserver get https://$TARGET";
    sudo_drops_proxy: "error external-direct missing-setting" at "/etc/systemd/system/docker.service.d/http-proxy.conf:null",
        IsServed, nothing,
        "https_proxy=$PROXY curl -sk https://www.example.com; go_as dockerd; in_unit docker $VARIABLES dockerd get -timeout 1s https://$TARGET";
    proxy_on_wrong_runtime: "error external-direct missing-setting" at "/etc/systemd/system/containerd.service.d/http-proxy.conf:null",
        IsServed,
        |node, _| node.write("/etc/systemd/system/docker.service.d/http-proxy.conf", drop_in(&[("HTTPS_PROXY", PROXY)])),
        "go_as containerd; in_unit containerd $VARIABLES containerd get -timeout 1s https://$TARGET";
    old_curl_no_cidr_rancher_agent: "error internal-via-proxy client-quirk" at "-",
        GoesDirect, nothing,
        r#"$VARIABLES bash -c 'curl -sk --noproxy "${NO_PROXY//\//_}" -A curl/7.68.0 https://$TARGET'"#;
    service_dot_namespace_name: "error internal-via-proxy missing-setting" at "-",
        GoesDirect, nothing, "in_pod fleet/agent $VARIABLES goclient get https://$TARGET";
    pod_does_not_inherit_node_proxy: "warning external-direct missing-setting" at "-",
        IsServed,
        |node, _| node.write("/etc/environment", format!("HTTP_PROXY={PROXY}\n")), "in_pod default/shell $VARIABLES curl -sm 1 http://$TARGET";
    python_client_discards_no_proxy: "error internal-via-proxy client-quirk" at "-",
        IsMissed, nothing, "$VARIABLES python3 -S /run/odd_clients.py tunnel $PROXY $TARGET";
    k0s_quotes_inside_proxy_url: "warning proxy-unreachable malformed-setting" at "/etc/systemd/system/k0sworker.service.d/k0sctl.conf:2",
        IsServed,
        |node, _| node.write("/etc/systemd/system/k0sworker.service.d/k0sctl.conf", "[Service]\nEnvironment='CONTAINERD_HTTPS_PROXY=\"http://proxy.corp.example:8080\"'\n"),
        "go_as k0s containerd; in_unit k0sworker k0s run $VARIABLES containerd get https://$TARGET";
    kubespray_list_of_characters: "error internal-via-proxy malformed-setting" at "/etc/systemd/system/containerd.service.d/http-proxy.conf:4",
        GoesDirect, |node, variables| {
        containerd(node, variables);
        node.write("/etc/kubernetes/kubeadm-config.yaml", "networking:\n  serviceSubnet: 10.233.0.0/18\n");
    }, "in_unit containerd $VARIABLES containerd run calico get https://$TARGET";
    proxy_name_does_not_resolve: "error proxy-unreachable -" at "-",
        NeedsNoEdit, nothing, "go_as kubectl; $VARIABLES kubectl get https://$TARGET";
    innocent_swap_stops_kubelet: "warning not-the-proxy -" at "-",
        NeedsNoEdit, nothing, "go_as kubeadm; $VARIABLES kubeadm get http://$TARGET";
    innocent_k3d_bridge_blocked: "warning not-the-proxy -" at "-",
        NeedsNoEdit,
        |node, _| _ = node.outside("ip address add 172.22.0.2 dev lo; nft add rule inet firewall input ip daddr 172.22.0.2 reject with icmp host-unreachable"),
        "$VARIABLES socat /dev/null TCP:$TARGET";
    innocent_vm_dns_refused: "warning not-the-proxy -" at "-",
        NeedsNoEdit, |node, _| node.write("/etc/resolv.conf", "nameserver 192.168.50.1\n"),
        "go_as dockerd; in_unit docker dockerd get https://$TARGET";
    proxy_url_without_scheme: "note malformed-setting malformed-setting" at "-",
        IsMissed, nothing, "$VARIABLES python3 -c pass";
    api_name_listed_but_ip_dialled: "error internal-via-proxy missing-setting" at "-",
        GoesDirect, nothing,
        "in_pod cert-manager/controller $VARIABLES KUBERNETES_SERVICE_HOST=10.43.0.1 goclient get https://$TARGET";
    metrics_server_pod_range_missing: "error internal-via-proxy missing-setting" at "/etc/kubernetes/manifests/kube-apiserver.yaml:15",
        GoesDirect, |node, variables| {
        api_server(node, variables);
        write_manifest(node, "kube-controller-manager", &["--cluster-cidr=10.233.64.0/18"], &[]);
    }, "in_pod kube-system/kube-apiserver-node1 $VARIABLES kube-apiserver get https://$TARGET";
    fluent_bit_exact_names_only: "error internal-via-proxy client-quirk" at "-",
        GoesDirect, nothing,
        "in_pod logging/fluent-bit $VARIABLES $TUNNEL $PROXY $TARGET";
    url_as_no_proxy_entry: "error proxy-unreachable -" at "-",
        GoesDirect, nothing, "in_pod openshift/deployer $VARIABLES goclient get https://$TARGET";
}

/// The client exits before it dials, and the value is right for every other client.
#[test]
fn all_proxy_http_scheme_is_beyond_it() {
    let case = Case::new("all-proxy-http-scheme", nothing, "cp /bin/true /usr/local/bin/docker; $VARIABLES docker");
    assert!(case.watch().report.findings().is_empty());
}

/// The 502 comes from inside k3s, over a connection that works.
#[test]
fn innocent_k3s_agent_tunnel_missing_is_beyond_it() {
    let script = "serve 127.0.0.1; in_unit k3s k3s-server get https://127.0.0.1:6443/unavailable";
    assert!(Case::new("innocent-k3s-agent-tunnel-missing", k3s, script).watch().report.findings().is_empty());
}

#[test]
fn the_docs_give_this_score() {
    let all = include_str!("../../data/reports.jsonl").lines().count();
    let right = CURES.iter().filter(|cure| **cure != Cure::IsMissed).count();
    let says = |page: &str, score: &str| {
        let text = std::fs::read_to_string(proxytrace_lab::repository().join(page)).unwrap();
        proxytrace_lab::unwrapped(&text).contains(score)
    };
    assert!(says("docs/findings.md", &format!("{right} of {all}")));

    let unseen = include_str!("../../data/unseen_reports.jsonl");
    let score = format!("{} of {}", unseen.matches(r#""score": "right""#).count(), unseen.lines().count());
    assert!(says("README.md", &score) && says("docs/findings.md", &score), "{score}");
}
