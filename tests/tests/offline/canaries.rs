//! A password of any characters is planted in each file, variable and message, and no piece of it may be kept.

use proxytrace_core::{event::Protocol, proxy::Variable, target::Url, wire};
use proxytrace_lab::canary;
use proxytrace_sources::settings::{manifest, profile, systemd};

use crate::settings::Memory;

const SEEDS: u64 = 500;

/// Each file with `NAME` and `URL` to fill in.
const FILES: &[(&str, &str)] = &[
    ("/etc/profile", "export NAME=URL\n"),
    ("/etc/profile", "export NAME=\"URL\"\n"),
    ("/etc/profile", "NAME='URL'; export NAME\n"),
    ("/etc/profile", "MINE=URL\nexport NAME=$MINE\n"),
    ("/etc/environment", "NAME=URL\n"),
    ("/etc/environment", "NAME=\"URL\"\n"),
    ("/etc/default/k3s", "NAME=URL\n"),
    ("/etc/default/k3s", "export NAME=\"URL\"\n"),
    ("/etc/systemd/system/k3s.service.d/a.conf", "[Service]\nEnvironment=NAME=URL\n"),
    ("/etc/systemd/system/k3s.service.d/a.conf", "[Service]\nEnvironment=\"NAME=URL\" \"A=b\"\n"),
    ("/etc/systemd/system/k3s.service.d/a.conf", "[Service]\nNAME=URL\n"),
    ("/etc/systemd/system.conf", "[Manager]\nDefaultEnvironment=NAME=URL\n"),
    ("/etc/docker/daemon.json", "{\"proxies\": {\"https-proxy\": \"URL\", \"no-proxy\": \"URL\"}}"),
    ("/m/a", "spec:\n  containers:\n  - env:\n    - name: NAME\n      value: URL\n"),
    ("/m/a", "spec: {containers: [{env: [{name: NAME, value: URL}]}]}\n"),
];

/// Runs `output` on URLs with a password in them, and searches what it returns.
fn assert_no_leak(output: impl Fn(&str, &mut fastrand::Rng) -> String) {
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        let scheme = random.choice(["http://", "http://", "socks5://", ""]).unwrap();
        let host = random.choice(["proxy:3129", "proxy.corp.example:3128", "10.20.0.2:3129/", "proxy.corp"]).unwrap();
        let url = format!("{scheme}svc:{}@{host}", canary::password(&mut random));
        assert_eq!(canary::leak(&output(&url, &mut random)), None, "seed {seed}: {url}");
    }
}

#[test]
fn none_is_kept_of_a_variable() {
    assert_no_leak(|url, _| {
        let values = [("https_proxy", url), ("NO_PROXY", url), ("no_proxy", &format!("localhost,{url},.svc"))];
        format!("{:?}", values.map(|(name, value)| Variable::new(name, value)))
    });
}

#[test]
fn none_is_kept_of_a_file() {
    assert_no_leak(|url, random| {
        let name = random.choice(["https_proxy", "NO_PROXY"]).unwrap();
        let read = |(path, template): &(&str, &str)| {
            let text = template.replace("NAME", name).replace("URL", url);
            let files = Memory(&[(path, &text)]);
            let manifests =
                manifest::read_all(&files, "/m", None).into_iter().map(|read| read.map(|read| read.settings));
            let units = ["k3s.service", "docker.service"].map(|unit| systemd::read(&files, unit, None).settings);
            format!("{template:?} {:?} {units:?} {:?}\n", manifests.collect::<Vec<_>>(), profile::read(&files, "/root"))
        };
        FILES.iter().map(read).collect()
    });
}

#[test]
fn none_is_kept_of_a_url_or_of_what_a_peer_says() {
    assert_no_leak(|url, _| {
        let login = url.rsplit("://").next().unwrap();
        let requests = [
            format!("CONNECT {login} HTTP/1.1\r\nHost: {login}\r\nUser-Agent: {url}\r\n\r\n"),
            // On the wire, `svc:46464/` cannot be told from a host, its port and a path.
            format!("GET http://{}/ HTTP/1.1\r\nProxy-Authorization: {login}\r\n\r\n", login.replacen(':', ":x", 1)),
            format!("GET http://a.example/?next={url} HTTP/1.1\r\n\r\n"),
        ];
        let reply = format!("HTTP/1.1 407 {login}\r\nX-Squid-Error: {login}\r\nProxy-Status: a; error={login}\r\n\r\n");
        let reply = wire::http::reply(reply.as_bytes(), Protocol::Connect, true).and_then(|verdict| verdict.reply);
        let socks = [&[5, 1, 0, 3, login.len() as u8], login.as_bytes(), &[1, 187]].concat();
        let requests = requests.map(|request| wire::http::request(request.as_bytes()));
        format!("{requests:?}\n{reply:?}\n{:?}\n{:?}", wire::socks::target(&socks), url.parse::<Url>())
    });
}
