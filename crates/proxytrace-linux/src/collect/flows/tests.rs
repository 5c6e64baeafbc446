//! What cannot be followed to its end is counted.

use proxytrace_core::event::Ending;

use super::*;
use crate::{capture::abi::turn, collect::quota::Tenant};

const CALLER: Caller = Caller {
    process: 7,
    pid: 1,
    tenant: Tenant { id: 1, is_privileged: false },
    may_leak_password: false,
    is_forwarder: false,
};
const LATE: Micros = 4_000_000;

fn handle(flows: &mut Flows, id: u64, event: FlowEvent) -> Vec<Event> {
    let flow = Flow { id, port: 443, ..Flow::default() };
    let mut events = Vec::new();
    flows.handle(10, &flow, event, |_| Some((CALLER, None)), &mut events);
    events
}

fn segment(direction: Direction, turn: u8, bytes: &[u8]) -> FlowEvent<'_> {
    FlowEvent::Segment(Segment { direction, turn, turn_number: 0, offset: 0, bytes })
}

fn outcomes(events: &[Event]) -> Vec<Outcome> {
    events
        .iter()
        .filter_map(|event| if let Event::Connection(own) = event { Some(own.outcome) } else { None })
        .collect()
}

fn dropped(flows: &mut Flows) -> u64 {
    flows.take_dropped().get(&CALLER.process).copied().unwrap_or(0)
}

#[test]
fn dials_past_the_quota_are_counted() {
    let mut flows = Flows::default();
    for id in 0..1030 {
        handle(&mut flows, id, FlowEvent::Dial);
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
        handle(&mut flows, 1, FlowEvent::Dial);
        if has_repeated_syn {
            handle(&mut flows, 1, FlowEvent::SynRepeated);
        }
        let mut events = Vec::new();
        for now in [LATE, 2 * LATE] {
            flows.expire(now, LatestLosses { record: None, skipped_state }, &mut events);
        }
        assert_eq!((outcomes(&events), dropped(&mut flows)), (vec![outcome], lost));
    }
}

#[test]
fn a_dial_that_a_hurried_stop_leaves_open_is_counted() {
    let mut flows = Flows::default();
    handle(&mut flows, 1, FlowEvent::Dial);
    flows.abandon(5);
    assert_eq!(dropped(&mut flows), 0);
    flows.abandon(10);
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
        handle(&mut flows, 1, segment(Direction::Sent, turn, request));
        let mut events = handle(&mut flows, 1, segment(Direction::Received, turn, reply));
        events.extend(handle(&mut flows, 1, FlowEvent::Closed(Ending::Closed)));
        assert!(matches!(outcomes(&events)[..], [outcome] if outcome.is_failure()), "{events:?}");
    }
}

const CONNECT: &[u8] = b"CONNECT a.example:443 HTTP/1.1\r\n\r\n";
const GET: &[u8] = b"GET http://a.example/ HTTP/1.1\r\n\r\n";

/// The last outcome of a request that gets this reply, and whose client then gives up.
fn last_outcome(turn: u8, request: &[u8], reply: &[u8]) -> Outcome {
    let mut flows = Flows::default();
    handle(&mut flows, 1, segment(Direction::Sent, turn, request));
    let mut events = handle(&mut flows, 1, segment(Direction::Received, turn, reply));
    flows.expire(LATE, LatestLosses { record: None, skipped_state: None }, &mut events);
    events.extend(handle(&mut flows, 1, FlowEvent::Closed(Ending::ByClient)));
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
