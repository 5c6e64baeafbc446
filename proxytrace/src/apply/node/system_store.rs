//! Has the system's own command make its bundles again, and checks what came of that.

use std::os::fd::OwnedFd;

use anyhow::{Context, Result, bail, ensure};
use proxytrace_core::{
    text::{distinct, file_name, printable},
    trust::Family,
};
use proxytrace_sources::trust::{Certificate, pem_certificates};
use rustix::fs::AtFlags;

use super::{
    files::NodeFiles,
    journal::{Journal, SAVED_BUNDLE},
    services::Services,
    write::{Change, write_all},
};
use crate::apply::{
    store_update::StoreUpdate,
    trust::{DEBIAN_LIST, is_damaged},
};

const REMOVAL_LIST: &str = "ca-certificates.conf";

pub struct SystemStore<'a> {
    pub files: &'a NodeFiles,
    pub journal: &'a Journal,
    pub update: &'a StoreUpdate,
}

/// What a run of the command has left in the bundle.
pub struct Regenerated {
    /// The subjects of the certificates that the command dropped, and that were put back.
    pub kept: Vec<String>,
    /// The subjects of the update's authorities that the bundle has.
    pub present: Vec<String>,
}

impl SystemStore<'_> {
    /// Call it once the anchors are written.
    pub fn add(&self, services: &mut dyn Services) -> Result<Regenerated> {
        let regenerated = self.regenerate(services, &[])?;
        ensure!(
            regenerated.present.len() == self.update.gained.len(),
            "`{}` did not put the authority into {}",
            self.update.command(),
            self.bundle_path()
        );
        Ok(regenerated)
    }

    /// Call it once the anchors are removed.
    pub fn remove(&self, services: &mut dyn Services) -> Result<Regenerated> {
        if self.update.family != Family::Debian {
            return self.regenerate(services, &[]);
        }
        // Debian's command overlooks an anchor that is gone, even with --fresh: it does not tell its hooks, so Java's
        // store keeps the authority. It does tell them of a name that its list has with `!`.
        let mut list = self.files.root.bytes(DEBIAN_LIST)?.unwrap_or_default();
        for anchor in &self.update.anchors {
            list.extend(format!("\n!{}\n", file_name(anchor)).bytes());
        }
        self.journal.save_file(REMOVAL_LIST, &list)?;
        let folder = self.files.walk(self.update.family.store().folder)?.file;
        let links = folder.as_ref().map(|folder| self.restore_links(folder)).unwrap_or_default();
        let regenerated = self.regenerate(services, &["--certsconf", &Journal::path_of(REMOVAL_LIST)]);
        if let Some(folder) = &folder {
            for name in links {
                let _ = rustix::fs::unlinkat(folder, name, AtFlags::empty());
            }
        }
        self.journal.remove_file(REMOVAL_LIST);
        regenerated
    }

    /// The command tells its hooks of a name only while it has a link, and an earlier try has removed that.
    /// Returns the names of the links that were made.
    fn restore_links(&self, folder: &OwnedFd) -> Vec<String> {
        let mut names = Vec::new();
        for anchor in &self.update.anchors {
            let name = file_name(anchor).replace(".crt", ".pem");
            if rustix::fs::symlinkat(anchor, folder, &name).is_ok() {
                names.push(name);
            }
        }
        names
    }

    /// Whether the bundle is known to have none of the update's authorities.
    pub fn lacks_authorities(&self) -> bool {
        self.bundle().is_ok_and(|bundle| !certificates(&bundle).iter().any(|each| self.is_gained(each)))
    }

    /// The command drops each certificate that someone has appended to the bundle by hand. That would break whatever
    /// relies on it, so those are appended again.
    fn regenerate(&self, services: &mut dyn Services, options: &[&str]) -> Result<Regenerated> {
        let before = match self.journal.read_file(SAVED_BUNDLE)? {
            Some(of_killed_run) => of_killed_run,
            None => self.bundle()?,
        };
        self.journal.save_file(SAVED_BUNDLE, &before)?;
        let result = services.update_store(&[self.update.family.store().update, options].concat());

        let after = self.bundle()?;
        if let Some(harm) = self.harm(&before, &after) {
            self.write_bundle(before)?;
            self.journal.remove_file(SAVED_BUNDLE);
            bail!("`{}` {harm}, so {} got its old contents back", self.update.command(), self.bundle_path());
        }
        let after = certificates(&after);
        let mut dropped = certificates(&before);
        dropped.retain(|old| !self.is_gained(old) && !after.iter().any(|new| new.der == old.der));
        self.append(&dropped)?;
        self.journal.remove_file(SAVED_BUNDLE);
        result?;
        Ok(Regenerated {
            kept: dropped.into_iter().map(|certificate| certificate.subject).collect(),
            present: after.into_iter().filter(|each| self.is_gained(each)).map(|each| each.subject).collect(),
        })
    }

    /// What the command has done to the bundle that nobody asked for.
    fn harm(&self, before: &[u8], after: &[u8]) -> Option<String> {
        if before.is_empty() || is_damaged(before) {
            return None;
        }
        let old = pem_certificates(before);
        let new: Vec<_> = pem_certificates(after).into_iter().filter(|der| !old.contains(der)).collect();
        let parsed: Vec<Certificate> = new.iter().filter_map(|der| Certificate::parse(der).ok()).collect();
        if is_damaged(after) || parsed.len() < new.len() {
            return Some("made a damaged bundle".to_owned());
        }
        let stranger = parsed.into_iter().find(|each| !self.is_gained(each))?;
        Some(format!("also added {}, which the system's other stores may still have", printable(&stranger.subject)))
    }

    fn append(&self, certificates: &[Certificate]) -> Result<()> {
        if certificates.is_empty() {
            return Ok(());
        }
        let mut new = self.bundle()?;
        new.extend(certificates.iter().flat_map(|certificate| certificate.pem().into_bytes()));
        self.write_bundle(new)
    }

    fn write_bundle(&self, new: Vec<u8>) -> Result<()> {
        let path = self.bundle_path().to_owned();
        let old = self.files.root.bytes(&path)?;
        let change = Change { path, old, new: Some(new), is_private: false, modified: None, access: None };
        write_all(self.files, &[change], |_| {})
    }

    fn is_gained(&self, certificate: &Certificate) -> bool {
        self.update.gained.contains(&certificate.fingerprint)
    }

    fn bundle_path(&self) -> &'static str {
        self.update.family.store().bundle
    }

    fn bundle(&self) -> Result<Vec<u8>> {
        let bytes = self.files.root.bytes(self.bundle_path());
        Ok(bytes.with_context(|| format!("cannot read {}", self.bundle_path()))?.unwrap_or_default())
    }
}

/// Each one once.
fn certificates(bundle: &[u8]) -> Vec<Certificate> {
    distinct(pem_certificates(bundle)).iter().filter_map(|der| Certificate::parse(der).ok()).collect()
}
