//! Reads the file of `--ca`, and the stores of a bundle.

use std::{path::Path, time::SystemTime};

use anyhow::Result;
use proxytrace_core::event::{TrustAudit, UnixMillis};
use proxytrace_sources::{
    node::{Root, offline::BundleAudit, users::User},
    trust::{self, Certificate, Login, read_authorities},
};

/// The authorities in the file, which must be valid now.
pub fn read(path: &Path) -> Result<Vec<Certificate>> {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    read_authorities(path, since_1970.as_millis() as UnixMillis)
}

/// Opens a folder or an archive. With authorities, its trust stores are kept too.
pub fn open_bundle(path: &Path, authorities: Option<&[Certificate]>) -> Result<BundleAudit> {
    BundleAudit::open_for(path, |root| {
        if let Some(authorities) = authorities {
            audit_files(root, authorities);
        }
    })
}

/// The stores of a node that is known only from its files.
pub fn audit_files(root: &Root, authorities: &[Certificate]) -> TrustAudit {
    trust::audit(root, &Login::of_files(&User::root().home), [], authorities)
}
