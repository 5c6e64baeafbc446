//! Turns the kernel's state of a course into what [`proxytrace_core::wire::course`] reads.

use proxytrace_core::{
    event::{Ending, Micros},
    wire::course::{Content, Extent, Observed, Record, Side},
};

use crate::capture::{
    abi::{CourseState, RecordSummary, SUMMARIES, TICK_BITS, content, side, turn},
    record::CourseEnd,
};

const RECORD_HEADER: u32 = 5;
/// Under TLS 1.2 an encrypted alert is no longer than this, and no request is as short.
const LONGEST_ALERT: u32 = 26;

/// The cipher and the duration are left for the caller.
pub fn observe(end: &CourseEnd) -> Observed {
    let state = &end.state;
    let [client, server] = state.sides;
    let now = (end.time >> TICK_BITS) as u32;
    let mut observed = Observed {
        records: records(state),
        extent: extent(state),
        carries_tls: state.common.turn != turn::TUNNEL_DATA,
        client_alert: (client.has_alert != 0).then_some(client.alert),
        server_alert: (server.has_alert != 0).then_some(server.alert),
        sent: client.bytes,
        received: server.bytes,
        silence: micros(distance(state.last_bytes, now)),
        pause: micros(state.pause),
        records_since_pause: state.since_pause.into(),
        ending: end.ending,
        is_mid_record: server.is_framed != 0 && (server.remaining > 0 || server.header_length > 0),
        ..Observed::default()
    };
    let Some(queues) = end.queues else { return observed };

    // A FIN takes a sequence number too.
    let arrived = queues.arrived.wrapping_sub((end.ending == Ending::Closed).into());
    observed.unread = distance(queues.read, arrived);
    // Later bytes have overtaken some that never came. Any may still be on their way when the client closes.
    observed.is_mid_record |= distance(arrived, server.end) > 0 && server.is_framed == 0 && observed.carries_tls;

    let unsent = distance(client.end, queues.written);
    if end.ending == Ending::ByClient && unsent > RECORD_HEADER {
        observed.records.push(unsent_record(unsent - RECORD_HEADER));
        observed.records_since_pause += 1;
    }
    observed
}

/// What a client wrote just before it closed may not have left yet. It is taken for one record.
fn unsent_record(length: u32) -> Record {
    let content = if length <= LONGEST_ALERT { Content::Alert } else { Content::Data };
    Record { sender: Side::Client, content, length }
}

fn records(state: &CourseState) -> Vec<Record> {
    let (newer, older) = state.summaries.split_at(usize::from(state.count) % SUMMARIES);
    let summaries = older.iter().chain(newer).filter(|summary| **summary != RecordSummary::default());
    summaries.copied().map(record).collect()
}

fn record(summary: RecordSummary) -> Record {
    Record {
        sender: if summary.side() == side::CLIENT { Side::Client } else { Side::Server },
        content: match summary.content() {
            content::ALERT => Content::Alert,
            content::HANDSHAKE => Content::Handshake,
            content::DATA => Content::Data,
            _ => Content::Unframed,
        },
        length: summary.length(),
    }
}

fn extent(state: &CourseState) -> Extent {
    let [client, server] = state.sides;
    if client.count.wrapping_add(server.count) != state.count {
        return Extent::Flawed;
    }
    if state.summaries.contains(&RecordSummary::default()) { Extent::Whole } else { Extent::Latest }
}

/// How far `to` lies ahead of `from`, of two numbers that wrap around. It is 0 if it lies behind.
fn distance(from: u32, to: u32) -> u32 {
    u32::try_from(to.wrapping_sub(from).cast_signed()).unwrap_or(0)
}

fn micros(ticks: u32) -> Micros {
    (u64::from(ticks) << TICK_BITS) / 1000
}
