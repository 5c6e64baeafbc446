//! Words the error for a command line that does not parse.

use clap::{
    CommandFactory,
    error::{ContextKind, ContextValue, ErrorKind},
};

use super::{args::Cli, logins};

/// clap's message in two lines, without any credentials that it echoes.
pub fn message(mut error: clap::Error) -> String {
    for kind in [ContextKind::InvalidValue, ContextKind::InvalidArg, ContextKind::InvalidSubcommand] {
        if let Some(ContextValue::String(quoted)) = error.get(kind) {
            error.insert(kind, ContextValue::String(logins::mask_piece(quoted)));
        }
    }
    let text = error.render().to_string();
    let cause = text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect::<Vec<_>>().join(" ");
    let mut tips = text.lines().filter_map(|line| line.trim().strip_prefix("tip: "));
    let is_unknown = matches!(error.kind(), ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument);
    let quotes_flag = cause.contains("'-");
    let help = if let Some(name) = similar_subcommand() {
        &format!("did you mean `proxytrace {name}`?")
    } else if let Some(tip) = tips.find(|tip| tip.contains("similar")) {
        tip
    } else if is_unknown && !quotes_flag {
        "to watch a command, put it after --, as in `proxytrace -- kubeadm init`"
    } else {
        "see `proxytrace --help`"
    };
    format!("{}\nhelp: {help}", cause.trim_start_matches("error: "))
}

/// The subcommand that the first argument is a typo of. clap takes that argument for a COMMAND, and suggests none.
fn similar_subcommand() -> Option<String> {
    let typed = std::env::args_os().nth(1)?.into_string().ok()?;
    if typed.starts_with('-') {
        return None;
    }
    let distance = |name: &str| strsim::damerau_levenshtein(&typed, name);
    let command = Cli::command();
    let nearest = command.get_subcommands().map(clap::Command::get_name).min_by_key(|name| distance(name))?;
    if (1..=2).contains(&distance(nearest)) { Some(nearest.to_owned()) } else { None }
}
