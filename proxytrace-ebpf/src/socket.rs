//! The mark that a watched socket carries.

use core::{ffi::c_void, ptr};

use aya_ebpf::{
    bindings::BPF_SK_STORAGE_GET_F_CREATE, btf_maps::SkStorage, helpers::generated::bpf_sk_storage_get, macros::btf_map,
};

use crate::abi::Flow;

pub const TCP: u8 = 6;
pub const UDP: u8 = 17;
pub const DNS_PORT: u16 = 53;

#[repr(C)]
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
    /// Whether bytes were copied, so that the reader wants to hear of the close.
    pub copied: bool,
    pub dials: u8,
}

#[btf_map]
static MARKS: SkStorage<Mark> = SkStorage::new();

#[inline(always)]
pub fn mark_of<'a>(socket: *mut c_void) -> Option<&'a mut Mark> {
    storage(socket, 0)
}

#[inline(always)]
pub fn add_mark<'a>(socket: *mut c_void) -> Option<&'a mut Mark> {
    storage(socket, BPF_SK_STORAGE_GET_F_CREATE.into())
}

#[inline(always)]
fn storage<'a>(socket: *mut c_void, flags: u64) -> Option<&'a mut Mark> {
    let map = (&raw const MARKS).cast_mut().cast();
    // SAFETY: the verifier checks that this is a socket; new storage is zeroed, a valid `Mark`.
    unsafe { bpf_sk_storage_get(map, socket, ptr::null_mut(), flags).cast::<Mark>().as_mut() }
}

#[inline(always)]
pub fn mapped_v4(address: u32) -> [u32; 4] {
    [0, 0, 0xffff_u32.to_be(), address]
}
