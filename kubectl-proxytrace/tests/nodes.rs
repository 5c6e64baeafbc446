//! Several nodes, and nodes that fail. `cargo xtask e2e` has the real kubectl and cluster.
#![cfg(unix)]

use std::{
    fs,
    process::{Command, Stdio},
};

use tempfile::TempDir;

fn plugin(arguments: &str) -> (TempDir, Command) {
    let (cluster, own) = (tempfile::tempdir().unwrap(), env!("CARGO_MANIFEST_DIR"));
    fs::create_dir(cluster.path().join("pods")).unwrap();
    std::os::unix::fs::symlink(format!("{own}/tests/kubectl.sh"), cluster.path().join("kubectl")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-proxytrace"));
    command.args(arguments.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.env("PATH", format!("{}:/usr/bin:/bin", cluster.path().display())).env("CLUSTER", cluster.path());
    command.env("TRACE", format!("{own}/../tests/data/format-1/trace.jsonl"));
    (cluster, command)
}

fn pods_left(cluster: &TempDir) -> usize {
    fs::read_dir(cluster.path().join("pods")).unwrap().count()
}

#[test]
fn nodes_take_turns_and_kubectl_gets_its_flags() {
    let (cluster, mut command) = plugin("-l zone=a --parallel 2 -n tools --context staging");
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), pods_left(&cluster)), (Some(1), 0));
    assert!(String::from_utf8_lossy(&output.stdout).contains("nodes: on one, two and three"));
    let read = |name| fs::read_to_string(cluster.path().join(name)).unwrap();
    assert!(read("concurrent").lines().all(|pods| pods <= "2"));
    assert!(read("calls").lines().all(|call| call.ends_with("--namespace=tools --context=staging")));
}

#[test]
fn a_node_that_fails_is_named_and_costs_no_other() {
    let (cluster, mut command) = plugin("ghost no-image one old-kernel");
    let report = String::from_utf8(command.output().unwrap().stdout).unwrap();
    for words in [
        "error[internal-via-proxy]",
        "ghost: no trace",
        "no-image: no trace: ErrImagePull",
        "old-kernel: no trace: this kernel lacks",
    ] {
        assert!(report.contains(words), "{words} in {report}");
    }
    assert_eq!(pods_left(&cluster), 0);
}

#[test]
fn ctrl_c_removes_the_pods_and_keeps_what_arrived() {
    let (cluster, mut command) = plugin("slow one --parallel 1");
    let mut child = command.spawn().unwrap();
    while !cluster.path().join("following").exists() {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), pods_left(&cluster)), (Some(130), 0));
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("error[internal-via-proxy]") && report.contains("one: no trace: interrupted"), "{report}");
}

#[test]
fn a_recording_is_not_overwritten_and_a_lost_report_is_no_success() {
    let recording = tempfile::NamedTempFile::new().unwrap();
    let trace = fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/format-1/trace.jsonl")).unwrap();
    fs::write(&recording, &trace).unwrap();
    let (_cluster, mut command) = plugin(&format!("one -o {}", recording.path().display()));
    assert_eq!(command.output().unwrap().status.code(), Some(2));
    assert_eq!(fs::read(&recording).unwrap(), trace);

    let (_cluster, mut command) = plugin("one");
    let output = command.stdout(fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write the report"));
}
