//! What a neighbour that works, and a process's ancestors, say of a fault.

use proxytrace_lab::{Node, unwrapped};

use crate::files::*;

const SITE: &str = "https://registry.outside.example";

#[test]
fn a_proxy_that_serves_another_user_is_not_said_to_be_down() {
    let watch = Node::start().watch(&format!(
        "drop meta skuid 1000 tcp dport 3128; export HTTPS_PROXY=$PROXY
         in_unit web setpriv --reuid 1000 goclient get -timeout 1s {SITE}; in_unit backup curl -sk {SITE}"
    ));
    watch.report.only("error proxy-unreachable - goclient");
    assert!(watch.says("curl got an answer from the same proxy") && watch.says("runs as uid 1000, and curl uid 0"));
    assert!(watch.says("a firewall rule that matches the user") && !watch.says("that it runs"));
}

#[test]
fn a_script_that_drops_the_variables_is_named_and_its_unit_gets_no_edit() {
    let node = Node::start();
    let unit = "/etc/systemd/system/job.service";
    node.write(unit, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", WHOLE_LIST)]));
    let run = |line: &str| {
        node.write("/usr/local/bin/start-job", format!("#!/bin/sh\n{line}\ntrue\n"));
        node.watch(&format!("chmod +x /usr/local/bin/start-job; in_unit job env $(unit_variables {unit}) start-job"))
    };
    let watch = run(&format!("env -i /usr/local/bin/goclient get -timeout 1s {SITE}"));
    watch.report.only("warning external-direct shadowed-setting goclient");
    assert!(watch.says("start-job has HTTPS_PROXY and NO_PROXY, and did not pass that on to goclient"));
    assert!(watch.report.edits().is_empty() && watch.report.commands().is_empty());

    let watch = run("NO_PROXY=localhost goclient get https://10.96.0.1");
    watch.report.only("error internal-via-proxy shadowed-setting goclient");
    assert!(watch.says("start-job started goclient with another value") && watch.report.commands().is_empty());
}

#[test]
fn a_value_that_no_file_has_is_traced_to_the_script_that_set_it() {
    let node = Node::start();
    node.write(
        "/usr/local/bin/deploy",
        format!("#!/bin/sh\nexport HTTPS_PROXY=http://10.20.0.2:1\ngoclient get {SITE}\nsleep 1\n"),
    );
    let watch = node.watch("chmod +x /usr/local/bin/deploy; in_unit job deploy");
    assert!(watch.says("HTTPS_PROXY came in at deploy"));
}

#[test]
fn a_proxy_that_only_an_ancestor_has_is_a_fault() {
    let watch = Node::start()
        .watch(&format!("in_pod a/web env https_proxy=$PROXY bash -c 'sudo curl -sk --max-time 1 {SITE}; true'"));
    watch.report.only("warning external-direct shadowed-setting curl");
    assert!(watch.says("sudo --preserve-env=https_proxy"));
}

#[test]
fn a_program_that_keeps_looking_a_name_up_is_ignoring_its_proxy() {
    let node = Node::start();
    let ask = "import socket, time\nfor _ in range(4):\n    try: socket.gethostbyname('hidden.outside.example')\n    except OSError: time.sleep(1)\n";
    node.write("/tmp/ask.py", ask);
    let watch = node.watch(&format!("HTTPS_PROXY=$PROXY NO_PROXY={WHOLE_LIST} in_unit app python3 ask.py"));
    assert!(watch.report.outcome() == "faults" && watch.says("hidden.outside.example"));
}

#[test]
fn a_hello_that_something_takes_and_drops_is_no_all_clear() {
    let watch = Node::start().watch(&format!(
        "socat TCP-LISTEN:2233,fork SYSTEM:'head -c 1 >/dev/null' &>/dev/null & await bash -c ': </dev/tcp/127.0.0.1/2233'
         nft 'add table ip nat; add chain ip nat out {{ type nat hook output priority -100; }}
              add rule ip nat out tcp dport 443 redirect to 2233'
         goclient get {SITE}"
    ));
    assert!(watch.report.outcome() == "inconclusive" && watch.says("a transparent proxy"));
}

#[test]
fn an_ancestors_proxy_for_the_other_scheme_is_no_loss() {
    let watch = Node::start()
        .watch(&format!("in_pod a/web env http_proxy=$PROXY bash -c 'sudo curl -sk --max-time 1 {SITE}; true'"));
    assert!(watch.says("registry.outside.example") && !watch.says("did not pass that on"));
}

#[test]
fn a_plain_request_that_works_is_no_neighbour_of_a_refused_tunnel() {
    let watch = Node::start().watch(&format!(
        "export {{http,https}}_proxy=$PROXY no_proxy={WHOLE_LIST}
         in_unit plain curl -s http://www.example.com:8080/; in_unit tunnel curl -sp http://www.example.com:8080/"
    ));
    assert!(watch.says("refused") && !watch.says("got an answer from the same proxy"));
}

#[test]
fn a_script_that_sets_variables_is_named_beside_the_units_line() {
    let node = Node::start();
    let unit = "/etc/systemd/system/job.service";
    node.write(unit, drop_in(&[("HTTPS_PROXY", PROXY), ("NO_PROXY", "localhost")]));
    node.write(
        "/usr/local/bin/entry",
        "#!/bin/sh\nexport no_proxy=$NO_PROXY\ngoclient get https://10.96.0.1\nsleep 1\n",
    );
    let watch = node.watch(&format!("chmod +x /usr/local/bin/entry; in_unit job env $(unit_variables {unit}) entry"));
    assert!(watch.says("no_proxy came in at entry") && watch.says("an edit elsewhere helps only if"));
}

#[test]
fn what_overrides_a_logins_right_values_is_named_and_no_new_login_is_asked_for() {
    let node = Node::start();
    node.write(PROFILE, profile(WHOLE_LIST));
    let fetch = "goclient get -timeout 1s";
    for (line, words) in [
        (format!("export no_proxy=localhost NO_PROXY=localhost; {fetch} https://10.96.0.1"), "deploy started goclient"),
        (format!("export {{https_proxy,HTTPS_PROXY}}=http://10.20.0.2:1; {fetch} {SITE}"), "deploy started goclient"),
    ] {
        node.write("/usr/local/bin/deploy", format!("#!/bin/bash\n{line}\nsleep 1\n"));
        let watch = node.watch(&format!("chmod +x /usr/local/bin/deploy; . {PROFILE}; deploy"));
        assert!(watch.says(words) && !watch.says("next login"), "{line}");
    }
    let output = node.run(&format!(". {PROFILE}; proxytrace -- env NO_PROXY='*' {fetch} {SITE}"));
    assert!(unwrapped(&output.stderr).contains("COMMAND started goclient with others"), "{output:?}");
}

#[test]
fn a_pod_whose_script_replaces_its_list_is_not_rolled_out() {
    let node = Node::start();
    node.write(
        "/usr/local/bin/entry",
        "#!/bin/sh\nexport NO_PROXY=localhost\ngoclient get https://10.96.0.1\nsleep 1\n",
    );
    let watch = node.watch(&format!(
        "chmod +x /usr/local/bin/entry; in_pod shop/web-7d9f8c6b54-x2k4p env HTTPS_PROXY=$PROXY NO_PROXY={WHOLE_LIST} entry"
    ));
    assert!(watch.says("correct the value in entry") && watch.report.commands().is_empty());
}

#[test]
fn a_command_that_fails_for_a_reason_that_cannot_be_seen_gets_no_all_clear() {
    let node = Node::start();
    compile_java_client(&node);
    let with_path = "python3 -c \"import http.client as c; p = c.HTTPConnection('10.20.0.2', 3128); \
                     p.request('GET', '/v2/'); exit(p.getresponse().status)\"";
    for (command, words) in [
        (format!("proxytrace -- goclient get -timeout 1s {SITE}"), "gap[no-proxy]"),
        (format!("https_porxy=$PROXY proxytrace -- goclient get -timeout 1s {SITE}"), "spelling is https_proxy"),
        (format!("proxytrace -- timeout 3 java -Dhttps.proxyhost=10.20.0.2 Get {SITE}"), "spelling is https.proxyHost"),
        (
            format!("http_proxy=http://10.20.0.2:3128 no_proxy={WHOLE_LIST} proxytrace -- {with_path}"),
            "gap[unread-request]",
        ),
    ] {
        let said = unwrapped(&node.run(&command).stderr);
        assert!(said.contains(words) && said.contains("inconclusive"), "{said}");
    }
}
