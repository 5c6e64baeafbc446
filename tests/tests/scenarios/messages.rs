//! `explain`, given what real clients print behind a real Squid.

use proxytrace_lab::{
    Node,
    inspection::{INSPECTING, RESETS_AFTER_HELLO},
    repository, unwrapped,
};

use crate::files::compile_java_client;

const PROXY: &str = "http://proxy.corp.example:3128";
const WORKS: &str = "www.example.com";

/// Each fault as its proxy, its host, and a code that the explanation must name.
const FAULTS: [(&str, &str, &str); 9] = [
    (PROXY, "denied.outside.example", "proxy-refused"),
    (PROXY, "web.shop.svc", "internal-via-proxy"),
    ("http://proxy.corp.example:3129", WORKS, "proxy-auth"),
    ("http://proxy.corp.example:3199", WORKS, "proxy-unreachable"),
    ("http://typo.corp.example:3128", WORKS, "proxy-unreachable"),
    (INSPECTING, WORKS, "tls-rejected"),
    (RESETS_AFTER_HELLO, WORKS, "tunnel-cut"),
    ("", "hidden.outside.example", "external-direct"),
    ("", "203.0.113.11", "external-direct"),
];

/// `command` fetches from `$HOST`, through `$https_proxy`.
fn explains(node: &Node, command: &str, faults: &[(&str, &str, &str)]) {
    let mut misses = Vec::new();
    for (proxy, host, code) in faults {
        let variables = format!("export HOST={host} https_proxy={proxy} HTTPS_PROXY={proxy}");
        let message = node.run(&format!("{variables}; ({command}) 2>&1 | tee message")).stdout;
        let answer = unwrapped(&node.run("proxytrace explain - <message").stdout);
        if !answer.contains(code) || !answer.contains("next: ") {
            misses.push(format!("{proxy} {host} is not explained as {code}:\n{message}{answer}\n"));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

/// Also with the two faults that only some clients can have, or report soon.
fn explains_all(node: &Node, command: &str) {
    explains(node, command, &FAULTS);
    explains(
        node,
        command,
        &[("https://proxy.corp.example:3128", WORKS, "proxy-scheme"), ("", WORKS, "external-direct")],
    );
}

#[test]
fn go_curl_wget_and_python() {
    let node = Node::start_with_inspection();
    explains(
        &node,
        "curl -sSm 2 https://$HOST/",
        &[("socks5h://alice:old@proxy.corp.example:1081", WORKS, "proxy-auth")],
    );
    explains(
        &node,
        "wget -t 1 -T 2 -O /dev/null https://$HOST/",
        &[(PROXY, "denied.outside.example", "proxy-refused"), (INSPECTING, WORKS, "tls-rejected")],
    );
    explains_all(&node, "goclient get -verify -timeout 2s https://$HOST/");
    explains_all(&node, "curl -sSm 2 https://$HOST/");
    explains(&node, "python3 -S -c \"import urllib.request as u; u.urlopen('https://$HOST/')\"", &FAULTS);
    explains_all(
        &node,
        "python3 -c \"from pip._vendor import requests; requests.get('https://$HOST/', timeout=2, verify='/etc/ssl/certs/ca-certificates.crt')\"",
    );
}

#[test]
fn node_and_java() {
    let node = Node::start_with_inspection();
    node.sh("for file in /usr/{,local/}etc/npmrc; do [ ! -e $file ] || mount --bind /dev/null $file; done");
    explains(&node, "npm ping --fetch-retries 0 --registry https://$HOST/", &FAULTS);
    node.add_java_store();
    compile_java_client(&node);
    let java = "address=${https_proxy#http://}
        java -Xshare:auto -XX:TieredStopAtLevel=1 ${address:+-Dhttps.proxyHost=${address%:*} -Dhttps.proxyPort=${address#*:}} Get https://$HOST/";
    explains(&node, java, &FAULTS);
}

#[test]
fn apt_helm_and_containerd() {
    let node = Node::start_with_inspection();
    let apt = "mkdir -p /var/lib/apt/lists/partial /etc/apt; echo \"deb https://$HOST/debian stable main\" >/etc/apt/sources.list
        apt-get update -o Acquire::Retries=0";
    explains(&node, apt, &FAULTS);

    let tools = repository().join("target/xtask");
    let search = format!("PATH=$PATH:{}/conda/renderers/bin; command -v helm", tools.display());
    let helm = std::process::Command::new("sh").args(["-c", &search]).output().unwrap().stdout;
    node.install(String::from_utf8(helm).unwrap().trim());
    explains(&node, "helm repo add a https://$HOST/", &FAULTS);

    for program in ["containerd", "ctr"] {
        node.install(tools.join("containerd/usr/bin").join(program));
    }
    node.write("/tmp/containerd.toml", "version = 2\nroot = '/tmp/content'\ndisabled_plugins = ['io.containerd.grpc.v1.cri', 'io.containerd.internal.v1.opt']\n");
    node.sh("containerd --config /tmp/containerd.toml >/dev/null 2>&1 & await ctr version");
    explains(&node, "ctr content fetch $HOST/pause:1", &FAULTS);
}

#[test]
fn a_status_or_a_log_line_is_enough_and_is_never_repeated() {
    let node = Node::start();
    let explain = |text: &str| node.run(&format!("proxytrace explain {text}"));
    for (text, words) in [
        ("407", "asks for a login"),
        ("HTTP 503", "could not reach the target"),
        ("'curl: (56) CONNECT tunnel failed, response 302'", "a login page"),
        ("'Failed to pull image: no space left on device'", "mend that first"),
        ("ImagePullBackOff", "probe --image IMAGE"),
        (r#"'err="Head \"https://u:CANARY@a.example/v2\": Forbidden"'"#, "forbids the request"),
        ("'failed calling webhook \"a\": context deadline exceeded'", "on a control-plane node"),
    ] {
        let output = explain(text);
        assert!(unwrapped(&output.stdout).contains(words) && !output.stdout.contains("CANARY"), "{text}: {output:?}");
    }
    for unrelated in ["Killed process 407", "unexpected EOF while looking for a quote", "Lock wait timeout exceeded"] {
        assert_eq!(explain(unrelated).status, 2, "{unrelated}");
    }
    let unknown = explain("pid 407 of the job CANARY has ended badly");
    assert!(
        unknown.status == 2 && unknown.stderr.contains("may still be the cause") && !unknown.stderr.contains("CANARY")
    );
}
