//! The `proxytrace` command. One file a subcommand.

mod anonymize;
mod args;
mod audit;
#[cfg(feature = "node")]
mod check;
#[cfg(feature = "node")]
mod doctor;
mod explain;
mod files;
mod fix;
#[cfg(feature = "node")]
mod generate;
mod hosts;
#[cfg(feature = "node")]
mod itinerary;
mod logins;
#[cfg(feature = "node")]
mod look;
mod output;
#[cfg(feature = "node")]
mod probe;
mod report;
#[cfg(feature = "node")]
mod requirements;
#[cfg(feature = "node")]
mod shell;
mod special;
mod spool;
#[cfg(feature = "node")]
mod watch;
#[cfg(feature = "node")]
mod whose;

use std::process::ExitCode;

use args::{Action, Cli};
use clap::{
    CommandFactory, Parser,
    error::{ContextKind, ContextValue, ErrorKind},
};
use output::complain;
use proxytrace_judge::{diagnose::Severity, exit_status::COULD_NOT};

pub fn main() -> ExitCode {
    #[cfg(feature = "node")]
    if watch::witness::is_called_for() {
        let _ = watch::witness::serve();
        return ExitCode::SUCCESS;
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => return fail(&usage_error(error)),
    };
    let status = match cli.subcommand {
        #[cfg(feature = "node")]
        None => Ok(watch::run(&cli.watch)),
        Some(Action::Report(replay)) => report::run(&replay),
        Some(Action::Audit(audit)) => audit::run(&audit),
        Some(Action::Fix(fix)) => fix::run(&fix),
        #[cfg(feature = "node")]
        Some(Action::Probe(probe)) => probe::run(&probe),
        #[cfg(feature = "node")]
        Some(Action::Check(check)) => check::run(&check),
        Some(Action::Anonymize(anonymize)) => anonymize::run(&anonymize),
        Some(Action::Explain { code }) => explain::run(code.as_deref()),
        #[cfg(feature = "node")]
        Some(Action::Doctor { cgroup, verbose }) => doctor::run(cgroup.as_deref(), verbose),
        #[cfg(feature = "node")]
        Some(Action::Generate { what }) => generate::run(what),
        #[cfg(not(feature = "node"))]
        _ => Err(output::needs_node()),
    };
    status.map_or_else(|error| fail(&format!("{error:#}")), ExitCode::from)
}

fn fail(message: &str) -> ExitCode {
    complain(Severity::Error, message);
    ExitCode::from(COULD_NOT)
}

/// clap's message in two lines, without any credentials that it echoes.
fn usage_error(mut error: clap::Error) -> String {
    for kind in [ContextKind::InvalidValue, ContextKind::InvalidArg, ContextKind::InvalidSubcommand] {
        if let Some(ContextValue::String(quoted)) = error.get(kind) {
            error.insert(kind, ContextValue::String(logins::mask_piece(quoted)));
        }
    }
    let text = error.render().to_string();
    let cause = text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect::<Vec<_>>().join(" ");
    let tip = text.lines().find_map(|line| line.trim().strip_prefix("tip: ").filter(|tip| tip.contains("similar")));
    let similar = similar_subcommand().map(|name| format!("did you mean `proxytrace {name}`?"));
    let help = match (similar.as_deref().or(tip), error.kind()) {
        (Some(tip), _) => tip,
        (_, ErrorKind::InvalidSubcommand | ErrorKind::UnknownArgument) if !cause.contains("'-") => {
            "to watch a command, put it after --, as in `proxytrace -- kubeadm init`"
        }
        _ => "see `proxytrace --help`",
    };
    format!("{}\nhelp: {help}", cause.trim_start_matches("error: "))
}

/// The subcommand that the first argument is a slip for. clap sees a stray COMMAND there, and suggests none.
fn similar_subcommand() -> Option<String> {
    let typed = std::env::args_os().nth(1)?.into_string().ok().filter(|typed| !typed.starts_with('-'))?;
    let command = Cli::command();
    let distances =
        command.get_subcommands().map(|known| (strsim::damerau_levenshtein(&typed, known.get_name()), known));
    let (distance, nearest) = distances.min_by_key(|(distance, _)| *distance)?;
    if (1..=2).contains(&distance) { Some(nearest.get_name().to_owned()) } else { None }
}
