//! `audit --list`, and every kind of file when it is broken, huge or holds a password.

use proxytrace_lab::{Node, canary};
use serde_json::Value;

use crate::files::*;

/// Each file with `URL` to fill in, its consumer, and the line of that.
const FILES: [(&str, &str, &str, u32); 18] = [
    ("/etc/apt/apt.conf.d/90proxy", "Acquire::http::Proxy \"URL\";\n", "apt", 1),
    ("/etc/dnf/dnf.conf", "[main]\nproxy=URL\nproxy_password=qzqz\n", "dnf", 2),
    ("/etc/yum.repos.d/a.repo", "[a]\nbaseurl=https://u:qzqz@a.example/qzqz\nproxy=URL\n", "dnf", 3),
    ("/etc/gitconfig", "[http \"https://qzqz@a.example\"]\nproxy = URL\n", "git", 2),
    ("/etc/pip.conf", "[global]\nproxy = URL\nindex-url = https://u:qzqz@a.example\n", "pip", 2),
    ("/root/.npmrc", "https-proxy=URL\n//a.example/:_authToken=qzqz\n", "npm", 1),
    ("/root/.curlrc", "proxy = URL\nproxy-user = u:qzqz\n", "curl", 1),
    ("/etc/wgetrc", "https_proxy = URL\nproxy_password = qzqz\n", "wget", 1),
    ("/etc/cron.d/a", "https_proxy=URL\n@daily root backup --password qzqz\n", "cron jobs", 1),
    ("/var/spool/cron/crontabs/root", "@daily https_proxy=URL backup\n", "cron jobs", 1),
    (
        "/var/lib/snapd/state.json",
        r#"{"data": {"auth": "qzqz", "config": {"core": {"proxy": {"http": "URL"}}}}}"#,
        "snapd",
        1,
    ),
    ("/etc/sysconfig/proxy", "PROXY_ENABLED=\"yes\"\nHTTP_PROXY=\"URL\"\n", "zypper", 2),
    (
        "/root/.kube/config",
        "clusters:\n- cluster:\n    server: https://a.example\n    proxy-url: URL\n",
        "kubeconfig",
        4,
    ),
    (
        "/root/.docker/config.json",
        r#"{"auths": "qzqz", "proxies": {"default": {"httpProxy": "URL"}}}"#,
        "new containers of docker",
        1,
    ),
    ("/etc/systemd/system/idle.service", "[Service]\nEnvironment=\"HTTP_PROXY=URL\"\n", "idle.service", 2),
    ("/etc/profile.d/a.sh", "export JAVA_OPTS='-Dhttp.proxyHost=URL -Dhttp.proxyPassword=qzqz'\n", "login shell", 1),
    ("/home/ada/.gitconfig", "[http]\nproxy = URL\n", "git of uid 4000", 2),
    ("/home/ada/.bashrc", "export https_proxy=URL\n", "login shell of uid 4000", 1),
];

fn node() -> Node {
    let node = Node::start();
    node.sh("echo ada:x:4000:4000::/home/ada:/bin/sh >>/etc/passwd");
    node
}

fn rows(node: &Node) -> Vec<Value> {
    let list: Value = serde_json::from_str(&node.sh("proxytrace audit --list --format json")).unwrap();
    list["settings"].as_array().unwrap().clone()
}

#[test]
fn the_list_shows_whatever_still_has_the_old_proxy() {
    let node = node();
    FILES.iter().for_each(|(path, text, ..)| node.write(path, text.replace("URL", "old.example")));
    node.sh("CONTAINER=app keep in_pod shop/web env HTTPS_PROXY=old.example goclient idle
         keep env http_proxy=old.example bash -c 'env -i /usr/local/bin/goclient idle; :'");
    println!("{}", node.sh("proxytrace audit --list"));
    let rows = rows(&node);
    assert!(rows.iter().all(|row| row["proxy"].as_str().unwrap().starts_with("old.example")));
    for (path, _, consumer, line) in FILES {
        let is_listed = |row: &Value| row["path"] == path && row["line"] == line && row["consumer"] == consumer;
        assert!(rows.iter().any(is_listed), "{path}");
    }
    let running: Vec<&Value> = rows.iter().filter(|row| row["pid"].is_u64()).map(|row| &row["consumer"]).collect();
    assert_eq!(running, ["goclient in pod shop/web, container app", "bash"]);

    FILES.iter().for_each(|(path, text, ..)| node.write(path, text.replace("URL", "new.example")));
    assert_eq!(node.sh("proxytrace audit --list --strict | grep -c old.example"), "2\n");
}

#[test]
fn a_line_that_has_no_effect_is_listed_as_such() {
    let node = node();
    node.write("/etc/apt/apt.conf.d/proxy.txt", format!("Acquire::http::Proxy \"{PROXY}\";\n"));
    assert!(rows(&node)[0]["remark"].as_str().unwrap().starts_with("no effect: apt reads only"));
}

#[test]
fn a_file_that_cannot_be_used_is_named_and_stops_nothing() {
    let node = node();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY)]));
    let damages = [
        ("truncate -s 9M", "is larger than"),
        ("mkfifo", "is not a regular file"),
        (r"printf '\xff\xfea\0' >", "is saved as UTF-16"),
    ];
    for (damage, reason) in damages {
        FILES
            .iter()
            .for_each(|(path, ..)| _ = node.sh(&format!("mkdir -p $(dirname {path}); rm -f {path}; {damage} {path}")));
        let output = node.run("proxytrace audit --list --strict");
        assert!(output.status == 1 && output.stdout.contains(DROP_IN), "{output:?}");
        let errors = proxytrace_lab::unwrapped(&output.stderr);
        for (path, ..) in FILES {
            assert!(errors.contains(&format!("{path} was not used: it {reason}")), "{path}: {errors}");
        }
        assert!(node.audit_text().contains("/etc/gitconfig"));
    }
}

#[test]
fn a_broken_file_is_named_with_its_line() {
    let node = node();
    let files = [
        ("/etc/apt/apt.conf", "\nAcquire::http::Proxy \"http://u:qzqz@a"),
        ("/etc/gitconfig", "[http]\nproxy = \"qzqz"),
        ("/etc/pip.conf", "[global]\nqzqz"),
        ("/etc/dnf/dnf.conf", "[main]\nqzqz"),
        ("/root/.docker/config.json", "{\nqzqz"),
        ("/var/lib/snapd/state.json", "{\nqzqz"),
        ("/root/.kube/config", "a:\n  b: c: qzqz"),
    ];
    files.iter().for_each(|(path, text)| node.write(path, text));
    let text = proxytrace_lab::unwrapped(&node.audit_text());
    assert_eq!(canary::leak(&text), None);
    for (path, _) in files {
        assert!(text.contains(&format!("{path} was not used: line 2")), "{path}: {text}");
    }
    assert_eq!(node.audit("").outcome(), "inconclusive");
}

#[test]
fn no_piece_of_a_password_in_any_file_reaches_an_output() {
    let node = node();
    for seed in 0..std::env::var("CASES").map_or(60, |count| count.parse().unwrap()) {
        let mut random = fastrand::Rng::with_seed(seed);
        let scheme = random.choice(["http://", "http://", ""]).unwrap();
        let host = random.choice(["proxy:3129", "proxy.corp.example:3128", "10.20.0.2:3129/"]).unwrap();
        let url = format!("{scheme}svc:{}@{host}", canary::password(&mut random));
        FILES.iter().for_each(|(path, text, ..)| node.write(path, text.replace("URL", &url)));
        let output = node
            .sh("exec 2>&1; proxytrace audit -w trace --force || [ $? != 2 ]; proxytrace audit --list; proxytrace check a.example
             tr '{' '\\n' <trace | sed -E 's/\"(clock|modified|started)\":[0-9]+//'");
        assert_eq!(canary::leak(&output), None, "seed {seed}: {url}");
    }
}
