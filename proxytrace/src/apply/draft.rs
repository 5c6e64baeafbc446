//! Makes the new contents of each file in memory, and reads them back as their consumers would.

use std::cmp::Reverse;

use indexmap::IndexMap;

use crate::{
    diagnose::repairs::{Repair, Write},
    event::{Assignment, Settings, Syntax},
    node::{
        Survey,
        lens::{Controller, Lens},
    },
    proxy::{login, tool::SYSCONFIG_SWITCH},
    settings::edit,
};

/// A file as it is, and as it will be.
pub struct Draft {
    /// As its consumers read it. Links may lead several to it.
    pub paths: Vec<String>,
    pub syntax: Syntax,
    /// `None` if it does not exist.
    pub old: Option<Vec<u8>>,
    pub new: Vec<u8>,
    pub gains_password: bool,
}

/// A write that cannot be made, and why.
type Obstacle = (Write, String);

/// The node's settings through one lens.
struct View {
    settings: Vec<Settings>,
    lens: Lens,
}

impl View {
    fn new(survey: &mut Survey, lens: Lens) -> Self {
        survey.root.lens = Lens { logins: Some(Default::default()), ..lens };
        let settings = survey.read_everything().settings;
        Self { settings, lens: std::mem::take(&mut survey.root.lens) }
    }

    fn lines(&self) -> impl Iterator<Item = &Assignment> {
        self.settings.iter().flat_map(|settings| &settings.assignments)
    }

    fn effective(&self) -> impl Iterator<Item = &Assignment> {
        self.settings.iter().flat_map(Settings::effective)
    }

    fn login(&self, line: &Assignment) -> Option<String> {
        login::in_url(&self.lens.whole_value(line)?).map(str::to_owned)
    }
}

/// Whether some consumer of the node takes its settings from the write's file, or would.
pub(super) fn is_settings_file(all: &[Settings], write: &Write) -> bool {
    all.iter().any(|settings| {
        let is_place =
            settings.place_to_add.as_ref().is_some_and(|(path, syntax)| (path, *syntax) == (&write.path, write.syntax));
        is_place || settings.assignments.iter().any(|line| line.path == write.path && line.syntax == write.syntax)
    })
}

/// The files that the automatic repairs change. A repair with a write that cannot be made gets an obstacle instead.
pub fn drafts(survey: &mut Survey, repairs: &mut [Repair]) -> Vec<Draft> {
    let before = View::new(survey, Lens::default());
    loop {
        let mut writes: Vec<&Write> = Vec::new();
        for write in repairs.iter().filter(|repair| repair.is_automatic()).flat_map(|repair| &repair.writes) {
            if !writes.contains(&write) {
                writes.push(write);
            }
        }
        let obstacles = match try_drafts(survey, &before, &writes) {
            Ok(drafts) => return drafts,
            Err(obstacles) => obstacles,
        };
        for (write, reason) in obstacles {
            for repair in repairs.iter_mut().filter(|repair| repair.is_automatic() && repair.writes.contains(&write)) {
                repair.obstacle = Some(format!("{} {reason}", write.path));
            }
        }
    }
}

fn try_drafts(survey: &mut Survey, before: &View, writes: &[&Write]) -> Result<Vec<Draft>, Vec<Obstacle>> {
    let mut obstacles = Vec::new();
    let mut by_file = IndexMap::<String, Vec<&Write>>::new();
    let mut views = IndexMap::new();
    for write in writes {
        match file_of(survey, write, &mut views) {
            Ok(file) => by_file.entry(file).or_default().push(write),
            Err(reason) => obstacles.push(((*write).clone(), reason)),
        }
    }
    let mut drafts = Vec::new();
    let mut lens = Lens::default();
    for (file, writes) in by_file {
        match draft(survey, writes) {
            Ok(draft) => {
                lens.drafts.insert(file, draft.new.clone());
                drafts.push(draft);
            }
            Err(obstacle) => obstacles.push(*obstacle),
        }
    }
    if obstacles.is_empty() && !writes.is_empty() {
        let after = View::new(survey, lens);
        let misread =
            writes.iter().filter(|write| !reads_back(before, &after, write) || loses_setting(before, &after, write));
        let reason =
            |write: &Write| format!("would not give its reader the new {}, so it stays as it is", write.new.name);
        obstacles.extend(misread.map(|write| ((*write).clone(), reason(write))));
    }
    drafts.retain(|draft| draft.old.as_ref() != Some(&draft.new));
    if obstacles.is_empty() { Ok(drafts) } else { Err(obstacles) }
}

/// The name under which a lens knows the write's file, if nobody can have led the write there.
fn file_of(survey: &mut Survey, write: &Write, views: &mut IndexMap<Controller, View>) -> Result<String, String> {
    let location = survey.root.place(&write.path).map_err(|error| format!("cannot be reached: {error}"))?;
    if location.is_misled {
        return Err("lies behind a link that a user other than root controls".to_owned());
    }
    let only = Some(location.controller);
    let view = views.entry(location.controller).or_insert_with(|| View::new(survey, Lens { only, ..Lens::default() }));
    if !is_settings_file(&view.settings, write) && !is_package_managers(write) {
        return Err("is read only because a file of another user leads to it".to_owned());
    }
    Ok(if location.exists { location.real_path } else { write.path.clone() })
}

fn is_package_managers(write: &Write) -> bool {
    crate::catalog::PACKAGE_MANAGERS.iter().any(|manager| manager.file == write.path)
}

fn draft(survey: &Survey, mut writes: Vec<&Write>) -> Result<Draft, Box<Obstacle>> {
    let first = writes[0];
    let old = survey.root.bytes(&first.path).map_err(|error| (first.clone(), format!("cannot be read: {error}")))?;
    let paths = crate::text::distinct(writes.iter().map(|write| write.path.clone()));
    let gains_password = writes.iter().any(|write| write.new.value.contains('@'));
    // From the end, so that the positions before an edit still hold. New lines come last.
    let position = |write: &Write| write.old.as_ref().map(|line| (line.line, line.column));
    writes.sort_by_key(|write| Reverse(position(write)));
    let mut done = Vec::new();
    let mut new = old.clone().unwrap_or_default();
    for write in writes {
        // One value may serve several names, and one file several paths.
        let key = position(write).ok_or(&write.new.name);
        if done.contains(&key) {
            continue;
        }
        done.push(key);
        let text = String::from_utf8_lossy(&new);
        let splice = match &write.old {
            Some(line) => edit::replace(&text, line, &write.new),
            None => edit::add(&text, write.syntax, &write.new),
        };
        let reason = || format!("has a form in which proxytrace cannot set {}", write.new.name);
        splice.ok_or_else(|| (write.clone(), reason()))?.apply(&mut new);
    }
    Ok(Draft { paths, syntax: first.syntax, old, new, gains_password })
}

/// Whether the line has what the write is meant to give.
pub(super) fn is_written(line: &Assignment, write: &Write) -> bool {
    // In these files, one key stands for both spellings.
    let has_one_key = matches!(write.syntax, Syntax::DockerJson | Syntax::DockerClient | Syntax::Sysconfig);
    let has_name = has_one_key || line.variable.full_name() == write.new.name;
    let is_well_formed = line.variable.url().is_none_or(|url| url.target.is_some());
    line.path == write.path && has_name && is_well_formed && write.new.is_read_as(&line.variable)
}

fn reads_back(before: &View, after: &View, write: &Write) -> bool {
    // It is no setting itself, and the others take effect only with it.
    if write.new.name == SYSCONFIG_SWITCH {
        return true;
    }
    let login = login::in_url(&write.new.value)
        .map(str::to_owned)
        .or_else(|| before.login(write.old.as_ref()?).filter(|_| write.new.value.contains("://")));
    let is_right = |line: &Assignment| is_written(line, write) && after.login(line) == login;
    match &write.old {
        Some(old) if !before.effective().any(|line| line == old) => after.lines().any(is_right),
        _ => after.effective().any(is_right),
    }
}

/// Whether a consumer of the write's file has a variable or key fewer, or a file more that it cannot use.
fn loses_setting(before: &View, after: &View, write: &Write) -> bool {
    // A job is known by its line, which an added one moves.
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
