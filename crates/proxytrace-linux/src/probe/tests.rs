//! Plans on a temporary folder, and requests to a proxy of the test's own on loopback.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use proxytrace_core::{
    event::{Event, Node, Outcome, Process},
    probe::{ClientRole, ProbeClient},
    proxy::{ProxyScheme, Variables},
    target::Url,
};
use proxytrace_sources::node::{Survey, network::Tables};
use tempfile::TempDir;

use super::{
    Goal, ProbePlan, ProbeRequest,
    route::{Login, Proxy, Route},
    run,
    send::Server,
};
use crate::node::live;

const PROXY: &str = "http://proxy.example:3128";

fn survey(folder: &TempDir) -> Survey {
    let root = live::root_at(folder.path().to_str().unwrap(), "").unwrap();
    Survey::of_root(root, |_| Tables::from_proc(None, |_| String::new()))
}

fn client(name: &str, role: ClientRole, variables: &[(&str, &str)]) -> ProbeClient {
    ProbeClient {
        process: Process { name: name.to_owned(), ..Process::default() },
        label: name.to_owned(),
        role,
        is_daemon: false,
        needs_api_server: false,
        is_next_start: false,
        variables: Variables::from_pairs(variables.iter().copied()),
        value_sources: Vec::new(),
    }
}

fn plan_in(folder: &TempDir, clients: &[ProbeClient], urls: &[&str]) -> ProbePlan {
    let urls: Vec<Url> = urls.iter().map(|url| url.parse().unwrap()).collect();
    ProbePlan::new(clients, &Node::default(), &survey(folder), &urls)
}

fn plan(clients: &[ProbeClient], urls: &[&str]) -> ProbePlan {
    plan_in(&TempDir::new().unwrap(), clients, urls)
}

fn lines(plan: &ProbePlan) -> Vec<String> {
    let line = |request: &ProbeRequest| {
        let hop = request.route.proxy.as_ref().map_or("direct".to_owned(), |proxy| proxy.target.to_string());
        format!("{} {} {hop} {:?}", request.name, request.route.target(), request.goal)
    };
    plan.requests.iter().map(line).collect()
}

#[test]
fn each_client_tries_a_named_url_by_its_own_route() {
    let clients = [
        client("runtime", ClientRole::Runtime, &[("HTTPS_PROXY", PROXY)]),
        client("shell", ClientRole::Shell, &[("HTTPS_PROXY", PROXY), ("NO_PROXY", "a.example")]),
        client("no-proxy", ClientRole::Other, &[]),
        client("packages", ClientRole::Packages, &[("HTTP_PROXY", "http://cache.example:3142")]),
    ];
    let expected = [
        "runtime a.example:443 proxy.example:3128 Target",
        "shell a.example:443 direct Target",
        "packages a.example:80 cache.example:3142 Proxy",
    ];
    assert_eq!(lines(&plan(&clients, &["https://a.example"])), expected);
}

#[test]
fn without_urls_the_runtime_tries_its_registry_and_others_only_their_proxies() {
    let folder = TempDir::new().unwrap();
    fs::create_dir_all(folder.path().join("etc/containerd")).unwrap();
    let config = "[plugins.\"io.containerd.grpc.v1.cri\"]\nsandbox_image = \"images.example/pause:3\"\n";
    fs::write(folder.path().join("etc/containerd/config.toml"), config).unwrap();
    let clients = [
        client("containerd", ClientRole::Runtime, &[]),
        client("shell", ClientRole::Shell, &[("HTTPS_PROXY", PROXY), ("HTTP_PROXY", "http://other.example:80")]),
    ];
    let expected = [
        "containerd images.example:443 direct Target",
        "shell images.example:443 proxy.example:3128 Proxy",
        "shell images.example:80 other.example:80 Proxy",
    ];
    assert_eq!(lines(&plan_in(&folder, &clients, &[])), expected);
}

#[test]
fn a_next_start_is_tried_only_where_its_route_differs() {
    let runtime = |proxy| client("runtime", ClientRole::Runtime, &[("HTTPS_PROXY", proxy)]);
    let next_start = |proxy| ProbeClient { is_next_start: true, ..runtime(proxy) };
    assert_eq!(plan(&[runtime(PROXY), next_start(PROXY)], &["a.example"]).requests.len(), 1);
    assert_eq!(plan(&[runtime(PROXY), next_start("http://new.example:1")], &["a.example"]).requests.len(), 2);
}

#[test]
fn a_route_whose_password_cannot_be_read_is_named_and_not_tried() {
    let shell = client("shell", ClientRole::Shell, &[("HTTPS_PROXY", "http://user:secret@proxy.example:3128")]);
    let plan = plan(&[shell], &["a.example"]);
    assert!(plan.requests.is_empty());
    assert!(plan.omissions[0].ends_with("was not tried for shell: its password could not be read"));
}

/// Sends one `CONNECT` to a proxy that gives this status and hangs up. Returns the outcome, and the head that was sent.
fn connect(status: &'static str, login: Option<Login>, goal: Goal) -> (Outcome, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy = Proxy { scheme: ProxyScheme::Http, target: listener.local_addr().unwrap().into(), login };
    let server = thread::spawn(move || {
        let (socket, _) = listener.accept().unwrap();
        let mut reader = BufReader::new(&socket);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") && reader.read_line(&mut head).unwrap() > 0 {}
        write!(&socket, "HTTP/1.1 {status}\r\n\r\n").unwrap();
        head
    });
    let route = Route { url: "https://a.example".parse().unwrap(), proxy: Some(proxy) };
    let name = String::new();
    let request = ProbeRequest {
        is_assumed: false,
        process: 1,
        pid: 0,
        name,
        client: None,
        route,
        trust: Default::default(),
        goal,
        server: Server::Other,
        is_for_next_start: false,
    };
    let folder = TempDir::new().unwrap();
    let events = run(&[request], &survey(&folder).root);
    let [Event::Connection(connection)] = &events[..] else { panic!("no connection was reported") };
    (connection.outcome, server.join().unwrap())
}

#[test]
fn a_served_connect_proves_the_proxy_and_not_the_target() {
    let (outcome, head) = connect("200 OK", None, Goal::Proxy);
    assert!(head.starts_with("CONNECT a.example:443 HTTP/1.1\r\n") && !head.contains("Authorization"), "{head}");
    assert_eq!(outcome, Outcome::Connected);
    assert_eq!(connect("200 OK", None, Goal::Target).0, Outcome::Cut);
}

#[test]
fn a_refused_connect_counts_only_if_the_target_is_needed() {
    assert_eq!(connect("403 Forbidden", None, Goal::Target).0, Outcome::Denied);
    assert_eq!(connect("403 Forbidden", None, Goal::Proxy).0, Outcome::Connected);
}

#[test]
fn a_challenged_connect_fails_whatever_the_goal() {
    for goal in [Goal::Target, Goal::Proxy] {
        let login = Login { user: b"user".into(), password: b"wrong".into() };
        let (outcome, head) = connect("407 Proxy Authentication Required", Some(login), goal);
        assert!(head.contains("Proxy-Authorization: Basic dXNlcjp3cm9uZw==\r\n"), "{head}");
        assert_eq!(outcome, Outcome::AuthRequired);
    }
}
