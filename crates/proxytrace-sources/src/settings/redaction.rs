//! Recognises a value that a person or a collector blanked out before a bundle was shared.

use proxytrace_core::proxy::{
    Purpose,
    login::{MASK, after_login},
    value::{HIDDEN_PIECE, hide_entries, is_redacted},
};

use super::found::RawAssignment;

/// The same assignment, in which what was blanked out is unknown. A blanked login changes no route.
pub fn mark(found: RawAssignment, purpose: Purpose) -> RawAssignment {
    // A parser puts this in the place of a value that ends inside a password.
    if found.value == MASK {
        return found;
    }
    if purpose != Purpose::Exemptions {
        let address = after_login(&found.value);
        if !is_redacted(address) {
            return found;
        }
        return RawAssignment { value: HIDDEN_PIECE.to_owned(), uncertain: true, ..found };
    }
    if !is_redacted(&found.value) {
        return found;
    }
    RawAssignment { value: hide_entries(&found.value, is_redacted), uncertain: true, ..found }
}
