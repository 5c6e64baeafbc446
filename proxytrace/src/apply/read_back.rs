//! Checks that the readers of a drafted file would get the new value from it, and lose nothing.

use proxytrace_core::{
    event::{Assignment, Syntax},
    proxy::{login, tool::SYSCONFIG_SWITCH},
};
use proxytrace_judge::repair::Write;
use proxytrace_sources::settings::edit;

use super::{password::is_password_file, view::View};

/// Whether the write, which is one of `all`, does its job in the view `after`.
pub fn is_effective(before: &View, after: &View, write: &Write, all: &[&Write]) -> bool {
    has_new_value(before, after, write, all) && !loses_setting(before, after, write)
}

/// Whether the line has what the write is meant to give.
pub fn is_written(line: &Assignment, write: &Write) -> bool {
    // In these files, one key stands for both spellings.
    let has_one_key = matches!(write.syntax, Syntax::DockerJson | Syntax::DockerClient | Syntax::Sysconfig);
    let has_name = has_one_key || line.variable.full_name() == write.new.name;
    let is_well_formed = line.variable.url().is_none_or(|url| url.target.is_some());
    line.path == write.path && has_name && is_well_formed && write.new.is_read_as(&line.variable)
}

fn has_new_value(before: &View, after: &View, write: &Write, all: &[&Write]) -> bool {
    // The switch is no setting itself, and the other lines take effect only with it.
    if write.new.name == SYSCONFIG_SWITCH {
        return true;
    }
    let login = match &write.old {
        Some(old) if edit::keeps_login(old, &write.new) => before.login(old),
        _ => login::in_url(&write.new.value).map(str::to_owned),
    };
    let overrides_it = |other: &&Write| is_password_file(&other.path) && other.new.name == write.new.name;
    let is_overridden = !is_password_file(&write.path) && all.iter().any(overrides_it);
    let is_right = |line: &Assignment| is_written(line, write) && after.login(line) == login;
    match &write.old {
        Some(old) if is_overridden || !before.effective_lines().any(|line| line == old) => after.lines().any(is_right),
        _ => after.effective_lines().any(is_right),
    }
}

/// Whether a consumer of the write's file has a variable or key fewer, or a file more that it cannot use.
fn loses_setting(before: &View, after: &View, write: &Write) -> bool {
    // A cron job is known by its line number, which an added line changes.
    if write.syntax == Syntax::Crontab {
        return false;
    }
    let mut readers = before.settings.iter().filter(|old| old.assignments.iter().any(|line| line.path == write.path));
    readers.any(|old| {
        let Some(new) = after.settings.iter().find(|new| new.consumer == old.consumer) else { return true };
        let is_kept = |line: &Assignment| new.effective().any(|other| other.variable.is_same_setting(&line.variable));
        !old.effective().all(is_kept) || new.problems.len() > old.problems.len()
    })
}
