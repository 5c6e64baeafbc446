//! Each distribution's nodes, as their installers lay them out.

use std::{collections::BTreeSet, fs};

use proxytrace_core::catalog::DISTRIBUTIONS;
use proxytrace_lab::{Report, repository};

use crate::running::{Folder, listing};

const PROXY: &str = "http://proxy.corp.example:3128";
const WHOLE: &str = "localhost,127.0.0.1,node1,192.168.50.0/24,10.0.0.0/8,172.16.0.0/12,34.118.224.0/20,169.254.169.254,\
    .svc,.cluster.local,.corp.example,control-plane.minikube.internal,kind-control-plane";

fn healthy_names() -> Vec<String> {
    let files = fs::read_dir(repository().join("tests/data/distributions")).unwrap();
    files.map(|file| file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned()).collect()
}

fn unpacked(listing: &str) -> Folder {
    let folder = Folder::new();
    folder.unpack("node", &listing.replace("@LIST@", WHOLE).replace("@PROXY@", PROXY));
    folder
}

fn audit(listing: &str) -> Report {
    Report::parse(&unpacked(listing).run("proxytrace audit --root node --format json").stdout)
}

fn healthy(name: &str) -> String {
    listing(&format!("distributions/{name}"))
}

/// Each error and warning as `PROGRAM PATH`.
fn accused(report: &Report) -> Vec<String> {
    let faults = report.findings().iter().filter(|finding| finding["severity"] != "note");
    faults.map(|own| format!("{} {}", own["process"]["name"], own["settings"][0]["path"]).replace('"', "")).collect()
}

#[test]
fn every_distribution_has_healthy_nodes_that_are_clean() {
    let mut installers = BTreeSet::new();
    for name in healthy_names() {
        let output = unpacked(&healthy(&name))
            .run("proxytrace audit --root node -w a.jsonl >&2; grep '\"type\":\"node\"' a.jsonl");
        assert_eq!(output.status, 0, "{name}: {}", output.stderr);
        let node: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
        let installer = node["installer"].as_str().unwrap().to_owned();
        assert!(name.starts_with(installer.trim_end_matches("-k8s")), "{name} is taken for {installer}");
        installers.insert(installer);
    }
    assert_eq!(installers, DISTRIBUTIONS.iter().map(|distribution| distribution.name.to_owned()).collect());
}

/// The names of the files whose spoiling leaves another outcome than `is_right` takes.
fn unnoticed(marker: &str, spoilt: &str, is_right: fn(&str) -> bool) -> Vec<String> {
    let mut unnoticed = Vec::new();
    for name in healthy_names() {
        let whole = healthy(&name);
        for file in whole.split("\n-- /").filter(|file| file.contains(marker)) {
            if !is_right(audit(&whole.replace(file, &file.replace(marker, spoilt))).outcome()) {
                unnoticed.push(format!("{name}: {}", file.lines().next().unwrap()));
            }
        }
    }
    unnoticed
}

#[test]
fn a_short_list_in_any_one_place_is_a_fault() {
    assert_eq!(unnoticed("@LIST@", "localhost", |outcome| outcome == "faults"), [""; 0]);
}

#[test]
fn a_broken_url_in_any_one_place_is_no_all_clear() {
    assert_eq!(unnoticed("@PROXY@", "http://proxy.corp.example:31o8", |outcome| outcome != "clean"), [""; 0]);
}

#[test]
fn each_node_that_was_misjudged_names_its_program_and_its_file() {
    for (name, expected) in [
        ("rke2-agent-service-range", "rke2 /etc/default/rke2-agent"),
        ("rke2-containerd-prefix", "containerd /etc/default/rke2-server"),
        ("rke2-extra-env", "kube-apiserver /etc/rancher/rke2/config.yaml"),
        ("k3s-openrc", "k3s /etc/rancher/k3s/k3s-agent.env"),
        ("k3s-named-unit", "k3s /etc/systemd/system/k3s-edge.service.env"),
        ("k0s-component-prefix", "kubelet /etc/systemd/system/k0sworker.service.d/proxy.conf"),
        ("canonical-env-file", "containerd /var/snap/k8s/common/args/containerd-env"),
        ("cri-dockerd-broken", "dockerd /etc/systemd/system/docker.service.d/http-proxy.conf"),
        ("openshift-wrapped-apiserver", "kube-apiserver /etc/kubernetes/manifests/kube-apiserver-pod.yaml"),
        ("kubeadm-extraenvs-ignored", "kube-apiserver /root/kubeadm.yaml"),
        ("etcd-peers", "etcd /etc/kubernetes/manifests/etcd.yaml"),
    ] {
        let folder = unpacked(&listing(&format!("misjudged/{name}")));
        let report = folder.audit("--root node");
        assert_eq!(accused(&report), [expected], "{name}");
        if !report.edits().is_empty() {
            folder.run("(proxytrace fix --root node || true) | patch -d node -p1");
            assert_eq!(accused(&folder.audit("--root node")), [""; 0], "{name} after its fix");
        }
    }
    for name in ["k0s-openrc-export", "cri-dockerd-right", "minikube-taken-for-kind", "openshift-own-service-range"] {
        assert_eq!(audit(&listing(&format!("misjudged/{name}"))).outcome(), "clean", "{name}");
    }
}

#[test]
fn a_fix_says_what_would_undo_it_and_what_its_restart_stops() {
    for (name, safety, words) in [
        ("eks-nodeadm-reboot", "manual", "a reboot would undo an edit: under spec.instance.environment"),
        ("gke-reboot", "safe", "the lasting place is the DaemonSet"),
        ("containerd-required-by-docker", "disruptive", "docker.service requires containerd.service"),
        ("snap-restart-caveat", "safe", "try-restart snap.microk8s.daemon-containerd.service"),
        ("k3s-named-unit", "safe", "try-restart k3s-edge.service"),
        ("k3s-openrc", "safe", r#""commands":["rc-service --ifstarted k3s-agent restart"]"#),
    ] {
        let report = audit(&listing(&format!("misjudged/{name}")));
        assert_eq!(report.findings()[0]["fix"]["safety"], safety, "{name}");
        assert!(report.0["plan"].to_string().contains(words), "{name}: {:#}", report.0["plan"]);
    }
}

#[test]
fn a_restart_under_openrc_is_said_to_need_root() {
    let folder = Folder::new();
    folder.unpack("node", &listing("misjudged/k3s-openrc"));
    let output = folder.run("proxytrace fix --root node");
    assert!(output.stderr.contains("then run, as root\n  rc-service --ifstarted k3s-agent restart"), "{output:?}");
}

#[test]
fn what_runs_decides_who_needs_what() {
    let no_range = |name: &str| healthy(name).replace("@LIST@", "localhost,192.168.50.0/24");
    let agent = no_range("k3s-agent-systemd");
    let with_docker = healthy("k3s-agent-systemd")
        + "-- /etc/rancher/k3s/config.yaml --\ndocker: true\n-- /lib/systemd/system/docker.service --\n[Service]\n";
    let misnamed = no_range("k3s-agent-systemd").replace("k3s-agent.service", "k3s.service");
    let literal = "-- /var/snap/k8s/common/args/containerd-env --\nA=b\nexport NO_PROXY=a\nHTTPS_PROXY=\"@PROXY@\"\n";
    let hard_way = "-- /etc/systemd/system/api.service --\n[Service]\nEnvironment=HTTPS_PROXY=@PROXY@\n\
        ExecStart=/bin/sh -c 'exec /opt/kube-apiserver --service-cluster-ip-range=10.32.0.0/24'\n";
    let enabled = "-- /etc/systemd/system/multi-user.target.wants/api.service -> ../api.service --\n";
    for (node, expected) in [
        (agent.clone(), ""),
        (agent + "-- /etc/cni/net.d/10-calico.conflist --\n{}\n", "k3s"),
        (misnamed + "-- /etc/cni/net.d/10-calico.conflist --\n{}\n", "k3s"),
        (with_docker, "dockerd"),
        (no_range("microk8s-worker"), "containerd"),
        (healthy("k0s-worker-openrc").replace("export NO_PROXY", "NO_PROXY"), "k0s"),
        (healthy("canonical-worker") + literal, "containerd"),
        (healthy("kubeadm-worker") + hard_way, ""),
        (healthy("kubeadm-worker") + hard_way + enabled, "kube-apiserver"),
    ] {
        let report = audit(&node);
        let programs: BTreeSet<String> =
            accused(&report).iter().map(|own| own.split(' ').next().unwrap().to_owned()).collect();
        assert_eq!(Vec::from_iter(programs).join(" "), expected, "{node}");
    }
}

#[test]
fn a_wrapper_that_may_change_the_variables_is_no_all_clear() {
    let files =
        "-- /etc/px.env --\nNO_PROXY=localhost\n-- /opt/start.sh --\n#!/bin/sh\nsource /etc/px.env\nexec kubelet\n";
    for (command, outcome) in [
        ("/bin/sh -c 'set -a; . /etc/px.env; exec /usr/bin/kubelet'", "inconclusive"),
        ("/opt/start.sh", "inconclusive"),
        ("/opt/absent.sh", "inconclusive"),
        ("/bin/sh -c 'unset NO_PROXY; exec /usr/bin/kubelet'", "inconclusive"),
        ("/usr/bin/env -u NO_PROXY /usr/bin/kubelet", "inconclusive"),
        ("/usr/bin/env -i /usr/bin/kubelet", "inconclusive"),
        ("/bin/bash -lc 'exec /usr/bin/kubelet'", "inconclusive"),
        ("/bin/sh -c 'unset LANG; . /etc/hostname; exec /usr/bin/kubelet'", "clean"),
    ] {
        let unit =
            format!("-- /etc/systemd/system/kubelet.service.d/z.conf --\n[Service]\nExecStart=\nExecStart={command}\n");
        assert_eq!(audit(&(healthy("kubeadm-worker") + files + &unit)).outcome(), outcome, "{command}");
    }
}

#[test]
fn a_server_is_found_however_a_supervisor_is_told_of_it() {
    let config = "-- /etc/own.yaml --\nserver: https://100.70.0.1:6443\n";
    for (lines, outcome) in [
        ("ExecStart=/usr/local/bin/k3s agent -s https://100.70.0.1:6443", "faults"),
        ("ExecStart=/usr/local/bin/k3s agent -c /etc/own.yaml", "faults"),
        ("ExecStart=/usr/local/bin/k3s agent\nEnvironment=K3S_CONFIG_FILE=/etc/own.yaml", "faults"),
        ("ExecStart=/usr/local/bin/k3s agent --config /etc/absent.yaml", "inconclusive"),
    ] {
        let unit = format!("-- /etc/systemd/system/k3s-agent.service.d/z.conf --\n[Service]\nExecStart=\n{lines}\n");
        assert_eq!(audit(&(healthy("k3s-agent-systemd") + config + &unit)).outcome(), outcome, "{lines}");
    }
}

#[test]
fn only_a_kubelet_in_the_cloud_needs_the_metadata_address() {
    for (provider, outcome) in [("aws:///eu-west-1a/i-1", "faults"), ("eks-hybrid:///eu-west-1/a/b", "clean")] {
        let config = format!("-- /etc/kubernetes/kubelet/kubelet-config.json --\n{{\"providerID\": \"{provider}\"}}\n");
        let node = healthy("eks-nodeadm").replace("@LIST@", &WHOLE.replace("169.254.169.254,", "")) + &config;
        assert_eq!(audit(&node).outcome(), outcome, "{provider}");
    }
}

#[test]
fn a_components_own_variables_are_for_it_alone() {
    let drop_in = "-- /etc/systemd/system/k0sworker.service.d/z.conf --\n[Service]\nEnvironment=";
    let narrow = audit(&format!("{}{drop_in}KUBELET_NO_PROXY=localhost,.example.com\n", healthy("k0s-worker-systemd")));
    assert_eq!(narrow.edits(), ["/etc/systemd/system/k0sworker.service.d/z.conf:2 KUBELET_NO_PROXY"]);

    let only_kubelet = format!("{drop_in}KUBELET_HTTPS_PROXY=@PROXY@ KUBELET_NO_PROXY=@LIST@\n");
    let report = audit(&(only_kubelet + "-- /etc/environment --\nHTTPS_PROXY=@PROXY@\nNO_PROXY=@LIST@\n"));
    assert_eq!(report.findings()[0]["code"], "external-direct");
}

#[test]
fn no_fix_is_offered_that_another_line_would_defeat() {
    let short = "-- /etc/x --\nNO_PROXY=localhost\n";
    let drop_in = "-- /etc/systemd/system/kubelet.service.d/z.conf --\n[Service]\n";
    let plan = audit(&format!("{}{short}{drop_in}EnvironmentFile=/etc/x\n", healthy("openshift-worker"))).0["plan"]
        .to_string();
    assert!(plan.contains("/etc/x replaces the value that OpenShift gives") && !plan.contains("oc edit"), "{plan}");

    let unset = "Environment=HTTPS_PROXY=@PROXY@ NO_PROXY=@LIST@\nUnsetEnvironment=NO_PROXY\n";
    let report = audit(&format!("{}{drop_in}{unset}", healthy("kubeadm-worker")));
    assert_eq!((report.outcome(), report.edits().len()), ("faults", 0));
}

#[test]
fn a_restart_that_ends_the_shims_is_disruptive() {
    let node = healthy("kubeadm-worker").replace("@LIST@", "localhost");
    assert_eq!(audit(&node).findings()[0]["fix"]["safety"], "safe");
    assert_eq!(audit(&node.replace("KillMode=process\n", "")).findings()[0]["fix"]["safety"], "disruptive");
}

#[test]
fn what_lies_beside_a_node_is_named() {
    for beside in ["tar -cf all/second.tar node", "mkdir all/notes; echo >all/notes/a"] {
        let folder = unpacked(&healthy("kubeadm-worker"));
        folder.run(&format!("mkdir all; cp -a node all; {beside}; tar -cf all.tar all"));
        for bundle in ["all", "all.tar"] {
            let report = folder.audit(&format!("--root {bundle}"));
            assert_eq!(report.outcome(), "inconclusive", "{beside}");
            assert!(report.0["nodes"][0]["gaps"].to_string().contains("lies beside what was read"), "{beside}");
        }
    }
}
