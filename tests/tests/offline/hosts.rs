//! `report --hosts` over made-up traces.

use serde_json::{Value, json};

use crate::running::Folder;

fn trace(node: &str, program: &str, connections: impl IntoIterator<Item = Value>) -> String {
    let mut events = vec![
        json!({"type": "header", "format": "proxytrace", "version": 1, "node": node, "clock": 1_700_000_000_000_u64}),
        json!({"type": "process", "id": 0, "name": program, "pid": 9, "uid": 0, "environment":
            {"variables": [{"name": "HTTPS_PROXY", "value": "http://198.51.100.2:3128"}], "completeness": "complete"}}),
    ];
    for (index, fields) in connections.into_iter().enumerate() {
        let mut event = json!({"type": "connection", "time": index, "elapsed": 1, "process": 0, "pid": 9,
            "peer": "198.51.100.2:3128", "outcome": "served"});
        event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        events.push(event);
    }
    events.push(json!({"type": "end", "time": 1_000_000}));
    events.iter().map(|event| format!("{event}\n")).collect()
}

fn asked(target: &str, mut fields: Value) -> Value {
    fields["request"] = json!({"protocol": "connect", "target": target});
    fields
}

#[test]
fn nodes_are_merged_and_each_attempt_is_counted_once() {
    let first = [
        asked("a.example.com:443", json!({"outcome": "stalled"})),
        asked("a.example.com:443", json!({"replaces": "stalled", "counted": true})),
        asked("a.example.com:443", json!({"outcome": "denied", "reply": {"status": 503}})),
        json!({"peer": "203.0.113.7:443", "name": "open.example.com", "outcome": "connected"}),
        json!({"peer": "10.1.1.1:5432", "name": "db.example.com", "outcome": "connected"}),
    ];
    let second = [asked("A.example.com.:8443", json!({"outcome": "denied", "reply": {"status": 403}}))];
    let folder = Folder::new();
    folder.write("1", trace("n1", "pull", first)).write("2", trace("n2", "push", second));
    assert_eq!(
        folder.run("proxytrace report --hosts=csv --strict 1 2").stdout,
        "host,ports,allowed,refused,undecided,direct,direct_failed,needed_by,nodes\n\
         a.example.com,443 8443,1,1,1,0,0,pull | push,n1 n2\n\
         open.example.com,443,0,0,0,1,0,pull,n1\n"
    );
    assert_eq!(
        folder.run("proxytrace report --hosts=csv 1 2 ./1").stdout,
        folder.run("proxytrace report --hosts=csv 1 2").stdout
    );
    assert_eq!(folder.run("proxytrace report --hosts=squid 1 2 | grep -v '^#' | xargs").stdout, "a.example.com\n");
    assert_eq!(
        folder.run("proxytrace report --hosts --process push 1 2").stdout,
        "HOST           PORT  ATTEMPTS   NEEDED BY\na.example.com  8443  1 refused  push\n"
    );
    folder.refuses("proxytrace report --hosts --format sarif 1", "SARIF");
    let partly = folder.run("proxytrace report --hosts 1 missing");
    assert!(partly.status == 2 && partly.stdout.contains("a.example.com") && partly.stderr.contains("missing"));
}

#[test]
fn hosts_that_the_model_forgets_are_listed() {
    let connections = (0..10_000).map(|number| asked(&format!("h{number}.example.com:443"), json!({})));
    let folder = Folder::new();
    folder.write("1", trace("n1", "pull", connections));
    assert_eq!(folder.run("proxytrace report --hosts 1 | grep -c ' 1 allowed'").stdout, "10000\n");
}

#[test]
fn a_dial_to_the_proxy_is_no_host_and_makes_the_list_doubtful() {
    let folder = Folder::new();
    folder.write("1", trace("n1", "pull", [json!({"outcome": "refused"}), json!({"outcome": "connected"})]));
    let output = folder.run("proxytrace report --hosts --strict 1");
    assert_eq!((output.status, output.stdout.as_str()), (1, ""));
    assert!(output.stderr.contains("1 connection to the proxy showed no host"), "{output:?}");
}

#[test]
fn a_traced_name_stays_text() {
    let names =
        ["=cmd|a.com", "x;=1+1.com", ".com", "-i.com", "a.com\nb.com", "a.com b.com", "\u{1b}[2J.com", "\"/etc/a.com"];
    let folder = Folder::new();
    folder.write("1", trace("@n", "+sum", names.map(|name| asked(&format!("{name}:443"), json!({})))));
    let acl = folder.run("proxytrace report --hosts=squid 1").stdout;
    assert_eq!(acl.matches("Left out").count(), names.len());
    assert!(acl.lines().all(|line| line.starts_with('#')), "{acl}");
    let csv = folder.run("proxytrace report --hosts=csv 1").stdout;
    assert!(csv.split([',', ';', '\n']).all(|cell| !cell.starts_with(['=', '+', '-', '@'])), "{csv}");
    for option in ["--hosts", "--hosts=csv", "--hosts --format markdown | sed 2d"] {
        let text = folder.run(&format!("proxytrace report 1 {option}")).stdout;
        assert!(text.lines().count() == names.len() + 1 && !text.contains('\u{1b}'), "{text}");
    }
}

#[test]
fn a_ticket_tells_the_ports_of_one_host_apart() {
    let refused = || json!({"outcome": "denied", "reply": {"status": 403}});
    let connections = [
        asked("a.example.com:443", json!({})),
        asked("a.example.com:8443", refused()),
        asked("late.example.com:443", refused()),
        asked("late.example.com:443", json!({"time": 5000})),
        asked(".example.com:443", refused()),
    ];
    let folder = Folder::new();
    folder.write("1", trace("n1", "pull", connections));
    let ticket = folder.run("proxytrace report --hosts=ticket 1 | grep -E '^[0-9]\\.|TCP port|^Note'").stdout;
    assert_eq!(
        ticket.lines().map(str::trim).collect::<Vec<_>>(),
        [
            "1. Please allow these. The proxy refused them.",
            "a.example.com, TCP port 8443",
            "2. Please keep these allowed. The proxy let them through.",
            "a.example.com, TCP port 443",
            "late.example.com, TCP port 443",
            "Note: .example.com is left out, as it is no host name",
        ]
    );
    let table = folder.run("proxytrace report --hosts 1 | grep '^a\\.' | tr -s ' '").stdout;
    assert_eq!(table, "a.example.com 443 1 allowed pull\na.example.com 8443 1 refused pull\n");
}

#[test]
fn a_ticket_asks_for_nothing_that_is_the_nodes_own_fault() {
    for name in ["reports-python_client_discards_no_proxy-1", "reports-innocent_vm_dns_refused-1"] {
        let trace = proxytrace_lab::repository().join(format!("tests/data/scenarios/{name}.jsonl.gz"));
        let output = Folder::new().run(&format!("proxytrace report --hosts=ticket '{}'", trace.display()));
        assert!(output.stdout.is_empty() && output.stderr.contains("left out"), "{name}: {output:?}");
    }
}

#[test]
fn a_node_that_has_no_proxy_yet_gets_its_ticket() {
    let dial = json!({"peer": "203.0.113.7:443", "name": "registry.example.com", "outcome": "unanswered"});
    let variable = r#"{"name":"HTTPS_PROXY","value":"http://198.51.100.2:3128"}"#;
    let folder = Folder::new();
    folder.write("1", trace("n1", "pull", [dial]).replace(variable, ""));
    let ticket = folder.run("! grep -q PROXY 1 && proxytrace report --hosts=ticket 1").stdout;
    assert!(ticket.contains("registry.example.com, TCP port 443"), "{ticket}");
}

#[test]
fn a_ticket_has_every_host_that_lacked_the_proxy() {
    let dial = |number: u32| {
        let name = format!("h{number}.example.com");
        json!({"peer": format!("203.0.113.{number}:443"), "name": name, "outcome": "unanswered"})
    };
    let variable = r#"{"name":"HTTPS_PROXY","value":"http://198.51.100.2:3128"}"#;
    let folder = Folder::new();
    folder.write("1", trace("n1", "pull", (1..=150).map(dial)).replace(variable, ""));
    assert_eq!(folder.run("proxytrace report --hosts=ticket 1 | grep -c 'TCP port 443'").stdout, "150\n");
}

#[test]
fn a_host_that_the_proxy_fails_to_reach_is_not_said_to_be_forbidden() {
    let denied = |target, status: u16| asked(target, json!({"outcome": "denied", "reply": {"status": status}}));
    let folder = Folder::new();
    folder.write("1", trace("n1", "pull", [denied("a.example.com:443", 403), denied("b.example.com:443", 500)]));
    folder.write("2", trace("n2", "pull", [denied("a.example.com:443", 403)]));
    folder.write("3", trace("n3", "pull", [denied("b.example.com:443", 500)]));
    for traces in ["1", "2 3", "3 2", "1 2"] {
        let text = folder.run(&format!("proxytrace report {traces}")).stdout;
        assert!(text.contains("the proxy does not let pull reach a.example.com:443\n"), "{text}");
        assert!(text.contains("the proxy fails to reach b.example.com:443 for pull\n"), "{text}");
    }
}
