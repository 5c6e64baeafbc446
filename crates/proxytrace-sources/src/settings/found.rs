//! An assignment as a parser finds it, before it is masked.

use proxytrace_core::proxy::{Purpose, login};

use super::files::File;

pub const BOM: char = '\u{feff}';
pub const BOM_REASON: &str = "the file starts with a byte order mark, which spoils its first line";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Found {
    pub name: String,
    pub value: String,
    pub line: u32,
    pub column: u32,
    /// How many further lines the value goes on for.
    pub more_lines: u32,
    pub dropped: Option<&'static str>,
    pub uncertain: bool,
    pub derived: bool,
}

impl Found {
    /// `written` is the slice of the line `whole` at which the value starts.
    pub(super) fn at(name: &str, value: String, whole: &str, written: &str, line: u32) -> Self {
        let before = &whole[..written.as_ptr().addr() - whole.as_ptr().addr()];
        Self { name: name.to_owned(), value, line, column: before.chars().count() as u32 + 1, ..Self::default() }
    }

    /// The value as its writer meant it, when a space split `following` off it. `stands_alone` says that a word has a
    /// meaning of its own to the file's reader.
    pub(super) fn rejoin(
        &mut self,
        following: &[&str],
        stands_alone: impl Fn(&str) -> bool,
        reason: &'static str,
    ) -> Option<Self> {
        let mut whole = self.value.clone();
        match Purpose::of(&self.name)? {
            Purpose::Exemptions => {
                for word in following.iter().take_while(|word| !word.contains('=')) {
                    if stands_alone(word) && !whole.ends_with(',') && !word.starts_with(',') {
                        break;
                    }
                    whole = format!("{whole} {word}");
                }
            }
            _ => {
                let is_assignment =
                    |word: &&&str| word.split_once('=').is_some_and(|(name, _)| Purpose::of(name).is_some());
                let last = following
                    .iter()
                    .take_while(|word| !is_assignment(word))
                    .position(|word| word.contains('@') && !word.contains('='))?;
                whole = format!("{whole} {}", following[..=last].join(" "));
                // What the reader keeps ends in a piece of the password.
                self.value = "***".to_owned();
            }
        }
        (whole != self.value).then(|| Self { name: self.name.clone(), value: whole, dropped: Some(reason), ..*self })
    }
}

impl File {
    /// The value that was read from this line and column, masked if its reader stopped inside a password.
    pub(super) fn without_cut_login(&self, is_list: bool, value: &str, (line, column): (u32, u32)) -> String {
        let start = if is_list { login::start_in_list(value) } else { Some(0) };
        let Some(start) = start.filter(|_| value.contains(':')) else { return value.to_owned() };
        let line = self.text.split('\n').nth((line as usize).saturating_sub(1)).unwrap_or_default();
        let written = line.char_indices().nth((column as usize).saturating_sub(1)).map_or("", |(at, _)| &line[at..]);
        let rest = match value.matches('@').count() {
            0 => written.split_once("://").map_or(written, |(_, rest)| rest),
            kept => written.splitn(kept + 1, '@').nth(kept).unwrap_or_default(),
        };
        if login::is_cut(&value[start..], rest) {
            format!("{}{}", &value[..start], login::MASK)
        } else {
            value.to_owned()
        }
    }
}
