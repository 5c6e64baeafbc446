//! Running pods: `audit`, `check --pod`, and a sidecar that answers in the proxy's place.

use proxytrace_lab::{Node, unwrapped};

use crate::files::*;

const WEB: &str = "shop/web-7d9f8c6b54-x2k4p";

fn start(node: &Node, pod: &str, container: &str, variables: &str) {
    node.sh(&format!(
        "go_as pause {container}; keep in_pod {pod} pause idle
         CONTAINER={container} keep in_pod {pod} env KUBERNETES_SERVICE_HOST=10.96.0.1 {variables} {container} idle"
    ));
}

#[test]
fn an_audit_names_the_workload_and_the_container_and_gives_the_command() {
    let node = Node::start();
    start(&node, WEB, "app", "HTTPS_PROXY=$PROXY NO_PROXY=localhost");
    start(&node, "shop/cart-0", "cart", &format!("HTTPS_PROXY=$PROXY NO_PROXY={WHOLE_LIST}"));
    start(&node, "shop/db-0", "db", "");
    let report = node.audit("");
    let process = &report.only("warning internal-via-proxy missing-setting app")["process"];
    assert_eq!([&process["workload"], &process["container"]], ["deployment/web", "app"]);
    let [command] = report.commands()[..] else { panic!("{:?}", report.commands()) };
    assert!(command.starts_with("kubectl -n shop set env deployment/web -c app NO_PROXY=localhost,"), "{command}");
    assert!(unwrapped(&node.audit_text()).contains("only the pod's name says that its owner is deployment/web"));
}

#[test]
fn a_pod_without_an_owner_gets_no_command() {
    let node = Node::start();
    start(&node, "shop/once", "app", "HTTPS_PROXY=$PROXY");
    let report = node.audit("");
    report.only("warning internal-via-proxy missing-setting app");
    assert_eq!(report.commands(), [""; 0]);
}

#[test]
fn check_takes_a_pod_and_asks_where_that_is_not_enough() {
    let node = Node::start();
    start(&node, WEB, "app", "HTTPS_PROXY=$PROXY NO_PROXY=.svc");
    let check = |options: &str| {
        let output = node.run(&format!("proxytrace check https://a.b.svc --client go {options}"));
        (output.status, unwrapped(&(output.stdout + &output.stderr)))
    };
    assert!(check(&format!("--pod {WEB}")).1.contains("direct NO_PROXY has .svc"));
    start(&node, WEB, "logs", "HTTPS_PROXY=$PROXY");
    for (options, status, words) in [
        ("--pod web-7d9f8c6b54-x2k4p", 2, "choose among app and logs with --container"),
        ("--pod web-7d9f8c6b54-x2k4p -c logs", 0, "NO_PROXY is not set"),
        ("--pod web-7d9f8c6b54-x2k4p -c ghost", 2, "it runs app and logs"),
        ("--pod ghost", 2, "no pod called ghost runs on this node"),
    ] {
        let (real_status, text) = check(options);
        assert!(real_status == status && text.contains(words), "{options}: {text}");
    }
}

/// A pod with a network of its own, in which a redirect hands all TCP of its program to `envoy`.
fn with_sidecar(node: &Node, answer: &str) -> String {
    node.write("/tmp/answer", answer);
    node.sh(&format!(
        "ln -s /run /var/run; ip netns add pod; ip link add cni0 up type veth peer name eth0 netns pod; ip address add 10.244.0.1/24 dev cni0
         printf '%s\\n' 'link set lo up' 'link set eth0 up' 'address add 10.244.0.5/24 dev eth0' \
             'route add default via 10.244.0.1' | ip -netns pod -batch -
         nsenter --net=/run/netns/pod nft 'add table ip mesh; add chain ip mesh out {{ type nat hook output priority -100; }}
             add rule ip mesh out meta l4proto tcp redirect to 15001'
         cp $(command -v socat) /usr/local/bin/envoy
         CONTAINER=istio-proxy in_pod {WEB} nsenter --net=/run/netns/pod envoy TCP-LISTEN:15001,fork 'SYSTEM:read _; cat /tmp/answer' &>/dev/null &
         await nsenter --net=/run/netns/pod grep -q :3A99 /proc/net/tcp"
    ));
    format!(
        "CONTAINER=app in_pod {WEB} nsenter --net=/run/netns/pod env HTTPS_PROXY=http://10.20.0.2:3128 goclient get https://www.example.com"
    )
}

#[test]
fn a_sidecar_that_answers_in_the_proxys_place_is_named() {
    let node = Node::start();
    let watch = node.watch(&with_sidecar(&node, "HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"));
    assert_eq!(watch.report.only("warning proxy-refused - goclient")["basis"], "inferred");
    assert!(watch.says("the sidecar envoy answers goclient in the proxy's place"));
    assert!(watch.says("excludeOutboundIPRanges=10.20.0.2/32") && !watch.says("operator"));
}

#[test]
fn a_sidecar_that_only_relays_the_proxys_refusal_is_not_accused() {
    let node = Node::start();
    let watch =
        node.watch(&with_sidecar(&node, "HTTP/1.1 403 Forbidden\r\nX-Squid-Error: ERR_ACCESS_DENIED 0\r\n\r\n"));
    watch.report.only("warning proxy-refused - goclient");
    assert!(watch.says("the proxy does not let goclient reach"));
}
