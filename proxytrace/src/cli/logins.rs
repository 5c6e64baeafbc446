//! Any argument may hold a login, and a message may quote any argument.

use proxytrace_core::proxy::login::MASK;

/// The part of each argument that may be a user and a password, with its `@`.
fn logins() -> impl Iterator<Item = String> {
    std::env::args_os().skip(1).filter_map(|argument| {
        let argument = argument.to_string_lossy();
        let before = &argument[..=argument.rfind('@')?];
        let is_flag = |flag: &str| flag.starts_with("--") && !flag.contains(':');
        let value = before.split_once('=').filter(|(flag, _)| is_flag(flag)).map_or(before, |(_, value)| value);
        let scheme = value.split_once("://").filter(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphanumeric()));
        let login = scheme.map_or(value, |(_, rest)| rest);
        if scheme.is_some() || login.contains(':') { Some(login.to_owned()) } else { None }
    })
}

/// The message without the logins of this run's arguments.
pub fn mask(message: &str) -> String {
    logins().fold(message.to_owned(), |message, login| message.replace(&login, &format!("{MASK}@")))
}

/// A value that the parser has quoted. It may be only a piece of an argument, cut at a comma or an `=`.
pub fn mask_piece(piece: &str) -> String {
    let masked = mask(piece);
    let is_in_login = |login: String| {
        let arguments = std::env::args_os().map(|argument| argument.to_string_lossy().into_owned());
        arguments.filter(|argument| argument.contains(&login)).any(|argument| argument.contains(piece))
    };
    if masked == piece && !piece.is_empty() && logins().any(is_in_login) { MASK.to_owned() } else { masked }
}
