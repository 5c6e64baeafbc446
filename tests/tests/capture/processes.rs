use proxytrace_lab::{Node, Watch};
use serde_json::json;

/// A shell that lives for a millisecond, and dials that port.
const DIAL: &str = r#"dial() { env "${@:2}" bash -c ": </dev/tcp/127.0.0.1/$1" 2>/dev/null; }"#;

fn variables(watch: &Watch, port: u16) -> Vec<String> {
    let process = watch.dialler(port);
    assert_eq!(process["environment"]["completeness"], "complete", "port {port}");
    let variables = process["environment"]["variables"].as_array().unwrap();
    variables
        .iter()
        .map(|variable| format!("{}={}", variable["name"].as_str().unwrap(), variable["value"].as_str().unwrap()))
        .collect()
}

#[test]
fn exactly_the_proxy_variables_are_read_whole() {
    let node = Node::start();
    let watch = node.watch(&format!(
        r#"{DIAL}
        dial 1 Http_Proxy=a:1 CONTAINERD_NO_PROXY=b KUBERNETES_SERVICE_HOST=10.96.0.1 PW=x_proxy=CANARY MY_NO_PROXY=CANARY no_proxy_x=CANARY
        dial 2 $(seq -f 'V%g=x' 3000) NO_PROXY=last
        dial 3 NO_PROXY=$(seq -s, -f 'host%06g' 9500)
        for length in $(seq 502 516); do dial 4 PW=$(printf "%${{length}}s" | tr ' ' x)no_proxy=CANARY; done
        for length in 501 502 503; do dial $length NO_PROXY=$(printf "%${{length}}s" | tr ' ' x) PW=CANARY; done
        dial 5 $(seq -f 'V%g=x' 17000) NO_PROXY=last"#
    ));
    assert_eq!(variables(&watch, 1), ["CONTAINERD_NO_PROXY=b", "Http_Proxy=a:1", "KUBERNETES_SERVICE_HOST=10.96.0.1"]);
    assert_eq!(variables(&watch, 2), ["NO_PROXY=last"]);
    assert_eq!(variables(&watch, 3)[0].len(), "NO_PROXY=".len() + 9500 * 11 - 1);
    assert_eq!(variables(&watch, 4), [""; 0]);
    for length in 501..=503 {
        assert_eq!(variables(&watch, length), [format!("NO_PROXY={}", "x".repeat(length.into()))]);
    }
    let past_the_limit = &watch.dialler(5)["environment"];
    assert!(
        past_the_limit["completeness"] == "cut" || past_the_limit["variables"][0]["value"] == "last",
        "{past_the_limit}"
    );
    assert!(!watch.trace.contains("CANARY"));
}

#[test]
fn variables_follow_a_process_through_its_life() {
    let node = Node::start();
    let perl = |before: &str, port: u16| {
        format!(
            r#"perl -MSocket -e '{before}; socket(S, AF_INET, SOCK_STREAM, 0); connect(S, pack_sockaddr_in({port}, INADDR_LOOPBACK))'"#
        )
    };
    let (retitle, wait) = (
        r#"$0 = "x" x 9000"#,
        r#"open(F, ">/tmp/ready$ENV{NO_PROXY}"); select(undef, undef, undef, 0.05) until -e "/tmp/go""#,
    );
    node.sh(&format!(
        "(NO_PROXY=old {}; touch done1) & (NO_PROXY=wiped {}; touch done2) & await ls readyold readywiped",
        perl(wait, 1),
        perl(&format!("{retitle}; {wait}"), 2)
    ));
    let watch = node.watch(&format!(
        "touch go; await ls done1 done2
         NO_PROXY=retitled {}
         NO_PROXY=forked {}
         NO_PROXY=first bash -c ': </dev/tcp/127.0.0.1/9; NO_PROXY=second exec bash -c \": </dev/tcp/127.0.0.1/5\"'",
        perl(retitle, 3),
        perl(&format!("{retitle}; if (fork) {{ wait; exit }}"), 4),
    ));
    for (port, value) in [(1, "old"), (3, "retitled"), (4, "forked"), (9, "first"), (5, "second")] {
        assert_eq!(variables(&watch, port), [format!("NO_PROXY={value}")]);
    }
    assert_eq!(watch.dialler(2)["environment"]["completeness"], "wiped");
}

#[test]
fn concurrent_processes_keep_their_own_variables() {
    let node = Node::start();
    let watch = node.watch(&format!(
        "{DIAL}; for port in $(seq 100 160); do dial $port NO_PROXY=$(seq -s, -f \"h%g.p$port\" 200) & done; wait"
    ));
    for port in 100..=160 {
        let expected: Vec<_> = (1..=200).map(|host| format!("h{host}.p{port}")).collect();
        assert_eq!(variables(&watch, port), [format!("NO_PROXY={}", expected.join(","))]);
    }
}

#[test]
fn each_process_has_its_place_and_the_pid_that_the_node_knows() {
    let node = Node::start();
    let id = "ab".repeat(32);
    node.write(&format!("/var/lib/docker/containers/{id}/config.v2.json"), r#"{"Name": "/builder"}"#);
    let watch = node.watch(&format!(
        "go_as kube-controller-manager
         in_pod kube-system/manager-node1 kube-controller-manager get http://127.0.0.1:1 2>/dev/null
         in_unit containerd curl -s 127.0.0.1:2
         in_cgroup system.slice/docker-{id}.scope unshare --net --pid --fork bash -c \
             'read -r pid _ </proc/self/stat; echo $pid; ip link set lo up; exec curl -s 127.0.0.1:3'"
    ));
    let fields = |port, names: &[&str]| {
        names.iter().map(|name| watch.dialler(port)[name].clone()).collect::<serde_json::Value>()
    };
    assert_eq!(
        fields(1, &["name", "pod", "client"]),
        json!(["kube-controller-manager", "kube-system/manager-node1", "go"])
    );
    assert_eq!(fields(2, &["name", "unit"]), json!(["curl", "containerd.service"]));
    assert_eq!(
        fields(3, &["container", "own_network", "pid"]),
        json!(["builder", true, watch.output.trim().parse::<u32>().unwrap()])
    );
}

#[test]
fn a_connection_to_the_proxy_that_was_open_before_is_listed() {
    let node = Node::start();
    node.sh("HTTPS_PROXY=http://10.20.0.2:3128 in_unit agent goclient hold https://registry.outside.example >held & await test -s held");
    let watch = node.watch("");
    assert!(watch.says("in agent.service) already had 1 connection to the proxy 10.20.0.2:3128"));
    assert_eq!(watch.report.total("connections"), 0);
}

#[test]
fn an_ancestor_outside_the_node_is_none_of_its_own() {
    let node = Node::start();
    let inner = node.command("proxytrace -qw trace -- curl -s 127.0.0.1:1 >/dev/null || true");
    let folder = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink("/bin/sh", folder.path().join("sudo")).unwrap();
    let mut outer = std::process::Command::new(folder.path().join("sudo"));
    outer.args(["-c", "\"$@\"; exit", "sh"]).arg(inner.get_program()).args(inner.get_args());
    outer.env_clear().envs(inner.get_envs().filter_map(|(name, value)| Some((name, value?))));
    assert!(outer.status().unwrap().success());
    assert_eq!(node.sh(r#"grep '"name":"curl"' trace | grep -cv sudo"#), "1\n");
}
