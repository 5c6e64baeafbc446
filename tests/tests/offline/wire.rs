//! Heads that real clients and proxies sent.

use proxytrace_core::{
    event::{Outcome, Protocol},
    target::Target,
    wire::http,
};
use serde_json::Value;

fn rows(lines: &str) -> impl Iterator<Item = Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap())
}

#[test]
fn every_clients_request_gives_its_target() {
    for row in rows(include_str!("../../data/requests.jsonl")) {
        let (request, credentials) = http::request(row["head"].as_str().unwrap().as_bytes()).unwrap();
        assert_eq!(
            (request.target.unwrap().host.to_string().as_str(), credentials),
            ("example.com", row["credentials"] == true),
            "{row}"
        );
    }
}

#[test]
fn each_scheme_of_an_absolute_uri_has_its_port() {
    for (uri, port) in [
        ("ftp://a.example/", 21),
        ("ftp://u:p@a.example:2121/", 2121),
        ("ws://a.example/", 80),
        ("wss://a.example/", 443),
    ] {
        let (request, _) = http::request(format!("GET {uri} HTTP/1.1\r\n\r\n").as_bytes()).unwrap();
        assert_eq!(request.target.unwrap().to_string(), format!("a.example:{port}"));
    }
}

#[test]
fn a_proxys_own_error_is_told_from_the_origins_answer() {
    for row in rows(include_str!("../../data/replies.jsonl")) {
        let protocol = if row["protocol"] == "http" { Protocol::Http } else { Protocol::Connect };
        let expected = match row["situation"].as_str().unwrap() {
            "allowed" => Outcome::Served,
            "no-credentials" | "wrong-credentials" => Outcome::AuthRequired,
            _ => Outcome::Denied,
        };
        assert_eq!(
            http::reply(row["head"].as_str().unwrap().as_bytes(), protocol, true).unwrap().outcome,
            expected,
            "{row}"
        );
    }
}

#[test]
fn a_request_whose_target_cannot_be_read_is_still_a_request() {
    for line in ["CONNECT unix: HTTP/1.1", "CONNECT user:secret HTTP/1.1", "GET http://:80/ HTTP/1.1"] {
        assert_eq!(http::request(line.as_bytes()), None, "{line} may go on");
        let (request, _) = http::request(format!("{line}\r\n").as_bytes()).unwrap();
        assert_eq!(request.target, None, "{line}");
    }
    assert_eq!(http::request(b"CONNECT to the database\r\n"), None);
}

#[test]
fn an_answer_without_a_status_is_another_protocol() {
    for head in ["HTTP/1.1 Forbidden\r\n\r\n", "HTTP/1.1\r\n\r\n", "HTT"] {
        assert_eq!(http::reply(head.as_bytes(), Protocol::Connect, true).unwrap().outcome, Outcome::WrongProtocol);
    }
}

#[test]
fn an_answer_is_the_origins_if_it_was_passed_on_or_stays_on_its_site() {
    let asked = Target::from_authority("mirror.example.com:80").unwrap();
    for (head, is_origins) in [
        ("403 Forbidden", false),
        ("503 Unavailable\r\nVia: 1.1 proxy.test (squid/5.7)", true),
        ("302 Found\r\nLocation: /login?next=http://filter.test/", true),
        ("302 Found\r\nLocation: https://www.example.com/", true),
        ("302 Found\r\nLocation: http://filter.test/?url=http://mirror.example.com/", false),
        ("302 Found\r\nLocation: //10.20.0.2:8008/", false),
        ("302 Found\r\nLocation: http://filter.test/\r\nX-Squid-Error: ERR_ACCESS_DENIED 0\r\nVia: 1.1 a", false),
    ] {
        let verdict = http::reply_to_plain(format!("HTTP/1.1 {head}\r\n\r\n").as_bytes(), Some(&asked), true).unwrap();
        assert_eq!((verdict.outcome, verdict.reply.unwrap().from_origin), (Outcome::Served, is_origins), "{head}");
    }
}
