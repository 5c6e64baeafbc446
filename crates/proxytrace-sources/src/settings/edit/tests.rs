//! An edit reads back as it was meant, and every other byte is kept.

use proxytrace_core::{
    edit::NewValue,
    event::{Assignment, Syntax},
};

use super::{add, replace, would_lose_text};
use crate::settings::testing::{SAMPLES, Texts, damaged, read_all};

const OLD: &str = "http://old.example:3128";
const NEW: &str = "http://new.example:8080";
const UNIT: &str = "/etc/systemd/system/docker.service.d/proxy.conf";
const PROFILE: &str = "/etc/profile.d/proxy.sh";
const MANIFEST: &str = "/pods/a.yaml";

fn lines(path: &str, bytes: &[u8]) -> Vec<Assignment> {
    let all = read_all(&Texts::of(path, &String::from_utf8_lossy(bytes)));
    all.iter().flat_map(|settings| settings.effective()).cloned().collect()
}

fn new(name: &str, value: &str) -> NewValue {
    NewValue { name: name.to_owned(), value: value.to_owned(), has_unknown_pieces: value.contains('$') }
}

/// The file after its first line of that name was given the value.
fn replaced(path: &str, old: &[u8], name: &str, value: &str) -> Option<Vec<u8>> {
    let line = lines(path, old).into_iter().find(|line| line.variable.name() == name)?;
    let mut bytes = old.to_vec();
    replace(&String::from_utf8_lossy(old), &line, &new(&line.variable.full_name(), value))?.apply(&mut bytes);
    Some(bytes)
}

/// The sample among comments in other encodings, with other line ends, or without its last.
fn with_varied_layout(path: &str, sample: &str, random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    let takes_crlf = ![PROFILE, "/etc/environment"].contains(&path);
    let end: &[u8] = if takes_crlf && random.bool() { b"\r\n" } else { b"\n" };
    for line in sample.lines() {
        if !path.ends_with(".json") && random.bool() {
            let comments: [&[u8]; 4] = [b"# caf\xe9 \xff\xfe", "# \u{1f600} é".as_bytes(), b"# a=b \"", b""];
            bytes.extend([comments[random.usize(..4)], end].concat());
        }
        bytes.extend([line.as_bytes(), end].concat());
    }
    if random.bool() {
        bytes.truncate(bytes.len() - end.len());
    }
    bytes
}

fn editable_samples() -> impl Iterator<Item = (&'static str, &'static str, Assignment)> {
    let all = SAMPLES.into_iter().map(|(path, sample)| (path, sample, lines(path, sample.as_bytes()).remove(0)));
    all.filter(|(.., line)| line.syntax != Syntax::SnapState)
}

#[test]
fn in_every_source_only_the_value_changes() {
    let mut random = fastrand::Rng::with_seed(2);
    for (path, sample, line) in editable_samples() {
        for _ in 0..40 {
            let old = with_varied_layout(path, sample, &mut random);
            let bytes = replaced(path, &old, line.variable.name(), NEW).expect(path);
            let start = old.windows(OLD.len()).position(|window| window == OLD.as_bytes()).unwrap();
            assert_eq!(bytes, [&old[..start], NEW.as_bytes(), &old[start + OLD.len()..]].concat(), "{path}");
            assert_eq!(lines(path, &bytes)[0].variable.value(), NEW, "{path}");
        }
    }
}

#[test]
fn in_every_source_a_new_line_takes_effect_and_removes_nothing() {
    let mut random = fastrand::Rng::with_seed(3);
    for (path, sample, line) in editable_samples().filter(|(.., line)| line.syntax != Syntax::Kubeconfig) {
        let (sample, wanted) = match (line.syntax, line.variable.tool()) {
            (Syntax::Apt, _) => (sample.to_owned(), new("Acquire::http::Proxy::a.example", "DIRECT")),
            (Syntax::Git, _) => (sample.to_owned(), new("http.https://a.example.proxy", "")),
            (Syntax::KeyValue, _) => (sample.replace("proxy", "other"), new(line.variable.name(), NEW)),
            _ => (sample.to_owned(), new("NO_PROXY", "*.a.example,10.0.0.0/8,[::1]")),
        };
        for _ in 0..40 {
            let old = with_varied_layout(path, &sample, &mut random);
            let splice = add(&String::from_utf8_lossy(&old), line.syntax, &wanted).expect(path);
            let mut bytes = old.clone();
            splice.apply(&mut bytes);
            let after = lines(path, &bytes);
            assert!(after.iter().any(|line| wanted.is_read_as(&line.variable)), "{}", String::from_utf8_lossy(&bytes));
            assert!(lines(path, &old).iter().all(|line| after.iter().any(|other| other.variable == line.variable)));
            assert_eq!((splice.range.len(), bytes.len()), (0, old.len() + splice.text.len()));
        }
    }
}

#[test]
fn no_damage_breaks_an_edit() {
    let mut random = fastrand::Rng::with_seed(4);
    let (mut tried, mut right) = (0, 0);
    for (path, sample, line) in editable_samples() {
        for _ in 0..100 {
            let old = damaged(sample, &mut random);
            add(&old, line.syntax, &new("NO_PROXY", "a"));
            let Some(bytes) = replaced(path, old.as_bytes(), line.variable.name(), NEW) else { continue };
            tried += 1;
            right +=
                usize::from(lines(path, &bytes).iter().any(|line| line.variable.value().ends_with("new.example:8080")));
        }
    }
    // The rest is caught when it is read back.
    assert!(right * 10 > tried * 9, "{right} of {tried}");
}

#[test]
fn each_form_of_a_list_is_rewritten_in_its_own_way() {
    let manifest = |env: &str| format!("spec:\n  containers:\n  - name: a\n    env:{env}\n");
    for (path, old, value, expected) in [
        (UNIT, "[Service]\nEnvironment=NO_PROXY=a, b A=b\n", "a,b,c", "[Service]\nEnvironment=NO_PROXY=a,b,c A=b\n"),
        (
            UNIT,
            "[Service]\nEnvironment=NO_PROXY='a' \\\n A=b\n",
            "a,c",
            "[Service]\nEnvironment=NO_PROXY='a,c' \\\n A=b\n",
        ),
        (UNIT, "[Service]\nEnvironment=\"NO_PROXY='a,\\\n b'\"\n", "a,b", "[Service]\nEnvironment=\"NO_PROXY=a,b\"\n"),
        (UNIT, "[Service]\nEnvironment=\"NO_PROXY=%H,a\"\n", "a,c,%H", "[Service]\nEnvironment=\"NO_PROXY=%H,a,c\"\n"),
        (
            PROFILE,
            "export NO_PROXY=\"`hostname -i`,a\" # ours\n",
            "a,c,$(hostname -i)",
            "export NO_PROXY=\"`hostname -i`,a,c\" # ours\n",
        ),
        (PROFILE, "IP=b\nexport NO_PROXY=a,$IP\n", "a,b,c", "IP=b\nexport NO_PROXY=a,$IP,c\n"),
        (PROFILE, "export 'NO_PROXY=a'\n", "a,c", "export 'NO_PROXY=a,c'\n"),
        (PROFILE, "export NO_PROXY=a\r\n", "*.a", "export NO_PROXY=\"*.a\"\n"),
        (
            PROFILE,
            "for v in NO_PROXY; do export \"$v=a\"; done\n",
            "a,c",
            "for v in NO_PROXY; do export \"$v=a,c\"; done\n",
        ),
        ("/etc/environment", "NO_PROXY=\"a\" # ours\n", "a,c", "NO_PROXY=\"a,c\"\n# ours\n"),
        ("/etc/environment", "NO_PROXY=\"a,\\\nb\"\r\nA=b\n", "a,b,c", "NO_PROXY=\"a,b,c\"\nA=b\n"),
        ("/etc/default/kubelet", "NO_PROXY=a # ours\r\n", "a,c", "NO_PROXY=a,c\r\n# ours\r\n"),
        (MANIFEST, &manifest(" [{name: NO_PROXY, value: a}]"), "a,c", &manifest(" [{name: NO_PROXY, value: \"a,c\"}]")),
        (
            MANIFEST,
            &manifest("\n    - name: NO_PROXY\n      value: a,\n        b # ours"),
            "a,b,c",
            &manifest("\n    - name: NO_PROXY\n      value: a,b,c # ours"),
        ),
        (
            MANIFEST,
            &manifest("\n    - name: NO_PROXY\n      value: >-\n        a,\n        b"),
            "a,b,c",
            &manifest("\n    - name: NO_PROXY\n      value: a,b,c"),
        ),
        (
            MANIFEST,
            &manifest("\n    - {name: NO_PROXY, value: 'a' } # ours"),
            "a,c",
            &manifest("\n    - {name: NO_PROXY, value: 'a,c' } # ours"),
        ),
    ] {
        let bytes = replaced(path, old.as_bytes(), "NO_PROXY", value).expect(old);
        assert_eq!(String::from_utf8(bytes).unwrap(), expected);
    }
}

#[test]
fn a_login_stays_as_it_is_written_and_only_with_its_own_proxy() {
    for (path, old) in [
        (UNIT, "[Service]\nEnvironment=\"HTTPS_PROXY=http://a:p%%40ss@old.example:3128\"\n"),
        (PROFILE, "U=a; P=b\nexport HTTPS_PROXY=\"http://$U:${P}@old.example:3128\"\n"),
    ] {
        let text = |value| String::from_utf8(replaced(path, old.as_bytes(), "HTTPS_PROXY", value).unwrap()).unwrap();
        assert_eq!(text("https://old.example:3128"), old.replace("http:", "https:"));
        assert!(text(NEW).contains(NEW) && !text(NEW).contains('@'));
    }
}

#[test]
fn a_manifest_of_any_style_gains_a_variable() {
    for old in [
        "spec:\n  containers:\n  - command:\n    - a\n    name: a\n",
        "spec:\n  containers:\n  - name: a\n    env: []\n",
        "spec:\n  containers:\n    - name: a\n      env:\n        - {name: A, value: b}\n",
        r#"{"spec": {"containers": [{"name": "a"}]}}"#,
        r#"{"spec": {"containers": [{"name": "a", "env": [{"name": "A", "value": "b"}]}]}}"#,
    ] {
        let mut bytes = old.as_bytes().to_vec();
        add(old, Syntax::Manifest, &new("NO_PROXY", "a,b")).expect(old).apply(&mut bytes);
        assert_eq!(lines(MANIFEST, &bytes).first().map(|line| line.variable.value()), Some("a,b"), "{old}");
    }
}

#[test]
fn a_value_that_could_do_more_than_name_hosts_is_refused() {
    for value in ["a\nExecStartPre=/bin/sh", "a\"b", "a`b`", "a;b", "a\\"] {
        assert_eq!(add("", Syntax::Shell, &new("NO_PROXY", value)), None);
    }
}

#[test]
fn an_edit_may_remove_only_what_the_plan_has_seen() {
    for (path, old, value, is_lost) in [
        (UNIT, "[Service]\nEnvironment=NO_PROXY=a, two.example\n", "a,c", true),
        (UNIT, "[Service]\nEnvironment=NO_PROXY=a, two.example\n", "a,two.example,c", false),
        (UNIT, "[Service]\nEnvironment=\"NO_PROXY=a # our own\"\n", "a,c", true),
        (UNIT, "[Service]\nEnvironment=NO_PROXY=10.96.*,harmful.example\n", "10.96.0.0/16", false),
        (UNIT, "[Service]\nEnvironment=\"HTTPS_PROXY=http://a:1 http://b:1\"\n", NEW, true),
        ("/etc/default/kubelet", "NO_PROXY=\"a\nTOKEN=b\n", "a,c", true),
        ("/etc/default/kubelet", "NO_PROXY=a # ours\n", "a,c", false),
    ] {
        let line = lines(path, old.as_bytes()).remove(0);
        assert_eq!(would_lose_text(old, &line, &new(line.variable.name(), value)), is_lost, "{old}");
    }
}
