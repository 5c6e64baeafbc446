//! The kernel programs. They copy bytes, judge nothing and always let traffic pass.
#![cfg_attr(target_arch = "bpf", no_std, no_main, feature(core_intrinsics), allow(internal_features))]

#[path = "../../crates/proxytrace-linux/src/capture/abi.rs"]
#[allow(dead_code, reason = "the loader uses the rest")]
mod abi;
mod cgroup;
mod connect;
mod course;
mod dns;
mod environment;
mod exec;
mod exit;
mod headers;
mod kernel;
mod packet;
mod process;
mod ring;
mod route;
mod socket;
mod state;
mod stream;

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";

#[cfg(target_arch = "bpf")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

/// Lets `cargo check --workspace` cover this crate on the host.
#[cfg(not(target_arch = "bpf"))]
fn main() {}
