//! The state that is kept for a TCP socket from its dial until it has nothing more to show.
//!
//! It is kept in a hash map, by the socket's cookie. Socket storage costs an allocation for each
//! dial, and tracepoints cannot use it before Linux 5.11.

use aya_ebpf::{
    macros::map,
    maps::{Array, HashMap},
};

use crate::{
    abi::{Common, CourseState, Flow, MAX_COURSES, MAX_SOCKETS, courses, phase},
    kernel::opaque,
};

pub const DNS_PORT: u16 = 53;
const PORT_SLOTS: usize = 1 << 13;

#[repr(C)]
#[derive(Default)]
pub struct SocketState {
    pub common: Common,
    pub flow: Flow,
    /// The turn's first 16 bytes, held here until they show whether it may be copied.
    /// Twice that size, so that any append is in bounds for the verifier.
    pub prefix: [u64; 4],
    /// The sequence number at which the client's turn starts.
    pub request_start: u32,
    /// The sequence number after the last byte that the client has sent.
    pub sent_end: u32,
    /// The peer's sequence number at which the reply to the turn starts.
    pub reply_start: u32,
    pub prefix_length: u32,
    pub turn_number: u16,
    pub previous_turn: u8,
    /// How many SYNs have left, counted up to 2.
    pub syns: u8,
    /// Whether bytes were copied, in which case the end of the connection is reported.
    pub copied: bool,
    /// There was no room to follow its course.
    pub is_course_lost: bool,
    /// The verifier wants every byte of a map's value written.
    pub padding: [u8; 18],
}

impl SocketState {
    /// A course takes the place of the turns, since a second map would double the memory.
    #[inline(always)]
    pub fn as_course(&mut self) -> &mut CourseState {
        // SAFETY: both have the same size and alignment, and any bytes are a valid course.
        unsafe { &mut *core::ptr::from_mut(self).cast() }
    }
}

#[map]
static SOCKETS: HashMap<u64, SocketState> = HashMap::with_max_entries(MAX_SOCKETS, 0);

#[map]
static COURSES: Array<u32> = Array::with_max_entries(courses::COUNTERS, 0);

/// How many sockets with a state have each local port, modulo `PORT_SLOTS`. Reading this needs no helper call.
static mut PORTS: [u32; PORT_SLOTS] = [0; PORT_SLOTS];

#[inline(always)]
pub fn may_have_state(local_port: u32) -> bool {
    // SAFETY: the slot is in the array, and a stale count costs at most a look-up.
    unsafe { slot(local_port).read_volatile() != 0 }
}

#[inline(always)]
pub fn state_of<'a>(cookie: u64) -> Option<&'a mut SocketState> {
    // SAFETY: the map's memory outlives this program's run, and holds only valid states.
    SOCKETS.get_ptr_mut(cookie).map(|state| unsafe { &mut *state })
}

/// Returns whether there was room.
#[inline(always)]
pub fn add_state(cookie: u64, state: &SocketState) -> bool {
    let is_added = SOCKETS.insert(cookie, state, 0).is_ok();
    if is_added {
        add(slot(state.common.local_port.into()), 1);
    }
    is_added
}

#[inline(always)]
pub fn remove_state(cookie: u64, state: &SocketState) {
    // Once the state is removed, another socket may have its memory.
    let (local_port, phase) = (opaque(&state.common.local_port), opaque(&state.common.phase));
    if SOCKETS.remove(cookie).is_err() {
        return;
    }
    add(slot(local_port.into()), -1);
    if phase == phase::COURSE
        && let Some(open) = COURSES.get_ptr_mut(courses::OPEN)
    {
        add(open, -1);
    }
}

/// Counts one more course, if there is room for it.
#[inline(always)]
pub fn reserve_course() -> bool {
    let (Some(open), Some(swept)) = (COURSES.get_ptr_mut(courses::OPEN), COURSES.get(courses::SWEPT)) else {
        return false;
    };
    // SAFETY: the pointer is to the map's slot.
    if unsafe { open.read_volatile() }.wrapping_sub(*swept) >= MAX_COURSES {
        return false;
    }
    add(open, 1);
    true
}

#[inline(always)]
fn slot(local_port: u32) -> *mut u32 {
    (&raw mut PORTS).cast::<u32>().wrapping_add(local_port as usize % PORT_SLOTS)
}

#[cfg(target_arch = "bpf")]
#[inline(always)]
fn add(counter: *mut u32, change: i32) {
    use core::intrinsics::{AtomicOrdering, atomic_xadd};
    // SAFETY: the counter is in a map, and is only ever changed atomically.
    unsafe { atomic_xadd::<u32, u32, { AtomicOrdering::Relaxed }>(counter, change as u32) };
}

/// The target has no atomic types, and the host no intrinsics.
#[cfg(not(target_arch = "bpf"))]
fn add(_: *mut u32, _: i32) {
    unreachable!("the programs run only in the kernel")
}

#[inline(always)]
pub fn mapped_v4(address: u32) -> [u32; 4] {
    [0, 0, 0xffff_u32.to_be(), address]
}

const _: () = assert!(size_of::<SocketState>() == size_of::<CourseState>());
