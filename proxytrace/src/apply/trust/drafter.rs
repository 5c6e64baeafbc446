//! Makes the new contents of each anchor, bundle, keystore and file of variables in memory.

use std::{cmp::Reverse, collections::BTreeMap, hash::BuildHasher};

use proxytrace_core::{
    edit::NewValue,
    event::{Problem, Syntax, TrustLine},
    text::{distinct, file_name},
    trust::{Family, Runtime},
};
use proxytrace_judge::repair::{
    Obstacle, TrustObstacle, WriteObstacle,
    trust::{Task, TrustEdit, VariablePlace},
};
use proxytrace_sources::{
    node::{Root, overlay::WritableBy},
    settings::{File, Files, Listing, edit, managed::manager_of, shell::PROFILE_DIRECTORY, tools},
    trust::{self, Certificate, keystore_certificates, pem_certificates},
};

use super::{anchors::check_anchors, bundles::check_names, commands::find_command, request::TrustRequest};
use crate::{
    apply::{draft::Draft, store_update::StoreUpdate},
    clock::now,
};

/// Go reads every file in `/etc/ssl/certs`, so a bundle that is for one consumer lies elsewhere.
const BUNDLE_FOLDER: &str = "/etc/proxytrace/ca";
const FILE_STEM: &str = "proxytrace-ca";

/// The contents that the system's command is expected to give its files, by their real paths.
pub type Generated = BTreeMap<String, Vec<u8>>;

pub struct Drafter<'a> {
    root: &'a Root,
    request: &'a TrustRequest,
    files: Vec<Draft>,
    generated: Generated,
    store_update: Option<StoreUpdate>,
}

/// The name of an authority's anchor file, and of its entry in a keystore.
pub fn name_of(authority: &Certificate) -> String {
    let digits: String = authority.fingerprint.split(':').take(8).collect();
    format!("proxytrace-{}", digits.to_ascii_lowercase())
}

impl<'a> Drafter<'a> {
    /// `files` are the plan's other drafts.
    pub fn new(root: &'a Root, request: &'a TrustRequest, files: Vec<Draft>) -> Self {
        Self { root, request, files, generated: Generated::new(), store_update: None }
    }

    /// Stops at the first edit that cannot be made, and gives its tasks the obstacle. Returns whether all were made.
    pub fn draft_all(&mut self, tasks: &mut [Task]) -> bool {
        let mut edits: Vec<TrustEdit> = Vec::new();
        for edit in tasks.iter().filter_map(Task::planned_edit) {
            if !edits.contains(edit) {
                edits.push(edit.clone());
            }
        }
        // The others build on the system's bundle. Lines go from the end, so that the columns before each still hold.
        edits.sort_by_key(|edit| match edit {
            TrustEdit::Anchors(_) => (0, Reverse(0)),
            TrustEdit::Line { line, .. } => (1, Reverse(line.column)),
            _ => (2, Reverse(0)),
        });
        for edit in edits {
            let Err(obstacle) = self.draft(&edit) else { continue };
            for task in tasks.iter_mut().filter(|task| task.planned_edit() == Some(&edit)) {
                task.obstacle = Some(obstacle.clone());
            }
            return false;
        }
        true
    }

    pub fn finish(mut self) -> (Vec<Draft>, Generated, Option<StoreUpdate>) {
        self.files.retain(|draft| draft.old.as_ref() != Some(&draft.new));
        (self.files, self.generated, self.store_update)
    }

    fn draft(&mut self, edit: &TrustEdit) -> Result<(), Obstacle> {
        match edit {
            TrustEdit::Anchors(family) => self.add_anchors(*family),
            TrustEdit::NewVariable { place, name, kept } => self.add_variable(place, name, kept.as_deref()),
            TrustEdit::Line { line, kept } => self.change_line(line, kept),
            TrustEdit::Key { runtime, name, kept } => self.change_line(&self.line_of_key(*runtime, name)?, kept),
            TrustEdit::Keystore { path, is_named } => self.extend_keystore(path, *is_named),
        }
    }

    /// Each authority gets a file of its own, because OpenSSL finds only the first certificate of a file by its hash.
    fn add_anchors(&mut self, family: Family) -> Result<(), Obstacle> {
        let store = family.store();
        if !self.root.is_bundle() && find_command(self.root, store.update[0]).is_none() {
            return Err(Obstacle::Trust(TrustObstacle::NoCommand(store.update[0])));
        }
        let mut bundle = self.read(store.bundle)?.unwrap_or_default();
        let named: Vec<String> = self.request.authorities.iter().map(|each| each.fingerprint.clone()).collect();
        check_anchors(self.root, family, &named).map_err(Obstacle::Trust)?;
        let present = pem_certificates(&bundle);
        let gained = self.lacking(&present);
        self.check_added_names(&gained, store.bundle, &present)?;
        // An authority that was appended to the bundle by hand is in none of the system's other stores.
        let added = if gained.is_empty() { self.request.authorities.iter().collect() } else { gained.clone() };
        let mut anchors = Vec::new();
        for authority in &added {
            let path = format!("{}/{}{}", store.anchors, name_of(authority), store.ending);
            self.file(&path)?.new = authority.pem().into_bytes();
            anchors.push(path);
        }
        let gained = gained.iter().map(|authority| authority.fingerprint.clone()).collect();
        self.store_update = Some(StoreUpdate { family, anchors, gained });

        let pem: String = added.iter().map(|authority| authority.pem()).collect();
        bundle.extend(format!("\n{pem}").bytes());
        self.generated.insert(self.real_path(store.bundle), bundle);
        // Only the form of this name matters: it stands for the links that the command makes.
        self.generated.insert(format!("{}/00000000.0", self.real_path(store.folder)), pem.into_bytes());
        if let Some(path) = store.java
            && store.java_hook.is_none_or(|hook| self.root.exists(hook))
        {
            let entries: Vec<_> = added.iter().map(|authority| (name_of(authority), &authority.der[..])).collect();
            self.generated.insert(self.real_path(path), trust::new_keystore(&entries));
        }
        Ok(())
    }

    fn add_variable(&mut self, place: &VariablePlace, name: &str, kept: Option<&str>) -> Result<(), Obstacle> {
        let (path, syntax) = match place {
            VariablePlace::Login => (format!("{PROFILE_DIRECTORY}/{FILE_STEM}.sh"), Syntax::Shell),
            VariablePlace::Unit(unit) => (format!("/etc/systemd/system/{unit}.d/{FILE_STEM}.conf"), Syntax::Unit),
        };
        let new = NewValue { name: name.to_owned(), value: self.bundle_with(kept)?, has_unknown_pieces: false };
        let draft = self.settings_file(&path)?;
        let text = String::from_utf8_lossy(&draft.new);
        if text.contains(&format!("{name}={}", new.value)) {
            return Ok(());
        }
        let splice = edit::add(&text, syntax, &new);
        splice.ok_or_else(|| unwritable(&path, WriteObstacle::UnsupportedForm(new.name)))?.apply(&mut draft.new);
        Ok(())
    }

    /// Replaces a path that is written out. One that is put together from variables is left to the user.
    fn change_line(&mut self, line: &TrustLine, kept: &str) -> Result<(), Obstacle> {
        let bundle = self.bundle_with(Some(kept))?;
        let draft = self.settings_file(&line.path)?;
        let splice = edit::replace_path(&String::from_utf8_lossy(&draft.new), line, &bundle);
        let splice = splice.ok_or_else(|| unwritable(&line.path, WriteObstacle::UnsupportedForm(line.name.clone())))?;
        splice.apply(&mut draft.new);
        Ok(())
    }

    fn line_of_key(&self, runtime: Runtime, name: &str) -> Result<TrustLine, Obstacle> {
        let files = DraftedFiles(self);
        let keys = runtime.rules().tool.map(|tool| tools::trust_keys(&files, tool, &self.request.login.home).0);
        let line = keys.unwrap_or_default().into_iter().rfind(|line| line.name == name);
        line.ok_or_else(|| Obstacle::Trust(TrustObstacle::SetElsewhere(name.to_owned())))
    }

    /// The path of a bundle that has the authorities, the system's roots, and the certificates of the file `kept`.
    /// That is the system's own if it can be, because that one gets the distribution's updates.
    fn bundle_with(&mut self, kept: Option<&str>) -> Result<String, Obstacle> {
        let system = self.system_bundle()?;
        let of_system = self.certificates_in(system)?;
        let mut own = match kept {
            Some(path) => self.certificates_in(path)?,
            None => Vec::new(),
        };
        let authorities: Vec<&Certificate> = self.request.authorities.iter().collect();
        if let Some(kept) = kept {
            self.check_added_names(&authorities, kept, &own)?;
        }
        let parsed: Vec<Certificate> = own.iter().filter_map(|der| Certificate::parse(der).ok()).collect();
        let strangers: Vec<Vec<u8>> = of_system.iter().filter(|der| !own.contains(der)).cloned().collect();
        self.check_added_names(&authorities, system, &strangers)?;
        check_names(&parsed.iter().collect::<Vec<_>>(), system, &strangers).map_err(Obstacle::Trust)?;
        own.retain(|der| !of_system.contains(der));
        if of_system.is_empty() {
            return Err(Obstacle::Trust(TrustObstacle::NoSystemStore));
        }
        let Some(kept) = kept.filter(|_| !own.is_empty()) else { return Ok(system.to_owned()) };

        let authorities = authorities.iter().map(|authority| authority.der.clone());
        let all = distinct(own.into_iter().chain(of_system).chain(authorities));
        let path = if kept.starts_with(&format!("{BUNDLE_FOLDER}/")) { kept.to_owned() } else { path_of_copy(kept) };
        if self.root.resolve_path(&path).is_ok_and(|place| place.writable_by != WritableBy::RootOnly) {
            return Err(unwritable(&path, WriteObstacle::Unreachable("a user other than root controls it".to_owned())));
        }
        self.file(&path)?.new = all.iter().flat_map(|der| trust::pem_of(der).into_bytes()).collect();
        Ok(path)
    }

    fn extend_keystore(&mut self, path: &str, is_named: bool) -> Result<(), Obstacle> {
        let unusable = |error: anyhow::Error| {
            Obstacle::Trust(TrustObstacle::UnusableStore { path: path.to_owned(), reason: error.to_string() })
        };
        if self.root.is_missing(path) {
            return Err(Obstacle::Trust(TrustObstacle::NoKeystore(path.to_owned())));
        }
        let old = self.file(path)?.new.clone();
        let present = keystore_certificates(&old, None).map_err(unusable)?;
        if is_named && !self.certificates_in(self.system_bundle()?)?.iter().any(|root| present.contains(root)) {
            return Err(Obstacle::Trust(TrustObstacle::PrivateKeystore(path.to_owned())));
        }
        let lacking = self.lacking(&present);
        if lacking.is_empty() {
            return Ok(());
        }
        let entries: Vec<_> = lacking.iter().map(|authority| (name_of(authority), &authority.der[..])).collect();
        self.file(path)?.new = trust::extend_keystore(&old, &entries, now()).map_err(unusable)?;
        Ok(())
    }

    /// Fails if OpenSSL would take one of the `added` for another, or for a certificate of the file at `path`.
    fn check_added_names(&self, added: &[&Certificate], path: &str, present: &[Vec<u8>]) -> Result<(), Obstacle> {
        let given: Vec<Vec<u8>> = self.request.authorities.iter().map(|authority| authority.der.clone()).collect();
        check_names(added, "the file of --ca", &given).map_err(Obstacle::Trust)?;
        check_names(added, path, present).map_err(Obstacle::Trust)
    }

    fn system_bundle(&self) -> Result<&'static str, Obstacle> {
        let family = trust::family(self.root).ok_or(Obstacle::Trust(TrustObstacle::NoSystemStore))?;
        Ok(family.store().bundle)
    }

    /// The user's authorities that are not among these certificates.
    fn lacking(&self, present: &[Vec<u8>]) -> Vec<&'a Certificate> {
        self.request.authorities.iter().filter(|authority| !present.contains(&authority.der)).collect()
    }

    /// Those of a PEM file, as it will be.
    fn certificates_in(&self, path: &str) -> Result<Vec<Vec<u8>>, Obstacle> {
        if let Some(generated) = self.generated.get(&self.real_path(path)) {
            return Ok(pem_certificates(generated));
        }
        let bytes = self.read(path)?;
        if bytes.is_none() && self.root.is_bundle() {
            return Err(unwritable(path, WriteObstacle::Unreadable("the bundle lacks it".to_owned())));
        }
        Ok(pem_certificates(&bytes.unwrap_or_default()))
    }

    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Obstacle> {
        self.root.bytes(path).map_err(|error| unwritable(path, WriteObstacle::Unreadable(error.to_string())))
    }

    /// The path under which an overlay knows the file.
    fn real_path(&self, path: &str) -> String {
        self.root.resolve_path(path).ok().filter(|place| place.exists).map_or(path.to_owned(), |place| place.real_path)
    }

    /// Like [`Self::file`], for a file that a configuration tool may own.
    fn settings_file(&mut self, path: &str) -> Result<&mut Draft, Obstacle> {
        let draft = self.file(path)?;
        match manager_of(path, &String::from_utf8_lossy(&draft.new)) {
            Some(tool) => Err(unwritable(path, WriteObstacle::Managed(tool.to_owned()))),
            None => Ok(draft),
        }
    }

    /// The draft of this file. A new one starts with the contents that the file has.
    fn file(&mut self, path: &str) -> Result<&mut Draft, Obstacle> {
        let place = self.root.resolve_path(path);
        let place = place.map_err(|error| unwritable(path, WriteObstacle::Unreachable(error.to_string())))?;
        if place.follows_untrusted_link {
            return Err(unwritable(path, WriteObstacle::BehindUntrustedLink));
        }
        let real_path = self.real_path(path);
        let known = self.files.iter().position(|draft| draft.real_path == real_path);
        let index = known.unwrap_or(self.files.len());
        if known.is_none() {
            let old = self.read(path)?;
            let new = old.clone().unwrap_or_default();
            self.files.push(Draft { paths: vec![path.to_owned()], real_path, old, new, gains_password: false });
        }
        Ok(&mut self.files[index])
    }
}

/// The node's files with the drafts so far.
struct DraftedFiles<'a>(&'a Drafter<'a>);

impl Files for DraftedFiles<'_> {
    fn read(&self, path: &str) -> Result<Option<File>, Problem> {
        let real_path = self.0.real_path(path);
        match self.0.files.iter().find(|draft| draft.real_path == real_path) {
            Some(draft) => Ok(Some(File::new(path, &draft.new, 0))),
            None => self.0.root.read(path),
        }
    }

    fn list(&self, directory: &str) -> Listing {
        self.0.root.list(directory)
    }
}

/// The same on every node, and another for each file.
fn path_of_copy(original: &str) -> String {
    let stem = file_name(original).split('.').next().unwrap_or_default();
    let plain: String = stem.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(32).collect();
    let hash = foldhash::quality::FixedState::default().hash_one(original) as u32;
    format!("{BUNDLE_FOLDER}/{plain}-{hash:08x}.pem")
}

fn unwritable(path: &str, reason: WriteObstacle) -> Obstacle {
    Obstacle::Unwritable { path: path.to_owned(), reason }
}
