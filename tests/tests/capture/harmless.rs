use proxytrace_lab::{Node, Report};

#[test]
fn kill_9_leaves_nothing_attached_and_another_program_working() {
    let node = Node::start();
    let output = node.sh("odd attached_programs; echo
         watch_start; first=$TRACER
         watch_start --format json -o report.json
         odd attached_programs; echo
         kill -9 $first; wait $first || true
         has_one() { [ \"$(odd attached_programs)\" = '1 1 1 ' ]; }; await has_one
         curl -skf -x $PROXY https://registry.outside.example/
         watch_stop
         odd attached_programs");
    assert_eq!(output, "0 0 0 \n2 2 2 \nhello\n0 0 0 ");
    assert_eq!(Report::parse(&node.read("/tmp/report.json")).total("connections"), 1);
}

#[test]
fn nothing_outside_the_scope_is_seen() {
    let node = Node::start();
    node.sh("mkdir -p /sys/fs/cgroup/system.slice/one.service; ip route add unreachable 10.8.0.0/16");
    let script =
        "in_unit one curl -s 127.0.0.1:1; NO_PROXY='a b' in_unit other curl -s 127.0.0.1:2 10.8.0.1 missing.example";
    let watch = node.watch_with("--cgroup /sys/fs/cgroup/system.slice/one.service", script);
    assert_eq!(watch.outcomes(), ["127.0.0.1:1 refused"]);
    assert_eq!((watch.events("process").len(), watch.events("lookup").len()), (1, 0));
}
