//! Parses an env file whose reader is not known, by the rules that Compose and the dotenv libraries agree on.
//!
//! ```text
//! export NO_PROXY="localhost,${DOMAIN}" # a comment
//! ```

use super::{RawAssignment, shell::is_name};

/// The values are written as in a pod's spec: each `$NAME` and `${NAME}` outside single quotes becomes `$(NAME)`, and
/// any other `$` is doubled.
pub fn parse(text: &str) -> Vec<RawAssignment> {
    text.lines().zip(1..).filter_map(|(whole, line)| assignment(whole, line)).collect()
}

fn assignment(whole: &str, line: u32) -> Option<RawAssignment> {
    let content = whole.trim_start();
    if content.starts_with('#') {
        return None;
    }
    let (name, written) = content.strip_prefix("export ").unwrap_or(content).split_once('=')?;
    let written = written.trim_start();
    let quoted = |quote: char| Some(written.strip_prefix(quote)?.split_once(quote)?.0);
    let value = match (quoted('\''), quoted('"')) {
        (Some(inner), _) => Some(inner.replace('$', "$$")),
        (_, Some(inner)) => with_references(inner),
        _ => with_references(without_comment(written)),
    };
    Some(RawAssignment {
        uncertain: value.is_none(),
        ..RawAssignment::in_line(name.trim(), value.unwrap_or_default(), whole, written, line)
    })
}

fn without_comment(value: &str) -> &str {
    let comment = [" #", "\t#"].into_iter().filter_map(|start| value.find(start)).min();
    value[..comment.unwrap_or(value.len())].trim_end()
}

/// Rewrites each variable as `$(NAME)`. `None` if the value has a command or an operator such as `:-`.
fn with_references(mut rest: &str) -> Option<String> {
    let mut value = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        let (name, after) = match after.strip_prefix('{') {
            Some(inside) => inside.split_once('}')?,
            None => after.split_at(after.find(|c| !is_name(c)).unwrap_or(after.len())),
        };
        if name.is_empty() || !name.chars().all(is_name) {
            return None;
        }
        value += &format!("{before}$({name})");
        rest = after;
    }
    if rest.contains('`') { None } else { Some(value + rest) }
}
