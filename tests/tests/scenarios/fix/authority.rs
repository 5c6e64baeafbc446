//! `fix --ca`, with real clients behind a real Squid that inspects TLS.

mod families;
mod pods;
mod settings;
mod system_command;

use proxytrace_lab::{Node, inspection::Tls};

use super::{assert_says, with_systemd};

const PLAN: &str = "proxytrace fix --ca /root/corp-ca.crt";
const APPLY: &str = "proxytrace fix --ca /root/corp-ca.crt --apply --yes";
const UNDO: &str = "proxytrace fix --undo";
const BUNDLE: &str = "/etc/ssl/certs/ca-certificates.crt";
/// Java's store is left out, because each of its entries has a date.
const LISTING: &str = r"find /etc /opt /usr/local/share -xdev ! -name cacerts \( -type f -exec sha256sum {} + -o -printf '%p %l\n' \) | sort";

const CURL: &str = "curl -fsS https://www.example.com";
const GO: &str = "goclient get -verify https://www.example.com";
const PYTHON: &str = "python3 -S -c 'import urllib.request as r; r.urlopen(\"https://www.example.com\")'";
const NODE: &str = "node -e 'require(\"https\").get(\"https://www.example.com\", reply => reply.resume())'";
const JAVA: &str = "java -Xshare:auto -XX:TieredStopAtLevel=1 /run/Get.java";
/// The origin serves no repository, so that is all that git can find wrong.
const GIT: &str = "git ls-remote https://www.example.com 2>&1 | grep -q 'info/refs not valid'";

/// Every direct connection is inspected, but that to `mirror.example.com`, whose authority is a public one.
fn inspected() -> Node {
    let node = Node::start_with_inspection();
    node.inspect_transparently(Tls::V1_3);
    node.write(
        "/run/Get.java",
        r#"class Get { public static void main(String[] none) throws Exception {
               new java.net.URL("https://www.example.com").openStream().close(); } }"#,
    );
    node
}

/// Whether each client works in a new login.
#[track_caller]
fn assert_work(node: &Node, clients: &[&str], expected: bool) {
    for client in clients {
        let output = node.run(&format!("for file in /etc/profile.d/*.sh; do . $file; done\n{client}"));
        assert_eq!(output.status == 0, expected, "{client}: {output:#?}");
    }
}

/// Makes `/root/NAME.crt`.
fn make_authority(node: &Node, name: &str) -> String {
    node.sh(&format!(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout /dev/null \
             -out /root/{name}.crt 2>/dev/null"
    ));
    node.read(&format!("/root/{name}.crt"))
}

/// Under systemd, beside containerd.
fn start_unit(node: &Node, name: &str, lines: &str) {
    node.write(
        &format!("/etc/systemd/system/{name}.service"),
        format!("[Unit]\nDefaultDependencies=no\n[Service]\n{lines}\n"),
    );
    node.sh(&format!("systemctl daemon-reload; systemctl start {name}"));
}

#[test]
fn every_client_works_after_the_fix_and_none_after_its_undo() {
    let node = inspected();
    node.add_java_store();
    let clients = [CURL, GO, PYTHON, NODE, JAVA, GIT];
    assert_work(&node, &clients, false);
    let before = node.sh(LISTING);

    let fingerprint = node.sh("openssl x509 -in /root/corp-ca.crt -noout -fingerprint -sha256 | cut -d= -f2");
    let question = node.run(&format!("echo n | {PLAN} --apply"));
    assert_says(&question, 1, "`update-ca-certificates` will run");
    let order = ["Example Corp Inspection CA", fingerprint.trim(), "go on?"];
    assert!(order.map(|words| question.stderr.find(words).expect(&question.stderr)).is_sorted());
    assert_says(&node.run(PLAN), 1, "nothing was changed");
    assert_eq!(node.sh(LISTING), before);

    assert_says(&node.run(APPLY), 0, "ran `update-ca-certificates`");
    assert_work(&node, &clients, true);
    assert_work(&node, &[&CURL.replace("www", "mirror"), &NODE.replace("www", "mirror")], true);
    let after = node.sh(LISTING);
    node.sh("proxytrace audit --ca /root/corp-ca.crt");
    assert_says(&node.run(APPLY), 0, "nothing to change");
    assert_eq!(node.sh(LISTING), after);

    node.sh(UNDO);
    assert_work(&node, &clients, false);
    assert_eq!(node.sh(LISTING), before);
    assert_says(&node.run(UNDO), 0, "nothing to undo");
}

#[test]
fn what_was_trusted_before_stays_trusted() {
    let node = inspected();
    let anchored = make_authority(&node, "anchored");
    let appended = make_authority(&node, "appended");
    node.sh(&format!(
        "cp /root/anchored.crt /usr/local/share/ca-certificates/; update-ca-certificates; cat /root/appended.crt >>{BUNDLE}
         cat /root/{{anchored,corp-ca}}.crt | sed 's/$/\\r/' >both.pem"
    ));
    let keeps_both = || node.read(BUNDLE).contains(&anchored) && node.read(BUNDLE).contains(&appended);
    assert_says(&node.run("proxytrace fix --ca both.pem --apply --yes"), 0, "CN=appended, which no anchor file has");
    assert_eq!(node.sh("ls /usr/local/share/ca-certificates | grep -c proxytrace"), "1\n");
    assert!(keeps_both());
    assert_work(&node, &[CURL], true);
    node.sh(UNDO);
    assert!(keeps_both());
    assert_work(&node, &[CURL], false);

    node.sh(&format!("{APPLY}; cp /root/corp-ca.crt /usr/local/share/ca-certificates/"));
    assert_says(&node.run(UNDO), 0, "the system still trusts");
}

#[test]
fn a_run_that_is_killed_can_be_undone_or_finished() {
    let node = inspected();
    let appended = make_authority(&node, "appended");
    node.sh(&format!("cat /root/appended.crt >>{BUNDLE}"));
    let before = node.sh(LISTING);
    let stand_in = "/usr/local/bin/update-ca-certificates";
    for first in [":", "/usr/sbin/update-ca-certificates"] {
        let kill = || {
            node.write(stand_in, format!("#!/bin/sh\n{first}; rm $0; kill -9 $PPID\n"));
            assert_eq!(node.run(&format!("chmod +x {stand_in}; {APPLY}")).status, 137);
        };
        kill();
        node.sh(UNDO);
        assert_eq!(node.sh(LISTING), before);

        kill();
        node.sh(APPLY);
        assert_work(&node, &[CURL, NODE], true);
        assert!(node.read(BUNDLE).contains(&appended));
        node.sh(UNDO);
        assert_eq!(node.sh(LISTING), before);
    }
}

#[test]
fn a_command_that_does_not_add_the_authority_is_rolled_back() {
    let node = inspected();
    let before = node.sh(LISTING);
    for (status, words) in [(1, "`update-ca-certificates` failed"), (0, "did not put the authority into")] {
        node.write("/usr/local/bin/update-ca-certificates", format!("#!/bin/sh\nexit {status}\n"));
        assert_says(&node.run(&format!("chmod +x /usr/local/bin/update-*; {APPLY}")), 2, words);
        assert_eq!(node.sh(LISTING), before);
        assert_says(&node.run(UNDO), 0, "nothing to undo");
    }
}

#[test]
fn a_file_that_is_no_authority_changes_nothing() {
    let node = inspected();
    node.write("/tmp/leaf.crt", node.outside("cat /dev/shm/site.crt"));
    node.write("/tmp/with-key.pem", node.outside("cat /dev/shm/corp.crt /dev/shm/corp.key"));
    for file in ["leaf.crt", "with-key.pem", "missing.crt"] {
        assert_says(&node.run(&format!("proxytrace fix --ca {file} --apply --yes")), 2, file);
        assert!(!node.path("/var/lib/proxytrace").exists());
    }
}

#[test]
fn units_get_their_variables_and_restart() {
    let node = inspected();
    let own = make_authority(&node, "own");
    node.write("/etc/app/own.pem", &own);
    node.write("/etc/app/env", "REQUESTS_CA_BUNDLE=\"/etc/app/own.pem\"\nCLIENT_CA=/etc/app/own.pem\n");
    // Debian's copy of requests reads the system's bundle, and the published one reads certifi's.
    node.sh("python3 -m venv --without-pip --system-site-packages /opt/venv; cd /opt/venv/lib/*/site-packages
         cp -r /usr/lib/python3/dist-packages/pip/_vendor/requests .; echo 'from certifi import where' >requests/certs.py
         mkdir certifi; cp /usr/local/share/ca-certificates/public-root.crt certifi/cacert.pem
         echo \"def where(): return '$PWD/certifi/cacert.pem'\" | tee certifi/core.py >certifi/__init__.py");
    node.write(
        "/run/get.py",
        "import requests, sys, time\ndef works(host):\n    try: return requests.get(f'https://{host}.example.com').ok\n    \
         except requests.exceptions.SSLError: return False\n\
         print(works('www'), works('mirror'), file=open(sys.argv[1], 'w'), flush=True)\ntime.sleep(999)\n",
    );
    node.write(
        "/run/get.js",
        "const tell = text => require('fs').writeFileSync('/run/web', text + '\\n'); setTimeout(() => {}, 999000)
         require('https').get('https://www.example.com', () => tell('True')).on('error', () => tell('False'))",
    );
    with_systemd(&node, "exec /usr/local/bin/containerd idle");
    start_unit(&node, "web", "ExecStart=/usr/bin/node /run/get.js");
    start_unit(&node, "certifi", "ExecStart=/opt/venv/bin/python /run/get.py /run/certifi");
    start_unit(&node, "own", "EnvironmentFile=/etc/app/env\nExecStart=/opt/venv/bin/python /run/get.py /run/own");
    start_unit(&node, "other", "ExecStart=/usr/local/bin/goclient idle");
    let results =
        || node.sh("cd /run; for file in web certifi own; do await grep -q . $file; cat $file; rm $file; done");
    let pids = || node.sh("pgrep -x containerd; pgrep -x goclient").lines().map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(results(), "False\nFalse True\nFalse False\n");
    let first = pids();

    assert_says(&node.run(APPLY), 0, "systemctl try-restart containerd.service");
    assert_eq!(pids(), first);
    assert_says(&node.run(PLAN), 1, "no file needs a change");
    let restart = node.run(&format!("{APPLY} --restart"));
    assert_says(&restart, 0, "when other.service may be interrupted, run `systemctl try-restart other.service`");
    assert_eq!(results(), "True\nTrue True\nTrue True\n");
    let second = pids();
    assert!(second[0] != first[0] && second[1] == first[1]);
    assert_eq!(node.read("/etc/app/own.pem"), own);
    assert!(node.sh(". /etc/app/env; [ $CLIENT_CA = /etc/app/own.pem ]; cat $REQUESTS_CA_BUNDLE").contains(&own));

    node.sh("systemctl restart other");
    assert_says(&node.run(&format!("{APPLY} --restart")), 0, "nothing to change");
    assert_says(&node.run(&format!("{UNDO} --restart")), 0, "containerd.service is back");
    assert_eq!(results(), "False\nFalse True\nFalse False\n");
}

#[test]
fn a_jdk_with_a_store_of_its_own_gets_an_entry() {
    let node = inspected();
    let store = "/opt/jdk/lib/security/cacerts";
    node.sh("mkdir /opt/jdk; mount --bind /usr/lib/jvm/default-java /opt/jdk; ln -s /opt/jdk/bin/java /usr/local/bin/
         cp -a /opt/jdk/lib/security /opt/security; mount --bind /opt/security /opt/jdk/lib/security");
    node.add_java_store();
    let make_store = |options: &str| {
        node.sh(&format!(
            "rm {store}; keytool -importcert -noprompt -keystore {store} -alias public {options} \
                 -file /usr/local/share/ca-certificates/public-root.crt; sha256sum {store}"
        ))
    };
    let no_password = "-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -J-Dkeystore.pkcs12.macAlgorithm=NONE";
    for kind in ["JKS".to_owned(), format!("PKCS12 {no_password}")] {
        let before = make_store(&format!("-storepass changeit -storetype {kind}"));
        assert_says(&node.run(APPLY), 0, &format!("wrote {store}"));
        assert_work(&node, &[JAVA], true);
        let entries = node.sh(&format!("keytool -list -storepass changeit -keystore {store} | grep trustedCertEntry"));
        assert!(entries.contains("public,") && entries.contains("proxytrace-"), "{entries}");
        node.sh(UNDO);
        assert_eq!(node.sh(&format!("sha256sum {store}")), before);
    }
    let before = make_store("-storepass its-own -storetype JKS");
    assert_says(&node.run(APPLY), 1, "it has a password of its own");
    assert_eq!(node.sh(&format!("sha256sum {store}")), before);
}

#[test]
fn a_line_that_names_a_bundle_gets_one_with_the_public_roots() {
    let node = inspected();
    let own = make_authority(&node, "own");
    node.write("/etc/gitconfig", "[http]\n\tsslCAInfo = /root/own.crt\n");
    node.write("/root/.npmrc", "cafile = /root/own.crt\n");
    node.write("/etc/profile.d/ca.sh", "export NODE_EXTRA_CA_CERTS='/root/own.crt' CURL_CA_BUNDLE=/root/own.crt\n");
    let plan = node.run(PLAN);
    assert!(plan.stdout.contains("-cafile = /root/own.crt\n+cafile = /etc/proxytrace/ca/own-"), "{plan:#?}");
    node.sh(APPLY);
    assert_work(
        &node,
        &[GIT, &GIT.replace("www", "mirror"), NODE, CURL, "npm ping --registry https://www.example.com"],
        true,
    );
    assert!(node.sh(". /etc/profile.d/ca.sh; cat $CURL_CA_BUNDLE").contains(&own));
    assert_says(&node.run(APPLY), 0, "nothing to change");
}

#[test]
fn what_an_edit_would_not_heal_is_left_to_the_user() {
    let node = inspected();
    make_authority(&node, "own");
    for (profile, words) in [
        ("export NODE_EXTRA_CA_CERTS=$HOME/own.crt", "has a form in which proxytrace cannot set NODE_EXTRA_CA_CERTS"),
        ("# Ansible managed\nexport NODE_EXTRA_CA_CERTS=/root/own.crt", "is written by Ansible"),
        ("unset NODE_EXTRA_CA_CERTS", "it would still lack it after the edit"),
    ] {
        node.write("/root/.profile", format!("{profile}\n"));
        let output = node.run(APPLY);
        assert_says(&output, 1, words);
        assert!(!output.stdout.contains("NODE_EXTRA") && !node.path("/etc/proxytrace").exists(), "{output:#?}");
    }
    node.write("/root/.profile", "export NODE_TLS_REJECT_UNAUTHORIZED=0\n");
    assert_says(&node.run(&format!("{PLAN} --strict")), 1, "NODE_TLS_REJECT_UNAUTHORIZED turns checking off");
}

#[test]
fn a_trace_of_a_refusal_needs_the_authority_from_the_user() {
    let node = Node::start_with_inspection();
    node.run(&format!("proxytrace -w trace.jsonl -- env https_proxy=http://proxy.corp.example:3130 {CURL}"));
    let without = node.run("proxytrace fix trace.jsonl --apply --yes");
    assert_says(&without, 1, "give that to `--ca FILE`");
    assert_eq!(without.stdout, "");
    assert_says(&node.run(&format!("{APPLY} trace.jsonl")), 0, "run the program again to check");
}

#[test]
fn a_refusal_in_a_trace_is_mended_only_if_the_plan_reaches_its_store() {
    let node = inspected();
    make_authority(&node, "own");
    node.run(&format!(
        "watch_start -w trace.jsonl; NODE_EXTRA_CA_CERTS=/root/own.crt {NODE}
         CONTAINER=app in_pod shop/backup-29312640-q8zvn sh -c '{GO}; sleep 1'; watch_stop"
    ));
    let output = node.run(&format!("{APPLY} trace.jsonl"));
    assert_says(&output, 1, "/root/own.crt, which NODE_EXTRA_CA_CERTS names");
    assert_says(&output, 1, "kubectl -n shop patch cronjob/backup");
}

#[test]
fn an_intermediate_authority_alone_is_not_offered_to_those_that_need_its_root() {
    let node = inspected();
    node.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=root -keyout root.key -out root.crt
         openssl req -x509 -key root.key -subj /CN=issuing -CA root.crt -CAkey root.key \
             -addext basicConstraints=CA:TRUE -out issuing.crt");
    let alone = node.run("proxytrace fix --ca issuing.crt");
    assert_says(&alone, 1, "Node needs its root");
    assert!(!alone.stdout.contains("NODE_EXTRA_CA_CERTS"));
    node.sh("cat issuing.crt root.crt >chain.pem; proxytrace fix --ca chain.pem --apply --yes");
    assert_eq!(node.sh("ls /usr/local/share/ca-certificates | grep -c proxytrace"), "2\n");
}

#[test]
fn a_new_proxy_and_its_authority_are_one_run() {
    let node = Node::start_with_inspection();
    make_authority(&node, "own");
    node.write(
        "/etc/profile.d/proxy.sh",
        "export https_proxy=http://proxy.corp.example:3128 CURL_CA_BUNDLE=/root/own.crt\n",
    );
    node.write(
        "/etc/systemd/system/containerd.service.d/proxy.conf",
        "[Service]\nEnvironment=HTTPS_PROXY=http://proxy.corp.example:3128\n",
    );
    with_systemd(&node, "exec /usr/local/bin/containerd idle");
    let before = node.sh(LISTING);
    let output = node.run(&format!("{APPLY} --restart --proxy http://10.20.0.2:3130"));
    assert_says(&output, 0, "trying the new proxy first");
    assert_eq!(output.stderr.matches("containerd.service is back").count(), 1);
    assert!(node.read("/etc/profile.d/proxy.sh").contains("10.20.0.2:3130 CURL_CA_BUNDLE=/etc/proxytrace/ca/"));
    assert_work(&node, &[CURL, GO], true);
    node.sh(&format!("{UNDO} --restart"));
    assert_eq!(node.sh(LISTING), before);
}
