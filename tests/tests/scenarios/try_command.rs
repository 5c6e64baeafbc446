//! `fix --try`: the real program runs with the planned variables, and nothing is written.

use proxytrace_lab::Node;

use crate::files::*;

const LISTING: &str = "find /etc /var /root -type f -exec sha256sum {} + | sort";

#[test]
fn the_plan_is_proven_on_the_command_and_nothing_is_written() {
    let node = Node::start();
    node.sh("serve 10.96.0.1");
    node.write(PROFILE, profile("localhost"));
    let before = node.sh(LISTING);
    let request = "goclient get https://10.96.0.1";
    assert_ne!(node.run(&format!(". {PROFILE}; proxytrace -q -w trace -- {request}")).status, 0);

    let output = node.run(&format!(". {PROFILE}; proxytrace fix trace --try -- {request}"));
    assert_eq!((output.status, &*output.stdout), (0, "200 OK\n"), "{output:#?}");
    assert!(output.stderr.contains("NO_PROXY=localhost,") && output.stderr.contains("nothing is written"));
    let without_own_variables = node.run(&format!("proxytrace fix trace --try -- {request}"));
    assert!(without_own_variables.status == 0 && without_own_variables.stderr.contains(PROXY));
    assert_eq!(node.run(&format!(". {PROFILE}; proxytrace fix trace --try -- sh -c 'exit 42'")).status, 42);
    assert_eq!(node.run(&format!(". {PROFILE}; proxytrace fix trace --try -- no-such-program")).status, 127);
    assert_eq!(node.sh(LISTING), before);
}

#[test]
fn a_units_program_gets_its_own_variables_and_not_the_callers() {
    let node = Node::start();
    node.sh("go_as containerd; serve 10.96.0.1");
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]));
    let requests = "containerd get https://10.96.0.1 https://registry.k8s.io";
    let output = node.run(&format!("https_proxy=http://10.20.0.2:1 proxytrace fix --try -- {requests}"));
    assert_eq!((output.status, &*output.stdout), (0, "200 OK\n200 OK\n"), "{output:#?}");
    assert!(output.stderr.contains("the variables that containerd would have"));
}

#[test]
fn a_password_reaches_the_command_and_is_not_printed() {
    let node = Node::start();
    let command = "proxytrace fix --proxy http://alice@proxy.corp.example:3129 --try -- \
                   sh -c 'curl -sk https://registry.k8s.io; echo \"[$PROXYTRACE_PASSWORD]\"'";
    let output = node.run(&format!("PROXYTRACE_PASSWORD='right horse' {command}"));
    assert_eq!((output.status, &*output.stdout), (0, "hello\n[]\n"), "{output:#?}");
    assert!(!output.stderr.contains("horse"));
}

#[test]
fn a_plan_without_new_variables_runs_nothing() {
    let node = Node::start();
    node.write(PROFILE, profile(WHOLE_LIST));
    let output = node.run("proxytrace fix --try -- echo ran");
    assert_eq!((output.status, &*output.stdout), (2, ""));
    assert!(output.stderr.contains("nothing to try"));
}

#[test]
fn a_stored_login_is_not_led_to_a_new_proxy() {
    let node = Node::start();
    node.write("/root/.curlrc", "proxy-user = alice:CANARY\n");
    let output = node.run("proxytrace fix --proxy http://proxy.corp.example:3129 --try -- echo ran");
    assert_eq!((output.status, &*output.stdout), (2, ""));
    assert!(output.stderr.contains("/root/.curlrc has a login") && !output.stderr.contains("CANARY"));
}
