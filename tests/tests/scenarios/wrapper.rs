//! COMMAND behaves as it does without proxytrace. Each case is run both ways, and the two are compared.

use proxytrace_lab::Node;

/// Counts the signals that it gets, for half a second after the first.
const COUNTER: &str = r#"python3 -S -c '
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
open("ready", "w").close()
print(signal.sigwaitinfo(signal.valid_signals()).si_signo, file=open("log", "a"))
while more := signal.sigtimedwait(signal.valid_signals(), 0.5): print(more.si_signo, file=open("log", "a"))'"#;

fn node() -> Node {
    let node = Node::start();
    node.write("/run/starter.py", include_str!("../../lab/starter.py"));
    node
}

/// `$WRAP` in `script` is nothing, and then `proxytrace --`. Returns what both printed and logged.
#[track_caller]
fn same(node: &Node, script: &str) -> String {
    let run = |wrap: &str| {
        let start = "start() { python3 -S /run/starter.py \"$@\"; }";
        node.run(&format!(": >log; export WRAP='{wrap}'; {start}; {script}; cat log")).stdout
    };
    let bare = run("");
    assert_eq!(run("proxytrace --"), bare, "{script}");
    bare
}

#[test]
fn it_starts_with_the_same_signals_descriptors_and_limits() {
    let node = node();
    let signals = "grep ^Sig[BIC] /proc/self/status";
    let rest =
        "sh -c 'cd /proc/$$/fd; set -- *; cd /tmp; unset OLDPWD WRAP; (echo \"$@\"; umask; ulimit -a; env) >>log'";
    let usual = same(&node, &format!("start usual $WRAP {signals}"));
    for situation in ["ignored", "blocked"] {
        assert_ne!(same(&node, &format!("start {situation} $WRAP {signals}")), usual);
    }
    for situation in ["usual", "closed", "another"] {
        assert!(same(&node, &format!("start {situation} $WRAP {rest}")).starts_with("ended 0\n"));
    }
    assert_eq!(same(&node, "start closed $WRAP /bin/echo a"), "ended 1\n");
    assert_eq!(same(&node, "(trap '' PIPE; $WRAP yes 2>/dev/null; echo $? >log) | head -1"), "y\n1\n");
    assert_eq!(same(&node, "($WRAP yes 2>/dev/null; echo $? >log) | head -1"), "y\n141\n");
}

#[test]
fn it_ends_in_the_same_way() {
    let node = node();
    node.sh(
        "echo 'echo \"$1\"; exit 6' >plain; echo '#!/no/such/shell' >broken; chmod +x plain broken; touch unmarked",
    );
    for (command, expected) in [
        ("./plain 'a b'", "a b\n6\n"),
        ("no-such-program", "127\n"),
        ("./broken", "127\n"),
        ("./unmarked", "126\n"),
        ("/etc", "126\n"),
    ] {
        assert_eq!(same(&node, &format!("$WRAP {command}; echo $?")), expected);
    }
    for (script, expected) in
        [("exit 130", "130"), ("kill -INT $$", "-2"), ("kill -SEGV $$", "-11"), ("kill -KILL $$", "-9")]
    {
        assert_eq!(same(&node, &format!("start usual $WRAP sh -c '{script}'")), format!("ended {expected}\n"));
    }
    let missing = node.run("proxytrace -- no-such-program").stderr;
    assert!(missing.contains("command not found") && missing.lines().count() == 2);
}

#[test]
fn it_gets_each_signal_once() {
    let node = node();
    for whom in ["process", "group"] {
        for (name, number) in [("SIGTERM", 15), ("SIGINT", 2), ("SIGHUP", 1), ("SIGALRM", 14)] {
            assert_eq!(same(&node, &format!("start {whom}:{name} $WRAP {COUNTER}")), format!("ended 0\n{number}\n"));
        }
    }
    assert_eq!(same(&node, &format!("start ctrl-c $WRAP {COUNTER}")), "ended 0\n2\n");
    // It leaves the group, which it could not do as that group's leader.
    let leaver = COUNTER.replace("import signal, sys", "import os, signal; os.setpgid(0, 0)");
    assert_eq!(same(&node, &format!("start group:SIGTERM $WRAP {leaver}")), "ended 0\n15\n");
}

#[test]
fn a_job_that_is_stopped_is_seen_to_stop() {
    let node = node();
    for whom in ["process", "group"] {
        let script = format!("start {whom}:SIGTSTP $WRAP bash -c ': >ready; exec sleep 1'");
        assert_eq!(same(&node, &script), "stopped 20\nended 0\n");
    }
}

#[test]
fn ctrl_c_stops_a_script_only_if_it_stops_the_step() {
    let node = node();
    for (step, expected) in
        [(": >ready; exec sleep 100", "ended -2\n"), ("trap : INT; : >ready; sleep 1; true", "ended 0\non\n")]
    {
        node.write("/tmp/script", format!("$WRAP sh -c '{step}'\necho on >>log\n"));
        assert_eq!(same(&node, "start ctrl-c bash script"), expected);
    }
}

#[test]
fn its_reader_sees_the_end_when_it_closes_its_output() {
    let script =
        "rm -f seen; $WRAP sh -c 'exec >&-; until [ -e seen ]; do sleep 0.05; done' | (cat; touch seen; echo end)";
    assert_eq!(same(&node(), script), "end\n");
}
