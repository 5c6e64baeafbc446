//! `proxytrace check`, also against the real Go and curl.

use proxytrace_lab::Node;
use serde_json::Value;

use crate::files::*;

#[test]
fn it_says_whose_variables_decided() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "10.96.0.0/12")]));
    let text = node.sh("proxytrace check https://10.96.0.1 --unit containerd");
    assert!(
        text.contains("containerd.service, as its files set them")
            && text.contains("direct  NO_PROXY has 10.96.0.0/12"),
        "{text}"
    );
    let json = node.sh("https_proxy=$PROXY goclient idle >/dev/null & await grep -qa goclient /proc/$!/comm; proxytrace check 10.96.0.1 --pid $! --client go --format json");
    let row = &serde_json::from_str::<Value>(&json).unwrap()["clients"][0];
    assert_eq!((row["client"].as_str(), row["route"].as_str()), (Some("go-net-http"), Some("proxy")));
    assert!(
        node.sh("export HTTPS_PROXY=$PROXY; sudo proxytrace check a.example; true")
            .contains("your shell, before sudo dropped them")
    );
}

#[test]
fn the_dialects_agree_with_the_real_go_and_curl() {
    const HOSTS: [&str; 9] = [
        "example.com",
        "a.example.com",
        "badexample.com",
        "A.Example.com",
        "example.com.",
        "a.b.svc",
        "10.96.0.1",
        "10.1.2.3",
        "[fd00::1]",
    ];
    const ENTRIES: [&str; 20] = [
        "example.com",
        ".example.com",
        "*.example.com",
        "EXAMPLE.COM",
        "example.com.",
        "example.com:8080",
        "com",
        "svc",
        ".svc",
        "*",
        "",
        "10.96.0.1",
        "10.96.0.0/12",
        "10.0.0.0/8",
        "10.*",
        "10.96.0.1:8080",
        "0.0.0.0/0",
        "fd00::1",
        "fd00::/8",
        "[fd00::1]",
    ];
    let node = Node::start();
    let version = node.sh("curl --version").split(' ').nth(1).unwrap().to_owned();
    let curl = proxytrace_core::dialect::Client::from_user_agent(&format!("curl/{version}")).unwrap();
    // Every direct dial fails at once.
    node.sh("ip route del default; echo 'hosts: files' >/etc/nsswitch.conf");
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..60 {
        let separator = random.choice([",", ",", ", ", " "]).unwrap();
        let mut list =
            || (0..random.usize(1..4)).map(|_| random.choice(ENTRIES).unwrap()).collect::<Vec<_>>().join(separator);
        let (upper, lower) = (list(), list());
        let mut pairs = vec![("http_proxy", "http://127.0.0.1:9"), ("NO_PROXY", &upper), ("no_proxy", &lower)];
        pairs.remove(random.usize(1..3));
        pairs.extend(random.bool().then_some(("no_proxy", lower.as_str())));
        let urls: Vec<_> =
            HOSTS.iter().map(|host| format!("http://{host}{}", random.choice(["", ":8080"]).unwrap())).collect();
        let script = format!(
            "export {}; urls=({})
             goclient route \"${{urls[@]}}\"
             for url in \"${{urls[@]}}\"; do curl -gv \"$url\" 2>&1 | grep -q 'Trying 127.0.0.1:9' && echo proxy || echo direct; done",
            pairs.iter().map(|(name, value)| format!("{name}='{value}'")).collect::<Vec<_>>().join(" "),
            urls.iter().map(|url| format!("'{url}'")).collect::<Vec<_>>().join(" "),
        );
        let variables = proxytrace_core::proxy::Variables::from_pairs(pairs.iter().copied());
        let cases = [proxytrace_core::dialect::Client::GO, curl]
            .into_iter()
            .flat_map(|client| urls.iter().map(move |url| (client, url)));
        for ((client, url), real) in cases.zip(node.sh(&script).lines()) {
            let modelled = client.decide(&variables, &url.parse().unwrap()).unwrap().route().name();
            assert_eq!(modelled, real, "{client:?} for {url} with {pairs:?}");
        }
    }
}
