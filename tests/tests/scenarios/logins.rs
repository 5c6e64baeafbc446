//! A real Squid that offers NTLM, Negotiate or Digest. `lab/logins.sh` starts it.

use proxytrace_lab::{Node, Report, unwrapped};
use serde_json::json;

use crate::files::*;

const NTLM: u16 = 3150;
const NEGOTIATE_AND_NTLM: u16 = 3151;
const NEGOTIATE: u16 = 3152;
/// Its realm ends in `, Basic`.
const DIGEST: u16 = 3153;
const NTLM_AND_BASIC: u16 = 3154;
const BASIC_AFTER_LONG_REALM: u16 = 3155;
const LOGIN: &str = "alice:CANARYhorse@";

fn node() -> Node {
    let node = Node::start();
    node.outside(include_str!("../../lab/logins.sh"));
    node.sh("go_as containerd");
    node
}

fn proxy(login: &str, port: u16) -> String {
    format!("http://{login}proxy.corp.example:{port}")
}

/// Gives containerd the proxy, and returns the script of a pull.
fn pull_through(node: &Node, proxy: &str) -> String {
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", proxy), ("NO_PROXY", WHOLE_LIST)]));
    format!("in_unit containerd env $(unit_variables {DROP_IN}) containerd get https://registry.k8s.io")
}

#[track_caller]
fn assert_relay_is_the_cure(report: &Report, text: &str, offered: &str) {
    let text = unwrapped(text);
    assert!(text.contains(&format!("the proxy offers only {offered}, and")), "{text}");
    assert!(text.contains("run a local relay") && !text.contains("PASSWORD") && !text.contains("CANARY"), "{text}");
    assert!(report.edits().is_empty() && !report.0.to_string().contains("CANARY"));
}

#[test]
fn a_proxy_without_basic_needs_a_relay_and_gets_no_edit() {
    let node = node();
    for (login, port, schemes, offered) in [
        ("", NTLM, json!(["ntlm"]), "NTLM"),
        (LOGIN, NEGOTIATE_AND_NTLM, json!(["negotiate", "ntlm"]), "Negotiate and NTLM"),
        ("", NEGOTIATE, json!(["negotiate"]), "Negotiate"),
        ("", DIGEST, json!(["digest"]), "Digest"),
    ] {
        let watch = node.watch(&pull_through(&node, &proxy(login, port)));
        assert_eq!(places(watch.report.only("error proxy-auth - containerd")), [format!("{DROP_IN}:2")]);
        assert_relay_is_the_cure(&watch.report, &watch.text, offered);
        assert_eq!(watch.events("connection").last().unwrap()["reply"]["login"], json!({"schemes": schemes}));
        assert!(!watch.trace.contains("CANARY"));

        let before = node.read(DROP_IN);
        let fix = node.run("proxytrace fix trace.jsonl --apply --yes");
        let said = unwrapped(&(fix.stdout + &fix.stderr));
        assert!(fix.status != 0 && said.contains(offered) && !said.contains("PASSWORD"), "{said}");
        assert_eq!(node.read(DROP_IN), before);

        let report = Report::parse(&node.run("proxytrace probe --format json").stdout);
        report.only("error proxy-auth - containerd");
        assert_relay_is_the_cure(&report, &node.run("proxytrace probe 2>&1").stdout, offered);
    }
}

#[test]
fn basic_beside_other_schemes_gets_its_edit_even_past_the_cut() {
    let node = node();
    for (port, said) in [
        (NTLM_AND_BASIC, "the proxy offers NTLM and Basic"),
        (BASIC_AFTER_LONG_REALM, "unknown: whether the proxy takes Basic"),
    ] {
        let watch = node.watch(&pull_through(&node, &proxy("", port)));
        watch.report.only("error proxy-auth missing-setting containerd");
        assert!(watch.says(said) && watch.says("USER:PASSWORD") && !watch.says("offers only"));
        assert!(!watch.trace.contains("CANARY"));
        node.sh(&pull_through(&node, &proxy("alice:right%20horse@", port)));
    }
    pull_through(&node, &proxy("", BASIC_AFTER_LONG_REALM));
    let text = unwrapped(&node.run("proxytrace probe 2>&1").stdout);
    assert!(text.contains("the proxy offers NTLM, Digest and Basic") && !text.contains("CANARY"), "{text}");
}

#[test]
fn a_client_that_speaks_the_scheme_gets_nothing() {
    let node = node();
    let mut script = format!("set -e; export no_proxy={WHOLE_LIST}\n");
    for (port, flag) in [(NTLM, "ntlm"), (NTLM, "anyauth"), (DIGEST, "digest"), (DIGEST, "anyauth")] {
        script += &format!(
            "export http_proxy={0} https_proxy={0}
             for _ in {{1..6}}; do curl -fsSk --proxy-{flag} http://www.example.com https://www.example.com; done
             git -c http.sslVerify=false ls-remote https://www.example.com/a.git 2>&1 | grep 'is this a git repository'\n",
            proxy(LOGIN, port)
        );
    }
    let watch = node.watch(&format!("{script} echo all worked"));
    assert!(watch.output.contains("all worked") && !watch.trace.contains("CANARY") && !watch.trace.contains("TlRM"));
    assert!(watch.report.findings().is_empty() && watch.report.outcome() == "clean");
}

#[test]
fn the_advice_follows_what_the_client_speaks() {
    let node = node();
    let git = |login| format!("https_proxy={} git ls-remote https://www.example.com/a.git", proxy(login, DIGEST));
    node.watch(&git("")).report.only("error proxy-auth missing-setting git");
    let watch = node.watch(&git("alice:wrong@"));
    assert!(watch.says("the proxy rejects the credentials of git") && !watch.says("relay"));

    let watch = node.watch(&format!("https_proxy={} curl https://www.example.com", proxy(LOGIN, NTLM)));
    assert_relay_is_the_cure(&watch.report, &watch.text, "NTLM");
    assert!(watch.says("--proxy-anyauth"));

    // Another run's login excuses nothing.
    let both = "curl https://registry.k8s.io; curl -k --proxy-anyauth https://www.example.com";
    let watch = node.watch(&format!("export https_proxy={}; {both}", proxy(LOGIN, NTLM)));
    assert_relay_is_the_cure(&watch.report, &watch.text, "NTLM");

    let stranger = proxy("mallory:wrong@", NTLM);
    let watch = node.watch(&format!("https_proxy={stranger} curl --proxy-anyauth https://www.example.com"));
    assert!(watch.says("the proxy rejects the credentials of curl") && !watch.says("relay"));
}

#[test]
fn a_daemon_is_not_given_a_proxy_that_it_cannot_log_in_to() {
    let node = node();
    node.write(PROFILE, profile(WHOLE_LIST).replace(PROXY, &proxy(LOGIN, NTLM)));
    node.write("/etc/systemd/system/containerd.service", "[Service]\nExecStart=/usr/local/bin/containerd\n");
    let watch = node.watch(&format!(
        "(. {PROFILE}; curl -fsSk --proxy-anyauth https://www.example.com)
         in_unit containerd containerd get https://203.0.113.11"
    ));
    watch.report.only("error external-direct missing-setting containerd");
    assert!(watch.report.edits().is_empty() && watch.says("local relay") && !watch.says("PASSWORD"));
}
