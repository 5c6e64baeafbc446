//! Gives a line that names a store of authorities another path.

use proxytrace_core::event::TrustLine;

use super::splice::{Splice, offset};

/// `None` if the old path is not written out at the line's position, as where a variable stands for a part of it.
pub fn replace_path(text: &str, line: &TrustLine, new: &str) -> Option<Splice> {
    let written = text[offset(text, line.line, line.column)?..].trim_start_matches(['"', '\'']);
    if !written.starts_with(&line.value) {
        return None;
    }
    let start = text.len() - written.len();
    Some(Splice { range: start..start + line.value.len(), text: new.to_owned() })
}
