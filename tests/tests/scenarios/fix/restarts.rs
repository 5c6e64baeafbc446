//! `--restart`, under real systemd.

use proxytrace_lab::Node;

use super::{APPLY, LISTING, assert_says, faulty, with_systemd};
use crate::files::*;

const IDLE: &str = "exec /usr/local/bin/containerd idle";

fn running(node: &Node, program: &str, variable: &str) -> String {
    node.sh(&format!("tr '\\0' '\\n' </proc/$(pgrep -x {program})/environ | sed -n 's/^{variable}=//p'"))
        .trim()
        .to_owned()
}

/// It stands for the kubelet, which replaces a pod whose manifest has changed. `arguments` may use `$was`, the manifest.
fn with_kubelet(node: &Node, arguments: &str) {
    node.sh(&format!(
        "go_as kube-apiserver
         while :; do
             was=$(cat {API_SERVER})
             in_pod kube-system/kube-apiserver-node1 env $(manifest_variables {API_SERVER}) kube-apiserver {arguments} &
             while [ \"$was\" = \"$(cat {API_SERVER})\" ]; do sleep 0.2; done
             kill $(pgrep -x kube-apiserver); wait $! || :
         done &>/dev/null &
         await bash -c ': </dev/tcp/192.168.50.10/6443'"
    ));
}

#[test]
fn a_restart_is_awaited_and_checked_and_can_be_undone() {
    let node = faulty();
    with_systemd(&node, IDLE);
    with_kubelet(&node, "serve 192.168.50.10");
    let output = node.run(&format!("{APPLY} --restart"));
    let order =
        ["containerd.service is back as pid", "wrote /etc/kubernetes", "kube-system/kube-apiserver is back as pid"];
    assert!(order.map(|words| output.stderr.find(words).expect(&output.stderr)).is_sorted() && output.status == 0);
    assert!(running(&node, "containerd", "NO_PROXY").contains("10.96.0.0/12"));
    node.audit("").assert_healthy();
    assert_says(&node.run(&format!("{APPLY} --restart")), 0, "nothing to change");
    assert_says(&node.run("proxytrace fix --undo --restart"), 0, "kube-system/kube-apiserver is back");
    assert_eq!(running(&node, "containerd", "NO_PROXY"), "localhost");
}

#[test]
fn a_unit_that_does_not_come_back_right_is_rolled_back() {
    for (start, words) in [
        (format!("[ $NO_PROXY = localhost ] && {IDLE}"), "containerd.service did not come back within 1s"),
        (format!("NO_PROXY=localhost {IDLE}"), "but without the value at"),
    ] {
        let node = faulty();
        with_systemd(&node, &start);
        let before = node.sh(LISTING);
        let output = node.run(&format!("{APPLY} --restart --timeout 1s"));
        assert_says(&output, 2, words);
        assert_says(&output, 2, "the change was rolled back");
        assert_eq!((node.sh(LISTING), running(&node, "containerd", "NO_PROXY").as_str()), (before, "localhost"));
        assert_eq!(node.sh("ls /var/lib/proxytrace"), "");
    }
}

#[test]
fn a_later_restart_rolls_back_the_runs_that_awaited_it() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]));
    with_systemd(&node, &format!("[ $HTTPS_PROXY = {PROXY} ] && {IDLE}"));
    let before = node.sh(LISTING);
    node.sh(&format!("{APPLY} --proxy http://10.20.0.2:3127; {APPLY} --proxy http://10.20.0.2:3128"));
    assert_says(&node.run(&format!("{APPLY} --restart --timeout 1s")), 2, "the change was rolled back");
    assert_eq!((node.sh(LISTING), running(&node, "containerd", "HTTPS_PROXY").as_str()), (before, PROXY));
}

#[test]
fn a_retry_fails_for_as_long_as_the_unit_is_down() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", "http://10.20.0.2:3128"), ("NO_PROXY", WHOLE_LIST)]));
    with_systemd(&node, &format!("[ ! -e /run/broken ] && {IDLE}"));
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]));
    node.write("/run/broken", "");
    let retry = format!("{APPLY} --restart --timeout 1s");
    assert_says(&node.run(&retry), 2, "a second start failed too");
    assert_says(&node.run("proxytrace fix"), 2, "containerd.service has been down since an earlier `fix`");
    assert_says(&node.run(APPLY), 2, "containerd.service has been down since an earlier `fix`");
    assert_says(&node.run(&format!("rm /run/broken; {retry}")), 0, "containerd.service runs again");
    assert_eq!(running(&node, "containerd", "HTTPS_PROXY"), PROXY);
}

#[test]
fn an_api_server_that_runs_and_is_not_ready_is_rolled_back() {
    let node = Node::start();
    write_manifest(&node, "kube-apiserver", &[], &[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]);
    with_kubelet(&node, "serve 192.168.50.10 $([[ $was = *10.96* ]] && echo /readyz)");
    let manifest = node.read(API_SERVER);
    let output = node.run(&format!("{APPLY} --restart --timeout 2s"));
    assert_says(&output, 2, "did not answer as ready within 2s help: the change was rolled back");
    assert_eq!((node.read(API_SERVER), running(&node, "kube-apiserver", "NO_PROXY").as_str()), (manifest, "localhost"));
}

#[test]
fn a_new_proxy_is_tried_before_anything_changes() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]));
    with_systemd(&node, IDLE);
    node.sh(
        "echo 'HTTP/1.1 403 Forbidden' >page; echo >>page
        socat TCP-LISTEN:3130,fork 'SYSTEM:cat page; sleep 1' &>/dev/null & await bash -c ': </dev/tcp/127.0.0.1/3130'",
    );
    let state = || node.sh(&format!("{LISTING}; pgrep -x containerd"));
    let before = state();
    let move_to = |url: &str| node.run(&format!("PROXYTRACE_PASSWORD=wrong {APPLY} --restart --proxy http://{url}"));
    for url in ["10.20.0.2:3127", "porxy.corp.example:3128", "10.20.0.2:3129", "alice@10.20.0.2:3129", "127.0.0.1:3130"]
    {
        assert_says(&move_to(url), 2, "containerd could not reach https://registry.k8s.io through the new proxy");
        assert_eq!(state(), before);
    }
    // The files were written by an earlier run, and only the restart is left.
    node.sh(&format!("{APPLY} --proxy http://10.20.0.2:3127"));
    assert_says(&node.run(&format!("{APPLY} --restart")), 2, "through the new proxy");
    node.sh(&format!("{APPLY} --proxy http://10.20.0.2:3128"));
    assert_says(&move_to("10.20.0.2:3128"), 0, "containerd.service is back as pid");
    assert_eq!(running(&node, "containerd", "HTTPS_PROXY"), "http://10.20.0.2:3128");
}
