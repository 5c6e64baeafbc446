//! The command that a report ends with must mend what the report is about.

use proxytrace_lab::{Node, screen::last_screen, unwrapped};

use crate::files::{PROXY, WHOLE_LIST};

const DROP_IN: &str = "/etc/systemd/system/containerd.service.d/proxy.conf";

fn node_with_short_list() -> Node {
    let node = Node::start();
    node.write(DROP_IN, "[Service]\nEnvironment=HTTPS_PROXY=http://proxy.corp.example:3128 NO_PROXY=localhost\n");
    node
}

fn next_step(text: &str) -> String {
    last_screen(text).rsplit("next: ").next().unwrap().to_owned()
}

#[test]
fn an_audits_command_leaves_the_node_without_its_fault() {
    let node = node_with_short_list();
    let audit = "proxytrace audit --service-cidr 10.7.0.0/16";
    let command = next_step(&node.run(audit).stdout);
    assert_eq!(command, "sudo proxytrace fix --service-cidr=10.7.0.0/16 --apply");
    node.sh(&format!("{} --yes", command.trim_start_matches("sudo ")));
    assert_eq!(node.run(audit).status, 0);
}

#[test]
fn a_watch_offers_fix_only_where_that_would_make_the_same_change() {
    let node = node_with_short_list();
    let watch = |flags: &str, host: &str| {
        let pull = format!(
            "in_unit containerd env $(unit_variables {DROP_IN}) HTTPS_PROXY=$PROXY NO_PROXY=localhost containerd get https://{host}"
        );
        next_step(&node.run(&format!("go_as containerd; watch_start {flags}; {pull} &>/dev/null || true; watch_stop || true; cat /tmp/out")).stdout)
    };
    assert_eq!(watch("", "10.96.0.1"), "sudo proxytrace fix --apply");
    assert!(watch("", "169.254.7.7").starts_with("make the fix above by hand"));
    assert_eq!(watch("-w a.jsonl", "169.254.7.7"), "sudo proxytrace fix a.jsonl --apply");
    node.sh("proxytrace fix a.jsonl --apply --yes");
    assert!(node.read(DROP_IN).contains("169.254."));
}

#[test]
fn what_made_command_fail_comes_first_and_a_prediction_takes_one_line() {
    let node = node_with_short_list();
    let run =
        node.run("HTTPS_PROXY=$PROXY proxytrace --only-command -w a.jsonl -- curl -s https://denied.outside.example");
    for text in [run.stderr.clone(), node.run("proxytrace report a.jsonl").stdout] {
        assert!(last_screen(&text).contains("what: the proxy does not let curl reach"), "{text}");
        assert!(next_step(&text).ends_with("proxytrace report --hosts=ticket a.jsonl"), "{text}");
        assert!(text.contains("predicted: containerd would") && !text.contains("[internal-via-proxy]"), "{text}");
        assert!(!text.contains("\nfix: "), "{text}");
    }
    assert!(unwrapped(&run.stderr).contains("watching the command until it ends"));
}

#[test]
fn a_misspelt_name_does_not_cost_the_company_its_entry() {
    let node = Node::start();
    node.write(
        "/etc/profile.d/proxy.sh",
        "export https_proxy=http://proxy.corp.example:3128\nexport no_proxy=localhost,.corp.example\n",
    );
    let text =
        node.run(". /etc/profile.d/proxy.sh; proxytrace -w a.jsonl -- curl -s https://gitlba.corp.example").stderr;
    assert!(next_step(&text).contains("check the name and the resolver first"), "{text}");
    node.run("proxytrace fix a.jsonl --apply --yes");
    assert!(node.read("/etc/profile.d/proxy.sh").contains(",.corp.example"));
    assert_eq!(node.run("proxytrace report --hosts=ticket a.jsonl").stdout, "");
}

#[test]
fn a_dead_proxy_in_an_argument_is_neither_cleared_nor_blamed_on_a_right_line() {
    let node = Node::start();
    let curl = "curl -s -x http://proxy.corp.example:3999 https://www.example.com";
    let text = node.run(&format!("proxytrace -- {curl}")).stderr;
    assert!(text.contains("summary: inconclusive") && next_step(&text).contains("if its flags name this"), "{text}");

    node.write("/etc/gitconfig", "[http]\nproxy = http://proxy.corp.example:3999\n");
    node.write("/etc/profile.d/proxy.sh", "export https_proxy=http://proxy.corp.example:3128\n");
    let text = node.run(&format!(". /etc/profile.d/proxy.sh; proxytrace -w a.jsonl -- {curl}")).stderr;
    assert!(last_screen(&text).contains("where: curl (pid"), "{text}");
    let ticket = unwrapped(&node.run("proxytrace report --hosts=ticket a.jsonl").stdout);
    assert!(ticket.contains("We could not connect. proxy.corp.example, TCP port 3999"), "{ticket}");
}

#[test]
fn a_probe_ends_with_the_runtimes_fault_and_copies_no_broken_proxy_to_the_shell() {
    let node = Node::start();
    for (proxy, fault) in [
        ("https://proxy.corp.example:3128", "what: containerd speaks TLS"),
        ("http://proxy.corp.example:3129", "what: the proxy demands credentials, and containerd"),
    ] {
        node.write(DROP_IN, format!("[Service]\nEnvironment=HTTPS_PROXY={proxy} NO_PROXY={WHOLE_LIST}\n"));
        let text = node.run("proxytrace probe https://hidden.outside.example").stdout;
        assert!(text.contains("[external-direct]") && last_screen(&text).contains(fault), "{text}");
        assert!(!text.contains("\n  https://proxy.corp.example"), "{text}");
    }
}

#[test]
fn a_ticket_asks_for_each_login_that_is_still_missing() {
    let node = Node::start();
    let ticket = |script: &str| {
        node.run(&format!("proxytrace -q -w a.jsonl --force -- bash -c '{script}'"));
        unwrapped(&node.run("proxytrace report --hosts=ticket a.jsonl").stdout)
    };
    let with = |proxy: &str| format!("curl -sk -x {proxy} https://www.example.com");
    let expired = ticket(&format!(
        "{}; sleep 1; {}",
        with("http://alice:right%20horse@proxy.corp.example:3129"),
        with("http://alice:old@proxy.corp.example:3129")
    ));
    assert!(expired.contains("Please check our login") && !expired.contains("Please keep"), "{expired}");
    let socks = ticket(&with("socks5h://alice:old@proxy.corp.example:1081"));
    assert!(socks.contains("Please check our login") && socks.contains("TCP port 1081"), "{socks}");
    let beside = ticket(&format!("{}; curl -s -x {PROXY} https://denied.outside.example", with(PROXY)));
    assert!(beside.contains("let them through. www.example.com") && !beside.contains("look into"), "{beside}");
}

#[test]
fn a_dead_proxy_in_an_argument_is_not_cleared_for_having_an_ordinary_address() {
    let node = Node::start();
    node.write(
        "/etc/profile.d/proxy.sh",
        format!("export https_proxy={PROXY} no_proxy={WHOLE_LIST},192.168.50.0/24\n"),
    );
    node.write("/root/install.sh", "curl -s -x 192.168.50.77:8080 -m 5 https://www.example.com\n");
    node.write("/root/local.sh", "curl -s -x 127.0.0.1:8000 https://www.example.com\n");
    node.write("/root/options", "proxy=192.168.50.1:8000\n");
    let watch = |command: &str| node.run(&format!(". /etc/profile.d/proxy.sh; proxytrace -- {command}")).stderr;
    for command in [
        "curl -sx localhost:8080 https://www.example.com",
        "curl -s -m 5 --proxy 192.168.50.77:80 https://www.example.com",
        "curl -s --socks5-hostname gw:7000 https://www.example.com",
        "sh -c 'curl -s -x 127.0.0.1:9000 https://www.example.com'",
        "sh /root/install.sh",
        "sh /root/local.sh",
        "curl -s -K /root/options https://www.example.com",
    ] {
        let text = watch(command);
        assert!(text.contains("summary: inconclusive"), "{command}\n{text}");
        assert!(next_step(&text).contains("if its flags name this"), "{command}\n{text}");
    }
    for command in ["curl -s -m 5 http://192.168.50.77:8080", "sh -c 'curl -s http://localhost:8080'"] {
        let text = watch(command);
        assert!(text.contains("the proxy is innocent"), "{command}\n{text}");
    }
}
