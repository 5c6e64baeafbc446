//! Where a typed password goes, and where a line's own login does not.

use proxytrace_lab::{Node, canary, unwrapped};

use super::{APPLY, assert_says, with_systemd};
use crate::files::*;

const OLD: &str = "http://10.20.0.2:3128";
const WITH_LOGIN: &str =
    "PROXYTRACE_PASSWORD='right horse' proxytrace fix --proxy http://alice@10.20.0.2:3129 --apply --yes";
const UNIT_FILE: &str = "/etc/systemd/system/containerd.service.proxy.env";
const APT_GET: &str =
    "rm -f got; /usr/lib/apt/apt-helper -o APT::Sandbox::User=root download-file http://mirror.example.com/ got";

/// All that a second user can find of `word`: in files, in processes, in a login's variables and in what systemd shows.
fn found_by_eve(node: &Node, word: &str) -> String {
    node.sh("grep -q ^eve: /etc/passwd || echo eve:x:1234:1234::/home/eve:/bin/sh >>/etc/passwd; chmod 755 /root");
    node.write(
        "/run/search",
        format!(
            "grep -ras --exclude-dir='java-*' {word} /etc /home /root /var /proc/[0-9]*/environ
         for file in /etc/profile.d/* ~eve/.bashrc; do [ -r $file ] && . $file; done; env"
        ),
    );
    let as_eve = node.run("setpriv --reuid 1234 --regid 1234 --clear-groups --reset-env bash /run/search").stdout;
    assert!(as_eve.contains("USER=eve"), "{as_eve}");
    // The system's manager tells any user what this one tells root.
    let shown = node.sh("systemctl daemon-reload; systemctl show-environment; systemctl show
        for unit in /etc/systemd/system/*.service; do systemctl show ${unit##*/}; done");
    assert!(shown.contains("Id=containerd.service"), "{shown}");
    let at_login = node.as_read("pam", "/etc/environment").into_values().collect::<Vec<_>>().join("\n");
    [as_eve, shown, at_login].join("\n").lines().filter(|line| line.contains(word)).collect()
}

fn runtime_pulls(node: &Node) {
    node.sh("env $(tr '\\0' '\\n' </proc/$(pgrep -x containerd)/environ | grep -i _proxy=) goclient get https://registry.k8s.io");
}

#[test]
fn a_move_shows_the_password_to_no_second_user() {
    let node = Node::start();
    let unit = |lines: &str| format!("[Service]\nExecStart=/bin/true\n{lines}\n");
    let left = [
        ("/home/eve/.bashrc", "600", "export https_proxy=OLD\n".to_owned()),
        ("/etc/environment", "644", "https_proxy=OLD\n".to_owned()),
        ("/etc/gitconfig", "640", "[http]\nproxy = OLD\n".to_owned()),
        (PROFILE, "644", "export https_proxy=OLD\n".to_owned()),
        ("/etc/profile.d/private.sh", "600", "export http_proxy=OLD\n".to_owned()),
        (
            API_SERVER,
            "600",
            "spec:\n  containers:\n  - name: a\n    env:\n    - name: HTTPS_PROXY\n      value: OLD\n".to_owned(),
        ),
        ("/etc/systemd/system.conf", "600", "[Manager]\nDefaultEnvironment=http_proxy=OLD\n".to_owned()),
        ("/etc/systemd/system/web.service", "600", unit("User=eve\nEnvironment=HTTPS_PROXY=OLD")),
        ("/etc/default/agent", "644", "HTTPS_PROXY=OLD\n".to_owned()),
        ("/etc/dnf/dnf.conf", "644", "[main]\nproxy=OLD\n".to_owned()),
        ("/etc/cron.d/job", "600", "* * * * * eve https_proxy=OLD curl a\n".to_owned()),
        ("/root/.docker/config.json", "600", r#"{"proxies": {"default": {"httpProxy": "OLD"}}}"#.to_owned()),
    ];
    let moved = [
        (DROP_IN, "644", drop_in(&[("HTTPS_PROXY", "OLD"), ("NO_PROXY", WHOLE_LIST)])),
        ("/etc/systemd/system/agent.service", "644", unit("EnvironmentFile=/etc/default/agent")),
        ("/etc/apt/apt.conf.d/95proxy", "644", "Acquire::http::Proxy \"OLD\";\n".to_owned()),
        ("/root/.curlrc", "600", "proxy = \"OLD\"\n".to_owned()),
    ];
    for (path, mode, text) in left.iter().chain(&moved) {
        node.write(path, text.replace("OLD", OLD));
        node.sh(&format!("chmod {mode} {path}"));
    }
    node.sh(
        "echo eve:x:1234:1234::/home/eve:/bin/sh >>/etc/passwd; chown -R 1234 /home/eve; chgrp 1234 /etc/gitconfig",
    );
    with_systemd(&node, "exec /usr/local/bin/containerd idle");

    let output = node.run(&format!("{WITH_LOGIN} --restart"));
    assert_says(&output, 1, "containerd.service is back as pid");
    assert!(!output.stdout.contains("horse") && !output.stderr.contains("horse"));
    for (path, _, text) in &left {
        assert_eq!(node.read(path), text.replace("OLD", OLD), "{}", output.stderr);
        assert_says(
            &output,
            1,
            &format!("left to you: {path} gets the proxy 10.20.0.2:3129 = why: the password is not"),
        );
    }
    assert_eq!(found_by_eve(&node, "horse"), "");
    runtime_pulls(&node);
    node.sh(&format!("{APT_GET}; curl -f http://mirror.example.com/; grep -q horse /root/.curlrc /proc/$(pgrep -x containerd)/environ"));
    assert!(!node.path("/etc/systemd/system/agent.service.proxy.env").exists());

    // The search does find a password that is in sight.
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", "http://a:horse@a:1")]));
    assert!(found_by_eve(&node, "horse").contains("Environment=HTTPS_PROXY"));
}

#[test]
fn a_fresh_node_and_its_later_fixes_show_it_to_no_second_user() {
    let node = Node::start();
    with_systemd(&node, "exec /usr/local/bin/containerd idle");
    let typed = "(await grep -q 'password:' screen; echo 'right horse'; await grep -q 'not everything' screen)";
    let set_up = "proxytrace fix --proxy http://alice@10.20.0.2:3129 --apply --restart --yes";
    let output = node.run(&format!("mkdir /etc/apt; {typed} | script -qefc '{set_up}' screen"));
    assert!(output.status == 1 && !output.stdout.contains("horse"), "{}", output.stdout);
    assert!(unwrapped(&output.stdout).contains("kubeadm copies a login's variables into pods"), "{}", output.stdout);
    runtime_pulls(&node);
    node.sh(APT_GET);
    assert_eq!(found_by_eve(&node, "horse"), "");

    // The fixes of an audit and of a trace copy no login to what lacks a proxy.
    node.write("/etc/systemd/system/crio.service", "[Service]\nExecStart=/bin/true\n");
    node.write(PROFILE, profile("localhost"));
    node.run(&format!("proxytrace audit -w trace.jsonl; {APPLY} trace.jsonl; {APPLY}"));
    assert_ne!(node.read(PROFILE), profile("localhost"));
    assert_eq!(found_by_eve(&node, "horse"), "");
    node.sh("for run in 1 2; do proxytrace fix --undo; done");
    assert_eq!(node.run("grep -r horse /etc/apt /etc/systemd /var/lib").stdout, "");
}

#[test]
fn any_password_arrives_whole() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", OLD), ("NO_PROXY", WHOLE_LIST)]));
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..4 {
        let password = canary::password(&mut random);
        node.write("/tmp/password", &password);
        let output =
            node.sh(&format!("PROXYTRACE_PASSWORD=$(cat password) {APPLY} --proxy http://a@10.20.0.2:3129 2>&1"));
        assert!(canary::leak(&output).is_none(), "{output}");
        let url = &node.as_read("environment-file", UNIT_FILE)["HTTPS_PROXY"];
        let decode = "import sys, urllib.parse as u; print(u.unquote(u.urlsplit(sys.argv[1]).password), end='')";
        assert_eq!(node.sh(&format!("python3 -S -c \"{decode}\" '{url}'")), password);
    }
    node.sh(&format!("chmod 644 {UNIT_FILE}"));
    assert_says(&node.run(WITH_LOGIN), 1, "can be read by users other than root");
}

#[test]
fn a_login_goes_only_to_the_proxy_that_it_was_written_for() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", "http://a:qzqz@old.example:1")]));
    let dnf = "[main]\nproxy=http://old.example:1\nproxy_username=a\nproxy_password=qzqz\n";
    node.write("/etc/dnf/dnf.conf", dnf);
    let output = node.run(&format!("{APPLY} --proxy $PROXY"));
    assert_says(&output, 1, "a login that was written for the old proxy is removed");
    assert_says(&output, 1, "/etc/dnf/dnf.conf has a login in keys of its own");
    assert_eq!(
        (node.read(DROP_IN), node.read("/etc/dnf/dnf.conf")),
        (drop_in(&[("HTTPS_PROXY", PROXY)]), dnf.to_owned())
    );
}

#[test]
fn a_file_that_another_reader_would_show_gets_no_password() {
    let node = Node::start();
    let shared = format!("HTTPS_PROXY={OLD}\nNO_PROXY={WHOLE_LIST}\n");
    node.write("/etc/default/shared", &shared);
    node.write(DROP_IN, "[Service]\nEnvironmentFile=/etc/default/shared\n");
    node.write("/etc/systemd/system/web.service", "[Service]\nUser=nobody\nEnvironmentFile=/etc/default/link\n");
    node.sh("chmod 600 /etc/default/shared; ln -s shared /etc/default/link");
    assert_says(&node.run(WITH_LOGIN), 1, "web.service runs as a user other than root");
    assert_eq!(node.read("/etc/default/shared"), shared);
    assert_eq!(node.sh("grep -rl horse /etc/default /etc/systemd").trim(), UNIT_FILE);
}

#[test]
fn a_unit_that_may_show_its_variables_gets_no_password() {
    let node = Node::start();
    node.write("/run/wrapper", "#!/bin/sh\nexec crio --upstream \"$https_proxy\"\n");
    for (name, command) in [
        ("agent", "ExecStart=/usr/bin/agent"),
        ("worker@", "ExecStart=/usr/bin/worker"),
        ("containerd", "ExecStart=/usr/bin/containerd\nExecStartPost=/usr/bin/curl -x ${HTTPS_PROXY} a"),
        ("kubelet", "ExecStart=/usr/sbin/runuser -u nobody kubelet"),
        ("crio", "ExecStart=/run/wrapper"),
    ] {
        let unit = format!("[Service]\nEnvironment=HTTPS_PROXY={OLD}\n{command}\n");
        node.write(&format!("/etc/systemd/system/{name}.service"), unit);
    }
    let output = node.run(WITH_LOGIN);
    assert_says(&output, 1, "it is not known whether agent.service shows its variables");
    assert_says(&output, 1, "a command of crio.service may show its variables");
    assert_eq!(node.run("grep -rl horse /etc/systemd").stdout, "");
}

#[test]
fn a_login_in_another_file_holds_back_the_lines_that_its_program_reads() {
    let node = Node::start();
    let exports = format!("export https_proxy={OLD}\n");
    let key = format!("https_proxy = {OLD}\n");
    let repository = format!("[x]\nbaseurl=https://www.example.com/r\nproxy={OLD}\n");
    for (login_path, login, path, text) in [
        ("/root/.curlrc", "-U bob:qzqz\n", PROFILE, &exports),
        ("/etc/wgetrc", "proxy-password = qzqz\n", PROFILE, &exports),
        ("/root/.wgetrc", "proxy_user = bob\n", "/etc/wgetrc", &key),
        ("/etc/dnf/dnf.conf", "[main]\nproxy_username=bob\n", "/etc/yum.repos.d/x.repo", &repository),
    ] {
        node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", OLD)]));
        node.write(login_path, login);
        node.write(path, text);
        let output = node.run(&format!("{APPLY} --proxy $PROXY"));
        assert_says(&output, 1, &format!("{login_path} has a login in keys of its own"));
        assert_eq!((&node.read(path), node.read(DROP_IN)), (text, drop_in(&[("HTTPS_PROXY", PROXY)])));
        node.sh(&format!("rm {login_path} {path}"));
    }
}

#[test]
fn undo_shows_an_old_password_to_no_new_reader() {
    let node = Node::start();
    let old = "export https_proxy=http://bob:qzqz@old.example:1\n";
    node.write(PROFILE, old);
    let move_and_open = format!("chmod 600 {PROFILE}; {APPLY} --proxy $PROXY; chmod 644 {PROFILE}");
    node.run(&format!("{move_and_open}; chown 1234:1234 {PROFILE}"));
    assert_ne!(node.read(PROFILE), old);
    assert_eq!(node.sh(&format!("proxytrace fix --undo >&2; stat -c '%a %u %g' {PROFILE}")), "600 0 0\n");
    assert_eq!(node.read(PROFILE), old);

    // A journal may lack the mode.
    node.run(&format!("{move_and_open}; sed -i 's/\"access\"/\"other\"/' /var/lib/proxytrace/*/index.json"));
    assert_says(&node.run("proxytrace fix --undo"), 2, "users other than root can read it");
    node.sh(&format!("chmod 600 {PROFILE}; proxytrace fix --undo"));
    assert_eq!(node.read(PROFILE), old);
}
