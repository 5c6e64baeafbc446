//! Writes records to the ring buffer. Bytes are read straight into a reservation: a shared scratch
//! buffer could be overwritten by another task between the read and the write.

use aya_ebpf::{
    helpers::generated::{bpf_ktime_get_ns, bpf_skb_load_bytes},
    macros::map,
    maps::{PerCpuArray, RingBuf},
    programs::SkBuffContext,
};

use crate::{
    abi::{Flow, FlowRecord, Head, RING_BYTES, kind, lost},
    kernel::opaque,
};

#[map]
static EVENTS: RingBuf = RingBuf::with_byte_size(RING_BYTES, 0);

#[map]
static LOST: PerCpuArray<u64> = PerCpuArray::with_max_entries(lost::COUNTERS, 0);

#[repr(C)]
pub struct WithBytes<T, const N: usize> {
    pub record: T,
    pub bytes: [u8; N],
}

#[inline(always)]
pub fn head(kind: u8, detail: u8, value: u32) -> Head {
    // SAFETY: the helper takes no arguments.
    let time = unsafe { bpf_ktime_get_ns() };
    Head { kind, detail, length: 0, value, time }
}

#[inline(always)]
pub fn count_lost(counter: u32) {
    if let Some(count) = LOST.get_ptr_mut(counter) {
        // SAFETY: the pointer is to this CPU's slot of the map.
        unsafe { *count += 1 };
    }
}

/// Whether bulky records should give way to dials.
#[inline(always)]
pub fn is_crowded() -> bool {
    const AVAILABLE_DATA: u64 = 0;
    EVENTS.query(AVAILABLE_DATA) > u64::from(RING_BYTES / 4 * 3)
}

/// Reserves a record, and submits it if `fill` returns true. `T` must be plain integers.
#[inline(always)]
pub fn write<T: 'static>(counter: u32, fill: impl FnOnce(&mut T) -> bool) -> bool {
    let Some(mut entry) = EVENTS.reserve::<T>(0) else {
        count_lost(counter);
        return false;
    };
    // SAFETY: the ring's memory is initialised, and any bytes are a valid `T`.
    if fill(unsafe { entry.assume_init_mut() }) {
        entry.submit(0);
        true
    } else {
        entry.discard(0);
        false
    }
}

#[inline(always)]
pub fn write_flow(head: Head, flow: &Flow) -> bool {
    let counter = if head.kind == kind::DIAL { lost::DIALS } else { lost::OTHER };
    write(counter, |record: &mut FlowRecord| {
        record.head = head;
        record.flow = *flow;
        true
    })
}

/// `length`, which must be in `1..=N`, in a form whose bounds Linux 6.1's verifier can follow.
#[inline(always)]
pub fn bounded<const N: usize>(length: u32) -> u32 {
    (opaque(&length.wrapping_sub(1)) & (N as u32 - 1)) + 1
}

/// Copies `length` bytes of the packet, at most 2048, in the smallest record that holds them.
#[inline(never)]
pub fn write_packet(packet: &SkBuffContext, head: &Head, flow: &Flow, start: u32, length: u32) {
    match length {
        0 => {}
        1..=16 => write_sized::<16>(packet, head, flow, start, length),
        17..=512 => write_sized::<512>(packet, head, flow, start, length),
        513..=1024 => write_sized::<1024>(packet, head, flow, start, length),
        _ => write_sized::<2048>(packet, head, flow, start, length.min(2048)),
    }
}

#[inline(always)]
fn write_sized<const N: usize>(packet: &SkBuffContext, head: &Head, flow: &Flow, start: u32, length: u32) {
    write(lost::OTHER, |out: &mut WithBytes<FlowRecord, N>| {
        out.record.head = *head;
        out.record.head.length = length as u16;
        out.record.flow = *flow;
        let (skb, bytes) = (packet.skb.skb.cast(), out.bytes.as_mut_ptr().cast());
        // SAFETY: at most N bytes are written, and the helper checks the packet's bounds.
        unsafe { bpf_skb_load_bytes(skb, start, bytes, bounded::<N>(length)) == 0 }
    });
}
