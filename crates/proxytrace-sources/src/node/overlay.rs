//! Other ways to see a node's files: as they would be after an edit, or only those that one user can write.

use std::{cell::RefCell, collections::BTreeMap};

use proxytrace_core::event::Assignment;

use crate::settings::File;

/// Who, beside root, can change a file or a folder on its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum WritableBy {
    RootOnly,
    User(u32),
    SeveralUsers,
}

impl WritableBy {
    /// Who can change a path that has both of these parts.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::RootOnly, one) | (one, Self::RootOnly) => one,
            _ if self == other => self,
            _ => Self::SeveralUsers,
        }
    }
}

/// The default shows the files as they are, and keeps no secret.
#[derive(Default)]
pub struct Overlay {
    /// New contents, by a file's real path or, if it does not exist yet, by the path that it is read at.
    pub drafts: BTreeMap<String, Vec<u8>>,
    /// If set, a file is hidden if anyone but root and this user can change it.
    pub only_writable_by: Option<WritableBy>,
    /// If set, each line that has a login is recorded here with its unmasked value.
    pub logins: Option<RefCell<Vec<(Assignment, String)>>>,
}

impl Overlay {
    pub(super) fn is_in_use(&self) -> bool {
        !self.drafts.is_empty() || self.only_writable_by.is_some()
    }

    pub(super) fn hides(&self, writable_by: WritableBy) -> bool {
        self.only_writable_by.is_some_and(|only| only.and(writable_by) != only)
    }

    /// The draft of a file that does not exist yet.
    pub(super) fn new_file(&self, path: &str) -> Option<File> {
        Some(File::new(path, self.drafts.get(path)?, 0))
    }

    /// The names that drafts add to a directory.
    pub(super) fn new_names(&self, directory: &str) -> Vec<String> {
        let below = self.drafts.keys().filter_map(|path| path.strip_prefix(directory)?.strip_prefix('/'));
        below.filter_map(|rest| rest.split('/').next()).map(str::to_owned).collect()
    }

    pub(super) fn notice_login(&self, line: &Assignment, value: &str) {
        if let Some(logins) = &self.logins {
            logins.borrow_mut().push((line.clone(), value.to_owned()));
        }
    }

    /// The unmasked value of a line that was read while `logins` was set.
    pub fn unmasked_value(&self, line: &Assignment) -> Option<String> {
        let is_same = |other: &Assignment| {
            other.path == line.path
                && other.line == line.line
                && other.column == line.column
                && other.variable == line.variable
        };
        self.logins.as_ref()?.borrow().iter().rfind(|(other, _)| is_same(other)).map(|(_, value)| value.clone())
    }
}
