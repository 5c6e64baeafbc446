//! Chooses how each consumer of the node gets the authority.

use proxytrace_core::{
    catalog::{self, Manager, ProgramRole},
    event::{Holder, Standing, Syntax, TrustAudit, TrustCheck, TrustLine},
    trust::{Addition, Family, Origin, Runtime},
};

use crate::repair::obstacle::{Obstacle, TrustObstacle};

/// A consumer that is not known to trust the authority.
pub struct Task {
    pub check: TrustCheck,
    /// `None` if no file is changed for this consumer's sake.
    pub edit: Option<TrustEdit>,
    pub obstacle: Option<Obstacle>,
}

/// One change to the node's files. Several consumers may need the same.
#[derive(Clone, Debug, PartialEq)]
pub enum TrustEdit {
    /// Add anchor files, and run the system's command.
    Anchors(Family),
    /// Set a variable to a bundle that has the system's authorities, and those of the file `kept`.
    NewVariable { place: VariablePlace, name: String, kept: Option<String> },
    /// Give a line such a bundle in place of the file `kept` that it names. That file is not changed: a server may
    /// check its own clients against it.
    Line { line: TrustLine, kept: String },
    /// The same for a key of the program's own files, whose line is still to be found.
    Key { runtime: Runtime, name: String, kept: String },
    /// Add entries to a keystore. `is_named` says that an option chose it.
    Keystore { path: String, is_named: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub enum VariablePlace {
    Login,
    Unit(String),
}

impl TrustEdit {
    /// The path of the bundle that the edit puts another in the place of.
    pub fn kept_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::NewVariable { kept, .. } => kept.as_mut(),
            Self::Line { kept, .. } | Self::Key { kept, .. } => Some(kept),
            Self::Anchors(_) | Self::Keystore { .. } => None,
        }
    }

    /// The name of the variable that the edit sets.
    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::NewVariable { name, .. } => Some(name),
            Self::Line { line, .. } => Some(&line.name),
            Self::Key { .. } | Self::Anchors(_) | Self::Keystore { .. } => None,
        }
    }
}

/// `manager` is the tool that owns the node's files.
pub fn tasks(audit: &TrustAudit, manager: Option<&'static Manager>) -> Vec<Task> {
    let mut tasks = Vec::new();
    for check in audit.checks.iter().filter(|check| check.standing != Standing::Trusts && audit.is_needed(check)) {
        let edit = match (choose_edit(check), manager) {
            (Ok(Some(_)), Some(manager)) => {
                Err(TrustObstacle::Managed { name: manager.name, how: manager.how_to_trust })
            }
            (edit, _) => edit,
        };
        tasks.push(Task {
            check: check.clone(),
            obstacle: edit.clone().err().map(Obstacle::Trust),
            edit: edit.ok().flatten(),
        });
    }
    tasks
}

fn choose_edit(check: &TrustCheck) -> Result<Option<TrustEdit>, TrustObstacle> {
    if check.is_contained() || matches!(check.standing, Standing::AfterRestart | Standing::Unchecked) {
        return Ok(None);
    }
    let addition = check.store.additions().into_iter().next();
    if check.standing == Standing::Unknown {
        // These edits only add, so they do no harm whatever the store has.
        return Ok(match addition {
            Some(Addition::System(family)) if check.holder == Holder::System => Some(TrustEdit::Anchors(family)),
            Some(Addition::AddingVariable { name, current: None })
                if check.lines.iter().all(|line| line.name != name) =>
            {
                Some(edit_of_variable(check, name, None)?)
            }
            _ => None,
        });
    }
    // Any user may have started it, and must not choose which file root writes.
    let is_users = check.holder == Holder::Process && service_of(check).is_none();
    match addition {
        Some(Addition::System(family)) => Ok(Some(TrustEdit::Anchors(family))),
        Some(Addition::AddingVariable { name, current } | Addition::ReplacingVariable { name, current }) => {
            if is_users && current.is_some() { Ok(None) } else { edit_of_variable(check, name, current).map(Some) }
        }
        Some(Addition::Bundle { .. } | Addition::JavaStore { .. }) if is_users => Ok(None),
        Some(Addition::Bundle { path, setting }) => {
            Ok(Some(TrustEdit::Key { runtime: check.store.runtime, name: setting, kept: path }))
        }
        Some(Addition::JavaStore { path }) => {
            let mut sources = check.store.sources.iter();
            let is_named = sources.any(|source| source.path == path && source.origin == Origin::Setting);
            Ok(Some(TrustEdit::Keystore { path, is_named }))
        }
        Some(Addition::RegistryFolder { .. } | Addition::RegistryKey { .. }) | None => {
            Err(TrustObstacle::NoSystemStore)
        }
    }
}

fn edit_of_variable(check: &TrustCheck, name: String, current: Option<String>) -> Result<TrustEdit, TrustObstacle> {
    let place = service_of(check).map_or(VariablePlace::Login, |unit| VariablePlace::Unit(unit.to_owned()));
    let Some(line) = check.lines.iter().find(|line| line.name == name) else {
        return match current {
            Some(_) => Err(TrustObstacle::SetElsewhere(name)),
            None => Ok(TrustEdit::NewVariable { place, name, kept: None }),
        };
    };
    // The process may be older than the line, and its next start is what counts.
    let kept = if line.value.starts_with('/') { Some(line.value.clone()) } else { current };
    // An upgrade replaces a package's unit file, and systemd's default is for every unit.
    let needs_drop_in =
        line.syntax == Syntax::Manager || (line.syntax == Syntax::Unit && !line.path.starts_with("/etc/"));
    match kept {
        Some(kept) if !needs_drop_in => Ok(TrustEdit::Line { line: line.clone(), kept }),
        kept => Ok(TrustEdit::NewVariable { place, name, kept }),
    }
}

/// The consumer's unit, unless that only holds what users and their jobs start.
pub(super) fn service_of(check: &TrustCheck) -> Option<&str> {
    let unit = check.unit.as_deref()?;
    let runs_jobs = catalog::program(unit.strip_suffix(".service")?).role == ProgramRole::Scheduler;
    if runs_jobs || catalog::holds_logins(unit) { None } else { Some(unit) }
}

impl Task {
    /// The edit that is to be made.
    pub fn planned_edit(&self) -> Option<&TrustEdit> {
        if self.obstacle.is_some() { None } else { self.edit.as_ref() }
    }

    /// The same consumer in a later audit. One that has restarted may have become a process, and the other way round.
    pub(super) fn checks_in<'a>(&self, later: &'a TrustAudit) -> Vec<&'a TrustCheck> {
        let own = &self.check;
        let is_same = |other: &&TrustCheck| {
            let is_same_owner = (&other.unit, &other.pod, &other.container) == (&own.unit, &own.pod, &own.container);
            let is_same_run = match own.holder {
                Holder::Installed => other.holder == own.holder && other.executable == own.executable,
                _ if service_of(own).is_some() => true,
                _ => other.holder == own.holder && other.pid == own.pid,
            };
            let is_same_program = other.program == own.program && other.store.runtime == own.store.runtime;
            is_same_program && is_same_owner && is_same_run && other.registry.is_none()
        };
        later.checks.iter().filter(is_same).collect()
    }

    pub(super) fn lacks_in(&self, later: &TrustAudit) -> bool {
        self.checks_in(later).iter().any(|check| check.standing == Standing::Lacks)
    }

    /// Whether the process gets the edit only by being started from a new login, which no audit can show before.
    pub(super) fn awaits_login(&self) -> bool {
        let is_for_login = matches!(self.edit, Some(TrustEdit::NewVariable { place: VariablePlace::Login, .. }));
        is_for_login && self.check.holder == Holder::Process
    }
}

/// Leaves each task to the user whose edit would not heal it. Returns whether there was any.
pub fn give_up_unhealed(tasks: &mut [Task], after: &TrustAudit) -> bool {
    let mut has_given_up = false;
    for task in tasks {
        if task.planned_edit().is_some() && !task.awaits_login() && task.lacks_in(after) {
            let rules = task.check.store.runtime.rules();
            let lacks_root = rules.needs_root && !after.authorities.iter().any(|authority| authority.is_root);
            let obstacle = if lacks_root { TrustObstacle::NeedsRoot(rules.name) } else { TrustObstacle::WouldNotHeal };
            task.obstacle = Some(Obstacle::Trust(obstacle));
            has_given_up = true;
        }
    }
    has_given_up
}
