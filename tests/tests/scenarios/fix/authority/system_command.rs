//! The system's command does more than add one authority, and may do less than remove it.

use super::*;

const ANCHORS: &str = "/usr/local/share/ca-certificates";
const PUBLIC: &str = "curl -fsS https://mirror.example.com";

#[test]
fn another_anchor_file_is_found_before_anything_changes() {
    let node = inspected();
    make_authority(&node, "other");
    node.sh(&format!("mkdir {ANCHORS}/sub"));
    let path = format!("{ANCHORS}/sub/a.crt");
    let damaged = format!("no whole PEM certificate, from {path}");
    let dormant = format!("would also make the system trust CN=other from {path}");
    let cases = [
        ("head -5 /root/other.crt", &damaged),
        ("sed 3d /root/other.crt", &damaged),
        ("openssl x509 -in /root/other.crt -outform der", &damaged),
        ("cat /root/other.crt", &dormant),
    ];
    for (contents, words) in cases {
        node.sh(&format!("{contents} >{path}"));
        let before = node.sh(LISTING);
        assert_says(&node.run(APPLY), 1, words);
        assert_eq!(node.sh(LISTING), before);
    }

    node.sh(&format!("rm {path}; {APPLY}"));
    for (contents, words) in cases {
        node.sh(&format!("{contents} >{path}"));
        let before = node.sh(LISTING);
        assert_says(&node.run(UNDO), 2, words);
        assert_eq!(node.sh(LISTING), before);
    }
    node.sh(&format!("rm {path}; {UNDO}; echo mozilla/ISRG_Root_X2.crt >>/etc/ca-certificates.conf"));
    assert_says(&node.run(APPLY), 1, "from /usr/share/ca-certificates/mozilla/ISRG_Root_X2.crt");

    node.sh(&format!("sed -i /X2/d /etc/ca-certificates.conf; cp /root/other.crt {path}"));
    node.sh("cat /root/{other,corp-ca}.crt >both.pem; proxytrace fix --ca both.pem --apply --yes");
    assert_work(&node, &[CURL, PUBLIC], true);
}

#[test]
fn a_bundle_that_the_command_spoils_gets_its_old_bytes_back() {
    let node = inspected();
    make_authority(&node, "other");
    let before = node.sh(LISTING);
    for (addition, words) in [("head -5", "made a damaged bundle"), ("cat", "also added CN=other")] {
        node.write(
            "/usr/local/bin/update-ca-certificates",
            format!("#!/bin/sh\n/usr/sbin/update-ca-certificates \"$@\"\n{addition} /root/other.crt >>{BUNDLE}\n"),
        );
        assert_says(&node.run(&format!("chmod +x /usr/local/bin/update-*; {APPLY}")), 2, words);
        assert_eq!(node.sh(LISTING), before);
        assert_work(&node, &[PUBLIC], true);
        assert_says(&node.run(UNDO), 0, "nothing to undo");
    }
}

#[test]
fn a_root_that_openssl_would_take_for_another_is_refused() {
    let node = inspected();
    let make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout /dev/null \
                -subj '/O=Example Corp/CN=Example Corp Inspection CA'";
    node.sh(&format!(
        "{make} -out /root/bare.crt
         {make} -addext basicConstraints=CA:TRUE -addext subjectKeyIdentifier=hash -out /root/marked.crt"
    ));
    let add = |name: &str| node.run(&APPLY.replace("corp-ca", name));
    let assert_refused = |name: &str, path: &str| {
        let before = node.sh(LISTING);
        assert_says(&add(name), 1, &format!("{path} has another authority with the name"));
        assert_eq!(node.sh(LISTING), before);
    };
    node.sh("cat /root/{bare,corp-ca}.crt >/root/both.crt");
    assert_refused("both", "the file of --ca");

    node.sh(APPLY);
    node.write("/root/.profile", "export REQUESTS_CA_BUNDLE=/root/corp-ca.crt\n");
    assert_refused("bare", BUNDLE);
    node.sh("rm /root/.profile");
    assert_eq!(add("marked").status, 0);
    assert_work(&node, &[CURL, PYTHON, NODE], true);
}

#[test]
fn an_undo_whose_hook_fails_says_so_and_can_be_tried_again() {
    let node = inspected();
    node.add_java_store();
    let before = node.sh(LISTING);
    let hook = "/etc/ca-certificates/update.d/jks-keystore";
    node.sh(&format!("{APPLY}; sed -i '1a exit 1' {hook}"));
    assert_says(&node.run(UNDO), 1, "the authority is still trusted by java");
    assert_work(&node, &[JAVA], true);
    node.sh(&format!("sed -i 2d {hook}; {UNDO}"));
    assert_work(&node, &[JAVA], false);
    assert_eq!(node.sh(LISTING), before);
}
