//! Makes the new contents of each file in memory.

use std::{cmp::Reverse, collections::BTreeMap};

use indexmap::IndexMap;
use proxytrace_core::{catalog, event::Syntax, text::distinct};
use proxytrace_judge::repair::{Companion, Obstacle, Repair, Write, WriteObstacle};
use proxytrace_sources::{
    node::{
        Root, Survey,
        overlay::{Overlay, WritableBy},
    },
    settings::{edit, managed::manager_of},
};

use super::{
    old_login::has_login,
    password::is_password_file,
    read_back,
    view::{View, is_settings_file},
};

/// A file as it is, and as it will be.
#[derive(Clone)]
pub struct Draft {
    /// The paths at which its consumers read it. Links may lead several to one file.
    pub paths: Vec<String>,
    /// The path under which an overlay knows it.
    pub(super) real_path: String,
    /// `None` if it does not exist.
    pub old: Option<Vec<u8>>,
    pub new: Vec<u8>,
    pub gains_password: bool,
}

/// The files that a plan changes, and the node's settings with and without them.
pub struct Drafts {
    /// In the order in which they are written.
    pub files: Vec<Draft>,
    pub(super) before: View,
    /// `None` if there is nothing to write.
    after: Option<View>,
}

/// A write that cannot be made, and why.
struct BlockedWrite {
    write: Box<Write>,
    reason: WriteObstacle,
}

impl BlockedWrite {
    fn new(write: &Write, reason: WriteObstacle) -> Self {
        Self { write: Box::new(write.clone()), reason }
    }
}

impl Drafts {
    /// Drafts the automatic repairs. A repair with a write that cannot be made gets an obstacle instead.
    pub(super) fn new(survey: &mut Survey, repairs: &mut [Repair]) -> Self {
        let before = View::new(survey, Overlay::default());
        let mut drafter = Drafter { survey, before: &before, views_by_writer: IndexMap::new() };
        loop {
            let blocked = match drafter.draft_all(repairs) {
                Ok((files, after)) => return Self { files, before, after },
                Err(blocked) => blocked,
            };
            for BlockedWrite { write, reason } in blocked {
                for repair in repairs.iter_mut() {
                    if repair.is_automatic() && repair.writes.contains(&write) {
                        repair.obstacle =
                            Some(Obstacle::Unwritable { path: write.path.clone(), reason: reason.clone() });
                    }
                }
            }
        }
    }

    /// The node with these files. `others` are the contents that further files will get, by their real paths.
    pub(super) fn view_of(survey: &mut Survey, files: &[Draft], mut others: BTreeMap<String, Vec<u8>>) -> View {
        others.extend(files.iter().map(|draft| (draft.real_path.clone(), draft.new.clone())));
        View::new(survey, Overlay { drafts: others, ..Overlay::default() })
    }

    pub(super) fn replace(&mut self, files: Vec<Draft>, after: View) {
        self.files = files;
        self.after = Some(after);
    }

    /// The node as it will be.
    pub(super) fn view_after(&mut self) -> &mut View {
        self.after.as_mut().unwrap_or(&mut self.before)
    }

    pub(super) fn has_path(&self, path: &str) -> bool {
        self.files.iter().any(|draft| draft.paths.iter().any(|own| own == path))
    }

    /// Whether a file of this repair changes.
    pub(super) fn has_file_of(&self, repair: &Repair) -> bool {
        repair.writes.iter().any(|write| self.has_path(&write.path))
            || repair.companion.as_ref().is_some_and(|companion| self.has_path(&companion.path))
    }
}

struct Drafter<'a> {
    survey: &'a mut Survey,
    before: &'a View,
    /// For each controller of a file, the settings that rest only on what that controller and root can write.
    views_by_writer: IndexMap<WritableBy, View>,
}

impl Drafter<'_> {
    /// The files that change, and the node's settings with them.
    fn draft_all(&mut self, repairs: &[Repair]) -> Result<(Vec<Draft>, Option<View>), Vec<BlockedWrite>> {
        let automatic = || repairs.iter().filter(|repair| repair.is_automatic());
        let mut writes: Vec<&Write> = Vec::new();
        for write in automatic().flat_map(|repair| &repair.writes) {
            if !writes.contains(&write) {
                writes.push(write);
            }
        }
        if writes.is_empty() {
            return Ok((Vec::new(), None));
        }
        let edited = self.draft_writes(&writes)?;
        // A line loses its old proxy only after the file that overrides it is in place.
        let (mut drafts, without_password): (Vec<_>, Vec<_>) = edited.into_iter().partition(|own| own.gains_password);
        for companion in distinct(automatic().filter_map(|repair| repair.companion.as_ref())) {
            drafts.extend(draft_companion(&self.survey.root, companion));
        }
        drafts.extend(without_password);

        let after = Drafts::view_of(self.survey, &drafts, BTreeMap::new());
        let mut blocked = Vec::new();
        for write in &writes {
            if !read_back::is_effective(self.before, &after, write, &writes) {
                blocked.push(BlockedWrite::new(write, WriteObstacle::NotReadBack(write.new.name.clone())));
            }
        }
        drafts.retain(|draft| draft.old.as_ref() != Some(&draft.new));
        if blocked.is_empty() { Ok((drafts, Some(after))) } else { Err(blocked) }
    }

    fn draft_writes(&mut self, writes: &[&Write]) -> Result<Vec<Draft>, Vec<BlockedWrite>> {
        let mut blocked = Vec::new();
        let mut by_file = IndexMap::<String, Vec<&Write>>::new();
        for write in writes {
            match self.real_path(write) {
                Ok(real_path) => by_file.entry(real_path).or_default().push(write),
                Err(reason) => blocked.push(BlockedWrite::new(write, reason)),
            }
        }
        let mut drafts = Vec::new();
        for (real_path, writes) in by_file {
            match draft_file(&self.survey.root, real_path, writes) {
                Ok(draft) => drafts.push(draft),
                Err(write) => blocked.push(write),
            }
        }
        if blocked.is_empty() { Ok(drafts) } else { Err(blocked) }
    }

    /// The path under which an overlay knows the write's file, if no user can have redirected the write there.
    fn real_path(&mut self, write: &Write) -> Result<String, WriteObstacle> {
        let root = &self.survey.root;
        let place = root.resolve_path(&write.path).map_err(|error| WriteObstacle::Unreachable(error.to_string()))?;
        if place.follows_untrusted_link {
            return Err(WriteObstacle::BehindUntrustedLink);
        }
        let real_path = if place.exists { place.real_path } else { write.path.clone() };
        if write.has_login() {
            if place.writable_by != WritableBy::RootOnly || (place.exists && !root.is_private(&write.path)) {
                return Err(WriteObstacle::NotPrivate);
            }
            if is_password_file(&write.path) {
                return Ok(real_path);
            }
        }
        let read_view =
            || View::new(self.survey, Overlay { only_writable_by: Some(place.writable_by), ..Overlay::default() });
        let view = self.views_by_writer.entry(place.writable_by).or_insert_with(read_view);
        let is_package_manager_file = catalog::PACKAGE_MANAGERS.iter().any(|manager| manager.file == write.path);
        if !is_settings_file(&view.settings, write) && !is_package_manager_file {
            return Err(WriteObstacle::IncludedByOtherUser);
        }
        Ok(real_path)
    }
}

/// A file that is there already stays. If it does not do its job, the writes that need it do not read back.
fn draft_companion(root: &Root, Companion { path, text }: &Companion) -> Option<Draft> {
    let place = root.resolve_path(path).ok()?;
    if place.exists || place.writable_by != WritableBy::RootOnly {
        return None;
    }
    let new = text.clone().into_bytes();
    Some(Draft { paths: vec![path.clone()], real_path: path.clone(), old: None, new, gains_password: false })
}

fn draft_file(root: &Root, real_path: String, writes: Vec<&Write>) -> Result<Draft, BlockedWrite> {
    let first = writes[0];
    let old = root
        .bytes(&first.path)
        .map_err(|error| BlockedWrite::new(first, WriteObstacle::Unreadable(error.to_string())))?;
    let old_text = String::from_utf8_lossy(old.as_deref().unwrap_or_default());
    if let Some(tool) = manager_of(&first.path, &old_text) {
        return Err(BlockedWrite::new(first, WriteObstacle::Managed(tool.to_string())));
    }
    if let Some(write) = writes.iter().find(|write| write.syntax == Syntax::KeyValue && write.changes_proxy())
        && has_login(&old_text)
    {
        return Err(BlockedWrite::new(write, WriteObstacle::HasLoginKeys));
    }
    let paths = distinct(writes.iter().map(|write| write.path.clone()));
    let gains_password = writes.iter().any(|write| write.has_login());
    let new = edited(old.clone().unwrap_or_default(), writes)?;
    Ok(Draft { paths, real_path, old, new, gains_password })
}

fn edited(mut bytes: Vec<u8>, mut writes: Vec<&Write>) -> Result<Vec<u8>, BlockedWrite> {
    // Edits go from the end, so that the positions before each still hold. New lines come last.
    let position = |write: &Write| write.old.as_ref().map(|line| (line.line, line.column));
    writes.sort_by_key(|write| Reverse(position(write)));
    // One value may serve several names, and one file several paths.
    let is_same_edit = |first: &Write, second: &Write| {
        position(first) == position(second) && (first.old.is_some() || first.new.name == second.new.name)
    };
    for (index, write) in writes.iter().enumerate() {
        if writes[..index].iter().any(|earlier| is_same_edit(earlier, write)) {
            continue;
        }
        let text = String::from_utf8_lossy(&bytes);
        let splice = match &write.old {
            Some(line) if edit::would_lose_text(&text, line, &write.new) => {
                return Err(BlockedWrite::new(write, WriteObstacle::OtherTextOnLine(line.line)));
            }
            Some(line) => edit::replace(&text, line, &write.new),
            None => edit::add(&text, write.syntax, &write.new),
        };
        let Some(splice) = splice else {
            return Err(BlockedWrite::new(write, WriteObstacle::UnsupportedForm(write.new.name.clone())));
        };
        splice.apply(&mut bytes);
    }
    Ok(bytes)
}
