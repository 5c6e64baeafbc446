//! `/etc/environment` as pam_env reads it: no expansion, and `#` ends a line even inside quotes.

use super::{BOM, BOM_REASON, Found};

pub fn parse(text: &str) -> Vec<Found> {
    let assignment = |(whole, line): (&str, u32)| {
        let content = whole.trim_start_matches([BOM, ' ', '\t']);
        let content = content.strip_prefix("export ").unwrap_or(content);
        let (name, after) = content.split_once('=').filter(|(name, _)| !name.contains('#'))?;
        let column = whole[..whole.len() - after.len()].chars().count() as u32 + 1;
        let (value, cut) = after.split_once('#').unwrap_or((after, ""));
        let value = match value.strip_prefix(['"', '\'']) {
            // The `#` was in a password, and the rest of that is what the reader keeps.
            _ if cut.contains('@') && !value.ends_with(char::is_whitespace) => "***",
            Some(inner) => inner.strip_suffix(['"', '\'']).unwrap_or(inner),
            None => value,
        };
        let dropped = if whole.starts_with(BOM) {
            Some(BOM_REASON)
        } else {
            (name != name.trim()).then_some("there is a space next to the name")
        };
        Some(Found { name: name.trim().to_owned(), value: value.to_owned(), line, column, dropped, ..Found::default() })
    };
    text.split('\n').zip(1..).filter_map(assignment).collect()
}
