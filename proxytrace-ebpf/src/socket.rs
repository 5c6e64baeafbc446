//! The mark that a TCP socket has from its dial until it has nothing more to show.
//!
//! It is kept in a hash map, by the socket's cookie. Socket storage costs an allocation for each
//! dial, and tracepoints cannot use it before Linux 5.11.

use aya_ebpf::{macros::map, maps::HashMap};

use crate::abi::{Flow, MAX_MARKS};

pub const TCP: u8 = 6;
pub const UDP: u8 = 17;
pub const DNS_PORT: u16 = 53;

#[repr(C)]
#[derive(Default)]
pub struct Mark {
    pub flow: Flow,
    /// The turn's first 16 bytes, held here until they show whether it may be copied.
    /// Twice that size, so that any append is in bounds for the verifier.
    pub prefix: [u64; 4],
    /// The sequence number at which the client's turn starts.
    pub request_start: u32,
    pub sent_end: u32,
    pub reply_start: u32,
    pub request_limit: u32,
    pub reply_limit: u32,
    pub prefix_length: u32,
    pub turn_number: u16,
    pub turn: u8,
    pub previous_turn: u8,
    pub dialling: bool,
    pub syns: u8,
    /// Whether bytes were copied, so that the reader wants to hear of the end.
    pub copied: bool,
    pub padding: u8,
}

#[map]
static MARKS: HashMap<u64, Mark> = HashMap::with_max_entries(MAX_MARKS, 0);

#[inline(always)]
pub fn mark_of<'a>(cookie: u64) -> Option<&'a mut Mark> {
    // SAFETY: the map's memory outlives this program's run, and holds only valid marks.
    MARKS.get_ptr_mut(cookie).map(|mark| unsafe { &mut *mark })
}

/// Returns whether there was room.
#[inline(always)]
pub fn add_mark(cookie: u64, mark: &Mark) -> bool {
    MARKS.insert(cookie, mark, 0).is_ok()
}

#[inline(always)]
pub fn remove_mark(cookie: u64) {
    let _ = MARKS.remove(cookie);
}

#[inline(always)]
pub fn mapped_v4(address: u32) -> [u32; 4] {
    [0, 0, 0xffff_u32.to_be(), address]
}
