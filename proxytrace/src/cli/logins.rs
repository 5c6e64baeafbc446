//! Masks logins in messages. Any argument may hold a login, and a message may quote any argument.

use proxytrace_core::proxy::login::MASK;

/// The arguments of this process, starting with the program's name.
fn arguments() -> impl Iterator<Item = String> {
    std::env::args_os().map(|argument| argument.to_string_lossy().into_owned())
}

fn logins() -> impl Iterator<Item = String> {
    arguments().skip(1).filter_map(|argument| login_in(&argument).map(str::to_owned))
}

/// The part of an argument that may be a user and a password, with its `@`.
fn login_in(argument: &str) -> Option<&str> {
    let mut text = &argument[..=argument.rfind('@')?];
    if let Some((flag, value)) = text.split_once('=')
        && flag.starts_with("--")
        && !flag.contains(':')
    {
        text = value;
    }
    if let Some((scheme, login)) = text.split_once("://")
        && scheme.chars().all(|c| c.is_ascii_alphanumeric())
    {
        return Some(login);
    }
    if text.contains(':') { Some(text) } else { None }
}

/// The message without the logins of this run's arguments.
pub fn mask(message: &str) -> String {
    logins().fold(message.to_owned(), |message, login| message.replace(&login, &format!("{MASK}@")))
}

/// Masks a value that clap quotes. The value may be only a piece of an argument, cut at a comma or an `=`.
pub fn mask_piece(piece: &str) -> String {
    let masked = mask(piece);
    if masked != piece || piece.is_empty() {
        return masked;
    }
    let shares_argument_with_login =
        logins().any(|login| arguments().any(|argument| argument.contains(&login) && argument.contains(piece)));
    if shares_argument_with_login { MASK.to_owned() } else { masked }
}
