//! Follows a tunnel or a TLS connection to its end: how many bytes pass and when, and the headers of TLS's records.
//!
//! Only the two hellos are copied, and under TLS 1.2 the start of the server's certificate.

use aya_ebpf::{
    helpers::generated::{bpf_ktime_get_ns, bpf_skb_load_bytes},
    programs::SkBuffContext,
};

use crate::{
    abi::{
        CourseRecord, CourseState, Flow, LEAST_PAUSE, Queues, REPLY_BYTES, RecordSummary, SUMMARIES, SideState,
        TICK_BITS, content, kind, lost, phase, side, turn,
    },
    headers::{Segment, load},
    kernel::{offset, opaque, read},
    ring,
    socket::{self, SocketState},
};

const TLS_CHANGE_CIPHER_SPEC: u8 = 0x14;
const TLS_ALERT: u8 = 0x15;
pub const TLS_HANDSHAKE: u8 = 0x16;
const TLS_APPLICATION_DATA: u8 = 0x17;
const TLS_MAJOR_VERSION: u8 = 3;
const HEADER: u32 = 5;
const MAX_RECORD: u32 = (1 << 14) + 2048;
const CLEAR_ALERT: u32 = 2;
const RECORDS_PER_PACKET: u32 = 16;

/// Turns the state into a course, if the client has just begun TLS or used its tunnel.
#[inline(always)]
pub fn begin_if_due(state: &mut SocketState) {
    let turn = state.common.turn;
    if !matches!(turn, turn::TLS_HELLO | turn::TUNNEL_HELLO | turn::TUNNEL_DATA) || state.is_course_lost {
        return;
    }
    if socket::reserve_course() {
        return begin(state);
    }
    ring::count_lost(lost::COURSES);
    state.is_course_lost = true;
    // Whether a direct hello is answered can still be seen.
    if turn != turn::TLS_HELLO {
        state.common.turn = turn::IGNORED;
    }
}

#[inline(always)]
fn begin(state: &mut SocketState) {
    let (id, header) = (opaque(&state.flow.id), opaque(&state.prefix[0]));
    let (sent_end, reply_start) = (opaque(&state.sent_end), opaque(&state.reply_start));
    let sent = sent_end.wrapping_sub(opaque(&state.request_start));

    let course = state.as_course();
    course.id = id;
    course.summaries = [RecordSummary::default(); SUMMARIES];
    (course.last_bytes, course.pause, course.since_pause, course.count) = (now(), 0, 0, 0);
    course.sides[0] = SideState { bytes: sent.into(), end: sent_end, ..SideState::default() };
    course.sides[1] = SideState { end: reply_start, ..SideState::default() };
    match parse_header(header) {
        Some((content, length)) if carries_tls(course) => {
            add_summary::<{ side::CLIENT }>(course, content, length);
            course.sides[0].remaining = (HEADER + length).saturating_sub(sent) as u16;
            course.sides[0].is_framed = 1;
        }
        _ => add_summary::<{ side::CLIENT }>(course, content::UNFRAMED, sent),
    }
    course.common.phase = phase::COURSE;
}

#[inline(always)]
pub fn sent(packet: &SkBuffContext, course: &mut CourseState, segment: &Segment) {
    let is_new = segment.sequence == course.sides[0].end;
    if is_new && course.sides[1].bytes != 0 {
        // The client answers the server, so both hellos have passed.
        (course.common.request_limit, course.common.reply_limit) = (0, 0);
    }
    copy_hello::<{ side::CLIENT }>(packet, course, segment, course.common.request_limit);
    add_segment::<{ side::CLIENT }>(packet, course, segment);
}

#[inline(always)]
pub fn received(packet: &SkBuffContext, course: &mut CourseState, segment: &Segment) {
    let is_first = offset_of(&course.sides[1], segment) == 0 && course.sides[1].bytes <= u64::from(u16::MAX);
    if is_first && carries_tls(course) && load(packet, segment.start) == Some(TLS_HANDSHAKE) {
        course.common.reply_limit = REPLY_BYTES as u16;
    }
    copy_hello::<{ side::SERVER }>(packet, course, segment, course.common.reply_limit);
    add_segment::<{ side::SERVER }>(packet, course, segment);
}

/// `how` is a [`crate::abi::closed`].
#[inline(always)]
pub fn report_end(sk: u64, course: &CourseState, how: u8) {
    ring::write(lost::COURSES, |record: &mut CourseRecord| {
        record.head = ring::head(kind::COURSE, how, 0);
        record.state = *course;
        record.queues = Queues {
            written: read(sk + offset!(tcp_written)),
            arrived: read(sk + offset!(tcp_arrived)),
            read: read(sk + offset!(tcp_read)),
            padding: 0,
        };
        true
    });
}

#[inline(always)]
fn carries_tls(course: &CourseState) -> bool {
    course.common.turn != turn::TUNNEL_DATA
}

#[inline(always)]
fn now() -> u32 {
    // SAFETY: the helper takes no arguments.
    (unsafe { bpf_ktime_get_ns() } >> TICK_BITS) as u32
}

/// Where the segment starts, counted from the side's first byte.
#[inline(always)]
fn offset_of(side: &SideState, segment: &Segment) -> u64 {
    side.bytes.wrapping_add_signed((segment.sequence.wrapping_sub(side.end) as i32).into())
}

#[inline(always)]
fn copy_hello<const SIDE: u8>(packet: &SkBuffContext, course: &CourseState, segment: &Segment, limit: u16) {
    let offset = offset_of(&course.sides[SIDE as usize], segment);
    if offset >= limit.into() {
        return;
    }
    let length = segment.length.min(u32::from(limit) - offset as u32);
    let flow = Flow { id: course.id, ..Flow::default() };
    ring::write_packet(packet, &ring::head(kind::HELLO, SIDE, offset as u32), &flow, segment.start, length);
}

#[inline(always)]
fn add_segment<const SIDE: u8>(packet: &SkBuffContext, course: &mut CourseState, segment: &Segment) {
    let side = &mut course.sides[SIDE as usize];
    let end = segment.sequence.wrapping_add(segment.length);
    let new = end.wrapping_sub(side.end);
    if new as i32 <= 0 {
        return;
    }
    side.end = end;
    side.bytes += u64::from(new);
    if new > segment.length {
        // A packet was lost or overtaken, and with it the place of the next record.
        side.is_framed = 0;
    }
    note_time(course);

    let length = new.min(segment.length);
    let start = segment.start + segment.length - length;
    if !carries_tls(course) || !add_records::<SIDE>(packet, course, start, length) {
        course.sides[SIDE as usize].is_framed = 0;
        add_summary::<SIDE>(course, content::UNFRAMED, new);
    }
}

#[inline(always)]
fn note_time(course: &mut CourseState) {
    let now = now();
    let silence = now.wrapping_sub(course.last_bytes);
    // The other side may have noted a later time meanwhile.
    if silence as i32 >= LEAST_PAUSE as i32 {
        (course.pause, course.since_pause) = (silence, 0);
    }
    course.last_bytes = now;
}

/// Sums up each record that starts in these bytes. Returns whether they were all in records.
///
/// Where the place of the next record is not known, a packet is tried as the start of one.
#[inline(always)]
fn add_records<const SIDE: u8>(packet: &SkBuffContext, course: &mut CourseState, start: u32, length: u32) -> bool {
    let side = &mut course.sides[SIDE as usize];
    if side.is_framed == 0 {
        (side.is_framed, side.remaining, side.header, side.header_length) = (1, 0, 0, 0);
    }
    let end = start + length;
    let mut left = length;
    for _ in 0..RECORDS_PER_PACKET {
        let side = &mut course.sides[SIDE as usize];
        let remaining = u32::from(opaque(&side.remaining));
        if remaining >= left {
            side.remaining = (remaining - left) as u16;
            return true;
        }
        left -= remaining;
        side.remaining = 0;

        let carried = u32::from(opaque(&side.header_length)) & 7;
        let header = u64::from(side.header) | first_bytes(packet, end - left, left) << (carried * 8);
        if carried + left < HEADER {
            (side.header, side.header_length) = (header as u32, (carried + left) as u8);
            return true;
        }
        left = opaque(&(left + carried - HEADER));
        (side.header, side.header_length) = (0, 0);

        let Some((content, length)) = parse_header(header) else { return false };
        side.remaining = length as u16;
        if content == content::ALERT && length == CLEAR_ALERT && left >= CLEAR_ALERT && side.has_alert == 0 {
            let [.., _level, description, _] = header.to_le_bytes();
            (side.alert, side.has_alert) = (description, 1);
        }
        add_summary::<SIDE>(course, content, length);
    }
    false
}

/// Up to eight of the `length` bytes at `start`, with the first in the lowest bits.
#[inline(always)]
fn first_bytes(packet: &SkBuffContext, start: u32, length: u32) -> u64 {
    let mut bytes = 0_u64;
    let length = ring::bounded::<8>(length.min(8));
    // SAFETY: at most eight bytes are written, and the helper checks the packet's bounds.
    unsafe { bpf_skb_load_bytes(packet.skb.skb.cast(), start, (&raw mut bytes).cast(), length) };
    bytes
}

/// The [`content`] and the length of the record that starts with these bytes.
#[inline(always)]
fn parse_header(header: u64) -> Option<(u8, u32)> {
    let [kind, major, minor, high, low, ..] = header.to_le_bytes();
    let length = u32::from(u16::from_be_bytes([high, low]));
    if major != TLS_MAJOR_VERSION || minor > 4 || length > MAX_RECORD {
        return None;
    }
    match kind {
        TLS_CHANGE_CIPHER_SPEC | TLS_HANDSHAKE => Some((content::HANDSHAKE, length)),
        TLS_ALERT => Some((content::ALERT, length)),
        TLS_APPLICATION_DATA => Some((content::DATA, length)),
        _ => None,
    }
}

#[inline(always)]
fn add_summary<const SIDE: u8>(course: &mut CourseState, content: u8, length: u32) {
    let count = opaque(&course.count);
    course.count = count.wrapping_add(1);
    course.summaries[usize::from(count) % SUMMARIES] = RecordSummary::new(SIDE, content, length);
    course.since_pause = course.since_pause.saturating_add(1);
    let side = &mut course.sides[SIDE as usize];
    side.count = side.count.wrapping_add(1);
}
