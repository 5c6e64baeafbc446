//! No reader can hold the tracer, and a report that was lost is no success.

use proxytrace_lab::Node;

/// `stuck` is a full pipe that is open and never read. `ended` waits for `$TRACER`, and prints its status.
const STUCK: &str = r#"
    mkfifo stuck; exec 7<>stuck; dd if=/dev/zero of=stuck bs=4k oflag=nonblock 2>/dev/null
    is_attached() { [ "$(odd attached_programs)" != "0 0 0 " ]; }
    is_over() { ! grep -q '^State:.[^Z]' /proc/$TRACER/status; }
    ended() { await is_over; wait $TRACER; echo "$? $(odd attached_programs)"; }
"#;

#[test]
fn a_watch_stops_and_detaches_though_nobody_reads() {
    let node = Node::start();
    let cases = [
        ("--all --duration 1 >stuck", ":"),
        ("--all >stuck", "kill -TERM $TRACER"),
        ("--format jsonl >stuck", "kill -INT $TRACER"),
        ("-w - >stuck", "kill -TERM $TRACER"),
        ("-w unopened >/dev/null", "kill -TERM $TRACER"),
        ("-o unopened >/dev/null", "kill -TERM $TRACER"),
    ];
    for (options, stop) in cases {
        let run = node.run(&format!(
            "rm -f stuck unopened err; mkfifo unopened; {STUCK} proxytrace {options} 2>err & TRACER=$!
             await is_watching; HTTPS_PROXY=$PROXY curl -s https://a.b.svc; {stop}; ended"
        ));
        assert_eq!(run.stdout, "2 0 0 0 \n", "{options}: {run:?}");
        assert!(node.read("/tmp/err").contains("nothing reads it"), "{options}");
    }
}

#[test]
fn a_signal_reaches_the_command_though_nobody_reads_stderr() {
    let run = Node::start().run(&format!(
        "{STUCK} proxytrace --all -- bash -c 'trap \"exit 42\" TERM; curl -s 127.0.0.1:[1-2000]; touch ready; sleep 100 & wait' 2>stuck &
         TRACER=$!; await ls ready; kill $TRACER; ended"
    ));
    assert_eq!(run.stdout, "42 0 0 0 \n");
}

#[test]
fn a_listing_that_nobody_reads_does_not_stop_the_recording() {
    let node = Node::start();
    node.run(&format!(
        "{STUCK} proxytrace --all -w trace >stuck 2>err & TRACER=$!
         await is_watching; curl -s 127.0.0.1:[1-12000]; HTTPS_PROXY=$PROXY curl -s https://a.b.svc
         await grep -q a.b.svc trace; kill $TRACER; ended"
    ));
    let text = node.run("proxytrace report trace").stdout;
    assert!(text.contains("1 error; 12001 connections"), "{text}");
}

#[test]
fn a_slow_reader_gets_everything() {
    let slowly =
        "python3 -c 'import sys, time\nwhile part := sys.stdin.read(1 << 16): print(part, end=\"\"); time.sleep(0.05)'";
    let text =
        Node::start().sh(&format!("proxytrace --all -- sh -c 'curl -s 127.0.0.1:[1-12000] || true' 2>&1 | {slowly}"));
    assert_eq!(text.matches("  refused").count(), 12000);
}

#[test]
fn a_lost_report_is_never_a_success() {
    let node = Node::start();
    node.sh("mkdir small; mount -t tmpfs -o size=4k none small; head -c 4096 /dev/zero >small/filler; proxytrace -qd 0 -w a");
    let commands = [
        "-d 0 >/dev/full",
        "-d 0 --format json >/dev/full",
        "-d 0 -w small/trace",
        "-o /dev/full -- true",
        "--strict -w small/other -- sh -c \"HTTPS_PROXY=$PROXY curl -s https://a.b.svc; true\"",
        "report a >/dev/full",
        "audit >/dev/full",
    ];
    for command in commands {
        let run = node.run(&format!("proxytrace {command}"));
        assert!(run.status == 2 && run.stderr.contains("No space left"), "{command}: {run:?}");
    }
    assert_eq!(node.run("proxytrace -- true 2>/dev/full").status, 2);
    assert_eq!(node.run("proxytrace --strict -o /dev/full -- sh -c 'exit 7'").status, 7);
    // A reader that has seen enough has lost nothing.
    assert_eq!(
        node.sh("set -o pipefail; proxytrace --all 2>/dev/null -d 0.5 --allow no-traffic | head -1"),
        "node node1\n"
    );
}
