//! Turns the drafted tasks into repairs: what each edit is for, what must restart, and what is left to the user.

use proxytrace_core::{
    catalog::{self, Impact},
    event::{Holder, Standing, TrustAudit, TrustCheck},
    text::distinct,
    trust::Runtime,
};

use super::{
    pods,
    tasks::{Task, TrustEdit, VariablePlace, service_of},
};
use crate::{
    analysis::{
        plan::{Caveat, Step},
        verdict::Safety,
    },
    diagnose::{Detail, fix, stores},
    repair::{
        obstacle::{Obstacle, TrustObstacle},
        plan::{Repair, RepairKind, RepairStep},
    },
};

/// What the repairs are made from.
pub struct TrustRepairs<'a> {
    pub tasks: &'a [Task],
    /// The audit of the node as the edits will leave it.
    pub after: &'a TrustAudit,
    /// The containers that a trace saw refuse a certificate.
    pub refused_containers: &'a [TrustCheck],
    /// Each authority as PEM, by the name that it gets in a keystore.
    pub authorities: &'a [(String, String)],
    /// The unit that proxytrace itself runs in. Its restart would end the run halfway.
    pub own_unit: Option<&'a str>,
    pub node_name: &'a str,
}

pub fn of_tasks(input: &TrustRepairs) -> Vec<Repair> {
    let (contained, on_node): (Vec<&Task>, Vec<&Task>) = input.tasks.iter().partition(|task| task.check.is_contained());
    let mut repairs: Vec<Repair> = on_node.into_iter().filter_map(|task| of_task(input, task)).collect();
    let (lacking, others): (Vec<&Task>, Vec<&Task>) =
        contained.into_iter().partition(|task| task.check.standing == Standing::Lacks);
    repairs.extend(others.into_iter().filter_map(|task| of_task(input, task)));
    let bundle = input.after.checks.iter().find(|check| check.holder == Holder::System).and_then(|system| {
        system.store.sources.iter().find(|source| !source.is_missing).map(|source| source.path.as_str())
    });
    let has_namesake = |task: &Task| {
        task.check.holder == Holder::System
            && matches!(task.obstacle, Some(Obstacle::Trust(TrustObstacle::SameName { .. })))
    };
    // The two authorities would meet in a pod's bundle too.
    let bundle = bundle.filter(|_| !input.tasks.iter().any(has_namesake));
    let node = pods::Node { name: input.node_name, bundle, authorities: input.authorities };
    repairs.extend(pods::repairs(&node, lacking.into_iter().map(|task| &task.check).chain(input.refused_containers)));
    for problem in &input.after.problems {
        let obstacle = Obstacle::Trust(TrustObstacle::NotChecked(Some(problem.clone())));
        repairs.push(Repair::without_fix(RepairKind::Remark, "a consumer may be missing".to_owned(), obstacle));
    }
    repairs
}

/// The names of the consumers that an applied plan was to heal, and has not.
pub fn still_lacking(tasks: &[Task], now: &TrustAudit, restarted_units: &[String]) -> Vec<String> {
    let mut names = Vec::new();
    for task in tasks.iter().filter(|task| task.obstacle.is_none()) {
        let is_lacking = task.edit.is_some() && !task.awaits_login() && task.lacks_in(now);
        let was_restarted = task.check.unit.as_ref().is_some_and(|unit| restarted_units.contains(unit));
        let is_outdated = task.checks_in(now).iter().any(|check| check.standing == Standing::AfterRestart);
        if is_lacking || (was_restarted && is_outdated) {
            names.push(name(&task.check));
        }
    }
    distinct(names)
}

/// The names of the consumers that lack the authority before a plan.
pub fn lacking_names(tasks: &[Task]) -> Vec<String> {
    distinct(tasks.iter().filter(|task| task.check.standing == Standing::Lacks).map(|task| name(&task.check)))
}

/// Those of `lacking_names` that the system's command has left with the authority, after an undo.
pub fn still_trusting(lacking_names: &[String], now: &TrustAudit) -> Vec<String> {
    let mut trusting: Vec<&TrustCheck> = now.checks.iter().filter(|check| !check.is_contained()).collect();
    trusting.retain(|check| matches!(check.standing, Standing::Trusts | Standing::AfterRestart));
    trusting.retain(|check| check.registry.is_none() && lacking_names.contains(&name(check)));
    // Then someone has given the system the authority in another anchor file, and every store rightly has it.
    if trusting.iter().any(|check| check.holder == Holder::System) {
        return Vec::new();
    }
    distinct(trusting.into_iter().filter(|check| check.store.follows_system()).map(name))
}

/// `None` for a consumer that another's edit heals at once.
fn of_task(input: &TrustRepairs, task: &Task) -> Option<Repair> {
    let check = &task.check;
    let name = name(check);
    if let Some(obstacle) = &task.obstacle {
        // The system's own repair says it for all that read its store.
        let is_system_blocked =
            input.tasks.iter().any(|other| other.check.holder == Holder::System && other.obstacle.is_some());
        if is_system_blocked && check.holder != Holder::System && check.store.follows_system() {
            return None;
        }
        return Some(left_to_user(check, obstacle.clone()));
    }
    if let Some(setting) = &check.store.unchecked_by
        && check.standing == Standing::Unchecked
    {
        let obstacle = Obstacle::Trust(TrustObstacle::ChecksNothing(setting.clone()));
        return Some(Repair::without_fix(RepairKind::Remark, format!("{name} checks no certificate"), obstacle));
    }
    if task.edit.is_none() && task.lacks_in(input.after) {
        return Some(left_to_user(check, Obstacle::Trust(TrustObstacle::StartedByUser)));
    }

    let after = task.checks_in(input.after);
    let unknown = after.iter().find(|check| check.standing == Standing::Unknown);
    let needs_restart = needs_restart(task, &after);
    let title = match (&task.edit, unknown) {
        (Some(edit), _) if check.holder == Holder::System || !matches!(edit, TrustEdit::Anchors(_)) => {
            title(check, edit)
        }
        _ if needs_restart => format!("{name} gets the authority when it restarts"),
        (_, Some(unknown)) => {
            let obstacle = Obstacle::Trust(TrustObstacle::NotChecked(unknown.store.problems.first().cloned()));
            let title = format!("it could not be checked whether {name} trusts the authority");
            return Some(Repair::without_fix(RepairKind::Remark, title, obstacle));
        }
        (Some(_), None) => "the system's store gets the authority".to_owned(),
        (None, None) => return None,
    };
    let mut repair = Repair { title, kind: RepairKind::Trust, safety: Safety::Safe, ..Repair::default() };
    let notes = &mut repair.instructions.notes;
    if let Some(problem) = unknown.unwrap_or(&check).store.problems.first() {
        notes.push(Detail::new("unknown", format!("the fix for {name} could not be checked, because {problem}")));
    }
    if is_for_login(task) {
        notes.push(fix::note(&Caveat::LogInAgain));
    }
    if needs_restart {
        add_restart(input, task, &mut repair);
    }
    Some(repair)
}

fn needs_restart(task: &Task, after: &[&TrustCheck]) -> bool {
    // Nothing shows whether such a unit runs, and `try-restart` leaves one alone that does not.
    if task.check.holder == Holder::Unit {
        return task.edit.is_some() && (task.check.store.runtime.loads_once() || has_own_edit(task));
    }
    let is_outdated = |check: &&TrustCheck| match check.standing {
        Standing::AfterRestart => true,
        Standing::Unknown => check.store.is_newer_than_process() || (check.pid.is_some() && has_own_edit(task)),
        _ => false,
    };
    task.awaits_login() || after.iter().any(is_outdated)
}

fn has_own_edit(task: &Task) -> bool {
    task.edit.as_ref().is_some_and(|edit| !matches!(edit, TrustEdit::Anchors(_)))
}

fn is_for_login(task: &Task) -> bool {
    let sets_variable = matches!(task.edit, Some(TrustEdit::NewVariable { .. } | TrustEdit::Line { .. }));
    sets_variable && service_of(&task.check).is_none()
}

/// Restarts only a unit that carries the cluster, that has a proxy, or whose own settings lack the authority.
fn add_restart(input: &TrustRepairs, task: &Task, repair: &mut Repair) {
    let check = &task.check;
    let notes = &mut repair.instructions.notes;
    if check.is_contained() {
        return notes.push(Detail::new("manual", format!("restart {}, which is older than its store", name(check))));
    }
    let Some(unit) = service_of(check) else {
        let manner = if task.awaits_login() { " from a new login" } else { "" };
        return notes.push(Detail::new("manual", format!("start {} again{manner}", name(check))));
    };
    let known = catalog::unit(unit);
    let has_reason = known.is_some() || check.has_proxy || !check.store.follows_system();
    if !has_reason || catalog::is_uninterruptible(unit) || input.own_unit == Some(unit) {
        let command = fix::command(&Step::Restart { unit, root: None }, &[]).text;
        return notes.push(Detail::new("manual", format!("when {unit} may be interrupted, run `{command}`")));
    }
    match known.map(|known| known.restart_stops) {
        Some(Impact::Nothing) => {}
        Some(impact) => notes.push(fix::note(&Caveat::Stops(unit.to_owned(), impact))),
        None => notes.push(fix::note(&Caveat::StopsUnit(unit.to_owned()))),
    }
    repair.steps.push(RepairStep::RestartUnit(unit.to_owned()));
}

fn title(check: &TrustCheck, edit: &TrustEdit) -> String {
    let runtime = check.store.runtime.name();
    match edit {
        TrustEdit::Anchors(_) => "the system's store gets the authority".to_owned(),
        TrustEdit::NewVariable { place: VariablePlace::Login, name, .. } => {
            format!("a login gets {name}, because {runtime} does not read the system's store")
        }
        TrustEdit::NewVariable { place: VariablePlace::Unit(unit), name, .. } => {
            format!("{unit} gets {name}, because {runtime} does not read the system's store there")
        }
        TrustEdit::Line { line, kept } => format!(
            "{} at {}:{} gets a bundle with the authority, the public roots and what {kept} has",
            line.name, line.path, line.line
        ),
        TrustEdit::Key { name, kept, .. } => {
            format!("{name} of {runtime} gets a bundle with the authority, the public roots and what {kept} has")
        }
        TrustEdit::Keystore { path, .. } => format!("Java's store {path} gets the authority"),
    }
}

fn left_to_user(check: &TrustCheck, obstacle: Obstacle) -> Repair {
    let has_no_store = matches!(obstacle, Obstacle::Trust(TrustObstacle::NoKeystore(_)));
    let has_own_advice = matches!(&obstacle, Obstacle::Trust(obstacle) if obstacle.has_own_advice());
    let mut repair = Repair::without_fix(RepairKind::Needed, format!("{} lacks the authority", name(check)), obstacle);
    // A program that is only installed, and that can trust nobody, is not used for TLS.
    if check.holder == Holder::Installed && has_no_store {
        repair.kind = RepairKind::Remark;
    }
    if !has_own_advice && !has_no_store {
        let advice = stores::own_way(&check.store, false);
        repair.instructions.notes.extend(advice.map(|text| Detail::new("help", text)));
    }
    repair
}

fn name(check: &TrustCheck) -> String {
    let program = &check.program;
    if check.holder == Holder::System {
        return "the system's store".to_owned();
    }
    let subject = match check.store.runtime {
        runtime @ Runtime::Requests => runtime.name().to_owned(),
        _ => program.clone(),
    };
    if check.is_contained() {
        return format!("{subject} in {}", pods::place(check));
    }
    match (service_of(check), check.pid) {
        (Some(unit), _) if unit.strip_suffix(".service") == Some(program) => unit.to_owned(),
        (Some(unit), _) => format!("{subject} in {unit}"),
        (None, Some(pid)) => format!("{subject} (pid {pid})"),
        (None, None) => subject,
    }
}
