//! A value in a file, of which pieces may be known only to the running shell, kubelet or systemd.

/// Stands for a piece whose text is not kept, because it may hold a secret.
pub const HIDDEN_PIECE: &str = "$(…)";

/// What a person or a collector writes over a value, in lower case.
const REDACTIONS: [&str; 9] =
    ["***", "xxxx", "x.x.x", "redacted", "<hidden>", "<removed>", "<masked>", "[removed]", "[masked]"];

/// Whether some of the text was blanked out before it was shared.
pub fn is_redacted(text: &str) -> bool {
    let lower = text.to_ascii_lowercase();
    REDACTIONS.iter().any(|redaction| lower.contains(redaction))
}

/// How much is known of the value that a line gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Known(&'a str),
    /// Known pieces around unknown ones.
    Partial(Vec<Piece<'a>>),
    /// The text is known, but not whether the line takes effect.
    Conditional(&'a str),
    /// The whole value comes from a command, or from something else that no file shows.
    Unknown,
}

/// A part of a [`Value::Partial`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Piece<'a> {
    Known(&'a str),
    /// A piece such as `$(hostname -i)`, `${IP}`, `%H` or [`HIDDEN_PIECE`].
    Unknown(&'a str),
}

impl<'a> Value<'a> {
    /// Reads the value of a line that is marked as uncertain.
    pub(crate) fn of_uncertain(text: &'a str) -> Self {
        let pieces = pieces(text);
        let known = pieces.iter().filter(|piece| matches!(piece, Piece::Known(_))).count();
        if known == 0 {
            return Self::Unknown;
        }
        if known == pieces.len() { Self::Conditional(text) } else { Self::Partial(pieces) }
    }

    /// Whether the line certainly takes effect, with a value that is at least partly known.
    pub fn takes_effect(&self) -> bool {
        matches!(self, Self::Known(_) | Self::Partial(_))
    }

    /// Whether the whole text is known, so that writing over it loses nothing.
    pub fn is_literal(&self) -> bool {
        matches!(self, Self::Known(_) | Self::Conditional(_))
    }

    /// Whether this value could expand to `actual`, which a process has.
    pub fn may_give(&self, actual: &str) -> bool {
        let pieces = match self {
            Self::Known(text) | Self::Conditional(text) => return *text == actual,
            Self::Unknown => return true,
            Self::Partial(pieces) => pieces,
        };
        let mut rest = actual;
        for piece in pieces {
            let Piece::Known(known) = piece else { continue };
            let Some((_, after)) = rest.split_once(known) else { return false };
            rest = after;
        }
        true
    }
}

/// Splits the value of an uncertain line at its unknown pieces.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(['$', '%']) {
        let (known, tail) = rest.split_at(start);
        let (unknown, after) = tail.split_at(unknown_length(tail));
        if !known.is_empty() {
            pieces.push(Piece::Known(known));
        }
        pieces.push(Piece::Unknown(unknown));
        rest = after;
    }
    if !rest.is_empty() {
        pieces.push(Piece::Known(rest));
    }
    pieces
}

/// The length of the unknown piece that `text` starts with.
fn unknown_length(text: &str) -> usize {
    let closing = match text.as_bytes() {
        [b'$', b'(', ..] => ')',
        [b'$', b'{', ..] => '}',
        [b'%', letter, ..] if letter.is_ascii_alphabetic() => return 2,
        _ => return 1,
    };
    text.find(closing).map_or(text.len(), |index| index + 1)
}

/// The entries of an uncertain list.
pub struct SplitEntries<'a> {
    pub known: Vec<&'a str>,
    /// The entries that hold an unknown piece.
    pub unknown: Vec<&'a str>,
}

/// Splits an uncertain list into its known entries, and those that hold an unknown piece.
pub fn split_entries(list: &str) -> SplitEntries<'_> {
    let (known, unknown) = list.split(',').partition(|entry| !entry.contains(['$', '%']));
    SplitEntries { known, unknown }
}

/// The list with [`HIDDEN_PIECE`] for each entry that is unknown.
pub fn hide_entries(list: &str, is_unknown: impl Fn(&str) -> bool) -> String {
    let entries: Vec<&str> =
        list.split(',').map(|entry| if is_unknown(entry) { HIDDEN_PIECE } else { entry }).collect();
    entries.join(",")
}

/// Whether a shell command only asks for the host's name or address, so that its text may be kept.
pub fn is_harmless_command(command: &str) -> bool {
    let mut words = command.split(' ');
    let is_flag = |word: &str| word.starts_with('-') && word.chars().all(|c| c.is_ascii_alphabetic() || c == '-');
    words.next() == Some("hostname") && words.all(is_flag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn known_pieces_must_all_be_there_in_order() {
        let value = Value::of_uncertain("localhost,$(hostname -i),%H,.svc");
        assert!(value.may_give("localhost,10.0.0.5,node1,.svc"));
        assert!(!value.may_give("localhost,10.0.0.5"));
    }

    #[test]
    fn a_command_may_give_anything_and_a_conditional_literal_only_itself() {
        assert!(Value::of_uncertain(HIDDEN_PIECE).may_give("a"));
        assert!(Value::of_uncertain("a").may_give("a"));
        assert!(!Value::of_uncertain("a").may_give("b"));
    }
}
