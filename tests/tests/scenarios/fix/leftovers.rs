//! What `--proxy` does not move, and says so.

use proxytrace_lab::Node;

use super::{APPLY, assert_says};
use crate::files::*;

#[test]
fn a_program_gets_no_kind_of_proxy_that_it_cannot_use() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]));
    let left = [
        ("/root/.wgetrc", format!("http_proxy = {PROXY}\n")),
        ("/etc/apt/apt.conf.d/95proxy", format!("Acquire::http::Proxy \"{PROXY}\";\n")),
        (PROFILE, profile(WHOLE_LIST)),
    ];
    for (path, text) in &left {
        node.write(path, text);
    }
    let output = node.run(&format!("{APPLY} --proxy socks5://10.20.0.2:1080"));
    assert_says(&output, 1, "GNU wget reads this line, and cannot use socks5://10.20.0.2:1080");
    for (path, text) in &left {
        assert_eq!(node.read(path), *text);
    }
    assert!(node.read(DROP_IN).contains("socks5://"));
}

#[test]
fn a_move_names_the_faults_that_the_files_had_before() {
    let node = super::faulty();
    for _ in 0..2 {
        assert_says(&node.run(&format!("{APPLY} --proxy http://10.20.0.2:3128")), 0, "after this fix");
    }
}

#[test]
fn the_old_proxy_in_a_function_or_an_alias_is_named() {
    let node = Node::start();
    node.write(DROP_IN, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]));
    let helpers = format!("# {PROXY}\non() {{ export https_proxy={PROXY}; }}\nalias get='curl -x {PROXY}'\n");
    node.write("/etc/profile.d/helpers.sh", helpers);
    let said = proxytrace_lab::unwrapped(&node.run(&format!("{APPLY} --proxy http://10.20.0.2:3128")).stderr);
    let is_named = |line: u32| said.contains(&format!("still stands at /etc/profile.d/helpers.sh:{line}"));
    assert_eq!([1, 2, 3].map(is_named), [false, true, true], "{said}");
}
