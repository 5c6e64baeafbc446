//! Files as people save them. The real reader decides.

use proxytrace_lab::{Node, unwrapped};

use crate::files::*;

fn audit_text(node: &Node) -> String {
    unwrapped(&node.audit_text())
}

/// The variables that `check` finds for containerd, as `NAME=value`.
fn of_containerd(node: &Node) -> Vec<String> {
    let json: serde_json::Value =
        serde_json::from_str(&node.sh("proxytrace check a.example --unit containerd --format json")).unwrap();
    let pair = |variable: &serde_json::Value| ["name", "value"].map(|key| variable[key].as_str().unwrap()).join("=");
    json["variables"].as_array().unwrap().iter().map(pair).collect()
}

#[test]
fn a_pasted_character_is_named_with_the_clean_line() {
    let node = Node::start();
    node.write(PROFILE, profile(WHOLE_LIST));
    for (line, character) in [
        (format!("\u{a0}Environment=\"HTTPS_PROXY={PROXY}\""), "U+00A0"),
        (format!("Environment=“HTTPS_PROXY={PROXY}”"), "U+201C"),
    ] {
        node.write(DROP_IN, format!("[Service]\n{line}\n"));
        let report = node.audit("");
        let finding = &report.findings()[0];
        assert_eq!(
            (finding["cause"].as_str(), &places(finding)[0]),
            (Some("malformed-setting"), &format!("{DROP_IN}:2"))
        );
        let text = audit_text(&node);
        assert!(text.contains(character) && text.contains(&format!("Environment=\"HTTPS_PROXY={PROXY}\"")), "{text}");
    }
}

#[test]
fn a_list_that_systemd_cuts_at_a_space_is_malformed() {
    let node = Node::start();
    node.write(DROP_IN, format!("[Service]\nEnvironment=HTTPS_PROXY={PROXY}\nEnvironment=NO_PROXY=localhost, .svc\n"));
    let script = "go_as containerd; in_unit containerd env HTTPS_PROXY=$PROXY NO_PROXY=localhost, containerd get https://a.b.svc";
    let watch = node.watch(script);
    let finding = watch.report.only("error internal-via-proxy malformed-setting containerd");
    assert_eq!(places(finding)[0], format!("{DROP_IN}:3"));
}

#[test]
fn so_is_one_with_no_comma_at_the_space() {
    let node = Node::start();
    node.write(
        DROP_IN,
        format!("[Service]\nEnvironment=HTTPS_PROXY={PROXY}\nEnvironment=NO_PROXY=.svc,127.0.0.1 node1\n"),
    );
    let variables = "HTTPS_PROXY=$PROXY NO_PROXY=.svc,127.0.0.1";
    let watch =
        node.watch(&format!("go_as containerd; in_unit containerd env {variables} containerd get https://node1"));
    let finding = watch.report.only("error internal-via-proxy malformed-setting containerd");
    assert_eq!(places(finding)[0], format!("{DROP_IN}:3"));
}

#[test]
fn a_watch_with_an_unread_drop_in_is_no_all_clear() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]));
    node.write(&DROP_IN.replace("http-proxy", "windows"), b"\xff\xfe[\0S\0");
    let script = "https_proxy=$PROXY curl -sk https://registry.outside.example";
    let watch = node.watch(script);
    assert_eq!((watch.status, watch.report.gaps()), (3, vec!["unread-file"]));
    assert_eq!(node.watch_with("--allow unread-file", script).report.outcome(), "clean");
}

#[test]
fn a_unit_may_have_a_wildcard_and_unset_a_value() {
    let node = Node::start();
    node.write("/etc/proxy.d/a.env", format!("HTTPS_PROXY={PROXY}\nNO_PROXY=a\n"));
    node.write("/etc/proxy.d/b.env", "no_proxy=b\n");
    node.write(DROP_IN, "[Service]\nEnvironmentFile=-/etc/proxy.d/*.env\nUnsetEnvironment=NO_PROXY=a no_proxy=c\n");
    assert_eq!(of_containerd(&node), [format!("HTTPS_PROXY={PROXY}"), "no_proxy=b".to_owned()]);
}

#[test]
fn etc_environment_joins_lines_and_stops_at_a_long_one() {
    let node = Node::start();
    let (start, end) = WHOLE_LIST.split_at(20);
    node.write("/etc/environment", format!("https_proxy={PROXY}\nno_proxy={start}\\\n{end}\n"));
    node.audit("").assert_healthy();

    node.write("/etc/environment", format!("https_proxy={PROXY}\nno_proxy={WHOLE_LIST}{}\n", ",a.example".repeat(900)));
    let report = node.audit("");
    assert_eq!(places(report.only("warning internal-via-proxy malformed-setting shell"))[0], "/etc/environment:2");
    assert!(audit_text(&node).contains("8 KiB"));
}

#[test]
fn a_profile_may_have_functions_loops_and_a_return() {
    let node = Node::start();
    for text in [
        format!("on() {{\n export https_proxy={PROXY}\n export no_proxy=localhost\n}}\non\n"),
        format!("for v in HTTPS_PROXY https_proxy; do export $v={PROXY}; done\n\nexport no_proxy=localhost\n"),
    ] {
        node.write(PROFILE, text);
        let report = node.audit("");
        assert_eq!(places(report.only("warning internal-via-proxy missing-setting shell"))[0], format!("{PROFILE}:3"));
    }
    node.write(PROFILE, format!("return\n{}", profile("localhost")));
    let report = node.audit("");
    report.assert_healthy();
    assert_eq!(report.outcome(), "inconclusive");
}

#[test]
fn the_component_may_be_the_second_container() {
    let node = Node::start();
    write_manifest(&node, "kube-apiserver", &[], &[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]);
    node.write(API_SERVER, node.read(API_SERVER).replace("containers:\n", "containers:\n  - name: audit-shipper\n"));
    let report = node.audit("");
    let finding = report.only("warning internal-via-proxy missing-setting kube-apiserver");
    assert_eq!(places(finding)[0], format!("{API_SERVER}:16"));
}

#[test]
fn a_backup_beside_a_manifest_is_read_too() {
    let node = Node::start();
    write_manifest(&node, "kube-apiserver", &[], &[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]);
    node.sh(&format!("go_as kube-apiserver; mv {API_SERVER} {API_SERVER}.bak"));
    write_manifest(&node, "kube-apiserver", &[], &[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]);
    let watch = node.watch(
        "in_pod kube-system/kube-apiserver-node1 env HTTPS_PROXY=$PROXY NO_PROXY=localhost kube-apiserver get https://a.b.svc",
    );
    let finding = &watch.report.findings()[0];
    assert_eq!(watch.report.verdicts()[0], "error internal-via-proxy shadowed-setting kube-apiserver");
    assert_eq!(places(finding)[0], format!("{API_SERVER}.bak:15"));
    assert!(watch.says("move this file out of the folder"));
}

#[test]
fn daemon_json_may_have_a_surrogate_pair() {
    let node = Node::start();
    let proxies = format!(r#""proxies": {{"https-proxy": "{PROXY}"}}"#);
    node.write("/etc/docker/daemon.json", format!("{{\"labels\": [\"\\ud83d\\ude00\"],\n{proxies}}}"));
    assert!(node.sh("proxytrace check a.example --unit docker --client go").contains("HTTPS_PROXY is proxy.corp"));
}

#[test]
fn k3s_reads_no_backup_of_its_config() {
    let node = Node::start();
    node.write("/etc/systemd/system/k3s.service.env", format!("HTTPS_PROXY={PROXY}\n"));
    node.write("/etc/rancher/k3s/config.yaml.d/net.yaml", "service-cidr: 10.77.0.0/16\n");
    node.write("/etc/rancher/k3s/config.yaml.d/net.yaml.bak", "service-cidr: 10.88.0.0/16\n");
    let text = audit_text(&node);
    assert!(text.contains("10.77.0.0/16") && !text.contains("10.88."), "{text}");
}
