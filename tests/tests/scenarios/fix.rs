//! `fix`: the diff, what a write keeps, what stops one, and `--undo`. Every other scenario's fix is applied too.

use proxytrace_lab::{Node, Output, canary, unwrapped};

use crate::files::*;

const APPLY: &str = "proxytrace fix --apply --yes";
const LISTING: &str = "find /etc /home /root -type f -exec sha256sum {} + | sort -k 2";

/// A profile, a drop-in and a manifest, whose lists lack the cluster.
fn faulty() -> Node {
    let node = Node::start();
    let variables = [("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")];
    node.write(PROFILE, profile("localhost"));
    node.write(DROP_IN, drop_in(&variables));
    write_manifest(&node, "kube-apiserver", &[], &variables);
    node
}

#[track_caller]
fn assert_says(output: &Output, status: i32, words: &str) {
    assert!(output.status == status && unwrapped(&output.stderr).contains(words), "{output:#?}");
}

#[test]
fn the_diff_changes_nothing_and_is_what_apply_does() {
    let node = faulty();
    let before = node.sh(LISTING);
    let plan = node.run("proxytrace fix");
    assert_says(&plan, 0, "nothing was changed: to write 3 files, add `--apply`");
    assert_eq!((node.sh(LISTING), node.path("/var/lib/proxytrace").exists()), (before.clone(), false));
    node.write("/tmp/plan.diff", plan.stdout);
    node.sh(&format!("mkdir copy; cp -a /etc copy; git -C copy apply --unidiff-zero ../plan.diff; {APPLY}; diff -r --no-dereference /etc copy/etc"));
    node.audit("").assert_healthy();

    let after = node.sh(LISTING);
    assert_says(&node.run(APPLY), 0, "nothing to change");
    assert_eq!(node.sh(LISTING), after);
    assert_eq!(
        node.sh("ls -A /etc/kubernetes/manifests; find /var/lib/proxytrace -perm /077"),
        "kube-apiserver.yaml\n"
    );
    node.sh("proxytrace fix --undo");
    assert_eq!(node.sh(LISTING), before);
    assert_says(&node.run("proxytrace fix --undo"), 0, "nothing to undo");
}

#[test]
fn it_says_what_will_restart_and_asks() {
    let node = faulty();
    let before = node.sh(LISTING);
    assert_says(&node.run("echo n | proxytrace fix --apply"), 1, "the static pod kube-system/kube-apiserver go on?");
    assert_says(&node.run("proxytrace fix --apply"), 2, "add --yes");
    assert_says(&node.run("setpriv --reuid 1000 proxytrace fix --apply --yes"), 2, "needs root");
    assert_eq!(node.sh(LISTING), before);
    assert_says(&node.run("echo y | proxytrace fix --apply"), 0, "systemctl try-restart containerd.service");
    assert_ne!(node.sh(LISTING), before);
}

#[test]
fn only_the_value_changes() {
    let node = Node::start();
    let text = |list: &str| {
        let line = format!(
            "Environment='HTTPS_PROXY=http://a:qzqz%%40@10.20.0.2:3128' NO_PROXY=\"%H{list}\" no_proxy=%H{list} KEY=zqzq\r\n"
        );
        [b"# caf\xe9\r\n[Service]\r\n", line.as_bytes(), b"Environment=TOKEN=QZQZ"].concat()
    };
    node.write("/etc/real.conf", text(",a"));
    node.sh(&format!(
        "mkdir -p $(dirname {DROP_IN}); ln -s ../../../real.conf {DROP_IN}; chown 0:4 /etc/real.conf; chmod 640 /etc/real.conf
         python3 -S -c 'import os; os.setxattr(\"/etc/real.conf\", \"security.selinux\", b\"system_u:object_r:etc_t:s0\")'
         go_as containerd; keep in_unit containerd env HTTPS_PROXY=http://a:b@10.20.0.2:3128 {{NO_PROXY,no_proxy}}=node1,a containerd idle"
    ));
    let status = format!(
        "readlink {DROP_IN}; stat -c '%a %u %g' /etc/real.conf
         python3 -S -c 'import os; print(os.getxattr(\"/etc/real.conf\", \"security.selinux\"))'"
    );
    let before = node.sh(&status);
    let output = node.sh(&format!("{APPLY} 2>&1"));
    assert_eq!(canary::leak(&output), None);
    let list = ",a,localhost,127.0.0.1,10.96.0.0/12,192.168.50.10,fd00:50::10,node1,.svc,.cluster.local";
    assert_eq!(std::fs::read(node.path("/etc/real.conf")).unwrap(), text(list), "{output}");
    assert_eq!(node.sh(&status), before);
}

#[test]
fn what_another_tool_owns_is_left_to_a_person() {
    let node = Node::start();
    node.write(DROP_IN, format!("# Ansible managed\n{}", drop_in(&[("HTTPS_PROXY", PROXY)])));
    let before = node.sh(LISTING);
    assert_says(&node.run(&format!("{APPLY} --strict")), 1, "left to you: containerd would send cluster traffic");
    assert_eq!(node.sh(LISTING), before);
}

#[test]
fn a_trace_of_another_node_or_of_other_files_is_refused() {
    let node = faulty();
    node.sh("proxytrace audit -w trace.jsonl; proxytrace anonymize trace.jsonl -w public.jsonl");
    node.write("/etc/victim", "export no_proxy=localhost\n");
    let before = node.sh(LISTING);
    for (change, words) in [
        ("s/\"node\":\"node1\"/\"node\":\"node2\"/", "from another node, node2, and this is node1"),
        ("s/192.168.50.10/192.168.60.10/g", "that has the address 192.168.60.10"),
        ("s|/etc/profile.d/proxy.sh|/etc/victim|g", "the trace names /etc/victim"),
        ("s|/etc/profile.d/proxy.sh|/etc/profile.d/../victim|g", "the trace names /etc/profile.d/../victim"),
        ("s|\"column\":17|\"column\":1|g", "has changed since"),
    ] {
        assert_says(&node.run(&format!("sed '{change}' trace.jsonl >forged.jsonl; {APPLY} forged.jsonl")), 2, words);
    }
    assert_says(&node.run(&format!("{APPLY} public.jsonl")), 2, "anonymized");
    assert_eq!(node.sh(LISTING), before);

    node.sh(&format!("{APPLY} trace.jsonl"));
    assert_says(&node.run(&format!("{APPLY} trace.jsonl")), 0, "no file needs a change");
    node.sh(&format!("proxytrace fix --undo; proxytrace fix trace.jsonl; sleep 0.02; echo '# later' >>{PROFILE}"));
    assert_says(&node.run(&format!("{APPLY} trace.jsonl")), 2, "/etc/profile.d/proxy.sh has changed since");
}

#[test]
fn a_proxy_that_only_a_trace_names_is_pointed_out() {
    let node = Node::start();
    node.write("/etc/systemd/system/containerd.service", "[Service]\n");
    node.sh("HTTPS_PROXY=http://stranger.example:3128 proxytrace audit -w trace.jsonl");
    assert_says(&node.run("proxytrace fix trace.jsonl"), 0, "only the trace names the proxy stranger.example");
}

#[test]
fn a_users_file_leads_no_write_elsewhere() {
    let node = Node::start();
    node.sh("echo eve:x:1234:1234::/home/eve:/bin/sh >>/etc/passwd; mkdir /home/eve");
    let move_proxy = "SUDO_USER=eve proxytrace fix --proxy http://new.example:3128 --apply --yes";
    node.write("/etc/victim", profile("localhost"));
    for (lead, words) in [
        ("ln -s /etc/victim .bashrc", "lies behind a link that a user other than root controls"),
        ("echo '. /etc/victim' >.bashrc", "is read only because a file of another user leads to it"),
    ] {
        node.sh(&format!("cd /home/eve; rm -f .bashrc; {lead}; chown -hR 1234:1234 ."));
        assert_says(&node.run(move_proxy), 0, words);
        assert_eq!(node.read("/etc/victim"), profile("localhost"));
    }
    node.sh(&format!("cd /home/eve; cp /etc/victim own; ln -sf own .bashrc; chown -hR 1234:1234 .; {move_proxy}"));
    assert_eq!(node.sh("grep -c new.example /home/eve/own; stat -c %u /home/eve/own"), "2\n1234\n");
}

#[test]
fn a_full_disk_or_a_read_only_file_leaves_every_file_whole() {
    let own_disk = |path: &str| {
        format!("cp -a {path} kept; mount -t tmpfs -o size=16k,mode=755 tmpfs {path}; cp -a kept/. {path}")
    };
    for (obstacle, words) in [
        (
            own_disk("/etc/kubernetes/manifests") + "; cat /dev/zero >/etc/kubernetes/manifests/.full || :",
            "No space left",
        ),
        (
            format!("mkdir /var/lib; {}; cat /dev/zero >/var/lib/full || :", own_disk("/var/lib")),
            "cannot write the journal",
        ),
        (own_disk("/etc/profile.d") + "; mount -o remount,ro /etc/profile.d", "Read-only file system"),
        (format!("mount --bind -o ro {API_SERVER} {API_SERVER}"), "with 2 of 3 files written"),
    ] {
        let node = faulty();
        node.sh(&obstacle);
        let before = node.sh(LISTING);
        assert_says(&node.run(APPLY), 2, words);
        node.sh("proxytrace fix --undo");
        assert_eq!(node.sh(LISTING), before, "{obstacle}");
    }
}

#[test]
fn a_kill_at_any_write_can_be_undone() {
    let node = faulty();
    let before = node.sh(LISTING);
    let after = node.sh(&format!("{APPLY} >/dev/null; {LISTING}; proxytrace fix --undo >/dev/null"));
    let mut partial = 0;
    for count in 1.. {
        let killed =
            node.run(&format!("strace -o /dev/null -e trace=fsync -e inject=fsync:signal=KILL:when={count} {APPLY}"));
        let now = node.sh(&format!("{LISTING} | grep -v '/\\.proxytrace-'"));
        assert!(now.lines().all(|file| before.contains(file) || after.contains(file)), "{now}");
        assert_eq!(
            (now.lines().count(), node.sh("ls /etc/kubernetes/manifests").trim()),
            (before.lines().count(), "kube-apiserver.yaml")
        );
        partial += usize::from(now != before && now != after);
        node.sh("proxytrace fix --undo");
        assert_eq!(node.sh(LISTING), before);
        if killed.status != 137 {
            break;
        }
    }
    assert_eq!(partial, 2);
}

#[test]
fn runs_at_once_do_not_interleave() {
    let node = faulty();
    let before = node.sh(LISTING);
    node.sh(&format!("for n in 1 2 3 4; do {APPLY} & runs+=($!); done; for run in ${{runs[@]}}; do wait $run; done"));
    assert_eq!(node.sh("ls /var/lib/proxytrace; grep -c NO_PROXY /etc/profile.d/proxy.sh"), "fix-1\n1\n");
    node.sh("proxytrace fix --undo");
    assert_eq!(node.sh(LISTING), before);
}

#[test]
fn undo_refuses_a_file_that_was_edited_since() {
    let node = faulty();
    let old = node.read(DROP_IN);
    node.sh(&format!("{APPLY}; echo '# mine' >>{PROFILE}"));
    let edited = node.read(PROFILE);
    assert_says(&node.run("proxytrace fix --undo"), 2, "/etc/profile.d/proxy.sh has been edited since");
    assert_eq!((node.read(PROFILE), node.read(DROP_IN)), (edited, old));
}

/// Real systemd runs containerd. `start` is a shell command, which ends in running it.
fn with_systemd(node: &Node, start: &str) {
    node.write("/run/start", format!("{start}\n"));
    node.write(
        "/etc/systemd/system/containerd.service",
        "[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=/bin/sh /run/start\n",
    );
    node.write(
        "/usr/local/bin/systemctl",
        "#!/bin/sh\nXDG_RUNTIME_DIR=/run/user/0 exec /bin/systemctl --user \"$@\"\n",
    );
    node.sh("chmod +x /usr/local/bin/systemctl; go_as containerd; mkdir -p /run/systemd/system /run/user/0
        while umount /usr/lib/systemd || umount /lib/systemd; do :; done 2>/dev/null
        in_unit manager env -i PATH=$PATH XDG_RUNTIME_DIR=/run/user/0 SYSTEMD_UNIT_PATH=/etc/systemd/system \
            /lib/systemd/systemd --user --unit=containerd.service &>/dev/null &
        await pgrep -x containerd");
}

const RUNNING_LIST: &str = "tr '\\0' '\\n' </proc/$(pgrep -x containerd)/environ | grep ^NO_PROXY=";

#[test]
fn a_restart_is_awaited_and_checked_and_can_be_undone() {
    let node = faulty();
    with_systemd(&node, "exec /usr/local/bin/containerd idle");
    // It stands for the kubelet, which replaces a pod whose manifest has changed.
    node.sh(&format!(
        "go_as kube-apiserver
         while :; do
             was=$(cat {API_SERVER})
             in_pod kube-system/kube-apiserver-node1 env $(manifest_variables {API_SERVER}) kube-apiserver idle &
             while [ \"$was\" = \"$(cat {API_SERVER})\" ]; do sleep 0.2; done
             kill $(pgrep -x kube-apiserver)
         done &>/dev/null &
         await pgrep -x kube-apiserver"
    ));
    let output = node.run(&format!("{APPLY} --restart"));
    let order =
        ["containerd.service is back as pid", "wrote /etc/kubernetes", "kube-system/kube-apiserver is back as pid"];
    assert!(order.map(|words| output.stderr.find(words).expect(&output.stderr)).is_sorted() && output.status == 0);
    assert!(node.sh(RUNNING_LIST).contains("10.96.0.0/12"));
    node.audit("").assert_healthy();
    assert_says(&node.run(&format!("{APPLY} --restart")), 0, "nothing to change");
    assert_says(&node.run("proxytrace fix --undo --restart"), 0, "kube-system/kube-apiserver is back");
    assert_eq!(node.sh(RUNNING_LIST), "NO_PROXY=localhost\n");
}

#[test]
fn a_unit_that_does_not_come_back_right_stops_the_run() {
    for (start, words) in [
        (
            "[ $NO_PROXY = localhost ] && exec /usr/local/bin/containerd idle",
            "containerd.service did not come back within 1s",
        ),
        ("NO_PROXY=localhost exec /usr/local/bin/containerd idle", "but without the value at"),
    ] {
        let node = faulty();
        with_systemd(&node, start);
        let manifest = node.read(API_SERVER);
        let output = node.run(&format!("{APPLY} --restart --timeout 1s"));
        assert_says(&output, 2, words);
        assert_says(&output, 2, "`sudo proxytrace fix --undo --restart` puts them back");
        assert_eq!(node.read(API_SERVER), manifest);
        node.sh("proxytrace fix --undo --restart");
        assert_eq!(node.sh(RUNNING_LIST), "NO_PROXY=localhost\n");
    }
}
