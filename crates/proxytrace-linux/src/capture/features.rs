//! Asks the kernel for each feature that the programs use. Vendors backport, so its version says little.

use std::fs;

use aya::{
    maps::MapType,
    programs::ProgramType,
    sys::{BpfHelper, is_helper_supported, is_map_supported},
};

use super::{
    btf::{BTF, Layout},
    link,
    memlock::RaisedLimit,
    offsets,
};

pub const WITHOUT_IPV6_ROUTES: &str = "IPv6 dials that fail for lack of a route are not seen";
const HELPERS: [BpfHelper; 4] = [
    BpfHelper::BPF_FUNC_get_current_task,
    BpfHelper::BPF_FUNC_probe_read_kernel,
    BpfHelper::BPF_FUNC_probe_read_user_str,
    BpfHelper::BPF_FUNC_ringbuf_reserve,
];
const TRACEPOINTS: [&str; 4] = ["sched_process_exec", "sched_process_exit", "inet_sock_set_state", "fib_table_lookup"];

/// One feature of the kernel.
pub struct KernelFeature {
    pub name: &'static str,
    pub what: String,
    pub is_met: bool,
    /// What is lost without it, if tracing goes on.
    pub loss: Option<&'static str>,
}

/// From Linux 5.11. It only makes a dial cheaper.
pub(super) fn has_typed_task() -> bool {
    is_helper_supported(ProgramType::SockOps, BpfHelper::BPF_FUNC_get_current_task_btf).unwrap_or(false)
}

/// Checks each feature. This needs the privilege to load programs, and the kernel's BTF.
pub fn all() -> Vec<KernelFeature> {
    let _limit = RaisedLimit::new();
    let bytes = fs::read(BTF).unwrap_or_default();
    let layout = Layout::parse(&bytes).unwrap_or_default();
    let need = |name, what: &str, is_met| KernelFeature { name, what: what.to_owned(), is_met, loss: None };
    let has_map = |kind| is_map_supported(kind).unwrap_or(false);
    let has_helpers = |kind| HELPERS.iter().all(|helper| is_helper_supported(kind, *helper).unwrap_or(false));
    let has_functions = aya::features().btf().is_some_and(|btf| btf.btf_func_global());

    let mut features = vec![
        need("ring buffer", "BPF ring buffers, from Linux 5.8", has_map(MapType::RingBuf)),
        need("storage", "BPF storage for sockets, from Linux 5.2", has_map(MapType::SkStorage)),
        need(
            "helpers",
            "memory reads in socket programs, from Linux 5.8",
            has_helpers(ProgramType::SockOps) && has_helpers(ProgramType::CgroupSkb),
        ),
        need("functions", "global BPF functions, from Linux 5.6", has_functions),
        need("links", "BPF links to cgroups, from Linux 5.7", link::is_supported()),
    ];
    for name in TRACEPOINTS {
        features.push(need("tracepoint", &format!("a typed {name}, from Linux 5.5"), layout.has_tracepoint(name)));
    }
    features.push(match offsets::resolve(&layout) {
        Ok(_) => need("structs", "every member that is read", true),
        Err(path) => need("structs", &format!("the member {path}"), false),
    });
    let routes = need("tracepoint", "a typed fib6_table_lookup", offsets::has_ipv6_routes(&layout));
    features.push(KernelFeature { loss: Some(WITHOUT_IPV6_ROUTES), ..routes });
    features
}
