//! Expands `$(NAME)` in a container's variable, as the kubelet does for any pod.

use proxytrace_core::proxy::value::HIDDEN_PIECE;

/// Each variable may double the length of the one before. Past this length, a value is unknown.
const MAX_EXPANDED_BYTES: usize = 512 << 10;

/// A value, with each piece that is not known left as `$(NAME)` or [`HIDDEN_PIECE`].
#[derive(Clone)]
pub struct Expanded {
    pub text: String,
    pub is_certain: bool,
}

impl Expanded {
    pub fn known(text: &str) -> Self {
        Self { text: text.to_owned(), is_certain: true }
    }

    pub fn unknown() -> Self {
        Self { text: HIDDEN_PIECE.to_owned(), is_certain: false }
    }
}

/// `$$` is one `$`. `lookup` gives the earlier variables, and a name that nothing defines stays as it is written.
pub fn expand(value: &Expanded, mut lookup: impl FnMut(&str) -> Option<Expanded>) -> Expanded {
    let mut result = Expanded { text: String::new(), is_certain: value.is_certain };
    let mut rest = value.text.as_str();
    while let Some((before, after)) = rest.split_once('$') {
        result.text += before;
        let Some((name, after)) = after.strip_prefix('(').and_then(|inside| inside.split_once(')')) else {
            result.text.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        rest = after;
        if result.text.len() > MAX_EXPANDED_BYTES {
            return Expanded::unknown();
        }
        let Some(inner) = lookup(name) else {
            result.text += &format!("$({name})");
            result.is_certain &= !is_set_for_service(name);
            continue;
        };
        if inner.text == HIDDEN_PIECE {
            result.text += &format!("$({name})");
            result.is_certain = false;
        } else {
            result.text += &inner.text;
            result.is_certain &= inner.is_certain;
        }
    }
    result.text += rest;
    result
}

/// The kubelet sets variables for each Service, such as `KUBERNETES_SERVICE_HOST`.
fn is_set_for_service(name: &str) -> bool {
    name.contains("_SERVICE_") || name.contains("_PORT")
}
