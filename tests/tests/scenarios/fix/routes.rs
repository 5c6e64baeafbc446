//! What works today still works after a fix.

use proxytrace_lab::{Node, canary};

use super::{APPLY, assert_says};
use crate::files::*;

const HOSTS_TOML: &str = "/etc/containerd/certs.d/registry.k8s.io/hosts.toml";

/// Runs Go with the variables that real systemd makes of the drop-in.
fn as_runtime(node: &Node, arguments: &str) -> String {
    let variables = node.as_read("unit", DROP_IN).into_iter().filter(|(name, _)| name.ends_with("_PROXY"));
    let words: Vec<String> = variables.map(|(name, value)| format!("{name}={value}")).collect();
    node.sh(&format!("env {} goclient {arguments}", words.join(" ")))
}

#[test]
fn pulls_from_an_inner_mirror_still_work() {
    let node = Node::start();
    // Squid opens no tunnel to this port.
    node.outside("/dev/shm/origin serve 192.168.50.1 &>/dev/null & until (: </dev/tcp/192.168.50.1/443) 2>/dev/null; do sleep 0.02; done");
    node.write(HOSTS_TOML, "server = \"https://registry.k8s.io\"\n[host.\"https://192.168.50.1:6443\"]\n");
    node.write("/etc/systemd/system/containerd.service", "[Service]\n");
    node.write(PROFILE, profile(WHOLE_LIST));
    assert_says(&node.run(APPLY), 0, "the list keeps the direct route to 192.168.50.1");
    assert_eq!(as_runtime(&node, "get https://192.168.50.1:6443 https://registry.k8s.io"), "200 OK\n200 OK\n");
}

#[test]
fn each_file_that_names_a_mirror_keeps_it_direct() {
    let node = Node::start();
    let plugin = "[plugins.\"io.containerd.grpc.v1.cri\"";
    let files = [
        (HOSTS_TOML, "[host.\"https://a.acme.com\"]\n[host.\"https://mirror.gcr.io\"]\n".to_owned()),
        (
            "/etc/containerd/config.toml",
            format!("imports = [\"conf.d/*.toml\"]\n{plugin}]\nsandbox_image = \"b.corp.example/pause:3\"\n"),
        ),
        (
            "/etc/containerd/conf.d/a.toml",
            format!("{plugin}.registry.mirrors.\"*\"]\nendpoint = [\"http://c.acme.com:5000\"]\n"),
        ),
        (
            "/etc/containers/registries.conf.d/a.conf",
            "[[registry]]\nprefix = \"quay.io\"\nlocation = \"e.acme.com/quay\"\n".to_owned(),
        ),
        ("/etc/docker/daemon.json", r#"{"registry-mirrors": ["https://f.acme.com", "https://g.acme.com"]}"#.to_owned()),
        (
            "/etc/apt/sources.list",
            "deb [arch=all] http://10.9.9.9/debian stable main\ndeb http://deb.debian.org/debian stable main\n"
                .to_owned(),
        ),
        ("/etc/apt/sources.list.d/a.sources", "URIs: https://apt.internal/a https://vendor.example.net/b\n".to_owned()),
    ];
    for (path, text) in &files {
        node.write(path, text);
    }
    node.write("/etc/systemd/system/containerd.service", "[Service]\n");
    let output = node.run(&format!("{APPLY} --proxy $PROXY --external g.acme.com"));
    assert_says(&output, 0, "the proxy will be asked for vendor.example.net");
    let inner = "https://{{a,c,e,f}.acme.com,b.corp.example}";
    assert_eq!(as_runtime(&node, &format!("route {inner}")), "direct\n".repeat(5));
    assert_eq!(as_runtime(&node, "route https://{mirror.gcr.io,registry.k8s.io,g.acme.com}"), "proxy\n".repeat(3));
    let apt = node.as_read("apt", "");
    let direct: Vec<&str> = apt.iter().filter(|(_, value)| *value == "DIRECT").map(|(key, _)| key.as_str()).collect();
    assert_eq!(direct, ["Acquire::http::Proxy::10.9.9.9", "Acquire::http::Proxy::apt.internal"]);
    let traces =
        node.sh("proxytrace audit -w a.jsonl >/dev/null || :; proxytrace anonymize a.jsonl -w b.jsonl; cat b.jsonl");
    assert!(traces.contains("\"mirrors\"") && !traces.contains("acme"), "{traces}");
}

#[test]
fn a_supervisors_mirror_stays_direct_and_its_login_stays_unread() {
    let node = Node::start();
    node.write(
        "/etc/rancher/k3s/registries.yaml",
        "mirrors:\n  docker.io:\n    endpoint: [\"https://u:qzqz/qzqz@d.acme.com\"]\n",
    );
    node.write("/etc/systemd/system/k3s.service", "[Service]\nEnvironmentFile=-/etc/systemd/system/k3s.service.env\n");
    node.write(PROFILE, profile(WHOLE_LIST));
    node.run(&format!("proxytrace audit -w trace.jsonl; {APPLY} trace.jsonl"));
    assert!(node.read("/etc/systemd/system/k3s.service.env").contains(",d.acme.com"));
    assert_eq!(canary::leak(&node.read("/tmp/trace.jsonl")), None);
}

#[test]
fn dnf_gets_no_proxy_that_would_take_its_inner_repository() {
    let node = Node::start();
    node.write("/etc/dnf/dnf.conf", "[main]\n");
    node.write("/etc/yum.repos.d/a.repo", "[a]\nbaseurl=http://rpm.corp.example/$releasever\n");
    assert_says(&node.run(&format!("{APPLY} --proxy $PROXY")), 1, "dnf would ask the proxy for rpm.corp.example too");
    assert_eq!(node.read("/etc/dnf/dnf.conf"), "[main]\n");
}

#[test]
fn only_the_nodes_own_proxy_moves() {
    let node = Node::start();
    let tunnel = format!("export all_proxy=socks5://localhost:1080 no_proxy={WHOLE_LIST} NO_PROXY={WHOLE_LIST}\n");
    let others = [
        ("/etc/profile.d/tunnel.sh", &*tunnel),
        ("/etc/apt/apt.conf", "Acquire::http::Proxy \"http://cache.corp.example:3142\";\n"),
        (
            "/etc/systemd/system/vendor.service",
            "[Service]\nEnvironment=HTTPS_PROXY=http://a:qzqz@vendor.example:8080\n",
        ),
    ];
    for (path, text) in others {
        node.write(path, text);
    }
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", "http://old.example:1"), ("NO_PROXY", WHOLE_LIST)]));
    for _ in 0..2 {
        assert_says(&node.run(&format!("{APPLY} --proxy $PROXY")), 0, "vendor.example:8080 is not the node's proxy");
        assert_eq!(node.read(DROP_IN), drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]));
        assert_eq!(others.map(|(path, _)| node.read(path)), others.map(|(_, text)| text));
    }
}

#[test]
fn of_several_proxies_it_asks_which_moves() {
    let node = Node::start();
    node.write(PROFILE, "export https_proxy=http://a.example:1\n");
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", "http://b.example:2")]));
    let moved = || [PROFILE, DROP_IN].map(|path| node.read(path).contains(PROXY));
    assert_says(&node.run(&format!("{APPLY} --proxy $PROXY")), 2, "as in --from a.example:1");
    node.run(&format!("{APPLY} --proxy $PROXY --from a.example:1"));
    assert_eq!(moved(), [true, false]);
    let typed =
        "(await grep -q which screen; echo 2; await grep -q 'go on' screen; echo y; await grep -q probe screen)";
    node.run(&format!(
        "proxytrace fix --undo; {typed} | script -qefc \"proxytrace fix --proxy $PROXY --apply\" screen"
    ));
    assert_eq!(moved(), [false, true]);
}
