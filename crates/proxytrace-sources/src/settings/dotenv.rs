//! An env file whose reader is not known. It is read as Compose and the dotenv libraries agree to.

use super::Found;

/// Each `$NAME` and `${NAME}` outside single quotes becomes `$(NAME)`, and any other `$` is doubled, as in a pod's spec.
pub fn parse(text: &str) -> Vec<Found> {
    text.lines().zip(1..).filter_map(|(whole, line)| assignment(whole, line)).collect()
}

fn assignment(whole: &str, line: u32) -> Option<Found> {
    let content = whole.trim_start();
    let (name, written) =
        content.strip_prefix("export ").unwrap_or(content).split_once('=').filter(|_| !content.starts_with('#'))?;
    let written = written.trim_start();
    let quoted = |quote: char| Some(written.strip_prefix(quote)?.split_once(quote)?.0);
    let value = match (quoted('\''), quoted('"')) {
        (Some(inner), _) => Some(inner.replace('$', "$$")),
        (_, Some(inner)) => with_references(inner),
        _ => with_references(
            written.split(" #").next().unwrap_or_default().split("\t#").next().unwrap_or_default().trim_end(),
        ),
    };
    Some(Found {
        uncertain: value.is_none(),
        ..Found::at(name.trim(), value.unwrap_or_default(), whole, written, line)
    })
}

/// `None` where a command or an operator has a part in it.
fn with_references(mut rest: &str) -> Option<String> {
    let is_name = super::shell::is_name;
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
    (!rest.contains('`')).then(|| value + rest)
}
