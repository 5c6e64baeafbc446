//! Tells requests and answers from the messages that TLS and HTTP/2 send for themselves, by their lengths.
//!
//! A length that could be either counts as no request, or as an answer. Doubt then never makes a cut.

use std::ops::RangeInclusive;

use super::{
    handshake::Handshake,
    observed::{Content, Extent, Observed, PADDING, Record, Side},
};
use crate::event::TlsVersion;

/// HTTP/2's frames.
const ACKNOWLEDGEMENT: u32 = 9;
const WINDOW_UPDATE: u32 = 13;
const PING_OR_GOAWAY: u32 = 17;
const SETTING: u32 = 6;
const MOST_SETTINGS: u32 = 9;
const PREFACE: u32 = 24;
/// Any two of an acknowledgement, a window update, a stream's reset and a ping are one of these, or shorter than a preface.
const FRAME_PAIRS: [u32; 3] = [26, 30, 34];
/// A client's preface, its settings and its window may each have a record.
const OPENING_RECORDS: usize = 3;
const TICKET: RangeInclusive<u32> = 32..=2048;

/// What the last records of a connection show.
#[derive(Clone, Copy, Default)]
pub struct Conversation {
    /// The client sent a request, and no answer has begun since.
    pub has_open_request: bool,
    pub has_answer: bool,
}

impl Conversation {
    pub fn of(observed: &Observed, handshake: &Handshake) -> Self {
        if observed.extent == Extent::Flawed {
            return Self::default();
        }
        if observed.cipher.is_none() {
            // In a protocol that is not known, the client may have the last word.
            return Self {
                has_open_request: observed.sent > 0 && observed.received == 0,
                has_answer: observed.received > 0,
            };
        }
        let records = &observed.records[handshake.end..];
        let mut conversation = Self::default();
        let opening = Opening::of(observed, records);
        for (index, record) in records.iter().enumerate() {
            if record.content == Content::Handshake || observed.is_alert(record) || opening.indexes.contains(&index) {
                continue;
            }
            let length = observed.contents(record).unwrap_or(u32::MAX);
            match record.sender {
                Side::Client if is_no_request(length) => {}
                Side::Client => conversation.has_open_request = true,
                // While the first request waits, an HTTP/2 server may still acknowledge it, or take its leave.
                Side::Server if opening.is_http2 && !conversation.has_answer && is_http2_control(length) => {}
                Side::Server => conversation = Self { has_open_request: false, has_answer: true },
            }
        }
        conversation
    }
}

/// Whether a record can be one of those that announce the end of a connection.
pub fn is_farewell(observed: &Observed, record: &Record) -> bool {
    observed.is_alert(record) || observed.contents(record) == Some(PING_OR_GOAWAY)
}

fn is_no_request(length: u32) -> bool {
    let is_control = |length: u32| length < PREFACE || FRAME_PAIRS.contains(&length);
    let is_padded_control = || length.checked_sub(PADDING).is_some_and(is_http2_control);
    is_control(length) || is_padded_control()
}

fn is_http2_control(length: u32) -> bool {
    [ACKNOWLEDGEMENT, WINDOW_UPDATE, PING_OR_GOAWAY, ACKNOWLEDGEMENT + WINDOW_UPDATE].contains(&length)
}

/// Whether a record can hold a side's settings, after `before` bytes, and whatever frames usually go with them.
fn holds_settings(length: u32, before: u32) -> bool {
    [0, WINDOW_UPDATE, ACKNOWLEDGEMENT, WINDOW_UPDATE + ACKNOWLEDGEMENT].iter().any(|after| {
        let settings = length.checked_sub(before + ACKNOWLEDGEMENT + after);
        settings.is_some_and(|bytes| bytes % SETTING == 0 && bytes <= MOST_SETTINGS * SETTING)
    })
}

/// The records with which a connection begins, whether or not it is ever used.
#[derive(Default)]
struct Opening {
    indexes: Vec<usize>,
    is_http2: bool,
}

impl Opening {
    /// `records` are those after the handshake.
    fn of(observed: &Observed, records: &[Record]) -> Self {
        if observed.extent != Extent::Whole {
            return Self::default();
        }
        let lengths = |side: Side| -> Vec<(usize, u32)> {
            let own = records.iter().enumerate().filter(|(_, record)| record.sender == side);
            own.filter_map(|(index, record)| Some((index, observed.contents(record)?))).collect()
        };
        let (client, server) = (lengths(Side::Client), lengths(Side::Server));
        let tickets = if observed.version() == Some(TlsVersion::V1_3) { count_tickets(&server) } else { 0 };
        let mut indexes: Vec<usize> = server[..tickets].iter().map(|(index, _)| *index).collect();

        // Every HTTP/2 client acknowledges the server's settings, and no other client sends a record of that length.
        let acknowledgements = [ACKNOWLEDGEMENT, ACKNOWLEDGEMENT + WINDOW_UPDATE, ACKNOWLEDGEMENT + PADDING];
        let Some(&(acknowledged_at, length)) = client.iter().find(|(_, length)| acknowledgements.contains(length))
        else {
            return Self { indexes, is_http2: false };
        };
        let padding = if length == ACKNOWLEDGEMENT + PADDING { PADDING } else { 0 };
        indexes.extend(client_opening(&client, padding));
        let mut early = server[tickets..].iter().take_while(|(index, _)| *index < acknowledged_at);
        indexes.extend(early.find(|(_, length)| holds_settings(*length, 0)).map(|(index, _)| *index));
        Self { indexes, is_http2: true }
    }
}

/// Servers send two tickets or more of one length. A single one cannot be told from an answer.
fn count_tickets(server: &[(usize, u32)]) -> usize {
    let Some((_, first)) = server.first().filter(|(_, length)| TICKET.contains(length)) else { return 0 };
    let equal = server.iter().take_while(|(_, length)| length == first).count();
    if equal >= 2 { equal } else { 0 }
}

/// The indexes of the records that hold an HTTP/2 client's preface and settings.
fn client_opening(client: &[(usize, u32)], padding: u32) -> Vec<usize> {
    let mut indexes = Vec::new();
    let mut before = PREFACE;
    for (index, length) in client.iter().take(OPENING_RECORDS) {
        let length = length.saturating_sub(padding);
        if length == before {
            indexes.push(*index);
            before = 0;
        } else {
            indexes.extend(holds_settings(length, before).then_some(*index));
            break;
        }
    }
    indexes
}
