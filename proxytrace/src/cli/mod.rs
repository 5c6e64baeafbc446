//! The `proxytrace` command. One file a subcommand.

mod anonymize;
mod args;
mod audit;
mod explain;
mod files;
mod fix;
mod hosts;
#[cfg_attr(not(feature = "node"), path = "no_live.rs")]
mod live;
mod logins;
mod output;
mod period;
mod report;
mod special;

use std::process::ExitCode;

use args::{Action, Cli};
use clap::{
    CommandFactory, Parser,
    error::{ContextKind, ContextValue, ErrorKind},
};
use output::complain;
use proxytrace_judge::{diagnose::Severity, exit_status::COULD_NOT};

pub fn main() -> ExitCode {
    if live::serve_as_witness() {
        return ExitCode::SUCCESS;
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) if !error.use_stderr() => error.exit(),
        Err(error) => return fail(&usage_error(error)),
    };
    let status = match cli.subcommand {
        None => live::watch(&cli.watch),
        Some(Action::Report(replay)) => report::run(&replay),
        Some(Action::Audit(audit)) => audit::run(&audit),
        Some(Action::Fix(fix)) => fix::run(&fix),
        Some(Action::Probe(probe)) => live::probe(&probe),
        Some(Action::Check(check)) => live::check(&check),
        Some(Action::Anonymize(anonymize)) => anonymize::run(&anonymize),
        Some(Action::Explain { code }) => explain::run(code.as_deref()),
        Some(Action::Doctor { cgroup, verbose }) => live::doctor(cgroup.as_deref(), verbose),
        Some(Action::Generate { what }) => live::generate(what),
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
