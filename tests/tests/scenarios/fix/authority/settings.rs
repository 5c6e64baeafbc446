//! The lines and the commands of units for which the usual edit would not do.

use super::*;

fn enable_unit(node: &Node, lines: &str) {
    node.write("/etc/systemd/system/app.service", format!("[Service]\n{lines}\nExecStart=/usr/bin/node /opt/x.js\n"));
    node.sh("cd /etc/systemd/system; mkdir -p multi-user.target.wants; ln -sf ../app.service multi-user.target.wants/");
}

#[test]
fn a_bundle_that_a_copy_cannot_stand_for_is_left_to_the_user() {
    let node = inspected();
    let own = make_authority(&node, "own");
    node.write("/run/own.pem", &own);
    node.write("/opt/own.pem", &own);
    node.write("/opt/empty.pem", "");
    node.write("/opt/prepare", "#!/bin/sh\ncp /root/own.crt /opt/own.pem\n");
    for (path, other_line, words) in [
        ("/opt/late.pem", "ExecStartPre=/opt/prepare", "does not exist now"),
        ("/opt/own.pem", "ExecStartPre=/bin/cp /root/own.crt /opt/own.pem", "may be made anew at each start"),
        ("/opt/own.pem", "ExecStartPre=+/opt/prepare", "may be made anew at each start"),
        ("/run/own.pem", "", "may be made anew at each start"),
        ("/opt/empty.pem", "", "is empty"),
    ] {
        enable_unit(&node, &format!("Environment=NODE_EXTRA_CA_CERTS={path}\n{other_line}"));
        let before = node.read("/etc/systemd/system/app.service");
        assert_says(&node.run(APPLY), 1, &format!("{path} {words}"));
        assert_eq!(node.read("/etc/systemd/system/app.service"), before);
    }
}

#[test]
fn a_comment_that_is_read_as_a_part_of_the_path_moves_down_and_is_not_shown() {
    let node = inspected();
    let own = make_authority(&node, "own");
    enable_unit(&node, "EnvironmentFile=/etc/app/env");
    for quote in ["", "\""] {
        node.write("/etc/app/env", format!("NODE_EXTRA_CA_CERTS={quote}/root/own.crt{quote} # hunter2\nA=b\n"));
        assert!(!node.run("proxytrace audit --ca /root/corp-ca.crt --format json").stdout.contains("hunter2"));
        let output = node.run(APPLY);
        assert_says(&output, 0, "what /root/own.crt has");
        assert!(!format!("{output:?}").contains("hunter2"), "{output:#?}");
        assert!(node.read("/etc/app/env").ends_with(&format!(".pem{quote}\n# hunter2\nA=b\n")));
        assert!(node.sh(". /etc/app/env; cat $NODE_EXTRA_CA_CERTS").contains(&own));
        assert!(!node.sh(UNDO).contains("hunter2"));
    }
}

#[test]
fn a_unit_that_drops_its_variables_gets_no_drop_in_and_undoes_no_other_fix() {
    let node = inspected();
    let proxy = "HTTPS_PROXY=http://proxy.corp.example:3130";
    let variables = format!("Environment={proxy} NO_PROXY=localhost,127.0.0.1\n");
    let idle = "/usr/bin/node /run/idle.js";
    node.write("/run/idle.js", "setTimeout(() => {}, 999000)");
    node.write("/opt/start", format!("#!/bin/sh\nexec env -i {proxy} \\\n  {idle}\n"));
    node.sh("chmod +x /opt/start");
    with_systemd(&node, "exec /usr/local/bin/containerd idle");
    start_unit(&node, "plain", &format!("{variables}ExecStart={idle}"));
    start_unit(&node, "cleared", &format!("{variables}ExecStart=/usr/bin/env -i {proxy} {idle}"));
    start_unit(&node, "unset", &format!("{variables}ExecStart=/usr/bin/env -u NODE_EXTRA_CA_CERTS {idle}"));
    start_unit(&node, "script", &format!("{variables}ExecStart=/opt/start"));
    start_unit(&node, "go", &format!("{variables}ExecStart=/usr/bin/env -i {proxy} /usr/local/bin/goclient idle"));
    node.sh("started() { [ $(pgrep -cx node) = 4 ] && pgrep -x goclient; }; await started");

    let output = node.run(&format!("{APPLY} --restart"));
    assert_says(&output, 1, "through env, which does not pass on the unit's NODE_EXTRA_CA_CERTS");
    assert_says(&output, 1, "through /opt/start, which does not pass on");
    assert_says(&output, 1, "containerd.service is back");
    assert_says(&output, 1, "with other proxy variables than its files have");
    assert!(!output.stderr.contains("rolling back") && !output.stderr.contains("new proxy"), "{output:#?}");
    assert_eq!(node.sh("cd /etc/systemd/system; ls */proxytrace-ca.conf"), "plain.service.d/proxytrace-ca.conf\n");
    assert_work(&node, &[CURL], true);
    assert_says(&node.run(&format!("{UNDO} --restart")), 0, "go.service is back");
}
