//! A busy node: whatever came before, the one real fault is found whole, and nothing else is.

use proxytrace_lab::Node;

use crate::files::*;

/// A pod range whose addresses all answer on port 80, and refuse the others.
fn node_with_pods() -> Node {
    let node = Node::start();
    write_manifest(&node, "etcd", &["--cluster-cidr=10.244.0.0/16"], &[]);
    node.sh("go_as kubelet containerd; ip route add local 10.244.0.0/16 dev lo
         goclient serve 0.0.0.0 >/dev/null 2>&1 & await bash -c ': </dev/tcp/10.244.0.1/443'");
    node
}

/// `probe FIRST LAST` probes those pods once. `listening` and `stopped` switch them all.
const PROBES: &str = r#"
    probe() { in_unit kubelet kubelet get $(for n in $(seq $1 $2); do echo "http://10.244.$((1 + n / 200)).$((1 + n % 200))"; done) >/dev/null 2>&1; }
    stopped() { nft 'add table ip pods; add chain ip pods in { type filter hook input priority 0; }
                     add rule ip pods in tcp dport 80 reject with tcp reset'; }
    listening() { nft delete table ip pods; }
"#;
const LONG_LIST: &str = "$(for n in {0..15}; do printf \"172.20.$n.%s,\" {0..255}; done)localhost";

#[test]
fn the_kubelets_fault_is_found_after_300_probed_pods() {
    let watch = node_with_pods().watch(&format!(
        "{PROBES} stopped; probe 1 300; listening; probe 1 300
         HTTPS_PROXY=$PROXY in_unit kubelet kubelet get https://192.168.50.10:6443"
    ));
    watch.report.only("error internal-via-proxy missing-setting kubelet");
    assert_eq!(watch.status, 1);
}

#[test]
fn pods_that_start_late_or_are_stopped_are_no_finding() {
    let watch = node_with_pods().watch(&format!(
        "{PROBES} probe 1 300; stopped; probe 301 311; sleep 0.7; listening; probe 301 311
         stopped; probe 302 311; listening; drop ip daddr 10.244.1.9; in_unit kubelet kubelet get -timeout 200ms http://10.244.1.9"
    ));
    assert!(watch.report.findings().is_empty() && watch.report.outcome() == "clean", "{}", watch.text);
}

#[test]
fn a_pod_that_no_probe_has_ever_reached_is_still_a_warning() {
    let script = "drop ip daddr 10.244.1.9; in_unit kubelet kubelet get -timeout 200ms http://10.244.1.9";
    node_with_pods().watch(script).report.only("warning not-the-proxy - kubelet");
}

#[test]
fn finished_pods_with_long_lists_leave_room_for_a_whole_finding() {
    let watch = Node::start().watch(&format!(
        "list={LONG_LIST}; export HTTPS_PROXY=$PROXY
         for n in {{1..70}}; do in_pod jobs/job$n env NO_PROXY=$list,job$n no_proxy=$list,job$n curl -s 127.0.0.1:1; done
         # A crowded ring would cut the next list, which is another matter.
         await grep -q jobs/job70 trace.jsonl
         in_pod shop/cart env NO_PROXY=$list no_proxy=$list curl -s https://a.b.svc"
    ));
    let finding = watch.report.only("error internal-via-proxy missing-setting curl");
    assert!(finding["process"]["pod"] == "shop/cart" && new_list(finding).contains("172.20.15.255,localhost"));
}

#[test]
fn a_units_file_is_named_however_many_units_dial_before_and_after_it() {
    let node = Node::start();
    let path = "/etc/systemd/system/agent.service.d/proxy.conf";
    node.write(path, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]));
    let watch = node.watch(&format!(
        "others() {{ for n in {{1..140}}; do in_unit $1$n curl -s 127.0.0.1:1; done; }}
         others before; in_unit agent env $(unit_variables {path}) curl -s https://a.b.svc; others after"
    ));
    assert_eq!(places(watch.report.only("error internal-via-proxy missing-setting curl")), [format!("{path}:3")]);
}

#[test]
fn another_pods_tunnels_do_not_demote_a_wrong_password() {
    let node = Node::start();
    node.sh("go_as containerd; (ulimit -n 4096; odd fake_proxy 8131 200) >/dev/null 2>&1 & await bash -c ': </dev/tcp/127.0.0.1/8131'");
    let watch = node.watch(
        "HTTPS_PROXY=http://alice:wrong@proxy.corp.example:3129 in_unit containerd containerd get https://registry.k8s.io
         ulimit -n 4096; in_pod shop/busy python3 -S /run/odd_clients.py hold_tunnels 8131 1100",
    );
    assert_eq!(watch.report.only("error proxy-auth - containerd")["basis"], "observed");
    assert_eq!((watch.status, watch.report.total("lost_events")), (1, 0));
}

#[test]
fn replicas_are_one_finding_with_a_count() {
    let node = Node::start();
    let watch = node.watch(
        "for suffix in bcd{b,c,d,f,g,h,j,k,l,m}{b,c,d,f,g,h,j,k,l,m}; do
             in_pod shop/web-7d9f8c6b54-$suffix env HTTPS_PROXY=$PROXY curl -s https://a.b.svc
         done",
    );
    let finding = watch.report.only("error internal-via-proxy missing-setting curl");
    assert!(finding["process"]["workload"] == "deployment/web" && finding["process"]["pods"] == 100, "{finding}");
    assert!(finding["count"] == 100 && watch.text.lines().count() < 50, "{}", watch.text);
    let text = proxytrace_lab::unwrapped(&node.run("proxytrace report --pod web-7d9f8c6b54-bcdfg trace.jsonl").stdout);
    assert!(text.contains("one of 100 pods with these settings"), "{text}");
}

#[test]
fn among_all_the_noise_the_one_real_fault_comes_first() {
    let node = node_with_pods();
    let watch = node.watch(&format!(
        "{PROBES} stopped; probe 1 10; listening; probe 1 10; stopped; probe 1 10; listening
         nft 'add table ip blip; add chain ip blip out {{ type nat hook output priority 0; }}
              add rule ip blip out tcp dport 3128 redirect to :1'
         for n in {{1..10}}; do in_pod a/early$n env HTTPS_PROXY=$PROXY curl -sk https://registry.k8s.io; done
         nft delete table ip blip
         for n in {{1..10}}; do in_pod a/late$n env HTTPS_PROXY=$PROXY curl -sk https://registry.k8s.io; done
         in_pod a/scanner curl -s 10.244.3.3:[1000-1200] 10.244.4.[1-50]:9
         in_pod shop/cart env HTTPS_PROXY=$PROXY curl -s https://a.b.svc"
    ));
    assert_eq!(watch.report.only("error internal-via-proxy missing-setting curl")["process"]["pod"], "shop/cart");
    assert_eq!(watch.report.findings().len(), 2);
}
