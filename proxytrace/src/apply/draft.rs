//! Makes the new contents of each file in memory, and reads them back as their consumers would.

use std::cmp::Reverse;

use indexmap::IndexMap;
use proxytrace_core::{
    event::{Assignment, Settings, Syntax},
    proxy::{Variable, login, tool::SYSCONFIG_SWITCH},
};
use proxytrace_judge::repair::{Repair, Write};
use proxytrace_sources::{
    node::{
        Survey,
        lens::{Controller, Lens},
    },
    settings::{edit, managed::manager_of},
};

use super::password;

/// A file as it is, and as it will be.
pub struct Draft {
    /// As its consumers read it. Links may lead several to it.
    pub paths: Vec<String>,
    /// The name under which a lens knows it.
    file: String,
    /// `None` if it does not exist.
    pub old: Option<Vec<u8>>,
    pub new: Vec<u8>,
    pub gains_password: bool,
}

/// Keys beside a proxy's URL that hold its login, with `_` for `-` too.
const LOGIN_KEYS: [&str; 3] = ["proxy_user", "proxy_passw", "proxyuser"];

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
        let automatic = repairs.iter().filter(|repair| repair.is_automatic());
        let companions = proxytrace_core::text::distinct(automatic.filter_map(|repair| repair.companion.as_ref()));
        let companions = companions.into_iter().filter_map(|(path, text)| companion(survey, path, text)).collect();
        let obstacles = match try_drafts(survey, &before, &writes, companions) {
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

/// Shows the node as it will be, and gathers its logins.
pub fn lens_of(drafts: &[Draft]) -> Lens {
    let drafts = drafts.iter().map(|draft| (draft.file.clone(), draft.new.clone())).collect();
    Lens { drafts, logins: Some(Default::default()), ..Lens::default() }
}

/// A file that is there already stays. If it does not do its job, the writes that need it do not read back.
fn companion(survey: &Survey, path: &str, text: &str) -> Option<Draft> {
    let place = survey.root.place(path).ok()?;
    if place.exists || place.controller != Controller::Root {
        return None;
    }
    Some(Draft {
        paths: vec![path.to_owned()],
        file: path.to_owned(),
        old: None,
        new: text.into(),
        gains_password: false,
    })
}

fn try_drafts(
    survey: &mut Survey,
    before: &View,
    writes: &[&Write],
    companions: Vec<Draft>,
) -> Result<Vec<Draft>, Vec<Obstacle>> {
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
    for (file, writes) in by_file {
        match draft(survey, file, writes) {
            Ok(draft) => drafts.push(draft),
            Err(obstacle) => obstacles.push(*obstacle),
        }
    }
    // A line loses its old proxy only after the file that overrides it is in place.
    drafts.sort_by_key(|draft| !draft.gains_password);
    let with_password = drafts.iter().filter(|draft| draft.gains_password).count();
    drafts.splice(with_password..with_password, companions);
    if obstacles.is_empty() && !writes.is_empty() {
        let after = View::new(survey, lens_of(&drafts));
        let misread = writes
            .iter()
            .filter(|write| !reads_back(before, &after, write, writes) || loses_setting(before, &after, write));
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
    let file = if location.exists { location.real_path } else { write.path.clone() };
    if write.new.value.contains('@') {
        if location.controller != Controller::Root || (location.exists && !survey.root.is_private(&write.path)) {
            return Err("can be read by users other than root, so the password is not written there".to_owned());
        }
        if password::is_own_file(&write.path) {
            return Ok(file);
        }
    }
    let only = Some(location.controller);
    let view = views.entry(location.controller).or_insert_with(|| View::new(survey, Lens { only, ..Lens::default() }));
    if !is_settings_file(&view.settings, write) && !is_package_managers(write) {
        return Err("is read only because a file of another user leads to it".to_owned());
    }
    Ok(file)
}

fn is_package_managers(write: &Write) -> bool {
    proxytrace_core::catalog::PACKAGE_MANAGERS.iter().any(|manager| manager.file == write.path)
}

fn draft(survey: &Survey, file: String, mut writes: Vec<&Write>) -> Result<Draft, Box<Obstacle>> {
    let first = writes[0];
    let old = survey.root.bytes(&first.path).map_err(|error| (first.clone(), format!("cannot be read: {error}")))?;
    let old_text = String::from_utf8_lossy(old.as_deref().unwrap_or_default());
    if let Some(tool) = manager_of(&first.path, &old_text) {
        return Err((first.clone(), format!("is written by {tool}, which would undo an edit: change it there")).into());
    }
    if let Some(write) = writes.iter().find(|write| changes_proxy(write) && has_login_key(write.syntax, &old_text)) {
        let reason = "has a login in keys of its own, which would go to the new proxy: change those with it";
        return Err(((*write).clone(), reason.to_owned()).into());
    }
    let paths = proxytrace_core::text::distinct(writes.iter().map(|write| write.path.clone()));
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
        if let Some(line) = &write.old
            && edit::would_lose_text(&text, line, &write.new)
        {
            let reason = format!("has other text in the value on line {}, which an edit would remove", line.line);
            return Err((write.clone(), reason).into());
        }
        let splice = match &write.old {
            Some(line) => edit::replace(&text, line, &write.new),
            None => edit::add(&text, write.syntax, &write.new),
        };
        let reason = || format!("has a form in which proxytrace cannot set {}", write.new.name);
        splice.ok_or_else(|| (write.clone(), reason()))?.apply(&mut new);
    }
    Ok(Draft { paths, file, old, new, gains_password })
}

pub(super) fn changes_proxy(write: &Write) -> bool {
    let target = |variable: &Variable| variable.url().and_then(|url| url.target);
    match &write.old {
        Some(old) => target(&old.variable) != target(&old.variable.rewritten(&write.new.value)),
        None => write.new.value.contains("://"),
    }
}

fn has_login_key(syntax: Syntax, text: &str) -> bool {
    let is_login = |line: &str| {
        let line = line.trim().trim_start_matches('-').to_ascii_lowercase().replace('-', "_");
        LOGIN_KEYS.iter().any(|key| line.starts_with(key)) && !line.ends_with('=')
    };
    syntax == Syntax::KeyValue && text.lines().any(is_login)
}

/// Whether the line has what the write is meant to give.
pub(super) fn is_written(line: &Assignment, write: &Write) -> bool {
    // In these files, one key stands for both spellings.
    let has_one_key = matches!(write.syntax, Syntax::DockerJson | Syntax::DockerClient | Syntax::Sysconfig);
    let has_name = has_one_key || line.variable.full_name() == write.new.name;
    let is_well_formed = line.variable.url().is_none_or(|url| url.target.is_some());
    line.path == write.path && has_name && is_well_formed && write.new.is_read_as(&line.variable)
}

fn reads_back(before: &View, after: &View, write: &Write, all: &[&Write]) -> bool {
    // It is no setting itself, and the others take effect only with it.
    if write.new.name == SYSCONFIG_SWITCH {
        return true;
    }
    let login = match &write.old {
        Some(old) if edit::keeps_login(old, &write.new) => before.login(old),
        _ => login::in_url(&write.new.value).map(str::to_owned),
    };
    let overrides_it = |other: &&Write| password::is_own_file(&other.path) && other.new.name == write.new.name;
    let is_overridden = !password::is_own_file(&write.path) && all.iter().any(overrides_it);
    let is_right = |line: &Assignment| is_written(line, write) && after.login(line) == login;
    match &write.old {
        Some(old) if is_overridden || !before.effective().any(|line| line == old) => after.lines().any(is_right),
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
