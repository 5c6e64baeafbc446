//! A node's files, wherever they are kept.

use std::io::{self, ErrorKind};

use super::{
    bundle::Bundle,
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
    settings::{File, Files},
};

const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_LARGE_FILE_BYTES: u64 = 8 << 20;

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

    /// Whether every user may read the file. A bundle does not tell, so there it may be.
    pub fn is_public(&self, path: &str) -> bool {
        match &self.store {
            #[cfg(feature = "node")]
            Store::Live(live) => live.is_public(path),
            Store::Bundle(bundle) => bundle.real_path(path).is_ok(),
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

    pub fn text(&self, path: &str) -> Option<String> {
        Some(self.read(path).ok()??.text)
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
        Ok(Some(File {
            path: format!("{}{path}", self.prefix),
            text: String::from_utf8_lossy(&bytes).into_owned(),
            modified,
        }))
    }
}

impl Files for Root {
    fn read(&self, path: &str) -> Result<Option<File>, Problem> {
        self.read_file(path).or_else(|error| {
            let reason = match error.kind() {
                ErrorKind::NotFound | ErrorKind::NotADirectory => return Ok(self.lens.new_file(path)),
                ErrorKind::PermissionDenied => "permission denied: use sudo".to_owned(),
                _ => error.to_string(),
            };
            Err(Problem::new(format!("{}{path}", self.prefix), reason))
        })
    }

    fn list(&self, directory: &str) -> Vec<String> {
        let mut names = match &self.store {
            #[cfg(feature = "node")]
            Store::Live(live) => live.names(directory),
            Store::Bundle(bundle) => bundle.names(directory),
        };
        names.extend(self.lens.new_names(directory));
        names.sort();
        names.dedup();
        names
    }

    fn notice_login(&self, line: &Assignment, value: &str) {
        self.lens.notice_login(line, value);
    }
}
