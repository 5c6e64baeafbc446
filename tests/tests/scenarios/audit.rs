//! Predictions, and the files behind them.

use proxytrace_lab::Node;
use serde_json::json;

use crate::files::*;

#[test]
fn before_init_it_catches_what_the_preflight_misses() {
    let node = Node::start();
    node.write(PROFILE, profile("localhost,192.168.50.10,10.96.0.0/16"));
    node.write("/etc/hosts", "127.0.0.1 localhost\n192.168.50.11 node2\n");
    node.write("/etc/systemd/system/containerd.service", "[Service]\nExecStart=/usr/bin/containerd\n");
    let report = node.audit("");
    assert_eq!(
        report.verdicts(),
        ["warning internal-via-proxy missing-setting shell", "warning external-direct missing-setting containerd"]
    );
    let finding = &report.findings()[0];
    assert_eq!((&finding["basis"], places(finding)[0].clone()), (&json!("predicted"), format!("{PROFILE}:3")));
    let mut targets: Vec<_> =
        finding["targets"].as_array().unwrap().iter().map(|target| target.as_str().unwrap()).collect();
    targets.sort();
    assert_eq!(targets, [".svc", "10.96.0.0/12", "192.168.50.11"]);
    assert!(node.audit_text().contains("partly !"));

    node.follow(&report);
    node.audit("").assert_healthy();
    assert_eq!(node.run("proxytrace audit --strict").status, 0);
}

#[test]
fn the_files_of_a_real_kubeadm_lead_to_every_copy() {
    let node = Node::start();
    let files = proxytrace_lab::repository().join("tests/data/kubeadm-node/.");
    assert!(
        std::process::Command::new("cp")
            .arg("-r")
            .arg(files.join("etc"))
            .arg(files.join("var"))
            .arg(node.path("/tmp/"))
            .status()
            .unwrap()
            .success()
    );
    node.sh("cp -r etc var /");
    let report = node.audit("");
    let finding = report.only("warning internal-via-proxy missing-setting kube-apiserver");
    assert_eq!(places(finding)[0], format!("{API_SERVER}:48"));
    assert_eq!(places(finding).len(), 8, "two lines of each manifest, the profile and the drop-in");
    assert!(new_list(finding).contains("10.96.0.0/12,10.244.0.0/16"));
}

#[test]
fn each_installer_has_its_files_and_ranges() {
    let bare = format!("HTTPS_PROXY={PROXY}\nNO_PROXY=localhost\n");
    let unit = drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]);
    let docker = format!("{{\n\"proxies\": {{\"https-proxy\": \"{PROXY}\",\n\"no-proxy\": \"localhost\"}}}}");
    let cases = [
        (
            "/etc/systemd/system/k3s.service.env",
            &bare,
            2,
            ("/etc/rancher/k3s/config.yaml", "service-cidr: 10.50.0.0/16"),
            "10.50.0.0/16",
        ),
        (
            "/etc/default/rke2-server",
            &bare,
            2,
            ("/etc/rancher/rke2/config.yaml.d/a.yaml", "cluster-cidr: 10.51.0.0/16"),
            "10.51.0.0/16",
        ),
        (
            "/var/snap/microk8s/current/args/containerd-env",
            &bare,
            2,
            ("/var/snap/microk8s/current/args/kube-apiserver", "--service-cluster-ip-range=10.52.0.0/24"),
            "10.52.0.0/24",
        ),
        (
            "/etc/systemd/system/k0scontroller.service.d/proxy.conf",
            &unit,
            3,
            ("/etc/k0s/k0s.yaml", "spec: {network: {serviceCIDR: 10.53.0.0/16}}"),
            "10.53.0.0/16",
        ),
        (
            "/etc/sysconfig/crio",
            &bare,
            2,
            ("/var/lib/kubelet/config.yaml", "clusterDNS: [10.233.0.3]"),
            "10.233.0.0/18",
        ),
        (
            "/etc/systemd/system/kubelet.service.d/proxy.conf",
            &unit,
            3,
            ("/etc/kubernetes/kubelet.conf", "clusters: [{cluster: {server: 'https://api.corp.test:6443'}}]"),
            "api.corp.test",
        ),
    ];
    for (path, text, line, (config, contents), entry) in cases {
        let node = Node::start();
        node.write(path, text);
        node.write(config, contents);
        let report = node.audit("");
        assert_eq!(places(&report.findings()[0])[0], format!("{path}:{line}"));
        assert!(new_list(&report.findings()[0]).contains(entry), "{path}");
    }
    let node = Node::start();
    node.write("/etc/docker/daemon.json", docker);
    let watch = node.watch(
        "go_as dockerd; sleep 0.1; in_unit docker env HTTPS_PROXY=$PROXY NO_PROXY=other dockerd get https://a.b.svc",
    );
    assert_eq!(places(&watch.report.findings()[0])[0], "/etc/docker/daemon.json:3");
}

#[test]
fn kubeadm_describes_the_cluster_before_any_manifest_exists() {
    let node = Node::start();
    node.write(
        "/tmp/cluster.yaml",
        "kind: InitConfiguration\n---\nnetworking:\n  serviceSubnet: 172.25.0.0/16\n  dnsDomain: k8s.test\n",
    );
    node.write(
        "/usr/local/bin/kubeadm",
        "#!/bin/sh\ncurl -s https://172.25.0.1 https://a.k8s.test https://172.26.0.1\nsleep 0.2\n",
    );
    node.sh("chmod +x /usr/local/bin/kubeadm");
    let watch = node.watch("HTTPS_PROXY=$PROXY kubeadm init --config cluster.yaml --pod-network-cidr=172.26.0.0/16");
    assert_eq!(watch.report.findings()[0]["targets"], json!(["172.25.0.1:443", "a.k8s.test:443", "172.26.0.1:443"]));
}

#[test]
fn a_bad_file_is_named_and_never_stops_the_run_or_runs() {
    let node = Node::start();
    node.write(API_SERVER, "spec: [unclosed\n");
    node.write("/etc/docker/daemon.json", "{\"proxies\": ");
    node.write("/etc/environment", "x".repeat(2 << 20));
    node.write("/etc/profile.d/utf16.sh", b"\xff\xfee\0");
    node.write("/etc/profile.d/run.sh", "export no_proxy=$(touch /tmp/ran)\ntouch /tmp/ran\n");
    node.write(PROFILE, profile(WHOLE_LIST).replace('\n', "\r\n"));
    node.write(
        DROP_IN,
        format!("\u{feff}{}", drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]).replace('\n', "\r\n")),
    );
    node.sh(
        "mkfifo /etc/profile.d/fifo.sh; ln -s /dev/zero /etc/profile.d/zero.sh; ln -s loop.sh /etc/profile.d/loop.sh",
    );
    let report = node.audit("");
    let unread = report.0["nodes"][0]["unread_files"].to_string();
    for name in ["kube-apiserver.yaml", "daemon.json", "/etc/environment", "utf16.sh", "fifo.sh", "zero.sh", "loop.sh"]
    {
        assert!(unread.contains(name), "{name} in {unread}");
    }
    // systemd takes CRLF and a BOM; a shell keeps the carriage return.
    assert!(
        report
            .findings()
            .iter()
            .all(|finding| finding["cause"] == "malformed-setting" && places(finding)[0].starts_with(PROFILE))
    );
    assert!(!report.findings().is_empty() && !node.path("/tmp/ran").exists());
}
