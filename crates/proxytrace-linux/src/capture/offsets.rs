//! What the programs must know of the running kernel's structs.

use super::{abi::Offsets, btf::Layout};

/// Fails with the member that this kernel lacks.
pub fn resolve(layout: &Layout) -> Result<Offsets, String> {
    Offsets::resolve(|paths| {
        // Without IPv6 the `fib6` structs are absent, and the program that reads them is not attached.
        let fallback = if paths.starts_with("fib6") { Some(0) } else { None };
        paths.split('|').find_map(|path| layout.offset(path)).or(fallback).ok_or_else(|| paths.to_owned())
    })
}

/// The tracepoint had other arguments before there was a `fib6_result`.
pub fn has_ipv6_routes(layout: &Layout) -> bool {
    layout.has_tracepoint("fib6_table_lookup") && layout.offset("fib6_result.fib6_flags").is_some()
}

/// Whether a socket has one word for its cgroup and its `net_cls` class, as before Linux 5.15.
pub fn class_displaces_cgroup(layout: &Layout) -> bool {
    layout.offset("sock_cgroup_data.val").is_some()
}
