//! The dialects of programs with settings of their own, against the real programs.

use fastrand::Rng;
use proxytrace_lab::Node;
use serde_json::Value;

use crate::files::{compile_java_client, kubeconfig};

const CASES: usize = 30;
const HOSTS: [&str; 4] = ["repo.corp.example", "a.repo.corp.example", "badcorp.example", "10.96.0.1"];
const ENTRIES: [&str; 8] =
    ["corp.example", ".corp.example", "*.corp.example", "repo.corp.example", "*", "10.96.0.1", "10.96.0.0/12", "10.*"];
const KEY: &str = "http://10.96.0.1:9001";
const OTHER_KEY: &str = "http://10.96.0.1:9002";
const VARIABLE: &str = "http://10.96.0.1:9003";

/// What is drawn for one run.
struct Case<'a> {
    random: &'a mut Rng,
    url: &'a str,
    host: &'static str,
}

impl Case<'_> {
    fn list(&mut self, separator: &str) -> String {
        (0..self.random.usize(1..3)).map(|_| self.random.choice(ENTRIES).unwrap()).collect::<Vec<_>>().join(separator)
    }

    /// Each of the lines, or not.
    fn some(&mut self, lines: &[String]) -> String {
        lines.iter().filter(|_| self.random.bool()).map(|line| format!("{line}\n")).collect()
    }

    fn variables(&mut self) -> String {
        let proxies =
            ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map(|name| format!("{name}={VARIABLE}"));
        let lists = ["no_proxy", "NO_PROXY"].map(|name| format!("{name}='{}'", self.list(",")));
        let is_used = |_: &&String| self.random.u8(..3) == 0;
        proxies.iter().chain(&lists).filter(is_used).map(|pair| format!("export {pair}\n")).collect()
    }
}

/// `prepare` writes the program's files, and returns a script to run first. One of `dialects` must fit every case.
fn compare(node: &Node, dialects: &[&str], command: &str, prepare: impl Fn(&mut Case) -> String) {
    node.sh(&format!(
        "ip address add 10.96.0.1 dev lo; echo 10.96.0.1 {} >>/etc/hosts
         odd note_dials 80 443 9001 9002 9003 >/dev/null 2>&1 & await bash -c ': </dev/tcp/10.96.0.1/9003'",
        HOSTS.join(" ")
    ));
    let mut random = Rng::with_seed(12);
    let mut misses = vec![Vec::new(); dialects.len()];
    for _ in 0..CASES {
        let host = random.choice(HOSTS).unwrap();
        let url = format!("{}://{host}", random.choice(["http", "https"]).unwrap());
        let mut case = Case { random: &mut random, url: &url, host };
        let script = format!("URL={url}\n{}{}", case.variables(), prepare(&mut case));
        let output = node.run(&format!("{script}\n: >/tmp/dialled; timeout 60 {command}"));
        let real = match node.read("/tmp/dialled").lines().next() {
            None => "error".to_owned(),
            Some("80" | "443") => "direct".to_owned(),
            Some(port) => port.to_owned(),
        };
        for (dialect, misses) in dialects.iter().zip(&mut misses) {
            let json = node.sh(&format!("{script}\nproxytrace check $URL --client {dialect} --format json"));
            let row = &serde_json::from_str::<Value>(&json).unwrap()["clients"][0];
            let is_right = match row["route"].as_str().unwrap() {
                "proxy" => row["reason"].as_str().unwrap().contains(&format!(":{real};")),
                route => route == real,
            };
            if !is_right {
                misses.push(format!("{script}\nreal: {real} {:.200}\nmodelled: {row}\n", output.stderr));
            }
        }
    }
    let best = misses.iter().min_by_key(|misses| misses.len()).unwrap();
    assert!(best.is_empty(), "{}", best.join("\n"));
}

fn file(path: &str, text: &str) -> String {
    format!("mkdir -p $(dirname {path}); cat >{path} <<'END'\n{text}END\n")
}

#[test]
fn apt() {
    let command = "/usr/lib/apt/apt-helper -o Acquire::Retries=0 download-file $URL/a /tmp/a";
    compare(&Node::start(), &["apt"], command, |case| {
        let own = case.random.choice(["DIRECT", OTHER_KEY]).unwrap();
        let scheme = case.random.choice(["http", "https"]).unwrap();
        let for_https = case.random.choice(["DIRECT", "false", "", OTHER_KEY]).unwrap();
        let lines = [
            format!("Acquire::http::Proxy \"{KEY}\";"),
            format!("Acquire::https::Proxy \"{for_https}\";"),
            format!("Acquire::{scheme}::Proxy::repo.corp.example \"{own}\";"),
        ];
        file("/etc/apt/apt.conf.d/90proxy", &case.some(&lines))
    });
}

#[test]
fn dnf() {
    let command = "dnf makecache --refresh --releasever=9 --setopt=retries=1";
    compare(&Node::start(), &["dnf"], command, |case| {
        let own = case.random.choice(["_none_", "", OTHER_KEY]).unwrap();
        let own = case.some(&[format!("proxy={own}")]);
        let repository = format!("[a]\nname=a\nbaseurl={}/a\n{own}", case.url);
        let main = format!("[main]\n{}", case.some(&[format!("proxy={KEY}")]));
        file("/etc/dnf/dnf.conf", &main) + &file("/etc/yum.repos.d/a.repo", &repository)
    });
}

#[test]
fn git() {
    compare(&Node::start(), &["git"], "git ls-remote $URL/a", |case| {
        let own = case.random.choice(["", OTHER_KEY]).unwrap();
        let scope = case.random.choice([case.url, "https://*.corp.example", "http://repo.corp.example:80"]);
        let lines = [
            format!("[http \"{}\"]\nproxy = {own}", scope.unwrap()),
            format!("[https]\nproxy = {OTHER_KEY}"),
            format!("[http]\nproxy = {KEY}"),
        ];
        file("/etc/gitconfig", &case.some(&lines))
    });
}

#[test]
fn pip() {
    let command = "pip download --disable-pip-version-check --retries 0 --trusted-host ${URL#*//} $URL/a.tar.gz";
    compare(&Node::start(), &["pip", "pip-23"], command, |case| {
        file("/etc/pip.conf", &case.some(&[format!("[global]\nproxy = {KEY}")]))
            + &file("/root/.config/pip/pip.conf", &case.some(&[format!("[global]\nproxy: {OTHER_KEY}")]))
    });
}

#[test]
fn npm() {
    compare(
        &Node::start(),
        &["npm", "npm-upper-case-last"],
        "npm ping --registry $URL --fetch-retries=0 --no-update-notifier",
        |case| {
            let lines =
                [format!("proxy={KEY}"), format!("https-proxy={OTHER_KEY}"), format!("noproxy={}", case.list(","))];
            file("/root/.npmrc", &case.some(&lines))
        },
    );
}

#[test]
fn curl() {
    compare(&Node::start(), &["curl-7.88", "curl"], "curl $URL", |case| {
        let lines = [format!("proxy = {KEY}"), format!("-x \"{OTHER_KEY}\""), format!("noproxy={}", case.list(","))];
        file("/root/.curlrc", &case.some(&lines))
    });
}

#[test]
fn wget() {
    compare(&Node::start(), &["wget"], "wget -t 1 -O /dev/null $URL", |case| {
        let lines = [
            format!("http_proxy = {KEY}"),
            format!("HTTPS-Proxy={OTHER_KEY}"),
            format!("no_proxy = {}", case.list(",")),
            format!("use_proxy = {}", case.random.choice(["on", "yes", "off"]).unwrap()),
        ];
        file("/etc/wgetrc", &case.some(&lines)) + &file("/root/.wgetrc", &case.some(&lines[2..3]))
    });
}

#[test]
fn java() {
    let node = Node::start();
    compile_java_client(&node);
    compare(&node, &["java"], "java Get $URL", |case| {
        let separator = case.random.choice(["|", "|", ","]).unwrap();
        let options = [
            "-Dhttp.proxyHost=10.96.0.1 -Dhttp.proxyPort=9001".to_owned(),
            "-Dhttps.proxyHost=10.96.0.1 -Dhttps.proxyPort=9002".to_owned(),
            "-DproxyHost=10.96.0.1 -DproxyPort=9003".to_owned(),
            format!("-Dhttp.nonProxyHosts={}", case.list(separator)),
            format!("-Dhttps.nonProxyHosts={}", case.host),
        ];
        format!("export JAVA_TOOL_OPTIONS='{}'", case.some(&options).replace('\n', " "))
    });
}

#[test]
fn kubectl() {
    compare(&Node::start(), &["kubeconfig"], "kubectl get --raw /a", |case| {
        let key = case.some(&[format!("proxy-url: {KEY}")]);
        file("/root/.kube/config", &kubeconfig(case.url, key.trim()))
    });
}
