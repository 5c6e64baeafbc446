use proxytrace_lab::Node;

#[test]
fn a_request_is_read_however_it_travels() {
    let node = Node::start();
    let ways = ["one_byte_writes", "repeated_segments", "fast_open", "dial_again", "v4_mapped", "extension_header"];
    // Without a cookie, so that the very first SYN carries data.
    node.sh("echo 5 >/proc/sys/net/ipv4/tcp_fastopen");
    let watch = node.watch(&format!("for way in {}; do odd $way; done", ways.join(" ")));
    assert_eq!(watch.output, "");
    assert_eq!(
        watch.outcomes(),
        [vec!["10.20.0.2:9 refused"], vec!["registry.outside.example:443 served"; ways.len()]].concat()
    );
    assert_eq!(watch.report.total("connections"), 7);
}

#[test]
fn a_connection_is_followed_until_it_is_a_tunnel() {
    let node = Node::start();
    let watch = node.watch(
        "curl -s -x $PROXY -d 'a=b' http://registry.outside.example/ http://www.example.com/unavailable http://mirror.example.com/
         curl -sk -x socks5h://10.20.0.2:1080 https://203.0.113.10:6443/
         curl -sk -x socks5h://alice:CANARYsocks@10.20.0.2:1081 https://203.0.113.20:6443/
         curl -sk -x proxy.corp.example:3129 --proxy-anyauth -U 'alice:right horse' https://k8s.gcr.io/
         curl -sk -x $PROXY https://denied.outside.example/",
    );
    let expected = [
        "203.0.113.10:6443 served",
        "203.0.113.20:6443 denied",
        "denied.outside.example:443 denied",
        "k8s.gcr.io:443 served",
        "mirror.example.com:80 served",
        "registry.outside.example:80 served",
        "www.example.com:80 served",
    ];
    let outcomes: Vec<_> = watch.outcomes().into_iter().filter(|outcome| !outcome.ends_with("auth-required")).collect();
    assert_eq!(outcomes, expected);
    assert_eq!(watch.report.total("connections"), 5);
    assert!(watch.trace.contains(r#""reply":{"status":403,"reason":"Forbidden","error":"ERR_ACCESS_DENIED"}"#));
}

#[test]
fn a_tls_hello_names_its_server() {
    let node = Node::start();
    node.sh("serve 10.96.0.7");
    let watch = node.watch("curl -sk --resolve hook.default.svc:443:10.96.0.7 https://hook.default.svc/");
    assert_eq!(watch.events("connection").last().unwrap()["name"], "hook.default.svc");
}

#[test]
fn other_protocols_stay_in_the_kernel() {
    let node = Node::start();
    let script = r#"odd say 'AUTH a-long-secret' 'CONNECT {"pass":"secret"}' 'GET /private/path HTTP/1.1' 'CONNECT seen.example:443 HTTP/1.1'"#;
    let watch = node.watch_with("-vv", script);
    assert_eq!(watch.report.total("connections"), 4);
    // The programs log each turn whose bytes they copy.
    assert_eq!(node.read("/tmp/err").matches("kernel: connection").count(), 1);
}
