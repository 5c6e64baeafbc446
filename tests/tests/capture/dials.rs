use proxytrace_lab::Node;

#[test]
fn every_way_for_a_dial_to_end_is_told_apart() {
    let node = Node::start();
    node.sh("drop ip daddr 10.9.9.9; ip route add unreachable 10.8.0.0/16");
    // curl dials without blocking, which leaves an ICMP error only in the socket's queue.
    let watch = node.watch(
        "for host in 10.20.0.2:3128 10.20.0.2:9 203.0.113.11 203.0.113.12 203.0.113.10 10.9.9.9 10.8.0.1 \
             '[fd00:50::1]:3128' '[fd00:50::1]:9' '[2001:db8::1]'; do
             curl -so /dev/null --connect-timeout 2 http://$host/
         done",
    );
    let expected = [
        "10.20.0.2:3128 connected",
        "10.20.0.2:9 refused",
        "10.8.0.1:80 no-route",
        "10.9.9.9:80 blocked",
        "203.0.113.10:80 unanswered",
        "203.0.113.11:80 refused",
        "203.0.113.12:80 unreachable",
        "[2001:db8::1]:80 no-route",
        "[fd00:50::1]:3128 connected",
        "[fd00:50::1]:9 refused",
    ];
    assert_eq!(watch.outcomes(), expected);
    assert_eq!(watch.report.total("connections"), 10);
}

#[test]
fn a_route_miss_is_a_dial_only_where_connect_fails() {
    let node = Node::start();
    node.sh("ip route add unreachable 203.0.113.0/24
         ip route add 172.30.0.0/16 dev eth0 table 7; ip rule add lookup 7 priority 10
         ip route add prohibit 10.7.0.0/16 table 7
         goclient serve 192.168.50.10 >/dev/null 2>&1 &");
    // The node's answers to these find no route, in whatever task was interrupted.
    node.outside(
        "while :; do curl -sm 0.2 --interface 203.0.113.10 http://192.168.50.10/ || true; done >/dev/null 2>&1 &",
    );
    let watch = node.watch(
        "ip route get 203.0.113.5; ip -6 route get 2001:db8::5; odd dial 10.20.0.2 3128; odd dial 10.7.0.1 80; sleep 1",
    );
    assert_eq!(watch.outcomes(), ["10.20.0.2:3128 connected", "10.7.0.1:80 no-route"]);
}

#[test]
fn a_subflow_that_the_kernel_dials_is_nobodys() {
    let node = Node::start();
    // Debian's 5.10 has no MPTCP, so its client falls back to TCP. `tests/vm/legacy.sh` has NFS dial there.
    node.sh(
        "[ ! -e /proc/sys/net/mptcp ] || { ip mptcp limits set subflow 2; ip mptcp endpoint add 127.0.0.2 subflow; }",
    );
    let watch = node.watch("odd multipath && echo done");
    assert_eq!(watch.output, "done\n");
    assert_eq!(watch.outcomes(), ["127.0.0.1:7000 connected"]);
}
