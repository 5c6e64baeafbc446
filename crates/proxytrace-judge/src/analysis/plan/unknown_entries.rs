//! Decides whether a list whose value is partly unknown can be rewritten without losing its unknown entries.

use proxytrace_core::{
    event::Syntax,
    proxy::value::{self, Piece, Value},
};

use crate::analysis::actors::{Actor, ActorLine};

/// The line's unknown entries, which a new value must keep. `None` if the line cannot be rewritten.
pub fn to_write_back<'a>(actor: &Actor, line: &ActorLine<'a>) -> Option<Vec<&'a str>> {
    let assignment = line.assignment;
    match assignment.value() {
        Value::Known(_) => Some(Vec::new()),
        // A process that has this exact value shows that the line took effect.
        Value::Conditional(_) if actor.is_running() && actor.variables.iter().any(|own| line.gives(own)) => {
            Some(Vec::new())
        }
        Value::Conditional(_) => None,
        Value::Partial(_) | Value::Unknown => {
            let unknown = value::split_entries(assignment.variable.value()).unknown;
            let can_rewrite =
                !unknown.is_empty() && unknown.iter().all(|entry| is_safe_to_write(entry, assignment.syntax));
            if can_rewrite { Some(unknown) } else { None }
        }
    }
}

fn between<'a>(text: &'a str, opening: &str, closing: char) -> Option<&'a str> {
    text.strip_prefix(opening)?.strip_suffix(closing)
}

/// Whether the entry is complete, and can do nothing but name a host when its reader expands it.
/// The entry is not trusted, because a trace may be forged.
fn is_safe_to_write(entry: &str, syntax: Syntax) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    value::pieces(entry).into_iter().all(|piece| match (piece, syntax) {
        (Piece::Known(text), _) => text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:/".contains(c)),
        (Piece::Unknown(piece), Syntax::Shell) => {
            between(piece, "${", '}').is_some_and(is_name)
                || between(piece, "$(", ')').is_some_and(value::is_harmless_command)
        }
        (Piece::Unknown(piece), Syntax::Manifest) => between(piece, "$(", ')').is_some_and(is_name),
        (Piece::Unknown(piece), Syntax::Unit | Syntax::Manager) => piece.len() == 2 && piece.starts_with('%'),
        (Piece::Unknown(_), _) => false,
    })
}
