//! The system's store of other families than Debian's, and a node that is known only from its files.

use proxytrace_lab::Node;

use super::{APPLY, PLAN, UNDO, assert_says, assert_work, inspected};

/// A folder with the files of a node of this family, whose own update command would leave `/tmp/ran`.
fn copy_of_node(node: &Node, release: &str, bundle: &str) {
    node.sh("rm -rf /tmp/copy");
    node.write("/tmp/copy/etc/os-release", release);
    node.write(&format!("/tmp/copy{bundle}"), node.read("/usr/local/share/ca-certificates/public-root.crt"));
    node.write("/tmp/copy/etc/systemd/system/containerd.service", "[Service]\nExecStart=/usr/bin/containerd\n");
    for name in ["update-ca-certificates", "update-ca-trust"] {
        node.write(&format!("/tmp/copy/usr/bin/{name}"), "#!/bin/sh\ntouch /tmp/ran\n");
    }
    node.sh("chmod +x copy/usr/bin/*");
}

#[test]
fn a_copy_of_each_family_gets_a_diff_and_commands_and_nothing_is_run() {
    let node = Node::start_with_inspection();
    let usual = "/etc/ssl/certs/ca-certificates.crt";
    for (release, bundle, anchor, command) in [
        ("ID=ubuntu", usual, "usr/local/share/ca-certificates/*.crt", "update-ca-certificates"),
        ("ID=alpine", usual, "usr/local/share/ca-certificates/*.crt", "update-ca-certificates"),
        ("ID=flatcar", usual, "etc/ssl/certs/*.pem", "update-ca-certificates"),
        ("ID=arch", usual, "etc/ca-certificates/trust-source/anchors/*.crt", "update-ca-trust extract"),
        ("ID=sles", "/etc/ssl/ca-bundle.pem", "etc/pki/trust/anchors/*.pem", "update-ca-certificates"),
        (
            "ID=rocky\nID_LIKE=\"rhel centos\"",
            "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
            "etc/pki/ca-trust/source/anchors/*.crt",
            "update-ca-trust extract",
        ),
    ] {
        copy_of_node(&node, release, bundle);
        let plan = node.run(&format!("{PLAN} --root copy"));
        assert_says(&plan, 1, &format!("{command} systemctl daemon-reload systemctl try-restart containerd.service"));
        node.write("/tmp/plan.diff", plan.stdout);
        node.sh(&format!(
            "git -C copy apply --unidiff-zero ../plan.diff; cmp copy/{anchor} /root/corp-ca.crt; ! ls ran"
        ));
    }
}

#[test]
fn a_distribution_that_renders_its_files_gets_no_edit() {
    let node = Node::start_with_inspection();
    copy_of_node(&node, "ID=rhcos\nID_LIKE=rhel", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem");
    node.sh("mkdir copy/etc/mco");
    let plan = node.run(&format!("{PLAN} --root copy"));
    assert_says(&plan, 1, "spec.trustedCA of proxy/cluster");
    assert_eq!(plan.stdout, "");
}

/// Red Hat's and SUSE's commands are scripts around p11-kit, which Debian has too. These stand-ins call it as they do.
#[test]
fn a_system_whose_store_p11_kit_makes_gets_and_loses_the_authority() {
    for (id, anchors, command, bundle) in [
        (
            "rhel",
            "/etc/pki/ca-trust/source/anchors",
            "update-ca-trust",
            "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
        ),
        ("sles", "/etc/pki/trust/anchors", "update-ca-certificates", "/etc/ssl/ca-bundle.pem"),
    ] {
        let node = inspected();
        node.write("/etc/os-release", format!("ID={id}\n"));
        node.sh(&format!(
            "mkdir -p {anchors} $(dirname {bundle}); cp /usr/local/share/ca-certificates/* {anchors}; rm -r /etc/ssl/certs/*"
        ));
        let sources = anchors.trim_end_matches("/anchors");
        node.write(
            "/etc/pkcs11/modules/p11-kit-trust.module",
            format!("module: p11-kit-trust.so\ntrust-policy: yes\nx-init-reserved: paths={sources}\n"),
        );
        if id == "rhel" {
            assert_says(&node.run(APPLY), 1, "update-ca-trust, which makes the system's store, is not installed");
        }
        node.write(
            &format!("/usr/local/bin/{command}"),
            format!(
                "#!/bin/sh -e\ntrust extract --format=pem-bundle --filter=ca-anchors --purpose=server-auth --comment --overwrite {bundle}
                 ln -sf {bundle} /etc/ssl/certs/ca-certificates.crt\n"
            ),
        );
        node.sh(&format!("chmod +x /usr/local/bin/{command}; {command}"));
        let before = node.read(bundle);
        let go = [super::GO];
        assert_work(&node, &go, false);
        node.sh(&format!(
            "openssl x509 -in /usr/share/ca-certificates/mozilla/ISRG_Root_X2.crt -outform der -out {anchors}/x2"
        ));
        assert_says(&node.run(APPLY), 1, &format!("from {anchors}/x2"));
        node.sh(&format!("rm {anchors}/x2"));
        assert_says(&node.run(APPLY), 0, &format!("ran `{command}"));
        assert_work(&node, &go, true);
        node.sh(UNDO);
        assert_work(&node, &go, false);
        assert_eq!(node.read(bundle), before);
    }
}

#[test]
fn a_fix_that_cannot_be_checked_says_so() {
    let node = Node::start_with_inspection();
    copy_of_node(&node, "ID=debian", "/etc/ssl/certs/ca-certificates.crt");
    node.write("/tmp/copy/usr/bin/node", "a build of an unknown kind");
    let plan = node.run(&format!("{PLAN} --root copy"));
    assert_says(&plan, 1, "the fix for node could not be checked");
    assert!(plan.stdout.contains("+export NODE_EXTRA_CA_CERTS=/etc/ssl/certs/ca-certificates.crt\n"));
}
