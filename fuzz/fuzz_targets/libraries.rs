//! Any workload chooses the bytes of its own executable.

#![no_main]

use libfuzzer_sys::fuzz_target;
use proxytrace_core::dialect::PackageKind;
use proxytrace_sources::libraries::{go::BuildInfo, versioned_names};

fuzz_target!(|bytes: &[u8]| {
    versioned_names::find(PackageKind::Crate, bytes);
    let section = [b"\xff Go buildinf:", bytes].concat();
    let read_at = |address: u64, length: u64| Some(bytes.get(address as usize..)?.get(..length as usize)?.to_vec());
    if let Some(info) = BuildInfo::parse(&section, read_at) {
        info.main_package();
        info.libraries();
    }
});
