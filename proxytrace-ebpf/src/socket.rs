//! The mark that a TCP socket has from its dial until it has nothing more to show.
//!
//! It is kept in a hash map, by the socket's cookie. Socket storage costs an allocation for each
//! dial, and tracepoints cannot use it before Linux 5.11.

use aya_ebpf::{macros::map, maps::HashMap};

use crate::{
    abi::{Flow, MAX_MARKS},
    kernel::opaque,
};

pub const DNS_PORT: u16 = 53;
const PORT_SLOTS: usize = 1 << 13;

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
    pub local_port: u32,
    pub turn_number: u16,
    pub turn: u8,
    pub previous_turn: u8,
    pub dialling: bool,
    pub syns: u8,
    /// Whether bytes were copied, so that the reader wants to hear of the end.
    pub copied: bool,
    /// The verifier wants every byte of a map's value written.
    pub padding: [u8; 5],
}

#[map]
static MARKS: HashMap<u64, Mark> = HashMap::with_max_entries(MAX_MARKS, 0);

/// How many marked sockets have each local port, modulo its length. Reading it takes no helper.
static mut PORTS: [u32; PORT_SLOTS] = [0; PORT_SLOTS];

#[inline(always)]
pub fn may_have_mark(local_port: u32) -> bool {
    // SAFETY: the slot is in the array, and a stale count costs at most a look-up.
    unsafe { slot(local_port).read_volatile() != 0 }
}

#[inline(always)]
pub fn mark_of<'a>(cookie: u64) -> Option<&'a mut Mark> {
    // SAFETY: the map's memory outlives this program's run, and holds only valid marks.
    MARKS.get_ptr_mut(cookie).map(|mark| unsafe { &mut *mark })
}

/// Returns whether there was room.
#[inline(always)]
pub fn add_mark(cookie: u64, mark: &Mark) -> bool {
    let is_added = MARKS.insert(cookie, mark, 0).is_ok();
    if is_added {
        count(mark.local_port, 1);
    }
    is_added
}

#[inline(always)]
pub fn remove_mark(cookie: u64, mark: &Mark) {
    // Once it is removed, another socket may have its memory.
    let local_port = opaque(&mark.local_port);
    if MARKS.remove(cookie).is_ok() {
        count(local_port, -1);
    }
}

#[inline(always)]
fn slot(local_port: u32) -> *mut u32 {
    (&raw mut PORTS).cast::<u32>().wrapping_add(local_port as usize % PORT_SLOTS)
}

#[cfg(target_arch = "bpf")]
#[inline(always)]
fn count(local_port: u32, change: i32) {
    use core::intrinsics::{AtomicOrdering, atomic_xadd};
    // SAFETY: the slot is in the array, and is only ever changed atomically.
    unsafe { atomic_xadd::<u32, u32, { AtomicOrdering::Relaxed }>(slot(local_port), change as u32) };
}

/// The target has no atomic types, and the host no intrinsics.
#[cfg(not(target_arch = "bpf"))]
fn count(_: u32, _: i32) {
    unreachable!("the programs run only in the kernel")
}

#[inline(always)]
pub fn mapped_v4(address: u32) -> [u32; 4] {
    [0, 0, 0xffff_u32.to_be(), address]
}

const _: () = assert!(size_of::<Mark>() == crate::abi::MARK_BYTES);
const _: () = assert!(core::mem::offset_of!(Mark, dialling) == crate::abi::MARK_DIALLING);
