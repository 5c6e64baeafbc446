//! Faults that end, that come and go, and that begin after all was well.

use proxytrace_lab::Node;
use serde_json::Value;

use crate::files::*;

/// `pull URL...` is one run of containerd with the variables of its drop-in.
const PULL: &str = r#"pull() { in_unit containerd env $(unit_variables /etc/systemd/system/containerd.service.d/*) containerd get "$@"; }"#;
const REFUSE_PROXY: &str = "nft 'add table ip blip; add chain ip blip out { type nat hook output priority 0; }
                                 add rule ip blip out tcp dport 3128 redirect to :1'";

fn node_with_runtime(variables: &[(&str, &str)]) -> Node {
    let node = Node::start();
    node.write(DROP_IN, drop_in(variables));
    node.sh("go_as containerd");
    node
}

/// The drop-in is mended, and the unit restarted, once the finding has been shown.
fn mend_the_list() -> String {
    format!(
        "{PULL}; pull https://10.96.0.1; await grep -q containerd.sends out
         sed -i 's|NO_PROXY=localhost|NO_PROXY={WHOLE_LIST}|' {DROP_IN}
         pull https://registry.k8s.io; await grep -q '^resolved' out"
    )
}

#[test]
fn an_edit_and_a_restart_resolve_a_finding_while_the_watch_goes_on() {
    let node = node_with_runtime(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]);
    let watch = node.watch(&mend_the_list());
    let [finding] = watch.report.findings() else { panic!("{}", watch.text) };
    assert!(finding["resolved"] == true && finding["severity"] == "note" && finding["fix"].is_null(), "{finding}");
    assert!(finding["last_seen"].as_str() < finding["resolved_at"].as_str());
    assert_eq!((watch.status, watch.report.outcome(), watch.report.edits().len()), (0, "clean", 0));
    assert_eq!(watch.text.matches("resolved[internal-via-proxy]").count(), 1);
    assert!(watch.says("a later process started without the faulty setting") && !watch.text.contains("note["));
}

#[test]
fn jsonl_has_a_line_when_a_finding_appears_and_one_when_it_is_resolved() {
    let node = node_with_runtime(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]);
    let script =
        mend_the_list().replace("containerd.sends", "observed").replace("^resolved", "observed.*resolved.:true");
    node.sh(&format!("watch_start --format jsonl; set +e; {script}; watch_stop"));
    let lines: Vec<Value> = node.read("/tmp/out").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let observed: Vec<&Value> = lines.iter().filter(|line| line["basis"] == "observed").collect();
    let states: Vec<String> =
        observed.iter().map(|line| format!("{} {}", line["severity"], line["resolved"])).collect();
    assert_eq!(states, ["\"error\" false", "\"note\" true"]);
    assert!(observed[0]["first_seen"] == observed[1]["first_seen"] && observed[0]["fix"].is_object());
    // The prediction before it has ended too.
    assert_eq!(lines.iter().filter(|line| line["resolved"] == true).count() * 2, lines.len());
}

#[test]
fn a_fault_that_comes_back_is_open_again() {
    let node = node_with_runtime(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]);
    let undo = format!("sed -i 's|NO_PROXY=[^\"]*|NO_PROXY=localhost|' {DROP_IN}; pull https://10.96.0.1");
    let watch = node.watch(&format!("{}; {undo}", mend_the_list()));
    assert_eq!(watch.report.only("error internal-via-proxy missing-setting containerd")["resolved"], false);
    assert_eq!(watch.text.matches("error[internal-via-proxy]").count(), 2);
}

#[test]
fn one_command_without_the_proxy_resolves_nothing_while_the_profile_is_wrong() {
    let node = Node::start();
    node.write(PROFILE, profile("localhost"));
    let watch = node.watch(&format!(
        "serve 10.96.0.1; . {PROFILE}; curl -sk https://10.96.0.1; env -u https_proxy curl -sk https://10.96.0.1"
    ));
    watch.report.only("error internal-via-proxy missing-setting curl");
}

#[test]
fn one_login_does_not_excuse_a_restart_without_credentials() {
    let node = Node::start();
    let watch = node.watch(
        "go_as containerd; pull() { in_unit containerd containerd get \"$@\"; }
         HTTPS_PROXY=http://alice:right%20horse@proxy.corp.example:3129 pull https://registry.k8s.io
         HTTPS_PROXY=http://proxy.corp.example:3129 pull $(printf 'https://registry.k8s.io %.0s' {1..20})",
    );
    let finding = &watch.report.findings()[0];
    assert!(watch.report.verdicts()[0] == "error proxy-auth missing-setting containerd" && finding["count"] == 20);
}

#[test]
fn a_corrected_password_resolves_the_error() {
    let watch = Node::start().watch(
        "go_as containerd; pull() { HTTPS_PROXY=http://alice:$1@proxy.corp.example:3129 in_unit containerd containerd get https://registry.k8s.io; }
         pull wrong; await grep -q error.proxy-auth out; pull right%20horse; await grep -q resolved.proxy-auth out",
    );
    assert!(watch.status == 0 && watch.report.total("resolved") == 1, "{}", watch.text);
}

#[test]
fn what_mostly_fails_is_a_warning_with_both_counts_whichever_came_last() {
    for (status, pulls, counts) in
        [(503, 100, "failed 95 times and worked 5 times"), (403, 99, "failed 95 times and worked 4 times")]
    {
        let node = node_with_runtime(&[("HTTPS_PROXY", "http://127.0.0.1:8131"), ("NO_PROXY", WHOLE_LIST)]);
        let answers = format!("{}200", format!("{status} ").repeat(19));
        node.sh(&format!("odd fake_proxy 8131 {answers} >/dev/null 2>&1 & await bash -c ': </dev/tcp/127.0.0.1/8131'"));
        let watch =
            node.watch(&format!("{PULL}; pull -fresh $(printf 'https://registry.k8s.io %.0s' $(seq {pulls})) 2>&1"));
        assert!(watch.report.only("warning proxy-refused - containerd")["details"].to_string().contains(counts));
    }
}

#[test]
fn a_blip_of_the_proxy_is_one_resolved_finding_with_its_period() {
    let watch = Node::start().watch(&format!(
        "fetch() {{ for n in {{1..10}}; do in_pod a/$1$n env HTTPS_PROXY=$PROXY curl -sk https://registry.k8s.io; done; }}
         {REFUSE_PROXY}; fetch early; await grep -q error.proxy-unreachable out; nft delete table ip blip; fetch late"
    ));
    let [finding] = watch.report.findings() else { panic!("{}", watch.text) };
    assert!(finding["code"] == "proxy-unreachable" && finding["resolved"] == true && finding["count"] == 10);
    assert!(finding["first_seen"].as_str() < finding["last_seen"].as_str() && watch.status == 0);
    assert_eq!(watch.text.matches("resolved[proxy-unreachable]").count(), 1);
}

#[test]
fn a_pod_that_alone_cannot_reach_the_proxy_is_no_blip() {
    let watch = Node::start().watch(&format!(
        "fetch() {{ in_pod a/$1 env HTTPS_PROXY=$PROXY curl -sk https://registry.k8s.io; }}
         for _ in 1 2; do {REFUSE_PROXY}; fetch blocked; nft delete table ip blip; fetch other; done"
    ));
    assert_eq!(watch.report.only("error proxy-unreachable - curl")["process"]["pod"], "a/blocked");
}
