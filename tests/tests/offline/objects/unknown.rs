//! A value that has no shape of a proxy or a list is not accused, not written over, and from a Secret not shown.

use super::{Folder, PROXY, WHOLE, audit, findings, gaps, listed, pod};

/// The list is at line 10.
fn with_values(proxy: &str, list: &str) -> String {
    format!(
        "kind: Pod\nmetadata: {{name: a}}\nspec:\n  containers:\n  - name: app\n    env:\n    \
         - name: HTTPS_PROXY\n      value: {proxy}\n    - name: NO_PROXY\n      value: {list}\n"
    )
}

const URL: &str = "http://proxy.corp:3128";
const FILLED_IN: [&str; 17] = [
    "#@ data.values.it",
    "#{It}#",
    "'#@ data.values.it'",
    "'[[ .It ]]'",
    "'[[ default \"a,10.96.0.0/12,.svc,.cluster.local,b\" ]]'",
    "!Ref It",
    "!vault |\n        6231",
    "'[MASKED]'",
    "'@the.value@'",
    "'%IT%'",
    "encrypted:BDqD",
    "ENC(G6N7)",
    "'{cipher}AQBd'",
    "EJ[1:abc=:def=]",
    "awssm://corp/it",
    "'~{it}~'",
    "THE_VALUE",
];

#[test]
fn a_value_in_any_template_language_is_unknown() {
    for value in FILLED_IN {
        for (text, line) in [(with_values(URL, value), 10), (with_values(value, "localhost"), 8)] {
            let report = audit(&text, "");
            let found = findings(&report);
            let lines = [line, line + 1].map(|line| format!("note unknown-setting pod/a app a.yaml:{line}"));
            assert!(found == lines[..1] || (value.contains('|') && found == lines[1..]), "{found:?}: {text}");
            assert_eq!((report.outcome(), report.edits().len()), ("inconclusive", 0), "{text}");
        }
    }
}

#[test]
fn a_typo_is_still_a_fault() {
    for list in ["a.corp b.corp", "a;b", "\"['a', 'b']\"", "'[a b]'", "10.*,[::1]", "http://a.corp/b", "10.96.0.0/33"] {
        assert_eq!(audit(&with_values(URL, list), "").outcome(), "faults", "{list}");
    }
    for proxy in [
        "<no value>",
        "http://<nil>:3128",
        "http://proxy.corp:port",
        "http://a:b%40proxy.corp:3128",
        "'\"http://proxy.corp:3128\"'",
    ] {
        assert_eq!(audit(&with_values(proxy, WHOLE), "").outcome(), "faults", "{proxy}");
    }
    assert_eq!(audit(&with_values("None", WHOLE), "").outcome(), "inconclusive");
}

#[test]
fn what_is_unknown_and_changes_no_route_is_clean() {
    for proxy in ["http://%USER%:%WORD%@proxy.corp:3128", "http://a:${WORD}@proxy.corp:3128", "'http://[fd00::1]:3128'"]
    {
        assert_eq!(audit(&with_values(proxy, &format!("{WHOLE},%MORE%")), "").outcome(), "clean", "{proxy}");
    }
    assert_eq!(audit(&with_values("# none", "!!str localhost"), "").outcome(), "clean");
}

fn with_secret(secret: &str, proxy: &str, list: &str) -> String {
    let from = "valueFrom: {secretKeyRef: {name: s, key: pw}}";
    let entry = |value: &str| if value.is_empty() { from.to_owned() } else { format!("value: '{value}'") };
    let (proxy, list) = (entry(proxy), entry(list));
    let variables = format!("{{name: PW, {from}}}, {{name: HTTPS_PROXY, {proxy}}}, {{name: NO_PROXY, {list}}}");
    pod("a", &format!("env: [{variables}]"))
        + &format!("---\nkind: Secret\nmetadata: {{name: s}}\nstringData: {{pw: \"{secret}\"}}\n")
}

#[test]
fn a_password_under_the_wrong_key_is_never_shown_or_written_over() {
    let expanded = format!("{WHOLE},$(PW)");
    let uses = [("", WHOLE), ("$(PW)", "localhost"), ("http://$(PW):3128", WHOLE), (URL, ""), (URL, &expanded)];
    for secret in ["qzqz", "Qzqz.9x", "qzqz$word", "qzqz:1234", "a@qzqz.x", "postgres://qzqz.corp:5432"] {
        for (proxy, list) in uses {
            let report = audit(&with_secret(secret, proxy, list), "");
            assert!(!report.0.to_string().contains("zqz"), "{secret} {proxy} {list}");
            assert_eq!((report.outcome(), report.edits().len()), ("inconclusive", 0), "{secret} {proxy} {list}");
            assert!(gaps(&report).contains("the key pw of secret/s"), "{}", gaps(&report));
        }
    }
}

#[test]
fn a_secret_that_is_plainly_a_setting_is_judged() {
    for (secret, proxy, list, outcome) in [
        ("http://svc:qzqz@gw:8080", "", WHOLE, "clean"),
        ("http://svc:qzqz@gw:8080\\n", "", "localhost", "faults"),
        ("proxy.corp", "http://$(PW):3128", WHOLE, "clean"),
        ("qzqz", "http://svc:$(PW)@gw:8080", WHOLE, "clean"),
        ("qzqz/qzqz", "http://svc:$(PW)@gw:8080", WHOLE, "faults"),
        (WHOLE, URL, "", "clean"),
        ("localhost,node1", URL, "", "faults"),
    ] {
        let report = audit(&with_secret(secret, proxy, list), "");
        assert_eq!((report.outcome(), report.0.to_string().contains("qzqz")), (outcome, false), "{secret}");
    }
}

#[test]
fn a_command_that_removes_the_list_is_no_all_clear() {
    for (command, outcome) in [
        ("[sh, -c, 'unset NO_PROXY; exec app']", "inconclusive"),
        ("[env, -u, no_proxy, app]", "inconclusive"),
        ("[sh, -c, 'NO_PROXY= app']", "inconclusive"),
        ("[sh, -c, 'echo $NO_PROXY ${no_proxy}; printenv NO_PROXY']", "clean"),
    ] {
        let text = listed("a").replace("env:", &format!("command: {command}, env:"));
        assert_eq!(audit(&text, "").outcome(), outcome, "{command}");
        assert_eq!(audit(&text.replace(&format!("{PROXY},"), ""), "").outcome(), "clean", "{command}");
    }
}

#[test]
fn only_a_proxy_of_its_own_makes_another_file_a_gap() {
    let compose = |environment: &str| format!("services:\n  a:\n    environment:\n      {environment}\n");
    for (text, outcome) in [
        ("jenkins: {proxy: {name: gw.corp.example, port: 8080}}".to_owned(), "inconclusive"),
        ("proxy: {ip: 10.1.1.1, port: 8080}".to_owned(), "inconclusive"),
        (r#"{"proxy": "http://localhost:8080", "dependencies": {"http-proxy": "^1.18.1"}}"#.to_owned(), "clean"),
        (compose("HTTPS_PROXY: ${HTTPS_PROXY:-}"), "clean"),
        (compose("- https_proxy=$HTTPS_PROXY"), "clean"),
        (compose("{HTTPS_PROXY: '${HTTPS_PROXY:-http://gw:8080}', TO: 'https://b'}"), "inconclusive"),
        (compose("{HTTPS_PROXY: '${CORP}', TO: 'https://b'}"), "inconclusive"),
        ("kind: HelmRelease\nspec:\n  values:\n    HTTPS_PROXY: ${HTTPS_PROXY}".to_owned(), "inconclusive"),
    ] {
        assert_eq!(Folder::new().write("a.yaml", &text).audit("-f .").outcome(), outcome, "{text}");
    }
}
