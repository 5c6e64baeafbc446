//! `fix --proxy`: a fresh node, and a move to another proxy.

use proxytrace_lab::{Node, unwrapped};

use crate::files::*;

const APT: &str = "/etc/apt/apt.conf.d/95proxy";

#[test]
fn a_fresh_node_gets_the_proxy_for_its_shell_runtime_and_package_manager() {
    let node = Node::start();
    node.write("/tmp/kubeadm.yaml", "kind: ClusterConfiguration\ncontrolPlaneEndpoint: api.corp.example:6443\nnetworking: {serviceSubnet: 10.233.0.0/18}\n");
    let set_up = "proxytrace fix --proxy $PROXY --config kubeadm.yaml --pod-cidr 10.244.0.0/16 --internal mirror.corp.example --apply --yes";
    node.sh(&format!("mkdir /etc/apt; umask 077; {set_up}"));
    for (syntax, path) in [("shell", PROFILE), ("unit", DROP_IN)] {
        let variables = node.as_read(syntax, path);
        assert_eq!([&variables["HTTPS_PROXY"], &variables["http_proxy"]], [PROXY; 2]);
        for entry in
            ["10.233.0.0/18", "10.244.0.0/16", "api.corp.example", "192.168.50.10", "node1", ".svc", "169.254.0.0/16"]
        {
            assert!(variables["NO_PROXY"].split(',').any(|own| own == entry), "{entry} in {variables:?}");
        }
    }
    assert_eq!(node.as_read("apt", APT)["Acquire::http::Proxy::mirror.corp.example"], "DIRECT");
    assert_eq!(node.sh(&format!("stat -c %a {PROFILE} {APT} $(dirname {DROP_IN})")), "644\n644\n755\n");
    node.sh(&format!(
        "/usr/lib/apt/apt-helper -o APT::Sandbox::User=root download-file http://mirror.example.com/ fetched
         . {PROFILE}; goclient get https://registry.k8s.io; proxytrace audit --strict --service-cidr 10.233.0.0/18"
    ));
    assert!(node.sh(&format!("{set_up} 2>&1")).contains("nothing to change"));
    node.sh("proxytrace fix --undo; test ! -e /etc/systemd; test ! -e /etc/apt/apt.conf.d");
}

#[test]
fn a_move_warns_of_no_runtime_that_is_not_there() {
    let node = Node::start();
    node.write(PROFILE, format!("export HTTPS_PROXY={PROXY} NO_PROXY=localhost\n"));
    let output = node.run("proxytrace fix --proxy http://new.corp.example:3128");
    assert!(output.stdout.contains("new.corp.example") && !output.stderr.contains("containerd"), "{}", output.stderr);
}

#[test]
fn dnf_and_zypper_get_it_in_their_own_files() {
    for (mark, path, old, expected) in [
        (
            "/etc/dnf",
            "/etc/dnf/dnf.conf",
            "[main]\na=1\n[other]\n",
            "[main]\na=1\nproxy=http://proxy.corp.example:3128\n[other]\n",
        ),
        (
            "/etc/zypp",
            "/etc/sysconfig/proxy",
            "PROXY_ENABLED=\"no\"\nHTTP_PROXY=\"\"\n",
            "PROXY_ENABLED=\"yes\"\nHTTP_PROXY=\"http://proxy.corp.example:3128\"\n",
        ),
    ] {
        let node = Node::start();
        node.write(path, old);
        let output = node.sh(&format!("mkdir -p {mark}; proxytrace fix --proxy $PROXY --apply --yes 2>&1"));
        assert!(node.read(path).starts_with(expected), "{output}");
    }
}

#[test]
fn every_setting_moves_and_nothing_else() {
    let node = Node::start();
    let files = [
        (PROFILE, "export http_proxy=OLD # ours\nexport https_proxy=$http_proxy no_proxy=a\n"),
        (DROP_IN, "[Service]\nEnvironment=\"HTTPS_PROXY=OLD\" NO_PROXY=a\n"),
        ("/etc/systemd/system/idle.service", "[Service]\nEnvironment=HTTP_PROXY=OLD\n"),
        ("/etc/systemd/system.conf", "[Manager]\nDefaultEnvironment=all_proxy=OLD\n"),
        ("/etc/environment", "https_proxy=\"OLD\"\n"),
        ("/etc/docker/daemon.json", "{\"proxies\": {\"https-proxy\": \"OLD\"}}"),
        ("/root/.docker/config.json", "{\"proxies\": {\"default\": {\"httpProxy\": \"OLD\"}}}"),
        ("/etc/cron.d/jobs", "https_proxy=OLD\n* * * * * root http_proxy=OLD curl a\n"),
        ("/etc/yum.repos.d/a.repo", "[a]\nbaseurl=https://a.example\nproxy=OLD\n"),
        (APT, "Acquire::http::Proxy \"OLD\";\nAcquire::http::Proxy::a \"DIRECT\";\n"),
        ("/etc/gitconfig", "[http]\n\tproxy = OLD\n[http \"https://a.example\"]\n\tproxy = socks5://localhost:1\n"),
        ("/etc/pip.conf", "[global]\nproxy = OLD\n"),
        ("/root/.npmrc", "https-proxy=OLD\n"),
        ("/root/.curlrc", "proxy = \"OLD\"\n"),
        ("/etc/wgetrc", "https_proxy = OLD\n"),
        (API_SERVER, "spec:\n  containers:\n  - name: a\n    env:\n    - name: HTTPS_PROXY\n      value: OLD\n"),
    ];
    for (path, text) in files {
        node.write(path, text.replace("OLD", "http://old.example:8080"));
    }
    let output = node.sh("proxytrace fix --proxy $PROXY --apply --yes 2>&1");
    for (path, text) in files {
        assert_eq!(node.read(path), text.replace("OLD", PROXY), "{output}");
    }
    assert!(
        unwrapped(&output).contains("its proxy is for one host") && !output.contains("try-restart idle"),
        "{output}"
    );
    assert!(!node.sh("proxytrace audit --list").contains("old.example"));
}

#[test]
fn what_cannot_be_moved_is_named() {
    let node = Node::start();
    node.write(PROFILE, "export https_proxy=$(cat /etc/proxy)\n");
    node.write("/etc/systemd/system/a.service", "[Service]\nExecStart=java -Dhttps.proxyHost=old.example A\n");
    node.write(
        "/var/lib/snapd/state.json",
        r#"{"data": {"config": {"core": {"proxy": {"http": "http://old.example:1"}}}}}"#,
    );
    let output = node.run("proxytrace fix --proxy $PROXY --strict");
    for words in ["a command or a variable chooses this proxy", "in the -D options", "with `snap set system`"] {
        assert!(unwrapped(&output.stderr).contains(words), "{}", output.stderr);
    }
    assert_eq!((output.status, output.stdout.as_str()), (1, ""));
}

#[test]
fn bad_input_is_refused_with_a_way_out() {
    let node = Node::start();
    node.write("/tmp/pod.yaml", "kind: Pod\n");
    for (arguments, words) in [
        ("--proxy http://proxy.corp.example", "has no port"),
        ("--proxy ftp://a:qzqz@proxy:21", "is not the URL of a proxy"),
        ("--proxy 'http://proxy:3128/a b'", "is not the URL of a proxy"),
        ("--proxy http://a@proxy:3128 --apply --yes", "set PROXYTRACE_PASSWORD"),
        ("--proxy $PROXY --config ghost.yaml", "there is no such file"),
        ("--proxy $PROXY --config pod.yaml", "it has no ClusterConfiguration"),
        ("--proxy $PROXY --from http://a:qzqz@", "--from is not the address of a proxy"),
        ("--restart", "--apply"),
    ] {
        let output = node.run(&format!("setsid -w proxytrace fix {arguments}"));
        assert!(output.status == 2 && output.stderr.contains(words) && !output.stderr.contains("qzqz"), "{output:?}");
    }
}
