//! Finds the lines that a request changes or adds, and their new values.

use std::sync::Arc;

use proxytrace_core::{
    event::{Assignment, ConsumerKind, PAM_HAS_STOPPED, Syntax, UNSET_BY_UNIT},
    proxy::{LISTS, ProxyUrl, Purpose, Variable},
};

use super::{
    fix::{Change, ChangeLocation},
    keys, managed, pods,
    request::FixRequest,
    unknown_entries,
};
use crate::analysis::{
    actors::{Actor, ActorLine},
    causes::Remedy,
    context::Context,
};

/// The variables that a new proxy is set in, each in both spellings.
pub const PROXY_NAMES: [[&str; 2]; 2] = [["HTTP_PROXY", "http_proxy"], ["HTTPS_PROXY", "https_proxy"]];

/// What the request changes. A change that would leave a value as it is, is left out.
pub fn changes<'a>(context: &Context<'a>, request: &FixRequest<'a>, list: Option<&Arc<str>>) -> Vec<Change<'a>> {
    let mut changes = match &request.remedy {
        Remedy::SetKeys { .. } => {
            let changes = keys::changes(request.actor, &keys::values(request, list.map(|list| &**list)));
            return pods::leave_to_managers(context, managed::leave_keys_to_owners(context, changes));
        }
        Remedy::Rewrite { old, new, .. } if old.is_key() => {
            let changes = managed::leave_keys_to_owners(context, rewritten_key(request.actor, old, new));
            return pods::leave_to_managers(context, changes);
        }
        Remedy::AddProxy(url) => new_proxy(request, url),
        Remedy::Rewrite { old, new, .. } => rewritten_proxy(request.actor, old, new),
        _ => Vec::new(),
    };
    if let Some(list) = list
        && request.sets_list()
    {
        changes.extend(new_list(request, list));
    }
    changes.retain(changes_value);
    // No line can set what the unit unsets at the end.
    if changes.iter().any(is_unset) {
        return Vec::new();
    }
    if let Some(owner) = managed::managing_tool(context, request.actor) {
        for change in &mut changes {
            change.place = ChangeLocation::Managed(owner);
        }
    }
    pods::follow_references(context, request.actor, &mut changes);
    pods::leave_to_managers(context, changes)
}

/// The files in which the request sets a list.
pub fn list_files<'a>(request: &FixRequest<'a>) -> Vec<&'a str> {
    let lines = own_lines(request, "no_proxy");
    let mut files: Vec<&str> = lines.iter().map(|line| line.assignment.path.as_str()).collect();
    if let ChangeLocation::NewLine { path, .. } = place_to_add(request, &lines) {
        files.push(path);
    }
    files
}

fn is_unset(change: &Change) -> bool {
    unset_names(change.actor).any(|name| name == change.name)
}

/// The variables that the actor's unit sets, and then removes.
pub fn unset_names<'a>(actor: &Actor<'a>) -> impl Iterator<Item = &'a str> {
    let lines = actor.settings.into_iter().flat_map(|settings| &settings.assignments);
    lines.filter(|line| line.dropped.as_deref() == Some(UNSET_BY_UNIT)).map(|line| line.variable.name())
}

fn changes_value(change: &Change) -> bool {
    match change.place {
        ChangeLocation::Line(line) => line.variable.value() != &*change.value,
        ChangeLocation::Environment => {
            change.actor.variables.get(&change.name).is_none_or(|own| own.value() != &*change.value)
        }
        _ => true,
    }
}

fn change<'a>(actor: &'a Actor<'a>, place: ChangeLocation<'a>, name: &str, value: impl Into<Arc<str>>) -> Change<'a> {
    // A sysconfig file has only the upper-case names.
    let name = if syntax_of(place) == Some(Syntax::Sysconfig) { name.to_ascii_uppercase() } else { name.to_owned() };
    Change::new(actor, place, name, value)
}

fn syntax_of(place: ChangeLocation) -> Option<Syntax> {
    match place {
        ChangeLocation::Line(line) => Some(line.syntax),
        ChangeLocation::NewLine { syntax, .. } => Some(syntax),
        _ => None,
    }
}

/// The lines with any spelling of this name that the request may change.
fn own_lines<'a>(request: &FixRequest<'a>, name: &str) -> Vec<&'a ActorLine<'a>> {
    let actor = request.actor;
    let Some(purpose) = Purpose::of(name) else { return Vec::new() };
    if !actor.comes_from_files() {
        return Vec::new();
    }
    actor.effective_lines(purpose).filter(|line| line.variable.is(name) && !is_off_limits(request, line)).collect()
}

/// Whether the request must leave the line alone.
/// A new proxy is for one unit, and must not reach the others through systemd's defaults.
fn is_off_limits(request: &FixRequest, line: &ActorLine) -> bool {
    request.adds_proxy() && line.assignment.syntax == Syntax::Manager
}

/// Where a variable belongs that the actor's files lack: beside its other spelling, or else beside the proxy.
fn place_to_add<'a>(request: &FixRequest<'a>, siblings: &[&ActorLine<'a>]) -> ChangeLocation<'a> {
    let actor = request.actor;
    let Some(settings) = actor.editable_settings() else { return ChangeLocation::Environment };
    let proxy = actor.effective_lines(Purpose::Proxy).rfind(|line| !is_off_limits(request, line));
    let beside = siblings.last().copied().or(proxy).map(|line| line.assignment);
    // A unit may read a file that others read too, such as /etc/environment.
    let may_be_shared = |line: &Assignment| {
        let is_read_by_logins = line.syntax == Syntax::Pam && settings.consumer.kind == ConsumerKind::CronJob;
        request.adds_proxy() && (line.syntax == Syntax::EnvironmentFile || is_read_by_logins)
    };
    // pam_env may stop reading at a very long line, and would then miss a line that is appended.
    let is_end_unread = |line: &Assignment| {
        settings
            .assignments
            .iter()
            .any(|other| other.path == line.path && other.dropped.as_deref() == Some(PAM_HAS_STOPPED))
    };
    match (beside, &settings.place_to_add) {
        (Some(line), Some((path, syntax))) if may_be_shared(line) || is_end_unread(line) => {
            ChangeLocation::NewLine { path, syntax: *syntax }
        }
        (Some(line), _) => ChangeLocation::NewLine { path: &line.path, syntax: line.syntax },
        (None, Some((path, syntax))) => ChangeLocation::NewLine { path, syntax: *syntax },
        (None, None) => ChangeLocation::Environment,
    }
}

/// The spellings that no line has, and that this place can hold.
fn missing_spellings(spellings: [&'static str; 2], lines: &[&ActorLine], place: ChangeLocation) -> Vec<&'static str> {
    let has_one_spelling =
        matches!(syntax_of(place), Some(Syntax::DockerJson | Syntax::DockerClient | Syntax::Sysconfig));
    if has_one_spelling && !lines.is_empty() {
        return Vec::new();
    }
    let count = if has_one_spelling { 1 } else { 2 };
    let is_missing = |name: &&str| lines.iter().all(|line| line.assignment.variable.name() != *name);
    spellings.into_iter().take(count).filter(is_missing).collect()
}

/// Sets the proxy in each spelling that lacks one. A URL that is there stays: it works, and may hold a password.
fn new_proxy<'a>(request: &FixRequest<'a>, url: &ProxyUrl) -> Vec<Change<'a>> {
    let actor = request.actor;
    let mut changes = Vec::new();
    for spellings in PROXY_NAMES {
        let [upper_case, _] = spellings;
        let own = actor.variables.spellings(upper_case).find_map(|variable| variable.url()?.corrected(None));
        let Some(value) = own.or(url.corrected(None)) else { continue };
        let lines = own_lines(request, upper_case);
        for line in lines.iter().filter(|line| line.variable.url().is_none() && !line.assignment.derived) {
            changes.push(change(
                actor,
                ChangeLocation::Line(line.assignment),
                line.assignment.variable.name(),
                value.clone(),
            ));
        }
        let place = place_to_add(request, &lines);
        for name in missing_spellings(spellings, &lines, place) {
            if actor.variables.first_of(&[name]).is_none() {
                changes.push(change(actor, place, name, value.clone()));
            }
        }
    }
    changes
}

/// Replaces a URL in every key of the actor that has it.
fn rewritten_key<'a>(actor: &'a Actor<'a>, old: &Variable, new: &ProxyUrl) -> Vec<Change<'a>> {
    let Some(value) = new.corrected(None) else { return Vec::new() };
    let own = actor.variables.iter().filter(|key| key.is_key() && key.has_same_value(old));
    own.map(|key| change(actor, keys::place(actor, key), &key.full_name(), value.clone())).collect()
}

/// Replaces a URL in every variable of the actor that has it.
fn rewritten_proxy<'a>(actor: &'a Actor<'a>, old: &Variable, new: &ProxyUrl) -> Vec<Change<'a>> {
    let Some(value) = new.corrected(None) else { return Vec::new() };
    let mut changes = Vec::new();
    if let Some(settings) = actor.editable_settings() {
        let has_old_url =
            |line: &&Assignment| line.variable.purpose() == Purpose::Proxy && line.variable.has_same_value(old);
        for line in settings.effective().filter(has_old_url).filter(|line| !line.derived && !line.variable.is_key()) {
            // Only a person can tell which piece of such a line to change.
            let place =
                if line.value().is_literal() { ChangeLocation::Line(line) } else { ChangeLocation::Environment };
            changes.push(change(actor, place, line.variable.name(), value.clone()));
        }
    }
    if changes.is_empty() {
        let own = actor.variables.iter().filter(|variable| !variable.is_key() && variable.has_same_value(old));
        changes.extend(own.map(|variable| change(actor, ChangeLocation::Environment, variable.name(), value.clone())));
    }
    changes
}

/// Sets the list in both spellings.
fn new_list<'a>(request: &FixRequest<'a>, list: &Arc<str>) -> Vec<Change<'a>> {
    let actor = request.actor;
    let mut lines = own_lines(request, "no_proxy");
    // The plain list is for the supervisor and its other components, whose routes must stay as they are.
    let has_prefixed_list = actor.variables.get(LISTS[0]).is_some_and(|own| {
        lines.iter().any(|line| line.was_prefixed() && line.variable.name() == LISTS[0] && line.gives(own))
    });
    if has_prefixed_list {
        lines.retain(|line| line.was_prefixed());
    }
    let mut changes = Vec::new();
    for line in &lines {
        // A line that repeats another one gets the new value from it, unless the list must be extended by a later line.
        let follows_another = line.assignment.derived && unknown_entries::to_write_back(actor, line).is_some();
        if !follows_another {
            changes.push(list_change(actor, line, list));
        }
    }
    // A copy is only kept equal to the original. It gains a new line only for a fault of its own.
    if has_prefixed_list || (request.group.is_none() && !lines.is_empty()) {
        return changes;
    }
    let place = place_to_add(request, &lines);
    for name in missing_spellings(LISTS, &lines, place) {
        let mut added = change(actor, place, name, list.clone());
        if let Some(sibling) = changes.first().filter(|sibling| sibling.has_unknown_pieces) {
            let is_shell = matches!(place, ChangeLocation::NewLine { syntax: Syntax::Shell, .. });
            added.value = if is_shell { format!("${{{}}}", sibling.name).into() } else { sibling.value.clone() };
            added.has_unknown_pieces = true;
        }
        changes.push(added);
    }
    changes
}

/// Gives one line the list, and keeps whatever is not known of its value.
fn list_change<'a>(actor: &'a Actor<'a>, line: &ActorLine<'a>, list: &Arc<str>) -> Change<'a> {
    let assignment = line.assignment;
    let name = assignment.variable.name();
    if let Some(kept) = unknown_entries::to_write_back(actor, line) {
        let value = if kept.is_empty() { list.clone() } else { format!("{list},{}", kept.join(",")).into() };
        return Change {
            has_unknown_pieces: !kept.is_empty(),
            ..change(actor, ChangeLocation::Line(assignment), name, value)
        };
    }
    if assignment.syntax != Syntax::Shell {
        return change(actor, ChangeLocation::Environment, name, list.clone());
    }
    // The line stays as it is, and a later one adds to it.
    let place = ChangeLocation::NewLine { path: &assignment.path, syntax: Syntax::Shell };
    Change { has_unknown_pieces: true, ..change(actor, place, name, format!("${{{name}}},{list}")) }
}
