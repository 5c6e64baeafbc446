//! Reads of kernel memory at offsets that the loader looked up.

use core::mem::MaybeUninit;

use aya_ebpf::helpers::generated::{bpf_probe_read_kernel, bpf_probe_read_kernel_str};

use crate::abi::{Offsets, Settings};

#[unsafe(no_mangle)]
pub static OFFSETS: Offsets = Offsets::ZERO;

#[unsafe(no_mangle)]
pub static SETTINGS: Settings = Settings::ZERO;

/// One field of [`SETTINGS`]. The verifier knows its value, and drops the code that it rules out.
macro_rules! setting {
    ($field:ident) => {
        $crate::kernel::opaque(&$crate::kernel::SETTINGS.$field)
    };
}
pub(crate) use setting;

/// One field of [`OFFSETS`], hidden from constant folding.
macro_rules! offset {
    ($field:ident) => {
        u64::from($crate::kernel::opaque(&$crate::kernel::OFFSETS.$field))
    };
}
pub(crate) use offset;

/// Reads a value so that the optimiser can neither predict it nor merge the load with another.
#[inline(always)]
pub fn opaque<T: Copy>(value: &T) -> T {
    // SAFETY: a reference is valid and aligned.
    unsafe { core::ptr::read_volatile(value) }
}

/// The integers at `address`, or zero where it cannot be read.
#[inline(always)]
pub fn read<T: Copy>(address: u64) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    read_into(&mut value, address);
    // SAFETY: the helper has filled it, with zeroes if it failed.
    unsafe { value.assume_init() }
}

#[inline(always)]
pub fn read_into<T>(value: &mut T, address: u64) {
    // SAFETY: the helper checks the source, and writes exactly the size of `value`.
    unsafe { bpf_probe_read_kernel((&raw mut *value).cast(), size_of::<T>() as u32, address as _) };
}

#[inline(always)]
pub fn read_text<const N: usize>(text: &mut [u8; N], address: u64) {
    // SAFETY: the helper checks the source, and writes at most N bytes.
    unsafe { bpf_probe_read_kernel_str(text.as_mut_ptr().cast(), N as u32, address as _) };
}

/// A member of a struct whose type the verifier knows. This needs no helper call.
#[inline(always)]
pub fn member<T: Copy>(typed: *const u8, offset: u64) -> T {
    // SAFETY: the verifier knows the offset, and checks that such a member lies there.
    unsafe { typed.add(offset as usize).cast::<T>().read_volatile() }
}

/// A tracepoint's pointer as a plain number: the verifier allows no free arithmetic on a pointer.
#[inline(always)]
pub fn untyped(pointer: u64) -> u64 {
    read(&raw const pointer as u64)
}
