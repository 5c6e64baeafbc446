//! Finds the lines that a request changes or adds, and their new values.

use std::sync::Arc;

use proxytrace_core::{
    catalog::managers,
    event::{Assignment, ConsumerKind, PAM_HAS_STOPPED, Syntax},
    proxy::{
        ProxyUrl, Purpose, Variable,
        value::{self, Piece, Value},
    },
};

use super::{
    fix::{Change, Owner, Place},
    keys, pods,
    request::Request,
};
use crate::analysis::{
    actors::{Actor, Line, generator_of},
    causes::Remedy,
    context::Context,
};

const LIST_NAMES: [&str; 2] = ["NO_PROXY", "no_proxy"];
/// The variables that a new proxy is set in, each in both spellings.
pub const PROXY_NAMES: [[&str; 2]; 2] = [["HTTP_PROXY", "http_proxy"], ["HTTPS_PROXY", "https_proxy"]];

/// What the request changes. A change that would leave a value as it is, is left out.
pub fn changes<'a>(context: &Context<'a>, request: &Request<'a>, list: Option<&Arc<str>>) -> Vec<Change<'a>> {
    let mut changes = match &request.remedy {
        Remedy::SetKeys { .. } => {
            let changes = keys::changes(request.actor, &keys::values(request, list.map(|list| &**list)));
            return left_to_owners(context, changes);
        }
        Remedy::Rewrite { old, new, .. } if old.is_key() => {
            return left_to_owners(context, rewritten_key(request.actor, old, new));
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
    if let Some(owner) = owner_of(context, request.actor) {
        for change in &mut changes {
            change.place = Place::Managed(owner);
        }
    }
    pods::follow_references(context, request.actor, &mut changes);
    changes
}

/// Hands each change of a key to the tool that writes its file, if there is one.
fn left_to_owners<'a>(context: &Context<'a>, mut changes: Vec<Change<'a>>) -> Vec<Change<'a>> {
    for change in &mut changes {
        let path = match change.place {
            Place::Line(line) => line.path.as_str(),
            Place::NewLine { path, .. } => path,
            _ => continue,
        };
        let all = context.model.settings.values();
        let mut readers = all.filter(|settings| settings.assignments.iter().any(|line| line.path == path));
        if let Some(tool) = readers.find_map(|settings| settings.managed_by.as_deref()) {
            change.place = Place::Managed(Owner::OfFile { tool, path });
        }
    }
    changes
}

/// The files in which the request sets a list.
pub fn list_files<'a>(request: &Request<'a>) -> Vec<&'a str> {
    let lines = own_lines(request, "no_proxy");
    let mut files: Vec<&str> = lines.iter().map(|line| line.assignment.path.as_str()).collect();
    if let Place::NewLine { path, .. } = place_to_add(request, &lines) {
        files.push(path);
    }
    files
}

/// The tool that writes this actor's files.
pub fn owner_of<'a>(context: &Context, actor: &Actor<'a>) -> Option<Owner<'a>> {
    let Some(settings) = actor.settings.filter(|_| actor.comes_from_files()) else {
        let is_nodes = actor.is_daemon() && actor.process.pod.is_none();
        return context.distribution.manager.as_ref().filter(|_| is_nodes).map(Owner::Distribution);
    };
    if let Some(name) = &settings.managed_by {
        return Some(managers().find(|manager| manager.name == name).map_or(Owner::Named(name), Owner::Distribution));
    }
    if let Some(manager) = managers().find(|manager| settings.effective().any(|line| Some(&*line.path) == manager.file))
    {
        return Some(Owner::Distribution(manager));
    }
    if let Some(distribution) = generator_of(settings) {
        return Some(Owner::Named(distribution.name));
    }
    let is_clusters = actor.unit.is_some() || settings.consumer.kind == ConsumerKind::StaticPod;
    if is_clusters { context.distribution.manager.as_ref().map(Owner::Distribution) } else { None }
}

fn changes_value(change: &Change) -> bool {
    match change.place {
        Place::Line(line) => line.variable.value() != &*change.value,
        Place::Environment => change.actor.variables.get(&change.name).is_none_or(|own| own.value() != &*change.value),
        _ => true,
    }
}

fn change<'a>(actor: &'a Actor<'a>, place: Place<'a>, name: &str, value: impl Into<Arc<str>>) -> Change<'a> {
    // That file has only the upper-case names.
    let name = if syntax_of(place) == Some(Syntax::Sysconfig) { name.to_ascii_uppercase() } else { name.to_owned() };
    Change { actor, place, name, value: value.into(), has_unknown_pieces: false }
}

fn syntax_of(place: Place) -> Option<Syntax> {
    match place {
        Place::Line(line) => Some(line.syntax),
        Place::NewLine { syntax, .. } => Some(syntax),
        _ => None,
    }
}

/// The lines with any spelling of this name that the request may change.
fn own_lines<'a>(request: &Request<'a>, name: &str) -> Vec<&'a Line<'a>> {
    let actor = request.actor;
    let Some(purpose) = Purpose::of(name) else { return Vec::new() };
    if !actor.comes_from_files() {
        return Vec::new();
    }
    actor.effective_lines(purpose).filter(|line| line.variable.is(name) && !is_off_limits(request, line)).collect()
}

/// A new proxy is for one unit, and must not reach the others through the init's defaults.
fn is_off_limits(request: &Request, line: &Line) -> bool {
    request.adds_proxy() && line.assignment.syntax == Syntax::Manager
}

/// Where a variable belongs that the actor's files lack: beside its other spelling, or else beside the proxy.
fn place_to_add<'a>(request: &Request<'a>, siblings: &[&Line<'a>]) -> Place<'a> {
    let actor = request.actor;
    let Some(settings) = actor.settings.filter(|_| actor.comes_from_files()) else { return Place::Environment };
    let proxy = actor.effective_lines(Purpose::Proxy).rfind(|line| !is_off_limits(request, line));
    let beside = siblings.last().copied().or(proxy).map(|line| line.assignment);
    // A unit may read a file that others read too, such as /etc/environment.
    let may_be_shared = |line: &Assignment| {
        let is_of_logins = line.syntax == Syntax::Pam && settings.consumer.kind == ConsumerKind::CronJob;
        request.adds_proxy() && (line.syntax == Syntax::EnvironmentFile || is_of_logins)
    };
    let is_end_unread = |line: &Assignment| {
        settings
            .assignments
            .iter()
            .any(|other| other.path == line.path && other.dropped.as_deref() == Some(PAM_HAS_STOPPED))
    };
    match (beside, &settings.place_to_add) {
        (Some(line), Some((path, syntax))) if may_be_shared(line) || is_end_unread(line) => {
            Place::NewLine { path, syntax: *syntax }
        }
        (Some(line), _) => Place::NewLine { path: &line.path, syntax: line.syntax },
        (None, Some((path, syntax))) => Place::NewLine { path, syntax: *syntax },
        (None, None) => Place::Environment,
    }
}

/// The spellings that no line has, and that this place can hold.
fn missing_spellings(spellings: [&'static str; 2], lines: &[&Line], place: Place) -> Vec<&'static str> {
    let has_one_key = matches!(syntax_of(place), Some(Syntax::DockerJson | Syntax::DockerClient | Syntax::Sysconfig));
    if has_one_key && !lines.is_empty() {
        return Vec::new();
    }
    let count = if has_one_key { 1 } else { 2 };
    let is_missing = |name: &&str| lines.iter().all(|line| line.assignment.variable.name() != *name);
    spellings.into_iter().take(count).filter(is_missing).collect()
}

/// Sets the proxy in each spelling that lacks one. A URL that is there stays: it works, and may hold a password.
fn new_proxy<'a>(request: &Request<'a>, url: &ProxyUrl) -> Vec<Change<'a>> {
    let actor = request.actor;
    let mut changes = Vec::new();
    for spellings in PROXY_NAMES {
        let own = actor.variables.spellings(spellings[0]).find_map(|variable| variable.url()?.tidy(None));
        let Some(value) = own.or(url.tidy(None)) else { continue };
        let lines = own_lines(request, spellings[0]);
        for line in lines.iter().filter(|line| line.variable.url().is_none() && !line.assignment.derived) {
            changes.push(change(actor, Place::Line(line.assignment), line.assignment.variable.name(), value.clone()));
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
    let Some(value) = new.tidy(None) else { return Vec::new() };
    let own = actor.variables.iter().filter(|key| key.is_key() && key.has_same_value(old));
    own.map(|key| change(actor, keys::place(actor, key), &key.full_name(), value.clone())).collect()
}

/// Replaces a URL in every variable of the actor that has it.
fn rewritten_proxy<'a>(actor: &'a Actor<'a>, old: &Variable, new: &ProxyUrl) -> Vec<Change<'a>> {
    let Some(value) = new.tidy(None) else { return Vec::new() };
    let mut changes = Vec::new();
    if let Some(settings) = actor.settings.filter(|_| actor.comes_from_files()) {
        let has_it =
            |line: &&Assignment| line.variable.purpose() == Purpose::Proxy && line.variable.has_same_value(old);
        for line in settings.effective().filter(has_it).filter(|line| !line.derived && !line.variable.is_key()) {
            // Only a person can tell which piece of such a line to change.
            let place = if line.value().is_literal() { Place::Line(line) } else { Place::Environment };
            changes.push(change(actor, place, line.variable.name(), value.clone()));
        }
    }
    if changes.is_empty() {
        let own = actor.variables.iter().filter(|variable| !variable.is_key() && variable.has_same_value(old));
        changes.extend(own.map(|variable| change(actor, Place::Environment, variable.name(), value.clone())));
    }
    changes
}

/// Sets the list in both spellings.
fn new_list<'a>(request: &Request<'a>, list: &Arc<str>) -> Vec<Change<'a>> {
    let actor = request.actor;
    let lines = own_lines(request, "no_proxy");
    let mut changes = Vec::new();
    for line in &lines {
        // A line that repeats another follows it, unless that one is only added to further down.
        let follows_another = line.assignment.derived && kept_entries(actor, line).is_some();
        if !follows_another {
            changes.push(list_change(actor, line, list));
        }
    }
    // A copy is only kept in step, and gains no line that its own faults do not call for.
    if request.accusation.is_none() && !lines.is_empty() {
        return changes;
    }
    let place = place_to_add(request, &lines);
    for name in missing_spellings(LIST_NAMES, &lines, place) {
        let mut added = change(actor, place, name, list.clone());
        if let Some(sibling) = changes.first().filter(|sibling| sibling.has_unknown_pieces) {
            let is_shell = matches!(place, Place::NewLine { syntax: Syntax::Shell, .. });
            added.value = if is_shell { format!("${{{}}}", sibling.name).into() } else { sibling.value.clone() };
            added.has_unknown_pieces = true;
        }
        changes.push(added);
    }
    changes
}

/// Gives one line the list, and keeps whatever is not known of its value.
fn list_change<'a>(actor: &'a Actor<'a>, line: &Line<'a>, list: &Arc<str>) -> Change<'a> {
    let assignment = line.assignment;
    let name = assignment.variable.name();
    if let Some(kept) = kept_entries(actor, line) {
        let value = if kept.is_empty() { list.clone() } else { format!("{list},{}", kept.join(",")).into() };
        return Change { has_unknown_pieces: !kept.is_empty(), ..change(actor, Place::Line(assignment), name, value) };
    }
    if assignment.syntax != Syntax::Shell {
        return change(actor, Place::Environment, name, list.clone());
    }
    // The line stays as it is, and a later one adds to it.
    let place = Place::NewLine { path: &assignment.path, syntax: Syntax::Shell };
    Change { has_unknown_pieces: true, ..change(actor, place, name, format!("${{{name}}},{list}")) }
}

/// The entries that are not known and must be written back, or `None` if the line cannot be rewritten.
fn kept_entries<'a>(actor: &Actor, line: &Line<'a>) -> Option<Vec<&'a str>> {
    let assignment = line.assignment;
    match assignment.value() {
        Value::Known(_) => Some(Vec::new()),
        // A process that has the very text shows that the line took effect.
        Value::Conditional(_) if actor.is_running() && actor.variables.iter().any(|own| line.gives(own)) => {
            Some(Vec::new())
        }
        Value::Conditional(_) => None,
        Value::Partial(_) | Value::Unknown => {
            let (_, unknown) = value::split_entries(assignment.variable.value());
            let can_rewrite =
                !unknown.is_empty() && unknown.iter().all(|entry| is_safe_to_write(entry, assignment.syntax));
            if can_rewrite { Some(unknown) } else { None }
        }
    }
}

/// Whether the entry is whole, and can do nothing but name a host when its reader expands it. A trace may be forged.
fn is_safe_to_write(entry: &str, syntax: Syntax) -> bool {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let inside = |piece: &str, opening: &str, closing: char, is_right: &dyn Fn(&str) -> bool| {
        piece.strip_prefix(opening).and_then(|rest| rest.strip_suffix(closing)).is_some_and(is_right)
    };
    value::pieces(entry).into_iter().all(|piece| match (piece, syntax) {
        (Piece::Known(text), _) => text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_:/".contains(c)),
        (Piece::Unknown(piece), Syntax::Shell) => {
            inside(piece, "${", '}', &is_name) || inside(piece, "$(", ')', &value::is_harmless_command)
        }
        (Piece::Unknown(piece), Syntax::Manifest) => inside(piece, "$(", ')', &is_name),
        (Piece::Unknown(piece), Syntax::Unit | Syntax::Manager) => piece.len() == 2 && piece.starts_with('%'),
        (Piece::Unknown(_), _) => false,
    })
}
