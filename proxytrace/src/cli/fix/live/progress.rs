//! What `fix` says before, during and after its changes to the node.

use anyhow::{Error, anyhow};
use proxytrace_core::text::{count, list, printable};
use proxytrace_judge::diagnose::Severity;

use crate::{
    apply::node::{
        ChangeSet, EditedFile, Failure, Journal, NodeState, Progress, Restart, RestartMode, StillDown, Values,
    },
    cli::output::{Stream, print_diagnostic, terminal_layout},
};

/// A closed stderr must not stop a run halfway, so errors are dropped.
fn tell(text: &str) {
    let _ = Stream::Stderr.write(&terminal_layout(false).paragraph("", "  ", text));
}

/// Says what will be written and what will restart.
pub fn announce(set: &ChangeSet, mode: RestartMode) {
    let (mut names, manner) = match mode {
        RestartMode::OneAtATime => (set.restarts.units.clone(), "one at a time"),
        RestartMode::LeaveToUser => (Vec::new(), "as soon as its manifest is written"),
    };
    names.extend(set.pods.iter().map(|pod| format!("the static pod {}", pod.consumer.name)));
    let restarts = if names.is_empty() {
        "nothing will restart".to_owned()
    } else {
        format!("what runs of these will restart, {manner}: {}", list(names, 16))
    };
    let update = set.store_update.as_ref().map(|update| format!(", and `{}` will run", update.command()));
    let update = update.unwrap_or_default();
    tell(&format!("{} will be written{update}; {restarts}", count(set.changes.len() as u64, "file")));
}

pub fn tell_progress(progress: Progress) {
    match progress {
        Progress::NoFileToChange => tell("no file needs a change"),
        Progress::Wrote(path) => tell(&format!("wrote {path}")),
        Progress::Restored(path) => tell(&format!("restored {path}")),
        Progress::Removed(path) => tell(&format!("removed {path}")),
        Progress::UpdatedStore(command) => tell(&format!("ran `{command}`")),
        Progress::KeptWithoutAnchor(subject, store) => print_diagnostic(
            Severity::Warning,
            &format!(
                "the system's bundle has {}, which no anchor file has, so it was put back\nhelp: the next update of the store will drop it; to keep it, save it in a {} file in {}",
                printable(subject),
                store.ending,
                store.anchors
            ),
        ),
        Progress::StillTrusted(subject) => print_diagnostic(
            Severity::Warning,
            &format!("the system still trusts {}, because another anchor file has it too", printable(subject)),
        ),
        Progress::Restarted(consumer, restart) => tell_restart(&consumer.name, restart),
        Progress::RollingBack(cause) => tell(&format!("rolling back, because {cause:#}")),
        Progress::RunsAgain(consumer) => tell(&format!("{} runs again", consumer.name)),
    }
}

fn tell_restart(name: &str, restart: &Restart) {
    tell(&match restart {
        Restart::NotRunning => format!("{name} is not running, and gets the values when it is started"),
        Restart::Needless => format!("{name} has the values already"),
        Restart::Done { pid, values: Values::OfFiles, .. } => {
            format!("{name} is back as pid {pid}, with the values of its files")
        }
        Restart::Done { pid, values: Values::Others, .. } => {
            format!("{name} is back as pid {pid}, with other proxy variables than its files have")
        }
        Restart::Done { pid, values: Values::Hidden, .. } => {
            format!("{name} is back as pid {pid}; it hides its variables, so they were not checked")
        }
    });
    if matches!(restart, Restart::Done { hides_readiness: true, .. }) {
        print_diagnostic(
            Severity::Warning,
            &format!("{name} answers no stranger, so it was not checked that it is ready"),
        );
    }
}

pub fn tell_how_to_undo(journal_folder: &str, mode: RestartMode) {
    tell(&format!("the old files are in {journal_folder}; {} puts them back", undo_command(mode)));
}

fn undo_command(mode: RestartMode) -> &'static str {
    match mode {
        RestartMode::OneAtATime => "`sudo proxytrace fix --undo --restart`",
        RestartMode::LeaveToUser => "`sudo proxytrace fix --undo`",
    }
}

/// The error to end with, which says what state the node is left in.
pub fn failure_error(Failure { cause, state }: Failure, mode: RestartMode) -> Error {
    let retry = "`sudo proxytrace fix --apply --restart` tries to start it";
    let undo = undo_command(mode);
    match state {
        NodeState::Unknown => cause,
        NodeState::NotBegun => anyhow!("{cause:#}\nhelp: nothing was changed"),
        NodeState::Unchanged => anyhow!("{cause:#}\nhelp: nothing was changed; mend that, and run this again"),
        NodeState::PartlyWritten { written, total } => {
            let total = count(total as u64, "file");
            anyhow!("{cause:#}\nhelp: it stopped there, with {written} of {total} written; {undo} puts them back")
        }
        NodeState::Revived => anyhow!("{cause:#}\nhelp: no file was changed, and it runs again; read its log"),
        NodeState::NotRevived(error) => anyhow!(
            "{cause:#}; a second start failed too: {error:#}\nhelp: no file was changed; read its log now; {retry}, and {undo} takes back the last change"
        ),
        NodeState::RolledBack => anyhow!(
            "{cause:#}\nhelp: the change was rolled back, so the fault stands; read its log, and run this again"
        ),
        NodeState::RollbackFailed(error) => {
            anyhow!("{cause:#}; the rollback failed too: {error:#}\nhelp: read its log now; {retry}")
        }
    }
}

pub fn still_down_error(StillDown { consumer, start_error }: StillDown) -> Error {
    let problem = format!("{} has been down since an earlier `fix` restarted it", consumer.name);
    let help = format!("help: read its log; if it is meant to be down, remove {}", Journal::stopped_path());
    match start_error {
        Some(error) => anyhow!("{problem}, and {error:#}\n{help}"),
        None => anyhow!("{problem}\n{help}"),
    }
}

pub fn tell_edited(edited: &[EditedFile], journal_folder: &str) {
    for EditedFile { path, old_copy } in edited {
        let way_out = match old_copy {
            Some(copy) => format!("put back its old contents, which are in {copy}"),
            None => "`fix` created it, so remove it".to_owned(),
        };
        let help = format!("help: {way_out}, and run this again; to keep all as it is, remove {journal_folder}");
        print_diagnostic(Severity::Error, &format!("{path} has been edited since, so nothing was undone\n{help}"));
    }
}

pub fn tell_still_trusting(names: &[String], command: &str, journal_folder: &str) {
    let problem = format!("after this undo, the authority is still trusted by {}", printable(&list(names, 8)));
    let help = format!(
        "help: a hook of `{command}` may have failed: mend that, and run this again; to keep all as it is, remove {journal_folder}"
    );
    print_diagnostic(Severity::Error, &format!("{problem}\n{help}"));
}
