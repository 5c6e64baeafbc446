//! The lengths are those that real clients and servers send.

use super::*;
use crate::{event::TlsVersion, wire::tls::Cipher};

/// Each ends with the server's Finished, or with its ServerHelloDone.
const FLIGHT_1_3: &str = ">h512 <h122 <h1 <d32 <d900 <d281 <d69";
const FLIGHT_1_2: &str = ">h512 <h90 <h900 <h300 <h4";
const FINISH_1_3: &str = ">h1 >d69";
const FINISH_1_2: &str = ">h37 >h1 >h40 <h1 <h40";
const SECOND: Micros = 1_000_000;

/// `>` is from the client, and `<` from the server. Then come `h`andshake, `a`lert, `d`ata or `u`nframed, and a length.
fn record(word: &str) -> Record {
    let sender = if word.starts_with('>') { Side::Client } else { Side::Server };
    let content = match &word[1..2] {
        "h" => Content::Handshake,
        "a" => Content::Alert,
        "d" => Content::Data,
        _ => Content::Unframed,
    };
    Record { sender, content, length: word[2..].parse().unwrap() }
}

fn observed(records: &str, ending: Ending, silence: Micros) -> Observed {
    let cipher = match records {
        _ if records.starts_with(">h512 <h122") => Some(Cipher { version: TlsVersion::V1_3, overhead: 17 }),
        _ if records.starts_with(">h512 <h90") => Some(Cipher { version: TlsVersion::V1_2, overhead: 24 }),
        _ => None,
    };
    let carries_tls = records.starts_with(">h");
    let records: Vec<Record> = records.split_whitespace().map(record).collect();
    let bytes =
        |side| records.iter().filter(|record| record.sender == side).map(|record| u64::from(record.length)).sum();
    let (sent, received) = (bytes(Side::Client), bytes(Side::Server));
    Observed { records, carries_tls, cipher, sent, received, ending, silence, lasted: silence, ..Observed::default() }
}

fn failure(records: &str, ending: Ending, silence: Micros) -> Option<Outcome> {
    read(&observed(records, ending, silence)).failure
}

/// What follows a whole handshake under TLS 1.3.
fn after_handshake(records: &str) -> String {
    format!("{FLIGHT_1_3} {FINISH_1_3} {records}")
}

#[test]
fn each_way_to_reject_a_certificate_is_seen() {
    for (client, records, expected) in [
        ("OpenSSL", format!("{FLIGHT_1_3} >a2"), Outcome::TlsAborted),
        ("OpenSSL", format!("{FLIGHT_1_2} >a2"), Outcome::TlsAborted),
        ("Go", format!("{FLIGHT_1_3} >h1 >d19"), Outcome::TlsAborted),
        ("Java", format!("{FLIGHT_1_3} >h1 >d35"), Outcome::TlsAborted),
        ("Node", FLIGHT_1_3.to_owned(), Outcome::TlsAborted),
        ("Node", format!("{FLIGHT_1_2} {FINISH_1_2}"), Outcome::TlsUnused),
        ("git", after_handshake(">d19 <d250 <d250 <d19"), Outcome::TlsUnused),
        ("git", format!("{FLIGHT_1_2} {FINISH_1_2} >a26"), Outcome::TlsUnused),
        ("wget", after_handshake(""), Outcome::TlsUnused),
        ("wget, asked for a certificate", format!("{FLIGHT_1_3} >h1 >d25 >d69"), Outcome::TlsUnused),
    ] {
        let observed = Observed { client_alert: Some(48), ..observed(&records, Ending::ByClient, 2000) };
        assert_eq!(read(&observed).failure, Some(expected), "{client}: {records}");
    }
}

#[test]
fn a_client_that_stops_reading_after_the_certificate_has_rejected_it() {
    let silent = Observed { unread: 74, ..observed(FLIGHT_1_3, Ending::ByClient, 2000) };
    let with_goodbye =
        Observed { client_alert: Some(0), unread: 314, ..observed(&format!("{FLIGHT_1_2} >a2"), Ending::ByClient, 0) };
    for observed in [silent, with_goodbye] {
        assert_eq!(read(&observed).failure, Some(Outcome::TlsAborted), "{observed:?}");
    }
}

#[test]
fn the_first_alert_tells_who_ended_it() {
    let rejected = read(&observed(&format!("{FLIGHT_1_3} >h1 >d19"), Ending::Reset, 100));
    assert_eq!((rejected.failure, rejected.course.ending), (Some(Outcome::TlsAborted), Ending::ByClient));
    let cut = read(&observed(&after_handshake(">d120 <d19 >d19"), Ending::ByClient, 100));
    assert_eq!((cut.failure, cut.course.ending), (Some(Outcome::Cut), Ending::Closed));
}

#[test]
fn a_client_that_gives_up_has_rejected_nothing() {
    let unread = Observed { unread: 1300, ..observed(FLIGHT_1_3, Ending::ByClient, 100) };
    let left_early = Observed {
        client_alert: Some(0),
        unread: 1300,
        ..observed(&format!("{FLIGHT_1_2} >a2"), Ending::ByClient, 100)
    };
    let cancelled =
        Observed { client_alert: Some(90), ..observed(&format!("{FLIGHT_1_2} >a2"), Ending::ByClient, 100) };
    let resumed = observed(">h512 <h122 <h1 <d32 <d69", Ending::ByClient, 100);
    let cancelled_by_java = observed(&format!("{FLIGHT_1_3} >d35 >d35"), Ending::ByClient, 100);
    let spare = observed(&after_handshake(""), Ending::ByClient, 10 * SECOND);
    for observed in [unread, left_early, cancelled, resumed, cancelled_by_java, spare] {
        assert_eq!(read(&observed).failure, None, "{observed:?}");
    }
}

#[test]
fn a_far_side_that_ends_a_wait_has_cut_it() {
    for (records, awaited) in [
        (">h512".to_owned(), Awaited::Handshake),
        (">h512 <u200".to_owned(), Awaited::Handshake),
        (">h512 <a2".to_owned(), Awaited::Handshake),
        (format!("{FLIGHT_1_2} >h37 >h1 >h40"), Awaited::Handshake),
        (after_handshake(">d120"), Awaited::Answer),
        (after_handshake(">d120 <d250 <d250"), Awaited::Answer),
        (after_handshake(">d120 <d300 >d120"), Awaited::Answer),
        (after_handshake(">d41 >d44 >d30 >d66 <d250 <d250 <d50 >d26 <d26 <d30 <d34 <d19"), Awaited::Answer),
        (">u40".to_owned(), Awaited::Answer),
    ] {
        let reading = read(&observed(&records, Ending::Closed, 4 * SECOND));
        assert_eq!((reading.failure, reading.course.awaited), (Some(Outcome::Cut), Some(awaited)), "{records}");
    }
}

#[test]
fn a_reset_is_in_mid_transfer_inside_a_record_or_after_a_full_one() {
    let mid_record = Observed { is_mid_record: true, ..observed(&after_handshake(">d120 <d8191"), Ending::Closed, 0) };
    assert_eq!(read(&mid_record).course.awaited, Some(Awaited::Transfer));
    let full = after_handshake(">d120 <d300 <d8191 <d8191 <d8191");
    assert_eq!(failure(&full, Ending::Reset, 100), Some(Outcome::Cut));
    assert_eq!(failure(&full, Ending::Reset, 30 * SECOND), None);
    assert_eq!(failure(&format!("{full} <d700"), Ending::Reset, 100), None);
    assert_eq!(failure(&full, Ending::ByClient, 100), None);
}

#[test]
fn an_idle_connection_may_be_closed_or_reset() {
    for records in [
        after_handshake(""),
        after_handshake(">d120 <d250 <d250 <d300"),
        after_handshake(">d120 <d300 <d19"),
        // HTTP/2: an acknowledgement, a window update and a ping after the answer, and then the server's GOAWAY.
        after_handshake(">d81 >d66 <d50 <d26 <d110 <d32 >d26 >d30 >d34 <d34 <d19"),
        // The same frames from Java.
        after_handshake(">d57 >d72 >d46 >d82 <d50 <d110 >d42 >d46"),
        // Spare HTTP/2 connections, from Go and from nghttp2.
        after_handshake(">d81 <d50 >d26 <d26 <d30"),
        after_handshake(">d41 >d44 >d30 <d250 <d250 <d57 >d26 <d26"),
        format!("{FLIGHT_1_2} {FINISH_1_2} >d88 <d57 >d33 <d33"),
        ">u40 <u900 >u52".to_owned(),
        String::new(),
    ] {
        for ending in [Ending::Closed, Ending::Reset, Ending::TimedOut, Ending::ByClient, Ending::Open] {
            assert_eq!(failure(&records, ending, 60 * SECOND), None, "{records} {ending:?}");
        }
    }
}

#[test]
fn a_request_that_crosses_the_close_of_a_used_connection_is_cut_only_if_the_process_fails() {
    let reading = read(&observed(&after_handshake(">d120 <d300 >d120"), Ending::Closed, 20_000));
    assert_eq!((reading.failure, reading.if_process_fails), (None, Some(Outcome::Cut)));
}

#[test]
fn a_failure_after_a_whole_answer_is_no_cut() {
    for (records, ending) in [
        (">d120 <d300 <d19", Ending::Closed),
        (">d120 <d300", Ending::Closed),
        (">d120 <d300 <d19 >d19", Ending::Reset),
    ] {
        assert_eq!(read(&observed(&after_handshake(records), ending, 500)).if_process_fails, None, "{records}");
    }
}

#[test]
fn a_hello_stalls_after_three_seconds() {
    assert_eq!(failure(">h512", Ending::ByClient, SECOND), None);
    assert_eq!(failure(">h512", Ending::ByClient, 10 * SECOND), Some(Outcome::TlsStalled));
    let large_packets_lost = Observed { is_mid_record: true, ..observed(FLIGHT_1_3, Ending::Open, 10 * SECOND) };
    assert_eq!(read(&large_packets_lost).failure, Some(Outcome::TlsStalled));
}

#[test]
fn the_quiet_time_leaves_out_the_messages_that_end_it() {
    let closed = observed(&after_handshake(">d120 <d34 <d19"), Ending::Closed, 100);
    let quiet =
        |records_since_pause| read(&Observed { pause: SECOND, records_since_pause, ..closed.clone() }).course.quiet;
    assert_eq!((quiet(2), quiet(3)), (SECOND + 100, 100));
}

#[test]
fn records_with_one_missing_accuse_nobody() {
    for (records, ending) in [(FLIGHT_1_3.to_owned(), Ending::ByClient), (after_handshake(">d120"), Ending::Closed)] {
        let flawed = Observed { extent: Extent::Flawed, ..observed(&records, ending, SECOND) };
        assert_eq!(read(&flawed).failure, None, "{records}");
    }
}
