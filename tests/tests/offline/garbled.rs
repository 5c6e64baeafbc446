//! A value that cannot be what its writer meant is named, and no fix removes text that it does not carry.

use proxytrace_lab::{Output, unwrapped};

use crate::running::Folder;

const LIST: &str = "localhost,127.0.0.1,node1,172.16.4.7,10.96.0.0/12,10.244.0.0/16,.svc,.cluster.local";
const PROXY: &str = "http://proxy.corp:3128";
const UNIT: &str = "/etc/systemd/system/containerd.service.d/proxy.conf";
const ENV_FILE: &str = "/etc/default/containerd";
const PROFILE: &str = "/etc/profile.d/proxy.sh";

/// A healthy node, but for this file. `@P` stands for the proxy, and `@L` for the whole list.
fn node(path: &str, text: &str) -> Folder {
    let folder = Folder::new();
    for (path, text) in [
        ("/etc/hostname", "node1\n"),
        ("/ip_addr", "2: eth0 inet 172.16.4.7/24\n"),
        ("/etc/profile", "for i in /etc/profile.d/*.sh; do . $i; done\n"),
        (PROFILE, "export https_proxy=@P no_proxy=@L\n"),
        (
            "/lib/systemd/system/containerd.service",
            "[Service]\nEnvironmentFile=-/etc/default/containerd\nExecStart=/usr/bin/containerd\n",
        ),
        (UNIT, "[Service]\nEnvironment=HTTPS_PROXY=@P NO_PROXY=@L\n"),
        (
            "/etc/kubernetes/manifests/kube-apiserver.yaml",
            "apiVersion: v1\nkind: Pod\nmetadata: {name: kube-apiserver, namespace: kube-system}\nspec:\n  containers:\n  \
             - name: kube-apiserver\n    \
             command: [kube-apiserver, --service-cluster-ip-range=10.96.0.0/12, --cluster-cidr=10.244.0.0/16]\n",
        ),
        (path, text),
    ] {
        folder.write(&format!("node{path}"), text.replace("@P", PROXY).replace("@L", LIST));
    }
    folder
}

fn unit(assignments: &str) -> Folder {
    node(UNIT, &format!("[Service]\nEnvironment={assignments}\n"))
}

#[track_caller]
fn assert_malformed(folder: &Folder, words: &str) -> Output {
    let json = folder.run("proxytrace audit --root node --format json");
    let text = folder.run("proxytrace audit --root node");
    assert_eq!(text.status, 1, "{words}: {text:?}");
    assert!(json.stdout.contains("malformed-setting") && json.stdout.contains(words), "{words}: {}", text.stdout);
    text
}

#[track_caller]
fn assert_left_to_user(folder: &Folder, words: &str) {
    let audit = assert_malformed(folder, words);
    let fix = folder.run("proxytrace fix --root node");
    assert!(fix.status == 1 && fix.stdout.is_empty() && unwrapped(&fix.stderr).contains(words), "{fix:?}");
    let shown = format!("{}{}", audit.stdout, fix.stderr);
    assert!(!shown.contains("S3cret") && !shown.contains("set NO_PROXY"), "{shown}");
}

#[test]
fn a_quote_that_swallows_lines_is_named_and_they_stay() {
    for text in [
        "NO_PROXY='localhost\nK3S_TOKEN=S3cret\n",
        "NO_PROXY=\"localhost,\n# token: S3cret\nA=b\n",
        "NO_PROXY=\"localhost\nS3cret\nOTHER=\"x\"\n",
        "NO_PROXY=\"@L\r\nTOKEN=S3cret\r\n",
        "HTTPS_PROXY=\"@P\nTOKEN=S3cret\n",
    ] {
        assert_left_to_user(&node(ENV_FILE, text), "a quote that is not closed");
    }
}

#[test]
fn assignments_inside_a_value_stay() {
    for assignments in [
        "\"HTTPS_PROXY=@P NO_PROXY=@L\"",
        "\"HTTPS_PROXY=@P TOKEN=S3cret NO_PROXY=localhost\"",
        "HTTPS_PROXY=@P \"NO_PROXY=localhost TOKEN=S3cret\"",
        "HTTPS_PROXY=@P NO_PROXY=localhost\u{a0}TOKEN=S3cret",
    ] {
        let folder = unit(assignments);
        assert_left_to_user(&folder, "another assignment inside its value");
        let moved = folder.run("proxytrace fix --root node --proxy http://new.corp:8080");
        let count =
            |sign: char| moved.stdout.lines().filter(|line| line.starts_with(sign) && line.contains("***")).count();
        assert!(moved.status != 2 && count('-') == count('+'), "{moved:?}");
    }
}

#[test]
fn a_placeholder_is_never_written_over() {
    for list in [
        "{{ no_proxy }}",
        "@L,{{extra}}",
        "ENC[AES256_GCM,data:abc,type:str]",
        "ref+vault://a/b",
        "<no value>",
        "__X__",
    ] {
        assert_left_to_user(&unit(&format!("HTTPS_PROXY=@P \"NO_PROXY={list}\"")), "a placeholder or encrypted text");
    }
}

#[test]
fn a_url_that_names_no_proxy_is_malformed() {
    for (url, words) in [
        ("http//proxy.corp:3128", "misspelt scheme"),
        ("http://10.1.1.300:3128", "ends in a number"),
        ("http://10.1.1.5.3128", "ends in a number"),
        ("http://proxy.corp/:3128", "no port after its host"),
        ("http://wpad.corp:8080/proxy.pac", "PAC script"),
        ("http://wpad/wpad.dat", "PAC script"),
        ("<no value>", "placeholder"),
        ("None", "is a word"),
        ("null", "is a word"),
        ("false", "is a word"),
    ] {
        assert_left_to_user(&unit(&format!("\"HTTPS_PROXY={url}\" NO_PROXY=@L")), words);
    }
}

#[test]
fn a_password_that_the_shell_spoils_is_malformed() {
    for (line, words) in [
        ("export https_proxy=http://bob:S3cret$x&y@proxy.corp:3128", "has no effect"),
        ("export https_proxy=\"http://bob:S3cret$ter24@proxy.corp:3128\"", "$ in its password"),
        ("P=http://bob:S3cret$$1@proxy.corp:3128; export https_proxy=$P", "$ in its password"),
    ] {
        let audit = assert_malformed(&node(PROFILE, &format!("{line}\nexport no_proxy=@L\n")), words);
        assert!(!audit.stdout.contains("S3cret"), "{audit:?}");
    }
}

#[test]
fn values_that_only_look_garbled_are_no_fault() {
    for (path, text) in [
        (UNIT, "[Service]\nEnvironment=HTTPS_PROXY=http://u:p@proxy.corp:3128/ NO_PROXY=@L,placeholder.example\n"),
        (ENV_FILE, "NO_PROXY=\"@L,\nmore.example\"\n"),
        (PROFILE, "export https_proxy='http://bob:Win$ter@proxy.corp:3128' no_proxy=@L\n"),
        (PROFILE, "export https_proxy=\"http://$user:$pass@proxy.corp:3128\" no_proxy=@L\n"),
        ("/root/.npmrc", "proxy=null\nhttps-proxy=false\n"),
    ] {
        let audit = node(path, text).run("proxytrace audit --root node");
        assert!(audit.status != 1 && !audit.stdout.contains("malformed"), "{text}: {audit:?}");
    }
}

#[test]
fn a_patch_keeps_every_entry_and_leaves_no_fault() {
    for (path, text) in [
        (UNIT, "[Service]\nEnvironment=HTTPS_PROXY=@P NO_PROXY=localhost, own.example, 172.20.0.0/16\n"),
        (UNIT, "[Service]\nEnvironment=HTTPS_PROXY=@P NO_PROXY=@L, own.example, 172.20.0.0/16\n"),
        (PROFILE, "export HTTPS_PROXY=@P\nexport NO_PROXY=localhost, own.example, 172.20.0.0/16\n"),
        (UNIT, "[Service]\nEnvironment=“HTTPS_PROXY=@P”\nEnvironment=“NO_PROXY=@L,own.example,172.20.0.0/16”\n"),
        (UNIT, "Environment=HTTPS_PROXY=@P NO_PROXY=@L,own.example,172.20.0.0/16\n"),
    ] {
        let fix = node(path, text).run("proxytrace fix --root node");
        assert!(!fix.stderr.contains("left to you") && !fix.stderr.contains("after this fix"), "{fix:?}");
        let lists: Vec<&str> =
            fix.stdout.lines().filter(|line| line.starts_with('+') && line.contains("localhost")).collect();
        let is_whole = |list: &&str| list.contains(",own.example,172.20.0.0/16");
        assert!(!lists.is_empty() && lists.iter().all(is_whole), "{fix:?}");
    }
}
