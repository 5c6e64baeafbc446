//! A node's files, wherever they are kept.

use std::{
    any::Any,
    ffi::OsString,
    fs,
    io::{self, ErrorKind},
};

use proxytrace_core::{
    catalog::{SNAPD_STATE, sos},
    event::{Assignment, Problem, UnixMillis},
};

use super::overlay::{Overlay, WritableBy};
use crate::settings::{File, Files, Listing, report};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_LARGE_FILE_BYTES: u64 = 8 << 20;
const MAX_DIRECTORY_ENTRIES: usize = 8192;

pub struct Root {
    store: Box<dyn Store>,
    /// Put before each path that is shown, so that it can be opened from the node.
    prefix: String,
    pub overlay: Overlay,
}

/// The names in a folder. Reading any one of them can fail.
pub type Names<'a> = Box<dyn Iterator<Item = io::Result<OsString>> + 'a>;

/// Where a node's files are kept: on a running system, or in a bundle.
pub trait Store: Any {
    fn exists(&self, path: &str) -> bool;

    fn resolve_path(&self, path: &str) -> io::Result<ResolvedPath>;

    /// The bytes and the time of the last change. `None` for a directory, and for a file that is masked.
    fn read(&self, path: &str, limit: u64) -> io::Result<Option<(Vec<u8>, UnixMillis)>>;

    /// When a file or a folder, or the link that `path` is, last changed in any way. A copy does not keep that.
    fn changed(&self, _path: &str) -> Option<UnixMillis> {
        None
    }

    fn names(&self, directory: &str) -> io::Result<Names<'_>>;

    /// Opens a regular file of any size.
    fn open_file(&self, _path: &str) -> io::Result<fs::File> {
        Err(ErrorKind::Unsupported.into())
    }

    /// Whether the file exists, and only root can read or replace it. A copy does not keep owners and modes.
    fn is_private(&self, _path: &str) -> bool {
        false
    }

    /// The root of the machine inside this one whose init has this process id.
    fn nested(&self, _init: u32) -> Option<Root> {
        None
    }

    fn is_bundle(&self) -> bool;

    /// Whether a collector has kept only a few chosen files.
    fn lacks_most_files(&self) -> bool {
        false
    }
}

/// Where a path leads, and who can change that.
pub struct ResolvedPath {
    pub real_path: String,
    pub exists: bool,
    pub writable_by: WritableBy,
    /// A link that a user other than root controls leads to something that is not that user's own.
    pub follows_untrusted_link: bool,
}

impl ResolvedPath {
    /// Nothing is written to a bundle, so no user can redirect a write.
    pub(super) fn in_bundle(real_path: String, exists: bool) -> Self {
        Self { real_path, exists, writable_by: WritableBy::RootOnly, follows_untrusted_link: false }
    }
}

impl Root {
    /// `prefix` is put before each path that is shown.
    pub fn new(store: impl Store, prefix: &str) -> Self {
        Self { store: Box::new(store), prefix: prefix.to_owned(), overlay: Overlay::default() }
    }

    /// The store, if it is of this type.
    pub fn store<T: Store>(&self) -> Option<&T> {
        let store: &dyn Any = &*self.store;
        store.downcast_ref()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.store.exists(path)
    }

    /// Whether it is certain that there is neither such a path nor a draft of it.
    pub fn is_missing(&self, path: &str) -> bool {
        if self.exists(path) || self.overlay.drafts.contains_key(path) {
            return false;
        }
        self.store.read(path, 0).is_err_and(|error| self.problem(path, &error).is_none())
    }

    /// When a file or a folder last changed. A draft is newer than any process.
    pub fn changed(&self, path: &str) -> Option<UnixMillis> {
        if self.draft(path).is_some() { Some(UnixMillis::MAX) } else { self.store.changed(path) }
    }

    fn draft(&self, path: &str) -> Option<&Vec<u8>> {
        if self.overlay.drafts.is_empty() {
            return None;
        }
        let drafts = &self.overlay.drafts;
        drafts.get(path).or_else(|| drafts.get(&self.resolve_path(path).ok()?.real_path))
    }

    /// The bytes of a file that need not be text, or of its draft. `None` if there is no such file.
    pub fn large_file(&self, path: &str, limit: u64) -> Result<Option<Vec<u8>>, Problem> {
        if let Some(draft) = self.draft(path) {
            return Ok(Some(draft.clone()));
        }
        match self.store.read(path, limit) {
            Ok(file) => Ok(file.map(|(bytes, _)| bytes)),
            Err(error) => self.problem(path, &error).map_or(Ok(None), Err),
        }
    }

    pub fn resolve_path(&self, path: &str) -> io::Result<ResolvedPath> {
        self.store.resolve_path(path)
    }

    pub fn open_file(&self, path: &str) -> io::Result<fs::File> {
        self.store.open_file(path)
    }

    pub fn is_private(&self, path: &str) -> bool {
        self.store.is_private(path)
    }

    pub fn nested(&self, init: u32) -> Option<Self> {
        self.store.nested(init)
    }

    fn contents(&self, path: &str) -> io::Result<Option<(Vec<u8>, UnixMillis)>> {
        let is_large = path == SNAPD_STATE || sos::files().any(|own| own == path);
        let limit = if is_large { MAX_LARGE_FILE_BYTES } else { MAX_FILE_BYTES };
        self.store.read(path, limit)
    }

    /// A file's bytes as they are, and `None` if there is no such file.
    pub fn bytes(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        match self.contents(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
            Ok(None) => Err(io::Error::other("it is not a regular file")),
            Ok(Some((bytes, _))) => Ok(Some(bytes)),
        }
    }

    /// `None` if there is no such file, or if one of `problems` says why not.
    pub fn text(&self, path: &str, problems: &mut Vec<Problem>) -> Option<String> {
        match self.read(path) {
            Ok(file) => Some(file?.text),
            Err(problem) => {
                report(problems, problem);
                None
            }
        }
    }

    /// Like [`Self::text`], but drops problems. Use it only for a name on which no verdict rests.
    pub fn label_text(&self, path: &str) -> Option<String> {
        self.text(path, &mut Vec::new())
    }

    /// Adds the folder's names. After an error, some are missing.
    fn add_names(&self, directory: &str, names: &mut Vec<String>) -> io::Result<()> {
        let entries = self.store.names(directory)?;
        let mut result = Ok(());
        for (index, name) in entries.enumerate() {
            if index == MAX_DIRECTORY_ENTRIES {
                return Err(io::Error::other(format!("it has more than {MAX_DIRECTORY_ENTRIES} entries")));
            }
            match name?.into_string() {
                Ok(name) => names.push(name),
                Err(_) => result = Err(io::Error::other("a name in it is not valid UTF-8: rename that file")),
            }
        }
        result
    }

    /// `None` where the error only says that the path does not exist.
    fn problem(&self, path: &str, error: &io::Error) -> Option<Problem> {
        let reason = match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => return None,
            ErrorKind::PermissionDenied => "permission denied: use sudo".to_owned(),
            _ => error.to_string(),
        };
        Some(Problem::new(format!("{}{path}", self.prefix), reason))
    }

    fn read_file(&self, path: &str) -> io::Result<Option<File>> {
        let Some((mut bytes, modified)) = self.contents(path)? else { return Ok(None) };
        if self.overlay.is_in_use() {
            let place = self.resolve_path(path)?;
            if self.overlay.hides(place.writable_by) {
                return Ok(None);
            }
            if let Some(draft) = self.overlay.drafts.get(&place.real_path) {
                bytes.clone_from(draft);
            }
        }
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err(io::Error::other(
                "it is saved as UTF-16, which its reader does not understand: save it as UTF-8",
            ));
        }
        Ok(Some(File::new(format!("{}{path}", self.prefix), bytes, modified)))
    }
}

impl Files for Root {
    fn read(&self, path: &str) -> Result<Option<File>, Problem> {
        self.read_file(path).or_else(|error| match self.problem(path, &error) {
            Some(problem) => Err(problem),
            None => Ok(self.overlay.new_file(path)),
        })
    }

    fn list(&self, directory: &str) -> Listing {
        let mut names = self.overlay.new_names(directory);
        let error = self.add_names(directory, &mut names).err();
        Listing::new(names, error.and_then(|error| self.problem(directory, &error)))
    }

    fn is_bundle(&self) -> bool {
        self.store.is_bundle()
    }

    fn lacks_most_files(&self) -> bool {
        self.store.lacks_most_files()
    }

    fn notice_login(&self, line: &Assignment, value: &str) {
        self.overlay.notice_login(line, value);
    }
}
