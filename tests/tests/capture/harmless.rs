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

#[test]
fn a_kernel_is_used_whatever_it_calls_itself_and_only_by_links() {
    let node = Node::start();
    let output = node.sh("old() { setarch --uname-2.6 \"$@\"; }
         old proxytrace --format json -o report.json -- curl -s 127.0.0.1:1 2>/dev/null || true
         old proxytrace -q -- sh -c 'kill -9 $PPID' || true
         has_none() { [ \"$(odd attached_programs)\" = '0 0 0 ' ]; }; await has_none; old uname -r");
    assert!(output.starts_with("2.6."));
    assert_eq!(Report::parse(&node.read("/tmp/report.json")).total("connections"), 1);
}

#[test]
fn a_kernel_without_links_is_refused_by_that_name() {
    let node = Node::start();
    let watch = node.run("odd without_links proxytrace -d 1s");
    assert!(watch.status == 2 && watch.stderr.contains("this kernel lacks BPF links"), "{watch:?}");
    let doctor = node.run("odd without_links proxytrace doctor");
    let failed: Vec<&str> = doctor.stdout.lines().filter(|line| line.starts_with("fail")).collect();
    assert!(doctor.status == 2 && failed.len() == 1 && failed[0].contains("missing: BPF links"), "{doctor:?}");
    assert_eq!(node.sh("odd attached_programs"), "0 0 0 ");
}

#[test]
fn a_program_that_holds_a_hook_alone_is_not_evicted() {
    let node = Node::start();
    let holder = node.sh("odd exclusive_program");
    let watch = node.run("setarch --uname-2.6 proxytrace -d 1s");
    assert!(watch.status == 2 && watch.stderr.contains("may hold exclusively"), "{watch:?}");
    assert_eq!(node.sh("odd attached_programs; odd exclusive_program"), format!("0 0 1 {holder}"));
}

#[test]
fn a_socket_is_marked_only_while_it_may_show_something() {
    let watch = Node::start().watch(
        "export TRACER; odd hold_others 20; odd short_connections 60
         has_none() { [ $(odd marks) = 0 ]; }; await has_none
         exec 5<>/dev/tcp/10.20.0.2/3128; odd marks",
    );
    assert_eq!(watch.output, "0\n1\n");
    assert_eq!((watch.report.total("connections"), watch.report.total("lost_events")), (141, 0));
}
