//! Every secret here is a canary, and none may come out.

use proxytrace_lab::{Node, canary};

use crate::files::*;

/// `CANARY` in base64, at each of its three alignments.
const ENCODED: [&str; 3] = ["Q0FOQVJZ", "NBTkFS", "DQU5BUl"];

#[test]
fn no_canary_reaches_a_trace_a_report_a_log_or_an_error() {
    let node = Node::start();
    node.write(DROP_IN, "[Service]\nEnvironment=\"HTTPS_PROXY=http://u:CANARY%%40@10.20.0.2:3129\" TOKEN=CANARY\nEnvironment=NO_PROXY=a PW=CANARY\nEnvironment=KEY=CANARY\n");
    node.write(PROFILE, "export http_proxy=http://u:CANARY CANARY@10.20.0.2:3129 KEY=CANARY # CANARY\nexport no_proxy=\"a,b\nexport KEY=CANARY\"\n");
    node.write(
        "/etc/environment",
        "NO_PROXY=a,b # CANARY\nKEY=CANARY\nHTTPS_PROXY=http://u:CANARY#CANARY@10.20.0.2:3129\n",
    );
    node.write("/etc/docker/daemon.json", "{\"proxies\": {\"http-proxy\": \"http://u:CANARY@p:1\" CANARY}}");
    node.write("/etc/kubernetes/manifests/broken.yaml", "a: \"CANARY\n b: *CANARY\n");
    write_manifest(
        &node,
        "kube-apiserver",
        &["--token=CANARY"],
        &[("HTTPS_PROXY", "u:CANARY@10.20.0.2:3129"), ("KEY", "CANARY")],
    );
    node.write(
        "/tmp/clients",
        r#"export KEY=CANARY
        for credentials in u:CANARY u:%43ANARY%40CANARY u:CANARY@CANARY u:CANARY#CANARY u:CANARY/CANARY 'u:CANARY CANARY' \
            'u:CANARY?CANARY' u:12/CANARY u:CANARY%zz u:Q0FOQVJZ CANARY:x CANARY/x:y CANARY; do
            for scheme in http:// '' socks5://; do
                export {https,http}_proxy="$scheme$credentials@10.20.0.2:3129"
                curl -sm 0.2 https://a.b.svc; goclient get -timeout 200ms http://k8s.gcr.io
                proxytrace check https://a.b.svc >>/tmp/checks 2>&1
            done
        done >/dev/null 2>&1
        export {https,http}_proxy=http://10.20.0.2:3128
        curl -so /dev/null -u u:CANARY -H 'Proxy-Authorization: Basic Q0FOQVJZ' -H 'Authorization: Bearer CANARY' -A CANARY -d CANARY \
            'http://a.b.svc/CANARY?CANARY' 'http://u:CANARY@k8s.gcr.io/?CANARY' 'http://denied.outside.example?CANARY'
        curl -sk -x socks5h://alice:CANARYsocks@10.20.0.2:1081 https://203.0.113.10 >/dev/null
        kubeadm join 192.168.50.11:6443 --token CANARY.CANARY --discovery-token-ca-cert-hash sha256:CANARY"#,
    );
    node.write("/usr/local/bin/kubeadm", "#!/bin/sh\ncurl -s https://192.168.50.11:6443\nsleep 0.2\n");
    let run = node.run(
        "chmod +x /usr/local/bin/kubeadm; exec 2>&1
         HTTPS_PROXY=http://u:CANARY@10.20.0.2:3129 proxytrace -vv --all -w trace -- bash clients CANARY
         proxytrace -w trace2 -- kubeadm join --token CANARY 192.168.50.11:6443
         for format in text json markdown; do proxytrace report --all --format $format trace; proxytrace audit --format $format; done
         proxytrace anonymize trace -w -; cat trace trace2 checks
         proxytrace check 'http://u:CANARY@a.example/CANARY'; proxytrace check 'http://u:CANARY#@a.example'; proxytrace check a --unit containerd --format json
         proxytrace --service-cidr http://u:CANARY@a; proxytrace -- 'kubeadm join --token CANARY'; proxytrace -- PW=CANARY kubeadm",
    );
    assert!(run.stdout.contains("***@10.20.0.2:3129") && run.stdout.contains("error[internal-via-proxy]"));
    for line in run.stdout.lines() {
        assert!(
            !line.to_uppercase().contains("ANARY") && !ENCODED.iter().any(|encoded| line.contains(encoded)),
            "{line}"
        );
    }
}

#[test]
fn traced_text_stays_text() {
    let node = Node::start();
    let watch = node.watch(
        r#"name=$'x\e[2J`|"<b>]\u202e'; go_as "$name"
        HTTPS_PROXY=$PROXY NO_PROXY=$'\e]0;t\a,```,$(reboot),a|b' in_unit 'a;reboot' "$name" get https://a.b.svc >/dev/null 2>&1
        HTTPS_PROXY=$PROXY odd tunnel $PROXY $'a`$(id)\e"|.svc:443'"#,
    );
    assert_eq!(watch.report.verdicts().len(), 2);
    for format in ["text", "json", "markdown"] {
        let text = node.run(&format!("proxytrace report --all --format {format} trace.jsonl 2>&1")).stdout;
        assert!(!text.contains(|c| c != '\n' && proxytrace_core::text::is_terminal_control(c)), "{text:?}");
    }
    for finding in watch.report.findings() {
        assert!(!crate::files::new_list(finding).contains(['`', '$', '"', '|', '\x1b']));
    }
    assert!(watch.text.contains("systemctl try-restart 'a;reboot.service'"));
    let markdown = node.run("proxytrace report --format markdown trace.jsonl").stdout;
    let (findings, diagram) = markdown.split_once("```mermaid").unwrap();
    assert!(
        findings.contains(r#"\[2J\`\|"&lt;b&gt;\]"#)
            && findings.contains("````text")
            && diagram.contains("#96;#124;#34;#60;b#62;"),
        "{markdown}"
    );
}

#[test]
fn a_login_in_a_reason_phrase_or_an_allowance_is_masked() {
    let node = Node::start();
    node.write("/tmp/reply", "HTTP/1.1 407 Bad login for CANARY\r\nX-Squid-Error: ERR_CANARY 0\r\n\r\n");
    node.sh("socat TCP-LISTEN:8131,fork SYSTEM:'read line; cat reply' >/dev/null 2>&1 & await bash -c ': </dev/tcp/127.0.0.1/8131'");
    let allow = "--allow proxy-refused:http://u:CANARY@a.example/CANARY";
    let watch = node.watch_with(allow, "https_proxy=http://127.0.0.1:8131 curl -s https://k8s.gcr.io");
    assert!(watch.trace.contains("Bad login for ***") && watch.trace.contains("proxy-refused:a.example"));
    assert!(!(watch.trace + &watch.text).to_uppercase().contains("CANARY"));

    // An older release kept the phrase whole.
    let copy = node.sh("sed 's/for \\*\\*\\*/for CANARY/' trace.jsonl >old.jsonl; grep -q CANARY old.jsonl; proxytrace anonymize old.jsonl -w -");
    assert!(copy.contains("Bad login for ***"), "{copy}");
}

#[test]
fn a_piece_of_a_password_that_the_shell_cut_off_is_no_host() {
    let node = Node::start();
    node.write(PROFILE, "export https_proxy=http://svc:P@ss.canary;1@proxy:3129\nexport http_proxy=http://svc:P@ss.canary&1@proxy:3129\n");
    let watch = node.watch(&format!(". {PROFILE} 2>/dev/null; curl -s https://k8s.gcr.io"));
    let others = node.run(&format!(". {PROFILE} 2>/dev/null; proxytrace audit; proxytrace check a.example")).stdout;
    assert!(!watch.report.verdicts().is_empty() && others.contains("percent-encode"), "{others}");
    assert!(!(watch.trace + &watch.text + &others).contains("canary"));
}

/// `$1` is a URL with a login, and is given wherever an argument or a file of the cluster takes a text.
const EVERY_ARGUMENT: &str = r#"
    exec 2>&1
    for flag in --allow --internal --external --service-cidr --cluster-domain --format --process --pod --target -o; do
        proxytrace report trace "$flag" "$1"
    done
    proxytrace audit --allow "proxy-refused:$1" -w saved --force; cat saved
    proxytrace report --format json trace "$1"; proxytrace anonymize "$1" -w -
    proxytrace "$1"; proxytrace "--$1"; proxytrace --duration="$1"; proxytrace -- "$1"; proxytrace --cgroup "$1"
    proxytrace explain "$1"; proxytrace check "$1"; proxytrace check a --client "$1"; proxytrace check a --unit "$1"
    HTTPS_PROXY=$1 NO_PROXY=$1 proxytrace check a
    quoted() { python3 -S -c 'import json, sys; print(json.dumps(sys.argv[1]))' "$1"; }
    echo "clusters: [{cluster: {server: $(quoted "$1")}}]" >/etc/kubernetes/kubelet.conf
    HTTPS_PROXY=$1 proxytrace -w saved --force -- kubeadm join --control-plane-endpoint "$1" "$1"; cat saved
"#;

#[test]
fn no_piece_of_a_password_in_an_argument_comes_out() {
    let node = Node::start();
    node.write("/tmp/arguments", EVERY_ARGUMENT);
    node.sh(
        "mkdir /etc/kubernetes; ln -s /bin/true /usr/local/bin/kubeadm; proxytrace audit -w trace --allow no-proxy",
    );
    for seed in 0..12 {
        let url =
            format!("http://svc:{}@proxy.corp.example:3128", canary::password(&mut fastrand::Rng::with_seed(seed)));
        node.write("/tmp/url", &url);
        let output = node.run("bash arguments \"$(cat url)\"").stdout;
        assert!(output.contains("***@proxy.corp.example"), "{output}");
        assert_eq!(canary::leak(&output), None, "seed {seed}: {url}");
    }
}
