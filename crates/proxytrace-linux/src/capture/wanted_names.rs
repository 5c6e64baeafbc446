//! The names of the variables that the kernel may hand over.

use proxytrace_core::{proxy::KEPT_VARIABLES, trust};

use super::abi::{MAX_WANTED_NAMES, VariableName};

const CASE_BIT: u8 = 0x20;

const _: () = assert!(KEPT_VARIABLES.len() + trust::VARIABLES.len() <= MAX_WANTED_NAMES);

#[derive(Clone, Copy, PartialEq)]
enum Case {
    Any,
    Exact,
}

pub fn all() -> [VariableName; MAX_WANTED_NAMES] {
    let for_proxies = KEPT_VARIABLES.iter().map(|(name, _)| pattern(name, Case::Any));
    let for_trust = trust::VARIABLES.iter().map(|name| pattern(name, Case::Exact));
    let mut names = for_proxies.chain(for_trust);
    std::array::from_fn(|_| names.next().unwrap_or(VariableName::END))
}

fn pattern(name: &str, case: Case) -> VariableName {
    let mut mask = [0_u8; 32];
    let mut masked = [0_u8; 32];
    for (index, byte) in name.bytes().chain([b'=']).enumerate() {
        mask[index] = if case == Case::Any && byte.is_ascii_alphabetic() { !CASE_BIT } else { u8::MAX };
        masked[index] = byte & mask[index];
    }
    VariableName { mask: zerocopy::transmute!(mask), masked: zerocopy::transmute!(masked) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_leaves_room_for_the_nul_that_ends_the_kernels_copy() {
        assert!(all().iter().all(|name| name.mask[3].to_ne_bytes()[7] == 0));
    }
}
