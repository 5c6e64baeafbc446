//! Heads that real clients and proxies sent.

use proxytrace::{
    event::{Outcome, Protocol},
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
