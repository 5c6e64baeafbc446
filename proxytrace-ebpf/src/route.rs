//! `fib_table_lookup` and `fib6_table_lookup`: dials that fail before `sockops` runs.
//!
//! Under policy routing a miss may be followed by a hit, so the loader holds each for a moment.

use aya_ebpf::{macros::btf_tracepoint, programs::BtfTracePointContext};

use crate::{
    abi::{Flow, kind},
    cgroup::in_scope,
    headers::{TCP, UDP},
    kernel::{offset, read, untyped},
    process, ring,
    socket::{DNS_PORT, mapped_v4},
};

/// Every dial that leaves the node tries this table first, and misses.
const LOCAL_TABLE: u32 = 255;
const TCP_CLOSE: u8 = 7;
const RTF_REJECT: u32 = 0x200;

#[btf_tracepoint(function = "fib_table_lookup")]
pub fn on_route4(context: BtfTracePointContext) -> u32 {
    let (table, error): (u32, i32) = (context.arg(0), context.arg(3));
    if error == 0 || table == LOCAL_TABLE || !in_scope() {
        return 0;
    }
    // Only in connect() is the key part of a socket. Any other look-up is not this task's dial.
    let key = untyped(context.arg(1));
    let sk = key - offset!(inet_flow);
    let socket: u64 = read(sk + offset!(sock_socket));
    let owns_key = read::<u64>(socket + offset!(socket_sock)) == sk;
    if owns_key && read::<u8>(sk + offset!(sock_state)) == TCP_CLOSE {
        let address = mapped_v4(read(key + offset!(flow4_address)));
        record_miss(key, address, read(key + offset!(flow4_port)));
    }
    0
}

#[btf_tracepoint(function = "fib6_table_lookup")]
pub fn on_route6(context: BtfTracePointContext) -> u32 {
    if !in_scope() {
        return 0;
    }
    let [result, table, key] = [untyped(context.arg(1)), untyped(context.arg(2)), untyped(context.arg(3))];
    let missed = read::<u32>(result + offset!(fib6_result_flags)) & RTF_REJECT != 0;
    if !missed || read::<u32>(table + offset!(fib6_table_id)) == LOCAL_TABLE {
        return 0;
    }
    // The key is on the stack here. A TCP dial is the look-up that has no source port yet.
    let is_tcp = read::<u8>(key + offset!(flow_protocol)) == TCP;
    if is_tcp && read::<u16>(key + offset!(flow6_source_port)) == 0 {
        record_miss(key, read(key + offset!(flow6_address)), read(key + offset!(flow6_port)));
    }
    0
}

#[inline(always)]
fn record_miss(key: u64, address: [u32; 4], port: u16) {
    let (protocol, port) = (read::<u8>(key + offset!(flow_protocol)), u16::from_be(port));
    if !(protocol == TCP && port != 0 || protocol == UDP && port == DNS_PORT) {
        return;
    }
    let Some(task) = process::current() else { return };
    let mut flow = Flow { address, port: port.into(), ..Flow::default() };
    process::identify(task, &mut flow);
    ring::write_flow(ring::head(kind::ROUTE_MISS, (protocol == UDP).into(), 0), &flow);
}
