//! What cannot be followed to its end is counted.

use super::*;
use crate::collect::quota::Tenant;

const WHO: Who =
    Who { process: 7, pid: 1, tenant: Tenant { id: 1, is_privileged: false }, may_spill: false, is_forwarder: false };
const LATE: Micros = 4_000_000;

fn send(flows: &mut Flows, id: u64, kind: u8, detail: u8, bytes: &[u8]) -> Vec<Event> {
    let head = Head { kind, detail, length: 0, value: 0, time: 0 };
    let mut events = Vec::new();
    flows.handle(10, &head, &Flow { id, port: 443, ..Flow::default() }, bytes, |_| Some((WHO, None)), &mut events);
    events
}

fn outcomes(events: &[Event]) -> Vec<Outcome> {
    events
        .iter()
        .filter_map(|event| if let Event::Connection(own) = event { Some(own.outcome) } else { None })
        .collect()
}

fn dropped(flows: &mut Flows) -> u64 {
    flows.take_dropped().get(&WHO.process).copied().unwrap_or(0)
}

#[test]
fn dials_past_the_quota_are_counted() {
    let mut flows = Flows::default();
    for id in 0..1030 {
        send(&mut flows, id, kind::DIAL, 0, &[]);
    }
    assert_eq!(dropped(&mut flows), 6);
}

#[test]
fn a_silent_dial_is_not_called_blocked_after_a_skipped_change_of_state() {
    for (skipped_state, has_repeated_syn, outcome, lost) in [
        (None, false, Outcome::Blocked, 0),
        (Some(5), false, Outcome::Blocked, 0),
        (Some(20), false, Outcome::Unknown, 1),
        (Some(20), true, Outcome::Unanswered, 0),
    ] {
        let mut flows = Flows::default();
        send(&mut flows, 1, kind::DIAL, 0, &[]);
        if has_repeated_syn {
            send(&mut flows, 1, kind::SYN_REPEATED, 0, &[]);
        }
        let mut events = Vec::new();
        for now in [LATE, 2 * LATE] {
            flows.expire(now, Doubts { loss: None, skipped_state }, &mut events);
        }
        assert_eq!((outcomes(&events), dropped(&mut flows)), (vec![outcome], lost));
    }
}

#[test]
fn a_dial_that_a_hurried_stop_leaves_open_is_counted() {
    let mut flows = Flows::default();
    send(&mut flows, 1, kind::DIAL, 0, &[]);
    flows.abandon(5);
    assert_eq!(dropped(&mut flows), 0);
    flows.abandon(10);
    assert_eq!(dropped(&mut flows), 1);
}

#[test]
fn an_alert_in_a_forgotten_tunnel_is_counted() {
    let mut flows = Flows::default();
    send(&mut flows, 1, kind::SENT, turn::TUNNEL_HANDSHAKE, &[0x17, 3, 3, 0, 53]);
    assert_eq!(dropped(&mut flows), 0);
    send(&mut flows, 2, kind::SENT, turn::TUNNEL_HANDSHAKE, &[0x15, 3, 3, 0, 2]);
    assert_eq!(dropped(&mut flows), 1);
}

#[test]
fn a_reply_that_ends_before_its_status_is_a_failure() {
    let exchanges: [(u8, &[u8], &[u8]); 2] = [
        (turn::CONNECT, b"CONNECT a.example:443 HTTP/1.1\r\n\r\n", b"HTTP/1."),
        (turn::SOCKS_REQUEST, &[5, 1, 0, 1, 203, 0, 113, 1, 1, 187], &[5]),
    ];
    for (turn, request, reply) in exchanges {
        let mut flows = Flows::default();
        send(&mut flows, 1, kind::SENT, turn, request);
        let mut events = send(&mut flows, 1, kind::RECEIVED, turn, reply);
        events.extend(send(&mut flows, 1, kind::CLOSED, crate::capture::abi::closed::BY_PEER, &[]));
        assert!(matches!(outcomes(&events)[..], [outcome] if outcome.is_failure()), "{events:?}");
    }
}

const CONNECT: &[u8] = b"CONNECT a.example:443 HTTP/1.1\r\n\r\n";
const GET: &[u8] = b"GET http://a.example/ HTTP/1.1\r\n\r\n";

/// The last outcome of a request that gets this reply, and whose client then gives up.
fn last_outcome(turn: u8, request: &[u8], reply: &[u8]) -> Outcome {
    let mut flows = Flows::default();
    send(&mut flows, 1, kind::SENT, turn, request);
    let mut events = send(&mut flows, 1, kind::RECEIVED, turn, reply);
    flows.expire(LATE, Doubts { loss: None, skipped_state: None }, &mut events);
    events.extend(send(&mut flows, 1, kind::CLOSED, crate::capture::abi::closed::BY_CLIENT, &[]));
    *outcomes(&events).last().unwrap()
}

#[test]
fn a_head_that_never_ends_is_no_answer_unless_it_is_longer_than_the_copy() {
    let mut head = b"HTTP/1.1 200 Connection established\r\n".to_vec();
    assert_eq!(last_outcome(turn::CONNECT, CONNECT, &head), Outcome::Stalled);
    assert_eq!(last_outcome(turn::ABSOLUTE_URI, GET, &head), Outcome::Stalled);
    head.resize(crate::capture::abi::REPLY_BYTES as usize, b'a');
    assert_eq!(last_outcome(turn::CONNECT, CONNECT, &head), Outcome::Served);
}

#[test]
fn only_the_status_after_an_interim_one_counts() {
    for (turn, request) in [(turn::CONNECT, CONNECT), (turn::ABSOLUTE_URI, GET)] {
        for (rest, expected) in [
            ("HTTP/1.1 200 OK\r\n\r\n", Outcome::Served),
            ("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 407 Log in\r\n\r\n", Outcome::AuthRequired),
            ("HTTP/1.1 2", Outcome::Unknown),
            ("", Outcome::Unknown),
        ] {
            let reply = format!("HTTP/1.1 100 Continue\r\n\r\n{rest}");
            assert_eq!(last_outcome(turn, request, reply.as_bytes()), expected, "{rest}");
        }
    }
}
