//! A node's files, wherever they are kept.

use std::io::{self, ErrorKind};

use super::{
    bundle::{Bundle, Names},
    lens::{Controller, Lens},
};
#[cfg(feature = "node")]
use super::{
    live::{Live, open_regular},
    walk::Location,
};
use crate::{
    catalog::{SNAPD_STATE, sos},
    event::{Assignment, Problem, UnixMillis},
    settings::{File, Files, Listing, report},
};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_LARGE_FILE_BYTES: u64 = 8 << 20;
const MAX_DIRECTORY_ENTRIES: usize = 8192;

pub struct Root {
    store: Store,
    /// Put before each path that is shown, so that it can be opened from the node.
    prefix: String,
    pub lens: Lens,
}

enum Store {
    #[cfg(feature = "node")]
    Live(Live),
    Bundle(Bundle),
}

/// Where a path leads, and who has a say in that.
pub struct Place {
    pub real_path: String,
    pub exists: bool,
    pub controller: Controller,
    pub is_misled: bool,
}

#[cfg(feature = "node")]
impl Root {
    /// PID 1's root, or this process's own where that may not be opened.
    pub fn of_node() -> io::Result<Self> {
        Self::open("/proc/1/root", "").or_else(|_| Self::open("/", ""))
    }

    pub fn open(path: &str, prefix: &str) -> io::Result<Self> {
        let store = Store::Live(Live::open(path, !prefix.is_empty())?);
        Ok(Self { store, prefix: prefix.to_owned(), lens: Lens::default() })
    }

    fn live(&self) -> io::Result<&Live> {
        if let Store::Live(live) = &self.store { Ok(live) } else { Err(ErrorKind::Unsupported.into()) }
    }

    pub fn walk(&self, path: &str) -> io::Result<Location> {
        self.live()?.walk(path)
    }

    pub fn open_file(&self, path: &str) -> io::Result<std::fs::File> {
        open_regular(&self.live()?.locate(path)?)
    }
}

impl Root {
    pub fn of_bundle(bundle: Bundle) -> Self {
        Self { store: Store::Bundle(bundle), prefix: String::new(), lens: Lens::default() }
    }

    /// The root of the machine inside this one that has this init.
    #[cfg(feature = "node")]
    pub fn nested(init: u32) -> Option<Self> {
        let path = format!("/proc/{init}/root");
        Self::open(&path, &path).ok()
    }

    #[cfg(not(feature = "node"))]
    pub fn nested(_: u32) -> Option<Self> {
        None
    }

    pub fn bundle(&self) -> Option<&Bundle> {
        match &self.store {
            #[cfg(feature = "node")]
            Store::Live(_) => None,
            Store::Bundle(bundle) => Some(bundle),
        }
    }

    pub fn place(&self, path: &str) -> io::Result<Place> {
        match &self.store {
            #[cfg(feature = "node")]
            Store::Live(live) => {
                let Location { real_path, file, controller, is_misled, .. } = live.walk(path)?;
                Ok(Place { real_path, exists: file.is_some(), controller, is_misled })
            }
            // Nothing is written there.
            Store::Bundle(bundle) => {
                let real_path = bundle.real_path(path).ok();
                let exists = real_path.is_some();
                Ok(Place {
                    real_path: real_path.unwrap_or(path.to_owned()),
                    exists,
                    controller: Controller::Root,
                    is_misled: false,
                })
            }
        }
    }

    pub fn exists(&self, path: &str) -> bool {
        match &self.store {
            #[cfg(feature = "node")]
            Store::Live(live) => live.locate(path).is_ok(),
            Store::Bundle(bundle) => bundle.real_path(path).is_ok(),
        }
    }

    fn contents(&self, path: &str) -> io::Result<Option<(Vec<u8>, UnixMillis)>> {
        let is_large = path == SNAPD_STATE || sos::files().any(|own| own == path);
        let limit = if is_large { MAX_LARGE_FILE_BYTES } else { MAX_FILE_BYTES };
        match &self.store {
            #[cfg(feature = "node")]
            Store::Live(live) => live.read(path, limit),
            Store::Bundle(bundle) => bundle.read(path, limit),
        }
    }

    /// A file's bytes as they are, and `None` if there is no such file.
    pub fn bytes(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        match self.contents(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            contents => Ok(Some(contents?.ok_or(io::Error::other("it is not a regular file"))?.0)),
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

    /// For a file that only gives something a name, so that no verdict rests on it.
    pub fn label_text(&self, path: &str) -> Option<String> {
        self.text(path, &mut Vec::new())
    }

    /// Adds the folder's names. After an error, they are not all.
    fn add_names(&self, directory: &str, names: &mut Vec<String>) -> io::Result<()> {
        let entries: Names = match &self.store {
            #[cfg(feature = "node")]
            Store::Live(live) => Box::new(live.entries(directory)?.map(|entry| Ok(entry?.file_name()))),
            Store::Bundle(bundle) => bundle.names(directory)?,
        };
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

    /// `None` where the error only says that there is nothing.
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
        if self.lens.is_in_use() {
            let place = self.place(path)?;
            if self.lens.hides(place.controller) {
                return Ok(None);
            }
            bytes = self.lens.drafts.get(&place.real_path).cloned().unwrap_or(bytes);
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
            None => Ok(self.lens.new_file(path)),
        })
    }

    fn list(&self, directory: &str) -> Listing {
        let mut names = self.lens.new_names(directory);
        let error = self.add_names(directory, &mut names).err();
        Listing::new(names, error.and_then(|error| self.problem(directory, &error)))
    }

    fn is_bundle(&self) -> bool {
        self.bundle().is_some()
    }

    fn notice_login(&self, line: &Assignment, value: &str) {
        self.lens.notice_login(line, value);
    }
}
