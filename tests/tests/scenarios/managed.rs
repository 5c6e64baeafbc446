//! Nodes that a provider or an immutable system builds, and the agents of the small distributions.

use proxytrace_lab::{Node, unwrapped};

use crate::files::*;

const KUBECONFIG: &str = "/var/lib/kubelet/kubeconfig";

/// A node whose kubelet gets `/etc/environment`, where the list is on line 2.
fn hosted(mark: &str, endpoint: &str, list: &str) -> Node {
    let node = Node::start();
    node.sh(&format!("go_as kubelet; mkdir -p {mark}"));
    node.write(KUBECONFIG, kubeconfig(&format!("https://{endpoint}"), ""));
    node.write("/etc/environment", format!("HTTPS_PROXY={PROXY}\nNO_PROXY={list}\n"));
    let unit =
        format!("[Service]\nEnvironmentFile=/etc/environment\nExecStart=/usr/bin/kubelet --kubeconfig {KUBECONFIG}\n");
    node.write("/etc/systemd/system/kubelet.service", unit);
    node
}

fn call(endpoint: &str) -> String {
    format!("in_unit kubelet env $(cat /etc/environment) kubelet get -timeout 4s https://{endpoint}")
}

#[test]
fn on_eks_a_private_endpoint_is_added_to_the_list() {
    let endpoint = "denied.outside.example";
    let node = hosted("/etc/eks", endpoint, "localhost,10.100.0.0/16");
    node.sh(&format!("serve 10.0.3.7; echo 10.0.3.7 {endpoint} >>/etc/hosts"));
    let watch = node.watch(&call(endpoint));
    let finding = &watch.report.findings()[0];
    assert_eq!(watch.report.verdicts(), ["error internal-via-proxy missing-setting kubelet"]);
    assert_eq!(places(finding)[0], "/etc/environment:2");
    node.follow(&watch.report);
    assert_eq!(node.watch(&call(endpoint)).outcomes(), ["10.0.3.7:443 connected"]);
}

#[test]
fn on_aks_a_public_endpoint_is_taken_out_of_the_list() {
    let endpoint = "www.example.com";
    let node = hosted("/var/log/azure/aks", endpoint, &format!("localhost,{endpoint},10.0.0.0/16"));
    let watch = node.watch(&call(endpoint));
    let finding = watch.report.only("error external-direct shadowed-setting kubelet");
    assert_eq!(places(finding)[0], "/etc/environment:2");
    assert!(watch.says("az aks update"));
    node.follow(&watch.report);
    let healed = node.watch(&call(endpoint));
    assert_eq!(healed.outcomes(), ["www.example.com:443 served"]);
    healed.report.assert_healthy();
}

#[test]
fn each_node_has_its_endpoint_and_its_service_range() {
    let config = kubeconfig("https://10.7.0.1:6443", "");
    let balancer = r#"{"ServerURL": "https://10.7.0.1:6443", "ServerAddresses": ["10.7.0.1:6443"]}"#;
    let cases: [(&[(&str, &str)], &str); 8] = [
        (
            &[("/home/kubernetes/kubelet-config.yaml", "clusterDNS: [34.118.224.10]"), (KUBECONFIG, &config)],
            "34.118.224.0/20",
        ),
        (
            &[
                ("/etc/eks/release", ""),
                ("/etc/kubernetes/kubelet/config.json", r#"{"clusterDNS": ["172.20.0.10"]}"#),
                (KUBECONFIG, &config),
            ],
            "172.20.0.0/16",
        ),
        (&[("/etc/os-release", "ID=bottlerocket"), ("/etc/kubernetes/kubelet/kubeconfig", &config)], "10.100.0.0/16"),
        (&[("/etc/os-release", "ID=talos"), ("/etc/kubernetes/kubeconfig-kubelet", &config)], "10.96.0.0/12"),
        (
            &[("/var/snap/k8s/common/args/kubelet", "--kubeconfig=\"/etc/own.conf\"\n"), ("/etc/own.conf", &config)],
            "10.152.183.0/24",
        ),
        (
            &[
                ("/etc/rancher/k3s/config.yaml", ""),
                ("/var/lib/rancher/k3s/agent/etc/k3s-agent-load-balancer.json", balancer),
            ],
            "10.43.0.0/16",
        ),
        (&[("/var/lib/rancher/rke2/agent/etc/rke2-agent-load-balancer.json", balancer)], "10.43.0.0/16"),
        (&[("/var/lib/k0s/kubelet.conf", &config)], "10.96.0.0/12"),
    ];
    for (files, range) in cases {
        let node = Node::start();
        files.iter().for_each(|(path, text)| node.write(path, text));
        node.sh("go_as kubelet; keep in_unit kubelet env HTTPS_PROXY=$PROXY NO_PROXY=localhost kubelet idle");
        let report = node.audit("");
        report.only("warning internal-via-proxy missing-setting kubelet");
        let text = node.audit_text();
        assert!(text.contains(",10.7.0.1,") && text.contains(&format!(",{range},")), "{files:?}: {text}");
    }
}

#[test]
fn an_immutable_system_is_changed_through_its_own_tool() {
    for (system, words) in [("bottlerocket", "apiclient set"), ("talos", "talosctl edit machineconfig")] {
        let node = Node::start();
        node.write("/etc/os-release", format!("ID={system}\n"));
        node.sh("go_as kubelet; keep env HTTPS_PROXY=$PROXY kubelet idle");
        let report = node.audit("");
        assert!(report.edits().iter().all(|edit| edit.starts_with("-:")) && report.commands().is_empty());
        assert!(unwrapped(&node.audit_text()).contains(words));
    }
}

#[test]
fn the_kubelets_own_flags_lead_to_its_files() {
    let node = Node::start();
    node.write("/etc/own/kubeconfig", kubeconfig("https://10.7.0.1:6443", ""));
    node.write("/etc/own/config.yaml", "clusterDomain: shop.internal\nstaticPodPath: /etc/own/pods\n");
    write_manifest(&node, "kube-apiserver", &["--service-cluster-ip-range=10.8.0.0/16"], &[("HTTPS_PROXY", PROXY)]);
    node.sh("mv /etc/kubernetes/manifests /etc/own/pods; go_as kubelet; cd /etc/own
         keep kubelet idle --kubeconfig kubeconfig --config=/etc/own/config.yaml");
    let report = node.audit("");
    let finding = report.only("warning internal-via-proxy missing-setting kube-apiserver");
    assert_eq!(places(finding)[0], "/etc/own/pods/kube-apiserver.yaml:14");
    assert!(["10.7.0.1", "10.8.0.0/16", ".shop.internal"].iter().all(|entry| new_list(finding).contains(entry)));
}
